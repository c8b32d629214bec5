//! The process that keeps one session: it owns the PTY and the screen, and listens on a private socket.

mod clients;
mod door;
mod watch;

use std::fs::{self, File};
use std::time::{Duration, Instant};

use clients::{Message, Viewer};
use door::{Door, Scene, UNKNOWN_PATIENCE};
pub use door::{has_control, refusal};
use tokio::sync::{mpsc, oneshot};
use watch::Watch;

use super::look::{Look, State, Verdict};
use super::protocol::{Input, Reply, Request, Spec, Status, Until, View, frame};
use super::registry::{Ending, Place, Record};
use crate::error::{Context, Result};
use crate::event::{Log, Redactor};
use crate::hook::{Moment, Project, Subject};
use crate::plugin::Plugins;
use crate::plugin::wit::hook::Event;
use crate::process::{Happening, Identity, Program, Waiter, detached, local};
use crate::terminal::keys::{Key, Scanner};
use crate::terminal::{self, Backlog, Model, Size, WholeSequences};

/// The first argument that makes this binary a keeper.
pub const KEEPER_COMMAND: &str = "__keep";

/// How long past its time a request may wait for a whole frame.
const LAST_LOOK: Duration = Duration::from_millis(2500);
/// A wait writes nothing, so it need not sit out the long settling of a start.
const TURN_END_SETTLE: Duration = Duration::from_millis(25);
/// Input that the agent has not read is dropped beyond this, so that it cannot grow without end.
const MAX_UNWRITTEN_BYTES: usize = 4 << 20;

struct Keeper {
    record: Record,
    program: Program,
    model: Model,
    whole: WholeSequences,
    /// It is empty whenever anyone looks, since looking begins with a message.
    backlog: Backlog,
    watch: Watch,
    door: Door,
    waiting: Vec<(Until, Instant, oneshot::Sender<Reply>)>,
    viewers: Vec<Viewer>,
    /// The viewer whose size the session has.
    sizer: Option<u64>,
    scanner: Scanner,
    /// People's keys, while the door is in use.
    held_keys: Vec<u8>,
    /// If the project's hooks are to be told when a turn ends: whether one is running.
    in_turn: Option<bool>,
}

/// Reads a [`Spec`] on stdin, answers with the record or an error on stdout, and serves until the session ends.
pub fn keep() -> Result<()> {
    let spec: Spec = detached::take_order()?;
    let place = Place::of(&spec.record.task)?;
    let redactor = Redactor::new(&spec.redact);
    for (name, value) in &spec.command.variables {
        redactor.learn_variable(name, value.as_deref().unwrap_or_default());
    }
    let (mut waiter, (sender, mut messages)) = (Waiter::new()?, mpsc::channel(16));
    let started = Keeper::start(spec, &place, &waiter, sender, redactor.clone());
    detached::answer(&started.as_ref().map(|(keeper, _)| &keeper.record));
    let (mut keeper, _held) = started?;
    let reason = keeper.serve(&mut waiter, &mut messages);

    keeper.backlog.draw(&mut keeper.model);
    if keeper.in_turn == Some(true) {
        // The signal that closed the session is not meant for the hooks' scripts.
        crate::process::carry_on();
        keeper.end_turn();
    }
    let Keeper { mut record, program, mut model, mut door, waiting, viewers, .. } = keeper;
    let _ = fs::remove_file(place.socket());
    let _held = reason.as_ref().map(|reason| {
        let screen = redactor.redact(&model.text(false)).into_owned();
        record.ended = Some(Ending { at: jiff::Timestamp::now(), reason: reason.clone(), screen });
        place.hold(&record)
    });
    let reason = reason.unwrap_or_else(|| "the session was closed".into());
    door.abandon()
        .chain(waiting.into_iter().map(|(_, _, reply)| reply))
        .for_each(|reply| drop(reply.send(Reply::Ended(reason.clone()))));
    drop(viewers);
    waiter.finish(async {
        // The connections get to send their last replies.
        tokio::task::yield_now().await;
        program.end(false).await
    });
    Ok(())
}

