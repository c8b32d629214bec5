//! What describes the commands: the overview, completions and the man page.

use clap::error::ErrorKind;
use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use super::options::Common;
use super::printer;
use crate::error::{Error, Result};

/// Each group's title, and the command with which it begins.
const GROUPS: [(&str, &str); 4] = [
    ("Run a prompt", "cli"),
    ("Live sessions", "roster"),
    ("Projects and unattended work", "hook"),
    ("Set up and look into", "plugin"),
];

#[derive(Args)]
#[command(after_help = "Example:\n  launcher completions bash > ~/.local/share/bash-completion/completions/launcher")]
pub struct Arguments {
    #[arg(required_unless_present = "man")]
    shell: Option<Shell>,
    /// Print the man page instead
    #[arg(long, conflicts_with = "shell")]
    man: bool,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<u8> {
    common.refuse_json("completions")?;
    let (mut command, mut text) = (super::Arguments::command(), Vec::new());
    command.build();
    printer::print(|stdout| {
        match arguments.shell {
            Some(shell) => clap_complete::generate(shell, &mut command, "launcher", &mut text),
            None => clap_mangen::Man::new(command).render(&mut text)?,
        }
        stdout.write_all(&text)
    })
    .map(|()| 0)
}

/// Exits with the help that was asked for, or turns the parser's complaint into an error like any other.
pub fn help_or_refusal(error: clap::Error) -> Error {
    let first = std::env::args_os().nth(1).unwrap_or_default();
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        // Only now is the overview made, since that builds every command.
        let overview = || with_overview(super::Arguments::command()).try_get_matches().err();
        ["", "-h", "--help", "help"].iter().any(|help| first == *help).then(overview).flatten().unwrap_or(error).exit()
    }
    let text = error.to_string();
    let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let tip = text.lines().find_map(|line| line.strip_prefix("  tip: "));
    Error::refused(message).hint(tip.unwrap_or("see the command's --help"))
}

/// Lists the commands by job.
fn with_overview(command: Command) -> Command {
    let mut overview = String::new();
    for listed in command.get_subcommands().filter(|listed| !listed.is_hide_set()) {
        overview.extend(
            GROUPS.iter().filter(|group| group.1 == listed.get_name()).map(|group| format!("\n{}:\n", group.0)),
        );
        overview += &format!("  {:<12} {}\n", listed.get_name(), listed.get_about().unwrap_or_default());
    }
    command.help_template(format!(
        "{{about}}\n\nUsage: launcher COMMAND [--help]\n{overview}\nTry it with nothing installed:\n  launcher cli --cli demo --prompt hi\n"
    ))
}
