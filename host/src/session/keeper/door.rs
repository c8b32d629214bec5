//! The one door for scripted writes: into an empty box only, and Enter only on our own text.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::watch::Watch;
use crate::error::Kind;
use crate::files;
use crate::plugin::wit::input_box::{Delivery as Text, Step};
use crate::process::Program;
use crate::session::look::{Look, State, Verdict};
use crate::session::protocol::{Delivery, Reply, Stop};
use crate::terminal::Model;

/// How long a screen that says nothing is given to become one that does.
pub const UNKNOWN_PATIENCE: Duration = Duration::from_secs(8);
/// How long a paste may take to show, from when the agent last read some of it.
const PASTE_PATIENCE: Duration = Duration::from_secs(8);
/// When Enter is repeated on a draft that is still ours, and at last given up on. An agent may be slow to redraw.
const ENTER_AT: [Duration; 3] = [Duration::from_millis(700), Duration::from_secs(5), Duration::from_secs(12)];
const WRITE_POLL: Duration = Duration::from_millis(10);
const UNCHECKED_PAUSE_MS: u32 = 300;
/// A terminal that edits lines itself drops what comes after this much of one.
const LINE_LIMIT_BYTES: usize = 4000;
const REMEMBERED_DELIVERIES: usize = 1000;

#[derive(Default)]
pub struct Door {
    queue: VecDeque<(Delivery, Instant, oneshot::Sender<Reply>)>,
    /// Commands that go in before the next prompt.
    pub setup: VecDeque<String>,
    passage: Option<Passage>,
    /// A paste of ours that may still be in the box, with nobody's keys after it.
    stranded: Option<Passage>,
    delivered: VecDeque<String>,
    submitted: bool,
}

/// One text on its way in.
struct Passage {
    key: String,
    is_prompt: bool,
    steps: VecDeque<Step>,
    /// The look that let it in.
    admitted: Look,
    phase: Phase,
    enters: usize,
}

#[derive(Clone, Copy)]
enum Phase {
    /// The next step may run at this time.
    Ready(Instant),
    /// Since this time, with this many bytes still unread by the agent.
    Pasted(Instant, usize),
    Entered(Instant),
}

/// What the door needs of the session.
pub struct Scene<'a> {
    pub watch: &'a mut Watch,
    pub model: &'a Model,
    pub program: &'a mut Program,
    /// Whether people's keys are being held. They go in before another text does.
    pub keys_wait: bool,
}

enum Progress {
    Wait(Instant),
    Again,
    Stop(Stop),
}

impl Door {
    pub fn enqueue(&mut self, delivery: Delivery, reply: oneshot::Sender<Reply>, watch: &mut Watch) {
        let mut texts =
            delivery.setup.iter().cloned().map(Text::Command).chain([Text::Prompt(delivery.prompt.clone())]);
        if let Some(error) = texts.find_map(|text| watch.plan(&text)?.err().filter(|error| error.kind == Kind::Refused))
        {
            return drop(reply.send(Reply::Refused(error)));
        }
        let deadline = Instant::now() + delivery.timeout;
        self.queue.push_back((delivery, deadline, reply));
    }