impl Keeper {
    fn start(
        spec: Spec,
        place: &Place,
        waiter: &Waiter,
        messages: mpsc::Sender<Message>,
        redactor: Redactor,
    ) -> Result<(Self, File)> {
        let Spec { record, command, size, reader, setup, watches_turns, .. } = spec;
        let program = waiter.finish(Program::on_terminal(&command, size))?;
        waiter
            .finish(async {
                local::Listener::bind(&place.socket()).map(|listener| tokio::spawn(clients::accept(listener, messages)))
            })
            .or_fail("cannot listen on the session's socket")?;
        let record = Record {
            keeper: Identity::own(),
            pid: Some(program.tree.program.pid),
            pane: program.terminal_name(),
            ..record
        };
        let held = place.hold(&record).or_fail("cannot write the session's record")?;
        let plugins = Plugins::new(Log::open(None, redactor)?, |_| ());
        let mut door = Door::default();
        door.setup = setup.into();
        let keeper = Self {
            record,
            program,
            model: Model::new(size),
            whole: WholeSequences::default(),
            backlog: Backlog::default(),
            watch: Watch::new(reader, plugins),
            door,
            waiting: Vec::new(),
            viewers: Vec::new(),
            sizer: None,
            scanner: Scanner::default(),
            held_keys: Vec::new(),
            in_turn: watches_turns.then_some(false),
        };
        Ok((keeper, held))
    }

    /// Returns why the agent ended, or `None` if the session was closed.
    fn serve(&mut self, waiter: &mut Waiter, messages: &mut mpsc::Receiver<Message>) -> Option<String> {
        loop {
            let alarm = self.advance();
            let next = waiter.wait(async {
                tokio::select! {
                    happening = self.program.next(alarm) => Ok(happening),
                    Some(message) = messages.recv() => Err(message),
                }
            });
            match next.ok()? {
                Ok(Happening::Stdout(bytes)) => self.take_output(bytes),
                Ok(Happening::Ended(status)) => return Some(format!("the agent {status}")),
                Ok(_) => {}
                Err(message) => self.take_message(message),
            }
        }
    }

    fn take_output(&mut self, bytes: Vec<u8>) {
        let bytes = self.whole.feed(bytes);
        self.watch.saw_output();
        let is_seen = self.is_awaited() || self.door.is_in_use() || !self.viewers.is_empty();
        if !is_seen && self.backlog.take(&mut self.model, &bytes) {
            return;
        }
        self.backlog.draw(&mut self.model);
        let replies = self.model.feed(&bytes);
        self.write(replies.into());
        if !self.viewers.is_empty() {
            let frame = frame::new(frame::OUTPUT, &[&terminal::without_queries(&bytes)]);
            self.viewers.iter().for_each(|viewer| viewer.show(&frame));
        }
    }

    fn write(&mut self, bytes: Vec<u8>) {
        if self.program.write(Vec::new()) < MAX_UNWRITTEN_BYTES {
            self.program.write(bytes);
        }
    }

    fn take_message(&mut self, message: Message) {
        self.backlog.draw(&mut self.model);
        match message {
            Message::Request(Request::Await(until, timeout), reply) => {
                self.waiting.push((until, Instant::now() + timeout, reply))
            }
            Message::Request(Request::Deliver(delivery), reply) => self.door.enqueue(delivery, reply, &mut self.watch),
            Message::Request(Request::Read(view), reply) => {
                let screen = if let View::Ansi = view {
                    self.model.recording()
                } else {
                    self.model.text(matches!(view, View::WithHistory))
                };
                let _ = reply.send(Reply::Screen(screen, self.model.size()));
            }
            Message::Request(Request::Key { word, literal }, reply) => {
                let key = terminal::encode_key(&word, self.model.screen().application_cursor()).filter(|_| !literal);
                self.press(key.unwrap_or(word).into());
                let _ = reply.send(Reply::Done);
            }
            Message::Request(Request::Attach { .. }, _) => {}
            Message::Attached(viewer) => {
                if let Some(size) = viewer.size.filter(|_| !viewer.read_only && self.sizer.is_none()) {
                    self.resize(viewer.id, size);
                }
                viewer.redraw(&self.model);
                self.viewers.push(viewer);
            }
            Message::Input(id, input) => self.take_input(id, input),
            Message::CaughtUp(id) => {
                self.viewers.iter().filter(|viewer| viewer.id == id).for_each(|viewer| viewer.redraw(&self.model))
            }
            Message::Left(id) => {
                self.viewers.retain(|viewer| viewer.id != id);
                self.sizer.take_if(|sizer| *sizer == id);
            }
        }
    }

    fn take_input(&mut self, id: u64, input: Input) {
        let Some(viewer) = self.viewers.iter_mut().find(|viewer| viewer.id == id && !viewer.read_only) else { return };
        let sets_size = match input {
            Input::Resize(size) => {
                viewer.size = Some(size);
                self.sizer.is_none_or(|sizer| sizer == id)
            }
            Input::Keys(ref keys) => self.scanner.scan(keys).iter().any(|(key, _)| *key != Key::Report),
        };
        if let Some(size) = viewer.size.filter(|_| sets_size) {
            self.resize(id, size);
        }
        match input {
            Input::Keys(keys) if sets_size => self.press(keys),
            Input::Keys(reports) => self.write(reports),
            Input::Resize(_) => {}
        }
    }

