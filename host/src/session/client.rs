//! Talking to a session's keeper.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::look::{Look, State, Verdict};
use super::protocol::{self, Delivery, Reply, Request, Status, Stop, Until, View};
use super::registry::{self, BUILD, Place, Record};
use crate::error::{Error, Result};
use crate::process::{self, local};
use crate::terminal::{self, Size};

/// How long a keeper may take over something that needs no waiting.
const PROMPT_REPLY: Duration = Duration::from_secs(6);
/// How long a keeper may take to end its tree.
const CLOSING: Duration = Duration::from_secs(7);
/// How long the last screen of an agent that ended by itself is kept.
const ENDED_KEPT: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);
/// Agents take keys that come in one burst for a paste, and a key right after Escape for Alt.
const KEY_GAP: Duration = Duration::from_millis(150);

pub struct Session {
    pub record: Record,
    live: bool,
    connection: Option<BufReader<local::Client>>,
}

impl Session {
    pub(super) fn of(record: Record, live: bool) -> Self {
        Self { live: live && record.ended.is_none(), record, connection: None }
    }

    pub fn find(task: &str) -> Result<Self> {
        let Some((record, live)) = Place::of(task)?.read()? else {
            return Err(Error::refused(format!("there is no session `{task}`")).hint("`launcher ls` lists them"));
        };
        Self::of(record, live).speakable()
    }

    pub(super) fn speakable(self) -> Result<Self> {
        if self.live && self.record.build != BUILD {
            let error =
                Error::refused(format!("the session `{}` is kept by another build of launcher", self.record.task));
            return Err(
                error.hint(format!("use that build, or end it: launcher close --tab-id {}", self.record.tab_id))
            );
        }
        Ok(self)
    }

    pub(super) fn socket(&self) -> Result<PathBuf, Look> {
        Place::of(&self.record.task).ok().filter(|_| self.live).map(|place| place.socket()).ok_or_else(|| self.death())
    }

    fn connect(&self) -> Result<local::Client, Look> {
        local::connect(&self.socket()?).map_err(|_| self.death())
    }

    /// Why the keeper is not there.
    pub(super) fn death(&self) -> Look {
        let latest = Place::of(&self.record.task).and_then(|place| place.read()).ok().flatten();
        let reason = match latest.filter(|(record, _)| record.tab_id == self.record.tab_id) {
            Some((Record { ended: Some(ending), .. }, _)) => ending.reason,
            Some(_) => "the session's keeper has ended".into(),
            None => "the session was closed".into(),
        };
        Look::unread(State::Dead, Verdict::ReadFailed, reason)
    }

    /// The error is what can be said of a session whose keeper does not answer.
    fn ask(&mut self, request: &Request, patience: Duration) -> Result<Reply, Look> {
        let mut connection = self.connection.take().map_or_else(|| self.connect().map(BufReader::new), Ok)?;
        let mut line = String::new();
        let stream = connection.get_mut();
        let sent = stream.set_read_timeout(Some(patience)).and_then(|()| stream.write_all(&protocol::line(request)));
        let answered = sent.and_then(|()| await_reply(&mut connection));
        match answered.and_then(|()| connection.read_line(&mut line)).and_then(|_| Ok(serde_json::from_str(&line)?)) {
            Ok(Reply::Ended(reason)) => Err(Look::unread(State::Dead, Verdict::ReadFailed, reason)),
            Ok(reply) => {
                self.connection = Some(connection);
                Ok(reply)
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                Err(Look::unread(State::Unknown, Verdict::ReadTimeout, "the session's keeper does not answer"))
            }
            Err(_) => Err(self.death()),
        }
    }

    pub(super) fn status(&mut self, until: Until, timeout: Duration) -> Status {
        match self.ask(&Request::Await(until, timeout), timeout + PROMPT_REPLY) {
            Ok(Reply::Status(status)) => status,
            other => {
                let look = other.err().unwrap_or_else(|| self.death());
                Status { timed_out: look.input_box == Verdict::ReadTimeout, look, cwd: None, pids: Vec::new() }
            }
        }
    }

    pub fn look(&mut self) -> Look {
        self.status(Until::Now, Duration::ZERO).look
    }

    /// Waits until no turn is running. The error is the last look before the time was up.
    pub fn await_turn(&mut self, timeout: Duration) -> Result<Look, Look> {
        let Status { look, timed_out, .. } = self.status(Until::TurnOver, timeout);
        if timed_out { Err(look) } else { Ok(look) }
    }

