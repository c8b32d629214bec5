//! Turns of a vendor's program.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::json;

use super::blocked::{self, RefusedWrites};
use super::confinement::Confined;
use super::hooks::Hooks;
use super::invocation::Vendor;
use super::outcome::{Class, Outcome};
use super::record::Record;
use super::verdict::{Judge, Stop, Verdict};
use super::{Host, Notice, Permission, Request, Runner, Subject, check_prompt};
use crate::config::CliProfile;
use crate::error::Result;
use crate::event::{Capture, Kind, Log, Tap};
use crate::plugin::wit::classifier::Stage;
use crate::plugin::wit::cli_adapter::{Abilities, Input, Mode, OutputKind};
use crate::plugin::wit::{Action, Event};
use crate::process::{Happening, Leftover, Program, Supervisor, Waiter};
use crate::text;

/// How long a program may take to save and leave after its turn.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// How long a program that was asked to stop its turn may take.
const CANCEL_GRACE: Duration = Duration::from_secs(1);
/// How long an interrupted program may take to print what it has spent.
const USAGE_GRACE: Duration = Duration::from_secs(2);
/// How soon the classifier is shown new errors or stderr. A program that is about to exit gets to do so first.
const REVIEW_DELAY: Duration = Duration::from_millis(300);
const MAX_UNWRITTEN_BYTES: usize = 128 << 20;

/// A conversation with a vendor's program, over one process or one for each turn.
pub struct Agent {
    session: Session,
    judge: Judge,
}

struct Session {
    vendor: Vendor,
    terminal: bool,
    program: Option<Program>,
    taps: [Tap; 2],
    /// The file that shows the guards to be in force, until it has been seen.
    unproven_guards: Option<PathBuf>,
    /// Of the running program.
    confined: Option<Confined>,
    refused_writes: RefusedWrites,
    wake: Option<Instant>,
    review: Option<Instant>,
    /// When to stop waiting for a program whose turn is over.
    leave_by: Option<Instant>,
}

impl Agent {
    pub fn open(host: &Host, profile: CliProfile, request: Request) -> Result<Self> {
        let terminal = request.executor.is_terminal()?;
        Supervisor::prepare();
        if request.permission.is_some_and(|permission| permission != Permission::Full) && !request.sandbox.off {
            // The answer is kept, and is found while the plugin loads.
            let _ = std::thread::Builder::new().spawn(crate::process::sandbox_mechanism);
        }
        let mut vendor = Vendor::load(host, profile, request)?;
        vendor.begin_session(host);
        let structured = vendor.description.output == OutputKind::Structured;
        let mut judge =
            Judge::load(&host.plugins, vendor.profile.classifier.as_ref(), vendor.settings.clone(), structured)?;
        judge.zone = vendor.profile.env.get("TZ").and_then(|zone| zone.0.clone());
        let taps = [Kind::Stdout, Kind::Stderr].map(|kind| Tap::new(&host.log, kind));
        let session = Session {
            vendor,
            terminal,
            program: None,
            taps,
            unproven_guards: None,
            confined: None,
            refused_writes: RefusedWrites::default(),
            wake: None,
            review: None,
            leave_by: None,
        };
        Ok(Self { session, judge })
    }

    pub fn subject(&self) -> Subject {
        self.session.vendor.request.subject(&self.session.vendor.profile)
    }

    /// Whether all that the program prints is its answer, so that nothing is gained by holding it back.
    pub fn is_verbatim(&self) -> bool {
        self.session.vendor.description.output == OutputKind::Verbatim
    }

    /// Runs one turn. An error means that nothing was started.
    pub fn ask(&mut self, runner: &mut Runner, prompt: &str) -> Result<Outcome> {
        check_prompt(prompt)?;
        let Self { session, judge } = self;
        session.settle(runner);
        judge.begin_turn();
        let vendor = &session.vendor;
        let outcome = Outcome {
            vendor: vendor.profile.name.clone(),
            requested_model: vendor.request.model.clone(),
            permission: Some(vendor.permission()),
            conversation_id: vendor.request.resume.clone().filter(|_| session.program.is_some()),
            tool_calls: vendor.can(Abilities::TOOLS).then_some(0),
            denials: vendor.can(Abilities::DENIALS).then(Vec::new),
            ..Outcome::default()
        };
        let mut record = Record::new(runner, judge, vendor.request.limits, outcome);
        let stop = match session.begin(&mut record, prompt)? {
            Ok(actions) => session.perform(&mut record, actions).and_then(|()| session.follow(&mut record)).err(),
            Err(stop) => Some(stop),
        };
        let outcome = session.conclude(record, stop);
        let vendor = &mut session.vendor;
        vendor.hooks.iter().for_each(|hooks| hooks.end_turn(runner.host, outcome.conversation_id.as_deref()));
        if !vendor.can(Abilities::RESUME) && vendor.request.conversation {
            super::remember(&mut vendor.history, prompt, &outcome);
        } else if vendor.request.resume.is_none()
            && (outcome.class == Class::Ok || outcome.partial || outcome.tool_calls > Some(0))
        {
            // A turn that failed at once may have an id, and nothing saved under it.
            vendor.request.resume.clone_from(&outcome.conversation_id);
            vendor.request.continuing = true;
        }
        Ok(outcome)
    }