    fn resize(&mut self, sizer: u64, size: Size) {
        self.sizer = Some(sizer);
        if size != self.model.size() {
            self.model.resize(size);
            self.program.resize(self.model.size());
            self.watch.saw_output();
            self.viewers.iter().for_each(|viewer| viewer.redraw(&self.model));
        }
    }

    /// A person's keys.
    fn press(&mut self, keys: Vec<u8>) {
        if !self.door.holds_keys() {
            self.watch.saw_keys();
            self.door.saw_keys();
            self.write(keys);
        } else if self.held_keys.len() < MAX_UNWRITTEN_BYTES {
            self.held_keys.extend(keys);
        }
    }

    /// Whether a client or a hook is to be told of what the screen comes to show.
    fn is_awaited(&self) -> bool {
        !self.waiting.is_empty() || self.watch.turn_due_until().is_some() || self.in_turn.is_some()
    }

    /// Moves deliveries and waits along, and returns when to look again. An idle session has no such time.
    fn advance(&mut self) -> Option<Instant> {
        let mut alarm = self.door.advance(&mut Scene {
            watch: &mut self.watch,
            model: &self.model,
            program: &mut self.program,
            keys_wait: !self.held_keys.is_empty(),
        });
        if !self.held_keys.is_empty() && !self.door.holds_keys() {
            let keys = std::mem::take(&mut self.held_keys);
            self.press(keys);
            return self.advance();
        }
        self.waiting.retain(|(_, _, reply)| !reply.is_closed());
        if !self.is_awaited() {
            return alarm;
        }
        let (frame, now) = (self.watch.refresh(&self.model), Instant::now());
        if frame.is_ok() && self.in_turn.is_some() {
            let (look, over_at) =
                (&self.watch.look, self.ready_at(Until::TurnOver).filter(|_| self.watch.look.state == State::Idle));
            if self.door.take_submitted() || look.state == State::Working {
                self.in_turn = Some(true);
            }
            match over_at.filter(|_| self.in_turn == Some(true)) {
                Some(at) if at <= now => self.end_turn(),
                at => alarm = [alarm, at].into_iter().flatten().min(),
            }
        }
        for (until, deadline, reply) in std::mem::take(&mut self.waiting) {
            let (ready_at, deadline_now) = match frame {
                Ok(()) => (self.ready_at(until), deadline),
                Err(_) => (None, deadline + LAST_LOOK),
            };
            let timed_out = ready_at.is_none_or(|at| at > now);
            if timed_out && deadline_now > now {
                alarm = [alarm, ready_at, Some(deadline_now)].into_iter().flatten().min();
                self.waiting.push((until, deadline, reply));
                continue;
            }
            let look = frame.map_or_else(
                |_| Look::unread(State::Unknown, Verdict::ReadTimeout, "no whole frame came in time"),
                |()| self.watch.look.clone(),
            );
            let program = Some(self.program.tree.program).filter(|_| until == Until::Started);
            let pids = program.into_iter().flat_map(Identity::family).map(|member| member.pid).collect();
            let cwd = program.and_then(Identity::cwd);
            let _ = reply.send(Reply::Status(Status { look, timed_out, cwd, pids }));
        }
        [alarm, frame.err()].into_iter().flatten().min()
    }

    /// Tells the project's hooks, as they are trusted now, that a turn has ended.
    fn end_turn(&mut self) {
        self.in_turn = Some(false);
        let Record { tab_id, role, cwd, .. } = self.record.clone();
        if let Ok((Some(project), _)) = Project::find(&cwd) {
            let subject = Subject { session_id: tab_id, role, cwd, folder: None };
            project.tell(project.at(Moment::TurnEnd), &self.watch.plugins, &Event::TurnEnd, &subject);
        }
    }

    /// When a wait is over, if the screen stays as it is.
    fn ready_at(&self, until: Until) -> Option<Instant> {
        let (watch, look) = (&self.watch, &self.watch.look);
        match (until, look.state, look.input_box) {
            (Until::VariantShown, ..) => look.variant.as_ref().filter(|it| !it.is_empty()).map(|_| watch.started),
            (Until::Now, ..) | (_, State::Unknown, Verdict::UnsupportedVendor | Verdict::ReadFailed) => {
                Some(watch.started)
            }
            (_, State::Starting, _) => None,
            (_, State::Unknown, _) => Some(watch.unchanged_since() + UNKNOWN_PATIENCE),
            (Until::Started, ..) | (_, State::Blocked, _) => Some(watch.settled_at()),
            (Until::TurnOver, State::Idle, _) if !self.door.holds_keys() => {
                Some(watch.turn_due_until().unwrap_or(watch.settled_within(TURN_END_SETTLE)))
            }
            _ => None,
        }
    }
}
