//! A turn in progress: it takes an adapter's events, keeps the clocks, and knows when to stop.

use std::collections::HashSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use serde_json::json;

use super::answer::Answer;
use super::outcome::{Denial, Outcome, Usage};
use super::verdict::{Judge, Stop};
use super::{Limits, Notice, Runner};
use crate::event::{Kind, RedactedStream};
use crate::plugin::wit::classifier::Stage;
use crate::plugin::wit::{Event, Obstacle, Tool, ToolStatus, VendorError};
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
const MAX_ERRORS: usize = 16;

pub struct Record<'r, 'h> {
    pub runner: &'r mut Runner<'h>,
    pub judge: &'r mut Judge,
    pub outcome: Outcome,
    pub limits: Limits,
    pub started: Instant,
    pub stage: Stage,
    /// Since the model last responded.
    pub errors: Vec<VendorError>,
    pub text: Text,
    last_heard: Instant,
    last_heartbeat: Instant,
    last_tick: Instant,
    /// When the present run of retries began, and how many it has had.
    retrying: Option<(Instant, u32)>,
    open_tools: HashSet<String>,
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
        runner.waiter.newly_paused();
        let (now, chunks) = (Instant::now(), RedactedStream::new(runner.host.log.redactor.clone()));
        Self {
            runner,
            judge,
            outcome,
            limits,
            started: now,
            stage: Stage::Running,
            errors: Vec::new(),
            text: Text::default(),
            last_heard: now,
            last_heartbeat: now,
            last_tick: now,
            retrying: None,
            open_tools: HashSet::new(),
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
                    self.last_heard = Instant::now();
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

    /// Notes that the vendor is not silent.
    pub fn heard(&mut self) {
        self.last_heard = Instant::now();
    }

    /// Does what is due, and returns when to look again.
    fn check_clocks(&mut self) -> Result<Instant, Stop> {
        let now = Instant::now();
        // While a slow reader holds us up, the vendor cannot be heard.
        if !self.unsent.is_empty() {
            self.last_heard = now;
        }
        let timeout = self.limits.timeout.map(|limit| (self.started + limit, Stop::Timeout(limit)));
        let silence = self.limits.idle_timeout.map(|limit| (self.last_heard + limit, Stop::Silent(limit)));
        let mut alarm = now + Duration::from_secs(86_400);
        for (deadline, stop) in timeout.into_iter().chain(silence) {
            if deadline <= now {
                let paused = self.runner.waiter.newly_paused();
                (self.started, self.last_heard) = (self.started + paused, self.last_heard + paused);
                return if paused.is_zero() { Err(stop) } else { self.check_clocks() };
            }
            alarm = alarm.min(deadline);
        }
        if self.runner.audience.ticks {
            if self.last_tick + TICK <= now {
                self.last_tick = now;
                self.notify(Notice::Elapsed(now - self.started));
            }
            alarm = alarm.min(self.last_tick + TICK);
        }
        if self.runner.audience.diagnose {
            if self.last_heard.max(self.last_heartbeat) + HEARTBEAT <= now {
                self.last_heartbeat = now;
                let (idle, elapsed) = (now - self.last_heard, now - self.started);
                self.log(
                    Kind::Heartbeat,
                    || json!({ "idle_ms": idle.as_millis() as u64, "elapsed_ms": elapsed.as_millis() as u64 }),
                );
                self.notify(Notice::Diagnostic(&format!("heartbeat: no output for {}s", idle.as_secs())));
            }
            alarm = alarm.min(self.last_heard.max(self.last_heartbeat) + HEARTBEAT);
        }
        Ok(alarm)
    }

    pub fn take(&mut self, event: Event) -> Result<(), Stop> {
        let is_progress = matches!(event, Event::Conversation(_) | Event::Usage(_) | Event::Cost(_));
        match event {
            Event::Text(text) => self.take_text(text)?,
            Event::NewMessage => {
                self.text.superseded = true;
                self.responded();
            }
            Event::Progress => self.responded(),
            Event::Tool(tool) => self.take_tool(tool),
            Event::Denial(denial) => {
                let denial = Denial { tool: self.safe(&denial.tool), summary: self.safe(&denial.summary) };
                self.log(Kind::Tool, || json!({ "name": denial.tool, "summary": denial.summary, "status": "denied" }));
                let denials = self.outcome.denials.get_or_insert_default();
                denials.extend((denials.len() < MAX_LISTED).then_some(denial));
            }
            Event::Retry(error) => self.take_retry(error)?,
            Event::Error(error) => self.take_error(error),
            Event::Warning(message) => self.warn(&message),
            Event::Conversation(id) => self.outcome.conversation_id = Some(self.safe(&id)).filter(|id| !id.is_empty()),
            Event::Model(model) => self.outcome.model = Some(self.safe(&model)).filter(|model| !model.is_empty()),
            Event::AuthSource(source) => self.outcome.auth_source = Some(self.safe(&source)),
            Event::Usage(usage) => {
                self.outcome.usage = Some(Usage {
                    input_tokens: usage.input_tokens,
                    output_tokens: usage.output_tokens,
                    cached_input_tokens: usage.cached_input_tokens,
                    reasoning_tokens: usage.reasoning_tokens,
                });
            }
            Event::Cost(usd) => self.outcome.cost_usd = Some(usd).filter(|usd| usd.is_finite()),
            Event::Other(other) => {
                self.log(Kind::Vendor, || json!({ "name": other.name, "content": self.safe(&other.payload) }))
            }
        }
        if !is_progress {
            return Ok(());
        }
        self.notify(Notice::Progress(&self.outcome));
        self.runner.audience.budget.overrun(&self.outcome).map_or(Ok(()), |why| Err(Stop::TooLarge(why)))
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
        self.retrying = None;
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
        let was_open = self.open_tools.remove(&tool.id);
        if !was_open {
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
            || json!({ "id": tool.id, "name": tool.name, "summary": self.safe(&tool.summary), "status": status }),
        );
        let running = tool.status == ToolStatus::Started;
        if self.runner.audience.ticks {
            self.notify(Notice::Tool(
                running.then(|| self.safe(&format!("{} {}", tool.name, tool.summary))).as_deref(),
            ));
        }
        if running && self.open_tools.len() < MAX_LISTED {
            self.open_tools.insert(tool.id);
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
        let error = VendorError { message: self.safe(&error.message), ..error };
        let (since, attempt) = self.retrying.map_or((Instant::now(), 1), |(since, attempts)| (since, attempts + 1));
        self.retrying = Some((since, attempt));
        let delay = Duration::from_millis(error.retry_after_ms.unwrap_or(0));
        self.keep_error(error.clone());
        self.stop_if_hopeless()?;
        let counted = if attempt >= RETRIES_BEFORE_GIVING_UP { since.elapsed() } else { Duration::ZERO };
        if let Some(limit) = self.limits.retry_for.filter(|&limit| counted.saturating_add(delay) > limit) {
            return Err(Stop::RetriedTooLong(limit));
        }
        self.show_retry(attempt, &error);
        Ok(())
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
        let idle_timeout = self.limits.idle_timeout.take();
        let paused = self.wait(async { tokio::time::sleep(delay).await });
        self.limits.idle_timeout = idle_timeout;
        self.heard();
        paused
    }

    pub fn warn(&mut self, message: &str) {
        let message = self.safe(message);
        if self.outcome.warnings.len() < MAX_LISTED && !self.outcome.warnings.contains(&message) {
            self.notify(Notice::Warning(&message));
            self.outcome.warnings.push(message);
        }
    }

    /// Passes on what is still held back. A reader that has stalled does not keep a cancelled turn waiting.
    pub fn flush_text(&mut self, cancelled: bool) -> Result<(), Stop> {
        let rest = self.chunks.finish();
        self.log_chunk(&rest);
        match (&self.runner.audience.live, std::mem::take(&mut self.unsent)) {
            (Some(live), text) if cancelled => drop(live.try_send(text)),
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
        text::shortened(&self.runner.host.log.redactor.redact(text), MAX_MESSAGE_CHARS).into_owned()
    }

    pub fn log(&self, kind: Kind, payload: impl FnOnce() -> serde_json::Value) {
        self.runner.host.log.emit(kind, payload);
    }

    pub fn notify(&self, notice: Notice) {
        (self.runner.audience.notify)(notice);
    }
}
