//! What describes the commands: the overview, completions and the man page.

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use super::printer;
use crate::error::Result;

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

pub fn run(arguments: Arguments) -> Result<u8> {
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

/// Lists the commands by job.
pub fn with_overview(command: Command) -> Command {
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