    pub fn is_in_use(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether people's keys have to wait, so that they do not land inside our text.
    pub fn holds_keys(&self) -> bool {
        self.passage.is_some()
    }

    /// Whether a prompt has gone in since this was last asked.
    pub fn take_submitted(&mut self) -> bool {
        std::mem::take(&mut self.submitted)
    }

    pub fn saw_keys(&mut self) {
        self.stranded = None;
    }

    pub fn abandon(&mut self) -> impl Iterator<Item = oneshot::Sender<Reply>> {
        self.queue.drain(..).map(|(_, _, reply)| reply)
    }

    /// Goes as far as it can, and returns when to look again.
    pub fn advance(&mut self, scene: &mut Scene) -> Option<Instant> {
        let first_waiting = usize::from(self.passage.is_some());
        for index in (first_waiting..self.queue.len()).rev() {
            let (_, deadline, reply) = &self.queue[index];
            // The first in line is told more exactly why.
            if reply.is_closed() || index > 0 && *deadline <= Instant::now() {
                self.answer(
                    index,
                    scene.watch.look.clone(),
                    Some(Stop::new("earlier prompts were still waiting when the time was up", "raise --timeout")),
                );
            }
        }
        loop {
            let deadline = self.queue.front()?.1;
            let progress = match (scene.watch.refresh(scene.model), self.passage.take()) {
                (Err(due), passage) => {
                    self.passage = passage;
                    Progress::Wait(due)
                }
                (Ok(()), Some(passage)) => self.pass(passage, scene),
                (Ok(()), None) if scene.keys_wait => return None,
                (Ok(()), None) => self.admit(scene),
            };
            match progress {
                Progress::Again => {}
                Progress::Wait(_) if self.passage.is_none() && deadline + super::LAST_LOOK <= Instant::now() => {
                    let look = Look::unread(State::Unknown, Verdict::ReadTimeout, "no whole frame came in time");
                    self.answer(0, look.clone(), Some(refusal(&look)));
                }
                Progress::Wait(until) => {
                    let deadlines = self.queue.iter().flat_map(|queued| [queued.1, queued.1 + super::LAST_LOOK]);
                    return deadlines.filter(|&deadline| deadline > Instant::now()).chain([until]).min();
                }
                Progress::Stop(stop) => self.answer(0, scene.watch.look.clone(), Some(stop)),
            }
        }
    }

    fn answer(&mut self, index: usize, look: Look, stop: Option<Stop>) {
        if let Some((_, _, reply)) = self.queue.remove(index) {
            let _ = reply.send(Reply::Delivered { look, stop });
        }
    }

    /// Lets the next text in, if the box is positively empty and has been for long enough.
    fn admit(&mut self, scene: &mut Scene) -> Progress {
        let ((delivery, deadline, _), now, look) = (&self.queue[0], Instant::now(), scene.watch.look.clone());
        let key_of = |text: &str| files::sha256(format!("{}\0{text}", delivery.id).as_bytes());
        if self.delivered.contains(&key_of(&delivery.prompt)) {
            self.answer(0, look, None);
            return Progress::Again;
        }
        let command = self.setup.front().or(delivery.setup.first());
        let (key, is_prompt) = (key_of(command.unwrap_or(&delivery.prompt)), command.is_none());
        if let Some(stranded) = self.stranded.take_if(|stranded| {
            stranded.key == key && (look.is_pasted || stranded.enters > 0 && look.input_box == Verdict::Empty)
        }) {
            // If our Enter was taken after all, the passage finds that out and writes nothing.
            let phase = if look.is_pasted { Phase::Pasted(now, 0) } else { Phase::Entered(now) };
            self.passage = Some(Passage { phase, enters: 0, ..stranded });
            return Progress::Again;
        }
        let ready_at = match (look.state, look.input_box) {
            (_, Verdict::UnsupportedVendor) if delivery.unchecked => Some(scene.watch.quiet_at()),
            (State::Idle, Verdict::Empty) => Some(scene.watch.turn_due_until().unwrap_or(scene.watch.settled_at())),
            _ => None,
        };
        match (ready_at, look.state, look.input_box) {
            (Some(at), ..) if at <= now => {}
            _ if *deadline <= now => return Progress::Stop(refusal(&look)),
            (Some(at), ..) => return Progress::Wait(at),
            (None, State::Starting | State::Working, _) => return Progress::Wait(*deadline),
            (None, state, verdict) => {
                let undecided = state == State::Unknown && verdict == Verdict::NotFound;
                let until =
                    if undecided { scene.watch.unchanged_since() + UNKNOWN_PATIENCE } else { scene.watch.settled_at() };
                return if until > now { Progress::Wait(until) } else { Progress::Stop(refusal(&look)) };
            }
        }
        let text = command.unwrap_or(&delivery.prompt).clone();
        let blind = vec![Step::Paste(text.clone()), Step::Pause(UNCHECKED_PAUSE_MS), Step::Submit];
        match scene.watch.plan(&if is_prompt { Text::Prompt(text) } else { Text::Command(text) }).unwrap_or(Ok(blind)) {
            Ok(steps) => {
                self.stranded = None;
                self.passage = Some(Passage {
                    key,
                    is_prompt,
                    steps: steps.into(),
                    admitted: look,
                    phase: Phase::Ready(now),
                    enters: 0,
                });
                Progress::Again
            }
            Err(error) => Progress::Stop(Stop::new(error.message, error.hint.unwrap_or_default())),
        }
    }

    fn pass(&mut self, mut passage: Passage, scene: &mut Scene) -> Progress {
        let sender_has_left = self.queue[0].2.is_closed();
        let progress = match passage.phase {
            Phase::Ready(_) | Phase::Pasted(..) if sender_has_left => {
                Some(Progress::Stop(Stop::new("its sender was stopped, so Enter was not pressed", LOOK_AT_IT)))
            }
            Phase::Ready(at) if at > Instant::now() => Some(Progress::Wait(at)),
            Phase::Ready(_) => Some(passage.step(scene)),
            Phase::Pasted(since, unread) => Some(passage.submit(scene, since, unread)),
            Phase::Entered(at) => passage.see_taken(scene, at),
        };
        match progress {
            Some(Progress::Stop(stop)) => {
                scene.watch.expect_no_turn();
                self.stranded = Some(passage);
                Progress::Stop(stop)
            }
            Some(progress) => {
                self.passage = Some(passage);
                progress
            }
            None => {
                scene.watch.set_pasted(None);
                if passage.is_prompt {
                    self.delivered.drain(..self.delivered.len().saturating_sub(REMEMBERED_DELIVERIES));
                    self.delivered.push_back(passage.key);
                    self.submitted = true;
                    self.answer(0, passage.admitted, None);
                } else if self.setup.pop_front().is_none() {
                    self.queue[0].0.setup.remove(0);
                }
                Progress::Again
            }
        }
    }
}

impl Passage {
    fn step(&mut self, scene: &mut Scene) -> Progress {
        let (now, bracketed) = (Instant::now(), scene.model.screen().bracketed_paste());
        match self.steps.pop_front() {
            Some(Step::Paste(text)) if has_control(&text) => {
                return Progress::Stop(Stop::new(
                    "the input box plugin asked to paste a control character",
                    "report it to the plugin's author",
                ));
            }
            Some(Step::Paste(text)) if !bracketed && text.contains(['\n', '\t']) => {
                return Progress::Stop(Stop::new(
                    "the agent takes no pastes, so a line end or tab would act as a key",
                    "send one plain line",
                ));
            }
            Some(Step::Paste(text)) if text.len() > LINE_LIMIT_BYTES && scene.program.edits_lines() => {
                return Progress::Stop(Stop::new(
                    "the agent's terminal would cut a line this long",
                    "send at most 4000 bytes",
                ));
            }
            Some(Step::Paste(text)) => {
                scene.program.write(if bracketed { format!("\x1b[200~{text}\x1b[201~") } else { text.clone() }.into());
                scene.watch.set_pasted(Some(text));
            }
            Some(Step::Pause(milliseconds)) => {
                self.phase = Phase::Ready(now + Duration::from_millis(milliseconds.into()).min(PASTE_PATIENCE))
            }
            Some(Step::Submit) | None => self.phase = Phase::Pasted(now, usize::MAX),
        }
        Progress::Again
    }

