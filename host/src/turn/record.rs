//! A turn in progress: it takes an adapter's events, keeps the clocks, and knows when to stop.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::json;

use super::answer::Answer;
use super::clocks::Clocks;
use super::outcome::{Denial, Outcome};
use super::verdict::{Judge, Stop};
use super::work::Work;
use super::{Limits, Notice, Runner, Spending, retry_time};
use crate::event::{Kind, RedactedStream};
use crate::plugin::wit::classifier::Stage;
use crate::plugin::wit::{Event, Obstacle, OtherEvent, Tool, ToolStatus, VendorError};
use crate::text;

const HEARTBEAT: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_secs(1);
/// Fewer failures in a row may be far apart, with a long and silent answer between them.
const RETRIES_BEFORE_GIVING_UP: u32 = 3;
/// How much of the answer the `complete` event holds.
const LOGGED_TEXT_BYTES: usize = 64 << 10;
/// Bounds on what a vendor or plugin can make us hold.
const MAX_LISTED: usize = 100;
const MAX_MESSAGE_CHARS: usize = 2000;
const MAX_LINE_CHARS: usize = 200;
const MAX_ERRORS: usize = 16;

pub struct Record<'r, 'h> {
    pub runner: &'r mut Runner<'h>,
    pub judge: &'r mut Judge,
    pub outcome: Outcome,
    pub clocks: Clocks,
    pub started: Instant,
    pub stage: Stage,
    /// Since the model last responded.
    pub errors: Vec<VendorError>,
    pub text: Text,
    pub work: Work,
    /// Whether the program has spent more than is known, and would tell when interrupted.
    pub usage_awaits_interrupt: bool,
    /// What the turn's failed requests spent, where we repeat them ourselves. An adapter counts only the present one.
    spent_on_retries: Spending,
    /// Whether the model has worked since the last usage was reported.
    has_uncounted_work: bool,
    last_heartbeat: Duration,
    last_tick: Duration,
    /// Text that the audience has not taken yet. Nothing more is read until it has.
    unsent: String,
    chunks: RedactedStream,
}

/// What is known of the answer, whether or not its text is held.
#[derive(Default)]
pub struct Text {
    pub bytes: u64,
    pub visible: bool,
    /// Whether the next text begins a new message.
    pub superseded: bool,
    /// Whether a tool was called after it.
    pub before_tool: bool,
    pub start: String,
    mid_line: bool,
}

impl<'r, 'h> Record<'r, 'h> {
    pub fn new(runner: &'r mut Runner<'h>, judge: &'r mut Judge, limits: Limits, outcome: Outcome) -> Self {
        let chunks = RedactedStream::new(runner.host.log.redactor.clone());
        Self {
            runner,
            judge,
            outcome,
            clocks: Clocks::start(limits),
            started: Instant::now(),
            stage: Stage::Running,
            errors: Vec::new(),
            text: Text::default(),
            work: Work::default(),
            usage_awaits_interrupt: false,
            spent_on_retries: Spending::default(),
            has_uncounted_work: false,
            last_heartbeat: Duration::ZERO,
            last_tick: Duration::ZERO,
            unsent: String::new(),
            chunks,
        }
    }

    /// Waits for the vendor, while passing text on and watching the clocks and signals.
    pub fn wait<T>(&mut self, source: impl Future<Output = T>) -> Result<T, Stop> {
        let mut source = pin!(source);
        loop {
            let alarm = self.check_clocks()?;
            self.flush_log();
            let (live, unsent) = (self.runner.audience.live.as_ref(), &mut self.unsent);
            let next = async {
                if let Some(live) = live.filter(|_| !unsent.is_empty()) {
                    live.reserve().await.map_err(|_| Stop::OutputClosed)?.send(std::mem::take(unsent));
                    self.clocks.heard();
                }
                Ok(source.as_mut().await)
            };
            let waited = self.runner.waiter.wait(async { tokio::time::timeout_at(alarm.into(), next).await });
            if let Ok(value) = waited.map_err(Stop::Signal)? {
                return value;
            }
        }
    }

    /// Counts bytes of stdout (0) or stderr (1), if the audience has set caps.
    pub fn meter(&mut self, stream: usize, bytes: &[u8]) -> Result<(), Stop> {
        let fed = self.runner.audience.meters.as_mut().map_or(Ok(()), |meters| meters[stream].feed(bytes));
        fed.map_err(|cap| Stop::TooLarge(format!("{} passed its cap of {cap} bytes", ["stdout", "stderr"][stream])))
    }

