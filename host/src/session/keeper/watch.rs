//! The keeper's eye: it reads whole frames, and only while someone needs to know.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::plugin::wit::input_box::{Delivery, Observation, Step};
use crate::plugin::{InputBox, Plugins};
use crate::session::look::{Look, State, Verdict};
use crate::session::protocol::ReaderSpec;
use crate::terminal::Model;

/// A frame is whole once output has paused this long.
const QUIET: Duration = Duration::from_millis(3);
/// Output that never pauses is read this often.
const BUSY_INTERVAL: Duration = Duration::from_millis(100);
/// A synchronized frame that stays open this long is not going to be read.
const FRAME_TIMEOUT: Duration = Duration::from_secs(2);
/// How long after a submit an agent that shows no work is still expected to begin.
const TURN_START: Duration = Duration::from_secs(15);
/// How long a person's key may take to show, once the agent has printed something and if it has not.
const ECHO: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];

pub struct Watch {
    reader: Option<(ReaderSpec, Option<InputBox>)>,
    pub plugins: Plugins,
    pub look: Look,
    /// Since when the look has been the same.
    since: Instant,
    /// When the first output came that the look does not include.
    unread_since: Option<Instant>,
    last_output: Option<Instant>,
    last_key: Option<Instant>,
    pasted: Option<String>,
    typed: bool,
    /// The count of status sequences at the last submit, if there was one.
    submitted: Option<u64>,
    /// When a prompt was submitted whose turn has not been seen to begin.
    turn_due: Option<Instant>,
    pub started: Instant,
}

impl Watch {
    pub fn new(reader: Option<ReaderSpec>, plugins: Plugins) -> Self {
        let now = Instant::now();
        Self {
            reader: reader.map(|spec| (spec, None)),
            plugins,
            look: Look::unsupported(),
            since: now,
            unread_since: Some(now),
            last_output: None,
            last_key: None,
            pasted: None,
            typed: false,
            submitted: None,
            turn_due: None,
            started: now,
        }
    }

    pub fn can_read(&self) -> bool {
        self.reader.is_some()
    }

    /// Calls the plugin. After a fault the next call gets a new instance.
    fn call<T>(&mut self, call: impl FnOnce(&mut InputBox, &ReaderSpec) -> Result<T>) -> Option<Result<T>> {
        let (spec, instance) = self.reader.as_mut()?;
        Some(instance.take().map_or_else(|| spec.load(&self.plugins), Ok).and_then(|mut loaded| {
            let answer = call(&mut loaded, spec)?;
            *instance = Some(loaded);
            Ok(answer)
        }))
    }

    pub fn plan(&mut self, delivery: &Delivery) -> Option<Result<Vec<Step>>> {
        self.call(|reader, _| reader.plan(delivery))
    }

    pub fn saw_output(&mut self) {
        let now = Instant::now();
        self.last_output = Some(now);
        self.unread_since.get_or_insert(now);
    }

    /// A person has typed, so whatever the box holds is no longer ours alone.
    pub fn saw_keys(&mut self) {
        (self.typed, self.last_key) = (true, Some(Instant::now()));
        self.set_pasted(None);
    }

    pub fn set_pasted(&mut self, text: Option<String>) {
        self.pasted = text;
        self.unread_since.get_or_insert_with(Instant::now);
    }

    pub fn submitted(&mut self, model: &Model, starts_turn: bool) {
        (self.submitted, self.typed) = (Some(model.status_count()), false);
        self.turn_due = starts_turn.then(Instant::now);
        self.look.worked = false;
    }

    /// Until when a submitted prompt's turn may still begin.
    pub fn turn_due_until(&self) -> Option<Instant> {
        self.turn_due.map(|at| at + TURN_START).filter(|&until| until > Instant::now())
    }

    pub fn expect_no_turn(&mut self) {
        self.turn_due = None;
    }

    /// Reads the screen if a whole frame is there. Otherwise returns when to try again.
    pub fn refresh(&mut self, model: &Model) -> Result<(), Instant> {
        let Some(unread_since) = self.unread_since else { return Ok(()) };
        let (now, last_output) = (Instant::now(), self.last_output.unwrap_or(self.started));
        let due = if model.is_mid_frame() {
            last_output + FRAME_TIMEOUT
        } else {
            (last_output + QUIET).min(unread_since + BUSY_INTERVAL)
        };
        if due > now {
            return Err(due);
        }
        let look = match model.is_mid_frame() {
            true => Look::unread(State::Unknown, Verdict::ReadTimeout, "the agent began a frame and did not finish it"),
            false => self.read(model),
        };
        let key = |look: &Look| (look.state, look.input_box, look.is_pasted);
        // Whatever came and went while nobody was looking breaks the run.
        if key(&look) != key(&self.look) || now > unread_since + 2 * BUSY_INTERVAL {
            self.since = last_output;
        }
        if look.worked || look.state == State::Blocked {
            self.turn_due = None;
        }
        (self.look, self.unread_since) = (look, None);
        Ok(())
    }

    fn read(&mut self, model: &Model) -> Look {
        let new_sequences =
            self.submitted.map_or(0, |before| model.status_count() - before).try_into().unwrap_or(u32::MAX);
        let (pasted, typed, fresh) = (self.pasted.clone(), Some(self.typed), self.submitted.is_none());
        let reading = self.call(|reader, spec| {
            reader.read(&Observation {
                screen: crate::session::screen(model),
                pasted,
                typed,
                fresh,
                new_sequences,
                settings: spec.settings.clone(),
            })
        });
        match reading {
            None => Look::unsupported(),
            Some(Ok(reading)) => Look::of(reading, &self.plugins.log.redactor),
            // A plugin's own words could quote the screen.
            Some(Err(error)) => Look::unread(
                State::Unknown,
                Verdict::ReadFailed,
                error.message.split_inclusive(" panicked").next().unwrap_or_default(),
            ),
        }
    }

    /// When the look will have held for as long as its plugin asks, with no key of a person's still on its way.
    pub fn settled_at(&self) -> Instant {
        self.settled_within(self.look.settle)
    }

    pub fn settled_within(&self, longest: Duration) -> Instant {
        let echoed = self.last_key.map(|at| at + ECHO[usize::from(self.last_output.is_none_or(|output| output < at))]);
        (self.since + self.look.settle.min(longest)).max(echoed.unwrap_or(self.since))
    }

    pub fn unchanged_since(&self) -> Instant {
        self.since
    }

    /// When a program that no plugin can read is taken to be ready: once it has printed and paused.
    pub fn quiet_at(&self) -> Instant {
        let limit = self.started + Duration::from_secs(2);
        self.last_output.map_or(limit, |at| (at + Duration::from_millis(300)).min(limit + Duration::from_secs(3)))
    }
}