    /// Presses Enter once the box shows our text and nothing else.
    fn submit(&mut self, scene: &mut Scene, mut since: Instant, unread_before: usize) -> Progress {
        let (now, look, unread) = (Instant::now(), &scene.watch.look, scene.program.unread_input());
        if unread < unread_before {
            since = now;
        }
        self.phase = Phase::Pasted(since, unread);
        let (settled_at, give_up_at) = (scene.watch.settled_at(), since + PASTE_PATIENCE);
        let confirmed = unread == 0 && (look.is_pasted || !scene.watch.can_read());
        match look.state {
            State::Blocked if settled_at <= now => {
                Progress::Stop(Stop::new("a dialog opened after the paste, so Enter was not pressed", ANSWER_IT))
            }
            State::Blocked => Progress::Wait(settled_at),
            _ if confirmed && settled_at <= now => {
                scene.watch.submitted(scene.model, self.is_prompt && scene.watch.can_read());
                self.phase = Phase::Entered(now);
                self.enter(scene)
            }
            _ if confirmed => Progress::Wait(settled_at),
            _ if give_up_at <= now => Progress::Stop(Stop::new(
                "the box never showed the pasted text alone, so Enter was not pressed",
                LOOK_AT_IT,
            )),
            _ if unread > 0 => Progress::Wait(now + WRITE_POLL),
            _ => Progress::Wait(give_up_at),
        }
    }