    /// Does what is due, and returns when to look again.
    fn check_clocks(&mut self) -> Result<Instant, Stop> {
        self.check_input()?;
        // While a slow reader holds us up, the vendor cannot be heard.
        if self.work.is_going_on() || !self.unsent.is_empty() {
            self.clocks.excuse_silence(Duration::ZERO);
        }
        let alarm = self.clocks.check()?;
        let elapsed = self.clocks.elapsed();
        if self.runner.audience.ticks && self.last_tick + TICK <= elapsed {
            self.last_tick += TICK;
            self.notify(Notice::Elapsed(self.started.elapsed()));
        }
        if self.runner.audience.diagnose && self.last_heartbeat + HEARTBEAT <= elapsed {
            let silence = self.clocks.silence();
            if silence >= HEARTBEAT {
                self.last_heartbeat = elapsed;
                let (idle_ms, elapsed_ms) = (silence.as_millis() as u64, elapsed.as_millis() as u64);
                self.log(Kind::Heartbeat, || json!({ "idle_ms": idle_ms, "elapsed_ms": elapsed_ms }));
                self.notify(Notice::Diagnostic(&format!("heartbeat: no output for {}s", silence.as_secs())));
            }
        }
        Ok(alarm)
    }

    /// An answer to half of a prompt is no success.
    pub fn check_input(&self) -> Result<(), Stop> {
        match &self.runner.audience.late_input {
            Some(came) if came.load(Ordering::SeqCst) => Err(Stop::LateInput),
            _ => Ok(()),
        }
    }

    pub fn take(&mut self, event: Event) -> Result<(), Stop> {
        let is_progress = matches!(event, Event::Conversation(_) | Event::Usage(_) | Event::Cost(_));
        match event {
            Event::Text(text) => self.take_text(text)?,
            Event::NewMessage => {
                self.text.superseded = true;
                self.responded();
            }
            Event::Progress => {
                self.has_uncounted_work = true;
                self.responded();
            }
            Event::Tool(tool) => self.take_tool(tool),
            Event::Denial(denial) => self.deny(&Denial { tool: denial.tool, summary: denial.summary }),
            Event::Retry(error) => self.take_retry(error)?,
            Event::Error(error) => self.take_error(error),
            Event::Warning(message) => self.warn(&message),
            Event::Conversation(id) => self.outcome.conversation_id = Some(self.safe(&id)).filter(|id| !id.is_empty()),
            Event::Model(model) => self.outcome.model = Some(self.safe(&model)).filter(|model| !model.is_empty()),
            Event::AuthSource(source) => self.outcome.auth_source = Some(self.safe(&source)),
            Event::Usage(usage) => {
                self.has_uncounted_work = false;
                let spending = Spending { usage: Some(usage.into()), cost_usd: None };
                self.outcome.spending.usage = (self.spent_on_retries + spending).usage;
            }
            Event::Cost(usd) => {
                let spending = Spending { usage: None, cost_usd: usd.is_finite().then_some(usd) };
                self.outcome.spending.cost_usd = (self.spent_on_retries + spending).cost_usd;
            }
            Event::Other(other) => self.take_other(other),
        }
        if !is_progress {
            return Ok(());
        }
        let spent = self.runner.spent + self.outcome.spending;
        self.notify(Notice::Progress { outcome: &self.outcome, spent });
        self.runner.audience.budget.overrun(spent).map_or(Ok(()), |why| Err(Stop::TooLarge(why)))
    }

    pub fn deny(&mut self, denial: &Denial) {
        let denial = Denial { tool: self.safe(&denial.tool), summary: self.safe(&denial.summary) };
        self.log(Kind::Tool, || json!({ "name": denial.tool, "summary": denial.summary, "status": "denied" }));
        let denials = self.outcome.denials.get_or_insert_default();
        if denials.len() < MAX_LISTED {
            denials.push(denial);
        }
    }