    /// Ends the conversation, and lets the program leave in good order first.
    pub fn close(mut self, runner: &mut Runner) {
        self.session.program.iter_mut().for_each(Program::close_stdin);
        self.session.settle(runner);
    }
}

impl Session {
    /// Sees off an earlier turn's program, unless it is there to take another prompt.
    fn settle(&mut self, runner: &mut Runner) {
        let Some(program) = &mut self.program else { return };
        let leave_by = Instant::now() + EXIT_GRACE;
        if program.takes_input() && !program.has_ended(&mut runner.waiter) {
            return;
        }
        while let Ok(Happening::Stdout(_) | Happening::Stderr(_)) = runner.waiter.wait(program.next(Some(leave_by)))
            && Instant::now() < leave_by
        {}
        self.end_program(runner, false);
    }

    /// Gives the prompt to the running program, or starts one. Returns the adapter's first actions.
    fn begin(&mut self, record: &mut Record, prompt: &str) -> Result<Result<Vec<Action>, Stop>> {
        (self.wake, self.review, self.leave_by) = (None, None, None);
        if self.program.is_some() {
            return Ok(self.vendor.adapter.step(&Input::Prompt(prompt.to_owned())).map_err(Stop::from));
        }
        let mode = if self.vendor.request.conversation { Mode::Conversation } else { Mode::Turn };
        let invocation = self.vendor.invoke(&mut record.runner.waiter, mode, prompt)?;
        self.vendor.log_start(
            &record.runner.host.log,
            &invocation,
            if self.terminal { "pty" } else { "pipe" },
            prompt.len(),
        )?;

        Ok(match record.runner.waiter.finish(Program::start(&invocation.command, self.terminal)) {
            Ok(program) => {
                record.log(Kind::Spawn, || json!({ "pid": program.tree.program.pid }));
                let guarded = self.vendor.hooks.as_ref().is_some_and(|hooks| hooks.guarded);
                self.unproven_guards =
                    invocation.command.scratch.filter(|_| guarded).map(|scratch| Hooks::called_marker(&scratch.folder));
                self.confined = Some(invocation.confined);
                self.program = Some(program);
                Ok(invocation.actions)
            }
            Err(error) => Err(Stop::Fault(error.into())),
        })
    }