    pub(super) fn deliver(&mut self, delivery: Delivery) -> Result<(Look, Option<Stop>)> {
        // The keeper bounds each step itself, and a text that is on its way in has to be seen through.
        let patience = delivery.timeout + Duration::from_secs(600);
        process::fail_if_stopped()?;
        match self.ask(&Request::Deliver(delivery), patience) {
            Ok(Reply::Delivered { look, stop }) => Ok((look, stop)),
            Ok(Reply::Refused(error)) => Err(error),
            other => {
                let look = other.err().unwrap_or_else(|| self.death());
                Ok((look.clone(), Some(super::keeper::refusal(&look))))
            }
        }
    }

    pub(super) fn view(&mut self, view: View) -> Result<(String, Size)> {
        match self.ask(&Request::Read(view), PROMPT_REPLY) {
            Ok(Reply::Screen(screen, size)) => Ok((screen, size)),
            other => Err(self.trouble(other.err())),
        }
    }

    /// The screen's text, or the last screen of an agent that has ended.
    pub fn read(&mut self, with_history: bool) -> Result<String> {
        match &self.record.ended {
            Some(ending) => Ok(ending.screen.clone()),
            None => Ok(self.view(if with_history { View::WithHistory } else { View::Text })?.0),
        }
    }

    /// What draws the screen in a terminal, and its size.
    pub fn dump(&mut self) -> Result<(String, Size)> {
        self.view(View::Ansi)
    }

    pub fn press(&mut self, words: &[String], literal: bool) -> Result<()> {
        let is = |word: &String, bytes: &str| !literal && terminal::encode_key(word, false).as_deref() == Some(bytes);
        for (index, word) in words.iter().enumerate() {
            if index > 0 && (is(word, "\r") || is(&words[index - 1], "\x1b") || is(&words[index - 1], "\r")) {
                thread::sleep(KEY_GAP);
            }
            self.ask(&Request::Key { word: word.clone(), literal }, PROMPT_REPLY)
                .map_err(|look| self.trouble(Some(look)))?;
        }
        Ok(())
    }

    pub(super) fn trouble(&self, look: Option<Look>) -> Error {
        Error::failed(format!(
            "session `{}`: {}",
            self.record.task,
            look.unwrap_or_else(|| self.death()).evidence.join("; ")
        ))
    }
}

/// Unlike a read of a whole line, this ends at a signal that asks us to stop.
fn await_reply(connection: &mut impl BufRead) -> io::Result<()> {
    loop {
        process::fail_if_stopped().map_err(|error| io::Error::other(error.message))?;
        match connection.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            filled => return filled.map(drop),
        }
    }
}

/// A row of `ls`.
#[derive(Serialize)]
pub struct Summary {
    pub task: String,
    pub vendor: String,
    pub workspace: String,
    pub tab_id: String,
    pub cwd: PathBuf,
    pub started: Timestamp,
    pub pid: Option<crate::process::Pid>,
    pub keeper_pid: Option<crate::process::Pid>,
    #[serde(flatten)]
    pub look: Look,
}

/// Every session. One whose keeper was killed is listed as dead this once, and cleaned up.
pub fn list() -> Result<Vec<Summary>> {
    let summarise = |(record, live): (Record, bool)| {
        let look = match Session::of(record.clone(), live).speakable() {
            Ok(mut session) => session.look(),
            Err(error) => Look::unread(State::Unknown, Verdict::ReadFailed, error.message),
        };
        if !live && record.ended.as_ref().is_none_or(|ending| ending.at + ENDED_KEPT < Timestamp::now()) {
            Place::of(&record.task)?.forget(&record.tab_id)?;
        }
        let Record { task, vendor, workspace, tab_id, cwd, started, pid, keeper, .. } = record;
        Ok(Summary {
            task,
            vendor,
            workspace,
            tab_id,
            cwd,
            started,
            pid,
            keeper_pid: keeper.map(|keeper| keeper.pid),
            look,
        })
    };
    registry::all()?.into_iter().map(summarise).collect()
}

/// Ends the session with this id and its whole tree, whichever build keeps it. Returns whether it was still there.
pub fn close(tab_id: &str) -> Result<bool> {
    let Some((record, live)) = registry::all()?.into_iter().find(|(record, _)| record.tab_id == tab_id) else {
        return Ok(false);
    };
    let place = Place::of(&record.task)?;
    if let Some(keeper) = record.keeper.filter(|_| live) {
        keeper.end(CLOSING);
    }
    if place.read()?.is_some_and(|(latest, live)| live && latest.tab_id == tab_id) {
        return Err(Error::failed(format!("the keeper of `{}` could not be ended", record.task)));
    }
    place.forget(tab_id)?;
    Ok(live)
}