    /// The interface is frozen, so what adapters have since learnt to say comes by name.
    fn take_other(&mut self, OtherEvent { name, payload }: OtherEvent) {
        self.log(Kind::Vendor, || json!({ "name": name, "content": self.safe(&payload) }));
        match name.as_str() {
            "pending" => {
                let pending: Vec<String> = serde_json::from_str(&payload).unwrap_or_default();
                let redactor = &self.runner.host.log.redactor;
                self.work.set_pending(pending.iter().map(|work| redactor.redact(work).one_line(MAX_LINE_CHARS)));
            }
            "usage_awaits_interrupt" => self.usage_awaits_interrupt = payload == "true",
            "usage_leaves_out" if self.outcome.warnings.len() < MAX_LISTED => {
                let what = self.safe(&serde_json::from_str::<String>(&payload).unwrap_or(payload));
                self.outcome.usage_leaves_out(&what);
            }
            _ => {}
        }
    }

    /// Starts another request of our own.
    pub fn begin_request(&mut self) {
        self.stage = Stage::Running;
        self.errors.clear();
        self.spent_on_retries = self.outcome.spending;
        if std::mem::take(&mut self.has_uncounted_work) {
            self.outcome.usage_leaves_out("the thinking of a request that broke off");
        }
    }

    /// The vendor ended the turn.
    pub fn turn_over(&mut self, error: Option<VendorError>) {
        self.stage = if error.is_some() { Stage::Failed } else { Stage::Completed };
        error.into_iter().for_each(|error| self.take_error(error));
    }

    pub fn give_up(&mut self, obstacle: Obstacle) -> Stop {
        match obstacle {
            Obstacle::EventTooLarge(limit) => {
                Stop::TooLarge(format!("one event is larger than the limit of {} MiB", limit >> 20))
            }
            Obstacle::Error(error) => {
                self.turn_over(Some(error));
                Stop::GaveUp
            }
        }
    }

    /// The model is working, so earlier errors are past, and a turn that seemed over is not.
    fn responded(&mut self) {
        self.stage = Stage::Running;
        self.errors.clear();
        self.clocks.recovered();
    }

    fn take_text(&mut self, piece: String) -> Result<(), Stop> {
        self.responded();
        let audience = &self.runner.audience;
        if self.text.superseded {
            if audience.live.is_some() && self.text.mid_line {
                self.unsent.push('\n');
            }
            (self.text, self.outcome.text) = (Text::default(), Answer::default());
        }
        let text = &mut self.text;
        text.before_tool = false;
        text.bytes += piece.len() as u64;
        text.visible = text.visible || !piece.trim_start().is_empty();
        text.mid_line = !piece.ends_with('\n');
        let log = &self.runner.host.log;
        if log.is_on() && text.start.len() as u64 + piece.len() as u64 == text.bytes {
            text.start
                .push_str(&piece[..piece.floor_char_boundary(LOGGED_TEXT_BYTES.saturating_sub(text.start.len()))]);
        }
        if log.is_on() && audience.chunks {
            let safe = self.chunks.feed(&piece);
            self.log_chunk(&safe);
        }
        if audience.live.is_none() || audience.keep_text {
            self.outcome
                .text
                .push(&piece)
                .map_err(|cause| Stop::TooLarge(format!("cannot hold the answer: {cause}")))?;
        }
        match &audience.live {
            Some(_) if self.unsent.is_empty() => self.unsent = piece,
            Some(_) => self.unsent.push_str(&piece),
            None => {}
        }
        Ok(())
    }

    fn log_chunk(&self, content: &str) {
        if !content.is_empty() {
            self.log(Kind::Chunk, || json!({ "content": content }));
        }
    }

    fn take_tool(&mut self, tool: Tool) {
        let redactor = &self.runner.host.log.redactor;
        let summary = redactor.redact(&tool.summary);
        let brief = Tool {
            id: tool.id.clone(),
            name: redactor.redact(&tool.name).one_line(MAX_LINE_CHARS),
            summary: summary.one_line(MAX_LINE_CHARS),
            status: tool.status,
        };
        if self.work.update(&brief) {
            self.responded();
            *self.outcome.tool_calls.get_or_insert(0) += 1;
            // A tool that is first reported when it has ended may well be what the text described.
            self.text.superseded |= tool.status == ToolStatus::Started;
            self.text.before_tool = true;
        }
        let status = match tool.status {
            ToolStatus::Started => "started",
            ToolStatus::Completed => "completed",
            ToolStatus::Failed => "failed",
        };
        self.log(
            Kind::Tool,
            || json!({ "id": tool.id, "name": tool.name, "summary": summary.shortened(MAX_MESSAGE_CHARS), "status": status }),
        );
        if self.runner.audience.ticks {
            self.notify(Notice::Tool(self.work.running_tools().last().as_deref()));
        }
    }