    /// Passes what the program does to the adapter, until the turn is over.
    fn follow(&mut self, record: &mut Record) -> Result<(), Stop> {
        loop {
            let over = record.stage != Stage::Running;
            self.leave_by = over.then(|| self.leave_by.unwrap_or_else(|| Instant::now() + EXIT_GRACE));
            let now = Instant::now();
            if over && self.vendor.request.conversation || self.leave_by.is_some_and(|time| time <= now) {
                return Ok(());
            }
            if self.review.take_if(|time| *time <= now).is_some() && !over {
                record.stop_if_hopeless()?;
            }
            let alarm = [self.wake, self.review, self.leave_by].into_iter().flatten().min();
            let Some(program) = &mut self.program else { return Ok(()) };
            match record.wait(program.next(alarm)) {
                // A turn that the vendor has ended keeps its result.
                Err(Stop::Signal(_) | Stop::Timeout(_) | Stop::Silent(_)) if over => return Ok(()),
                happening => {
                    if !self.pass_on(record, happening?)? {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Returns whether the program still runs.
    fn pass_on(&mut self, record: &mut Record, happening: Happening) -> Result<bool, Stop> {
        let capture = record.runner.audience.capture;
        let input = match happening {
            Happening::Stdout(bytes) => {
                record.meter(0, &bytes)?;
                self.taps[0].feed(capture, &bytes, |_| ());
                Input::Stdout(bytes)
            }
            Happening::Stderr(bytes) => {
                record.meter(1, &bytes)?;
                self.taps[1].feed(capture, &bytes, |line| show_stderr(record.runner, line));
                record.judge.hear_stderr(&bytes);
                Input::Stderr(bytes)
            }
            Happening::Alarm if self.wake.take_if(|time| *time <= Instant::now()).is_some() => Input::Wake,
            Happening::Alarm => return Ok(true),
            Happening::Ended(status) => {
                record.judge.exit = Some(status);
                Input::Exit(status.into())
            }
        };
        if let (Input::Stdout(bytes) | Input::Stderr(bytes), true) = (&input, self.vendor.confinement.is_sandboxed()) {
            self.refused_writes.feed(bytes);
        }
        if !matches!(input, Input::Wake) {
            record.clocks.heard();
        }
        let actions = self.vendor.adapter.step(&input)?;
        self.perform(record, actions)?;
        if matches!(input, Input::Stderr(_)) || !record.errors.is_empty() {
            self.review.get_or_insert_with(|| Instant::now() + REVIEW_DELAY);
        }
        Ok(record.judge.exit.is_none())
    }

    fn perform(&mut self, record: &mut Record, actions: Vec<Action>) -> Result<(), Stop> {
        let Some(program) = &mut self.program else { return Ok(()) };
        let _batch = record.runner.host.log.batch();
        for action in actions {
            match action {
                // A vendor can skip our hook without a word, as when its own settings forbid hooks.
                Action::Emit(Event::Tool(_))
                    if self
                        .unproven_guards
                        .take()
                        .is_some_and(|marker| !marker.exists() && marker.parent().is_some_and(Path::exists)) =>
                {
                    let verdict = Verdict::new(
                        Class::BadInvocation,
                        "the agent has not called our hook, so the project's guards are not in force",
                    );
                    return Err(Stop::Decided(
                        verdict.hint("check whether its settings turn hooks off, or add --no-guards".to_owned()),
                    ));
                }
                Action::Emit(Event::Tool(tool))
                    if self.confined.as_mut().is_some_and(|it| it.was_bypassed_by(&tool)) =>
                {
                    record.take(Event::Tool(tool))?;
                    let message = "the agent has run a command outside the sandbox for commands";
                    // Only there was its shell opened on the strength of that sandbox.
                    if self.vendor.request.permission == Some(Permission::Edit) {
                        let hint = "check whether its settings choose a shell or a container, or add --no-sandbox";
                        return Err(Stop::Decided(Verdict::new(Class::BadInvocation, message).hint(hint.to_owned())));
                    }
                    record.warn(message);
                }
                Action::Emit(event) => record.take(event)?,
                Action::Write(bytes) => {
                    if program.write(bytes) > MAX_UNWRITTEN_BYTES {
                        return Err(self.vendor.adapter.fault("wrote far more than its program read").into());
                    }
                }
                Action::CloseStdin => program.close_stdin(),
                Action::WakeAfter(delay) => self.wake = Some(Instant::now() + Duration::from_millis(delay.into())),
                Action::TurnOver(error) => record.turn_over(error),
                Action::GiveUp(obstacle) => return Err(record.give_up(obstacle)),
            }
        }
        Ok(())
    }

    /// Lets the adapter stop the turn in the vendor's own way. Returns whether the vendor did.
    fn cancel(&mut self, record: &mut Record) -> Result<bool, Stop> {
        let actions = self.vendor.adapter.step(&Input::Cancel)?;
        let asked = actions.iter().any(|action| matches!(action, Action::Write(_)));
        self.perform(record, actions)?;
        let deadline = Instant::now() + CANCEL_GRACE;
        while let Some(program) =
            self.program.as_mut().filter(|_| asked && record.stage == Stage::Running && Instant::now() < deadline)
        {
            let happening = record.runner.waiter.wait(program.next(Some(deadline))).map_err(Stop::Signal)?;
            if !self.pass_on(record, happening)? {
                return Ok(false);
            }
        }
        Ok(record.stage != Stage::Running)
    }

    /// Interrupts the program of a turn that is already judged, and takes only its figures. `None` if they do not come.
    fn collect_usage(&mut self, record: &mut Record) -> Option<()> {
        let program = self.program.as_mut().filter(|program| !program.has_exited())?;
        program.tree.program.interrupt();
        let deadline = Instant::now() + USAGE_GRACE;
        while record.usage_awaits_interrupt && Instant::now() < deadline {
            let bytes = match record.runner.waiter.wait(program.next(Some(deadline))).ok()? {
                Happening::Stdout(bytes) => bytes,
                Happening::Stderr(_) => continue,
                Happening::Alarm | Happening::Ended(_) => return None,
            };
            self.taps[0].feed(record.runner.audience.capture, &bytes, |_| ());
            for action in self.vendor.adapter.step(&Input::Stdout(bytes)).ok()? {
                if let Action::Emit(event @ (Event::Usage(_) | Event::Cost(_) | Event::Other(_))) = action {
                    // A budget that is overrun has nothing left to stop.
                    let _ = record.take(event);
                }
            }
        }
        (!record.usage_awaits_interrupt).then_some(())
    }

    fn conclude(&mut self, mut record: Record, stop: Option<Stop>) -> Outcome {
        // A turn that ended well may leave a tool open, as one that was refused.
        let mut unfinished: Vec<String> = record.work.pending().collect();
        if record.stage == Stage::Running {
            unfinished.extend(record.work.running_tools());
        }
        let in_order = match stop {
            None => record.judge.exit.is_none(),
            Some(Stop::Signal(_) | Stop::Timeout(_) | Stop::Silent(_) | Stop::LateInput) => {
                self.cancel(&mut record).unwrap_or(false)
            }
            Some(_) => false,
        };
        let verdict = record.verdict(stop);
        if record.usage_awaits_interrupt && self.collect_usage(&mut record).is_none() {
            record.outcome.usage_leaves_out("what the vendor had not yet reported");
        }
        self.report_sandbox(&mut record);
        if !(in_order && self.vendor.request.conversation) {
            let spare = self.vendor.request.keep_children && verdict.class == Class::Ok;
            record.outcome.ended_processes = self.end_program(record.runner, spare);
            if !unfinished.is_empty() {
                let fate = if spare { "still running at the turn's end" } else { "cut off at the turn's end" };
                record.warn(&format!("{fate}: {}", unfinished.join("; ")));
            }
        }
        for (survived, fate) in [(false, "ended"), (true, "could not end")] {
            let listed = record.outcome.ended_processes.iter().filter(|leftover| leftover.survived == survived);
            let listed: Vec<_> = listed.map(|leftover| format!("{} ({})", leftover.name, leftover.pid)).collect();
            // The children of a program that we had to stop are no news.
            if !listed.is_empty() && (survived || record.judge.exit.is_some()) {
                record.warn(&format!(
                    "{fate} {}: {}",
                    text::counted(listed.len(), "leftover process", "leftover processes"),
                    listed.join(", ")
                ));
            }
        }
        record.conclude(verdict, &self.vendor.request.subject(&self.vendor.profile))
    }

    fn report_sandbox(&mut self, record: &mut Record) {
        let Some(confined) = &mut self.confined else { return };
        record.outcome.sandbox = Some(confined.held);
        for path in confined.take_changed() {
            record.warn(&format!(
                "{} has changed, which this machine's sandbox cannot prevent; look at it",
                path.display()
            ));
        }
        let Some(sandbox) = &confined.sandbox else { return };
        let (cwd, may_edit) = (&self.vendor.cwd, self.vendor.request.permission == Some(Permission::Edit));
        for blocked in self.refused_writes.take(sandbox, cwd).into_iter().chain(sandbox.take_blocked()) {
            record.deny(&blocked::denial(&blocked, cwd, may_edit));
        }
    }

    fn end_program(&mut self, runner: &mut Runner, spare_children: bool) -> Vec<Leftover> {
        let Some(program) = self.program.take() else { return Vec::new() };
        self.taps[0].finish(|_| ());
        self.taps[1].finish(|line| show_stderr(runner, line));
        end_program(&runner.host.log, &runner.waiter, program, spare_children)
    }
}

/// Ends a program's tree, and logs how it ended.
pub fn end_program(log: &Log, waiter: &Waiter, program: Program, spare_children: bool) -> Vec<Leftover> {
    let by_itself = program.has_exited();
    let (status, leftovers) = waiter.finish(program.end(spare_children));
    log.emit(Kind::Exit, || json!({ "exit_code": status.code(), "signal": status.signal(), "ended_by_launcher": !by_itself, "ended_processes": leftovers }));
    leftovers
}

fn show_stderr(runner: &Runner, line: &str) {
    if runner.audience.diagnose {
        // Only a raw capture has left the line as it was.
        let redacted = (runner.audience.capture == Capture::Raw).then(|| runner.host.log.redactor.redact(line));
        let line = redacted.as_deref().unwrap_or(line);
        (runner.audience.notify)(Notice::Diagnostic(&format!("stderr: {line}")));
    }
}
