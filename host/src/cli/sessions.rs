//! The commands that look at live sessions, or act in one as a person would.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args};

use super::options::{Common, parse_size};
use super::{console, printer};
use crate::config::parse_duration;
use crate::error::{Context, Result};
use crate::session::{self, Look, Session, State};
use crate::terminal::Size;
use crate::{files, text};

const MAX_RECORDING_BYTES: u64 = 64 << 20;

#[derive(Args)]
#[command(after_help = "Example:\n  launcher roster --json\n  launcher ls")]
pub struct ListArguments {}

pub fn roster(_: ListArguments, common: &Common) -> Result<u8> {
    let roster = session::roster(&common.host(None)?);
    crate::process::fail_if_stopped()?;
    if common.json {
        return printer::print_json(&roster).map(|()| 0);
    }
    let rows = roster.into_iter().map(|entry| {
        let roles: Vec<&str> = entry.roles.keys().copied().collect();
        let installed = if entry.installed { "yes" } else { "no" };
        [entry.name, installed.into(), entry.version.unwrap_or_default(), entry.error.unwrap_or(roles.join(", "))]
    });
    printer::table(["VENDOR", "INSTALLED", "VERSION", "ROLES"], rows, "There are no profiles.").map(|()| 0)
}

pub fn list(_: ListArguments, common: &Common) -> Result<u8> {
    let sessions = session::list()?;
    if common.json {
        return printer::print_json(&sessions).map(|()| 0);
    }
    let rows = sessions.into_iter().map(|it| {
        let input_box =
            if it.look.state == State::Dead { it.look.evidence.join("; ") } else { it.look.input_box.to_string() };
        [
            it.task,
            it.vendor,
            it.look.state.to_string(),
            input_box,
            it.workspace,
            it.tab_id,
            it.cwd.display().to_string(),
        ]
    });
    printer::table(
        ["TASK", "VENDOR", "STATE", "INPUT BOX", "WORKSPACE", "TAB ID", "FOLDER"],
        rows,
        "There are no sessions.",
    )
    .map(|()| 0)
}

#[derive(Args)]
#[command(
    after_help = "Exits 0 when the turn is over, 5 if a dialog is open, 1 if the agent died, and 124 on timeout.\n\nExample:\n  launcher wait review --timeout 20m"
)]
pub struct WaitArguments {
    /// The session's name
    task: String,
    /// The longest to wait
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    timeout: Duration,
}

pub fn wait(arguments: WaitArguments, common: &Common) -> Result<u8> {
    let (code, look) = await_turn(&mut Session::find(&arguments.task)?, arguments.timeout);
    common.show(&look, "").map(|()| code)
}

/// Returns the exit code, and says on stderr why it is not 0.
pub fn await_turn(session: &mut Session, timeout: Duration) -> (u8, Look) {
    let (code, look) = match session.await_turn(timeout) {
        Ok(look) if look.state == State::Idle => return (0, look),
        Ok(look) if look.state == State::Blocked => (5, look),
        Ok(look) if look.state == State::Dead => (1, look),
        // A screen that tells nothing is a wait that cannot end otherwise.
        Ok(look) | Err(look) => (124, look),
    };
    let hint = "see the screen with `launcher read`, and the verdict with `launcher explain`";
    let label =
        if code == 124 { format!("gave up waiting, with the state {}", look.state) } else { look.state.to_string() };
    console::explain(label, &look.evidence.join("; "), Some(hint));
    (code, look)
}

#[derive(Args)]
#[command(after_help = "Example:\n  launcher read review --history")]
pub struct ReadArguments {
    /// The session's name
    task: String,
    /// Include the last 300 rows that have scrolled off the screen
    #[arg(long)]
    history: bool,
}

pub fn read(arguments: ReadArguments, common: &Common) -> Result<u8> {
    let mut session = Session::find(&arguments.task)?;
    let screen = session.read(arguments.history)?;
    session
        .record
        .ended
        .iter()
        .for_each(|ending| console::say(format_args!("{}; this was its last screen", ending.reason)));
    common.show(&serde_json::json!({ "task": arguments.task, "text": screen }), &screen).map(|()| 0)
}

#[derive(Args)]
#[command(after_help = "A word that names no key is typed as text.\n\nExample:\n  launcher keys review C-u Down Enter")]
pub struct KeysArguments {
    /// The session's name
    task: String,
    /// Keys such as Enter, Escape, Backspace, Up, C-c or M-x
    #[arg(required = true)]
    keys: Vec<String>,
    /// Type every word as text
    #[arg(long, short)]
    literal: bool,
}

pub fn keys(arguments: KeysArguments, common: &Common) -> Result<u8> {
    Session::find(&arguments.task)?.press(&arguments.keys, arguments.literal)?;
    common.show(&serde_json::json!({ "task": arguments.task }), "").map(|()| 0)
}

#[derive(Args)]
#[command(after_help = "Example:\n  launcher attach review --read-only")]
pub struct AttachArguments {
    /// The session's name
    task: String,
    /// Watch only: keys and the terminal's size do not reach the agent
    #[arg(long, short)]
    read_only: bool,
    /// The key that leaves the session running
    #[arg(long, value_name = "KEY", default_value = "C-]")]
    detach_key: String,
}

pub fn attach(arguments: AttachArguments, common: &Common) -> Result<u8> {
    common.refuse_json("attach")?;
    let session = Session::find(&arguments.task)?;
    console::say(format_args!("attaching; {} detaches", arguments.detach_key));
    console::say(
        session::attach(&session, arguments.read_only, &arguments.detach_key)?.unwrap_or_else(|| "detached".into()),
    );
    Ok(0)
}

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true), after_help = "Example:\n  launcher explain --vendor codex --screen screen.ansi --size 80x24")]
pub struct ExplainArguments {
    /// The session's name
    #[arg(group = "what")]
    task: Option<String>,
    /// A raw recording of a terminal, from the program's start
    #[arg(long, value_name = "FILE", group = "what", requires = "vendor")]
    screen: Option<PathBuf>,
    /// The recording's vendor
    #[arg(long, visible_alias = "cli", value_name = "NAME", requires = "screen")]
    vendor: Option<String>,
    /// The recording's size
    #[arg(long, value_name = "COLUMNSxROWS", default_value = "80x24", value_parser = parse_size)]
    size: Size,
}

pub fn explain(arguments: ExplainArguments, common: &Common) -> Result<u8> {
    let look = match (&arguments.screen, &arguments.vendor) {
        (Some(path), Some(vendor)) => {
            let recording = File::open(path).and_then(|file| files::read_bounded(file, MAX_RECORDING_BYTES));
            let (recording, host) =
                (recording.or_refuse(format_args!("cannot read {}", path.display()))?, common.host(None)?);
            session::explain_recording(&host.plugins, &host.config.cli(vendor)?, &recording, arguments.size)?
        }
        _ => Session::find(&arguments.task.unwrap_or_default())?.look(),
    };

    let draft = look.input_box_text_chars.map(|count| format!(" ({count} characters)")).unwrap_or_default();
    let evidence = text::list("evidence:", look.evidence.clone());
    common
        .show(&look, format_args!("state: {}\ninput_box: {}{draft}\n{evidence}", look.state, look.input_box))
        .map(|()| 0)
}