    fn enter(&mut self, scene: &mut Scene) -> Progress {
        self.enters += 1;
        scene.program.write(b"\r".to_vec());
        Progress::Again
    }

    /// Returns `None` once the agent has taken the text.
    fn see_taken(&mut self, scene: &mut Scene, entered: Instant) -> Option<Progress> {
        let (now, look) = (Instant::now(), &scene.watch.look);
        let moved_on = look.input_box == Verdict::Empty
            || matches!(look.state, State::Working | State::Blocked) && !look.is_pasted;
        if moved_on || look.worked && self.enters > 0 && look.state != State::Working || !scene.watch.can_read() {
            return None;
        }
        // An agent that has not read the last Enter has not dropped it.
        let repeats = look.is_pasted && look.state == State::Idle && !look.worked && scene.program.unread_input() == 0;
        let next = ENTER_AT[..ENTER_AT.len() - 1].get(self.enters.saturating_sub(1)).map(|&after| entered + after);
        let give_up_at = entered + ENTER_AT[ENTER_AT.len() - 1];
        Some(match next {
            _ if give_up_at <= now => {
                Progress::Stop(Stop::new("Enter was pressed, but the agent was not seen to take the text", LOOK_AT_IT))
            }
            Some(at) if at <= now && repeats => self.enter(scene),
            Some(at) => Progress::Wait(at.max(now + 10 * WRITE_POLL)),
            None => Progress::Wait(give_up_at),
        })
    }
}

/// Whether a text holds anything that a terminal would take as a key, or as the end of a paste.
pub fn has_control(text: &str) -> bool {
    text.contains(|c: char| c.is_control() && c != '\n' && c != '\t')
}

const ANSWER_IT: &str = "answer it with `launcher attach` or `launcher keys`, then `launcher redeliver`";
const LOOK_AT_IT: &str = "see the screen with `launcher read`, and the verdict with `launcher explain`";

/// Why the door stays shut on this look.
pub fn refusal(look: &Look) -> Stop {
    let evidence = look.evidence.join("; ");
    match (look.state, look.input_box) {
        (State::Dead, _) => Stop::new(evidence, "see its last screen with `launcher read`"),
        (_, Verdict::UnsupportedVendor) => Stop::new(
            "the profile has no `input_box`, so nothing shows that writing is safe",
            "add --unchecked to write anyway",
        ),
        (State::Blocked, _) => Stop::new(format!("the agent is blocked: {evidence}"), ANSWER_IT),
        (State::Working | State::Starting, _) | (State::Idle, Verdict::Empty) => Stop::new(
            format!("the agent was not ready in time; it is {}", look.state),
            "raise --timeout, or `launcher redeliver` later",
        ),
        (_, Verdict::Staged) => {
            let message =
                format!("the input box holds a draft of {} characters", look.input_box_text_chars.unwrap_or(0));
            Stop::new(message, "send or clear it, then `launcher redeliver`")
        }
        (state, verdict) => {
            Stop::new(format!("the agent's state is {state} and its input box {verdict}: {evidence}"), LOOK_AT_IT)
        }
    }
}