    pub fn take_error(&mut self, error: VendorError) {
        let error = VendorError { message: self.safe(&error.message), ..error };
        self.log(Kind::Error, || json!({ "message": error.message, "code": error.code, "status": error.status }));
        self.keep_error(error);
    }

    fn keep_error(&mut self, error: VendorError) {
        self.errors.drain(..self.errors.len().saturating_sub(MAX_ERRORS - 1));
        self.errors.push(error);
    }

    /// Shows a retry, and stops the turn if retrying cannot help or has gone on too long.
    pub fn take_retry(&mut self, error: VendorError) -> Result<(), Stop> {
        let delay = error.retry_after_ms.map(|delay| retry_time::bounded(Duration::from_millis(delay)));
        let retry_after_ms = delay.map(|delay| delay.as_millis() as u64);
        let error = VendorError { message: self.safe(&error.message), retry_after_ms, ..error };
        let failing = self.clocks.failed();
        self.keep_error(error.clone());
        self.stop_if_hopeless()?;
        let delay = delay.unwrap_or_default();
        let counted = if failing.attempts >= RETRIES_BEFORE_GIVING_UP { failing.lasted } else { Duration::ZERO };
        if counted + delay > self.retry_limit() {
            return Err(Stop::RetriedTooLong(self.retry_limit()));
        }
        self.clocks.excuse_silence(delay);
        if error.code.as_deref() != Some("still_waiting") {
            self.show_retry(self.outcome.retries + 1, &error);
        }
        Ok(())
    }

    /// How long failed attempts may go on. Work that has begun cannot move to another vendor, so it is waited for.
    pub fn retry_limit(&self) -> Duration {
        let has_printed = self.runner.audience.live.is_some() && self.text.bytes > 0;
        self.clocks.retry_limit(self.runner.has_fallback && self.outcome.tool_calls == Some(0) && !has_printed)
    }

    pub fn show_retry(&mut self, attempt: u32, error: &VendorError) {
        self.outcome.retries += 1;
        self.log(Kind::Retry, || json!({ "attempt": attempt, "delay_ms": error.retry_after_ms, "status": error.status, "message": error.message }));
        let when = error
            .retry_after_ms
            .map(|delay| format!(" in {}", text::duration(Duration::from_millis(delay))))
            .unwrap_or_default();
        self.notify(Notice::Retry(&format!("retry {attempt}{when}: {}", error.message)));
    }

    /// Waits on purpose, which is not the vendor's silence.
    pub fn pause(&mut self, delay: Duration) -> Result<(), Stop> {
        let idle_timeout = self.clocks.limits.idle_timeout.take();
        let paused = self.wait(async { tokio::time::sleep(delay).await });
        self.clocks.limits.idle_timeout = idle_timeout;
        self.clocks.heard();
        paused
    }

    pub fn warn(&mut self, message: &str) {
        let message = self.safe(message);
        if self.outcome.warnings.len() < MAX_LISTED && !self.outcome.warnings.contains(&message) {
            self.notify(Notice::Warning(&message));
            self.outcome.warnings.push(message);
        }
    }

    /// Passes on what is still held back. A reader that has stalled does not keep a stopped turn waiting.
    pub fn flush_text(&mut self, stopped: bool) -> Result<(), Stop> {
        let rest = self.chunks.finish();
        self.log_chunk(&rest);
        match (&self.runner.audience.live, std::mem::take(&mut self.unsent)) {
            (Some(live), text) if stopped => drop(live.try_send(text)),
            (Some(live), text) if !text.is_empty() => {
                self.runner.waiter.wait(live.send(text)).map_err(Stop::Signal)?.map_err(|_| Stop::OutputClosed)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A log that fails in mid-turn is no reason to lose the turn's work.
    pub fn flush_log(&mut self) {
        if let Err(error) = self.runner.host.log.flush() {
            self.warn(&format!("{error}; events are missing from it; {}", error.hint.as_deref().unwrap_or_default()));
        }
    }

    /// A vendor's or plugin's text, without secrets and of bounded length.
    pub fn safe(&self, text: &str) -> String {
        self.runner.host.log.redactor.redact(text).shortened(MAX_MESSAGE_CHARS)
    }

    pub fn log(&self, kind: Kind, payload: impl FnOnce() -> serde_json::Value) {
        self.runner.host.log.emit(kind, payload);
    }

    pub fn notify(&self, notice: Notice) {
        (self.runner.audience.notify)(notice);
    }
}
