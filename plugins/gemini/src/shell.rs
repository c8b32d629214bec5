//! Which commands Gemini CLI may run, and in which shell.

use launcher_sdk::cli_adapter::{Launch, Request};
use launcher_sdk::commands::{self, Allowed, Commands, Containment};
use serde_json::Value;

const TOOL: &str = "run_shell_command";

pub struct Shell;

impl Commands for Shell {
    fn containment(_program: &[String]) -> Option<Containment> {
        Some(Containment::through_bash(&[TOOL], true))
    }
}

pub fn allow(request: &Request, launch: &mut Launch) {
    let subjects = match commands::allowed(request) {
        Allowed::Any => vec!["allowRedirection = true".to_owned()],
        Allowed::Listed(patterns) if patterns.is_empty() => return,
        Allowed::Listed(patterns) => {
            let parts = patterns.iter().flat_map(|pattern| commands::parts(pattern));
            parts.map(|part| format!("commandRegex = {}", Value::from(regex(part)))).collect()
        }
    };
    // Among the user's own policies and below all of them, so that what they deny stays denied.
    let rule = |subject| format!("[[rule]]\ntoolName = '{TOOL}'\n{subject}\ndecision = 'allow'\npriority = 0\n");
    let file = launch.file(request, "commands.toml", subjects.iter().map(rule).collect::<String>());
    if request.own_flag(&["--policy"]).is_none() {
        let home = request.variable(crate::trust::HOME_VARIABLE).unwrap_or("~");
        launch.option("--policy", Some(&format!("{home}/.gemini/policies")));
    }
    launch.option("--policy", Some(&file));
}

/// It is matched against the command as a JSON string, from after the opening quote.
fn regex(pattern: &str) -> String {
    let quoted = Value::from(pattern).to_string();
    let translate = |c: char| match c {
        '*' => ".*".to_owned(),
        _ if c.is_ascii_punctuation() => format!("\\x{:02x}", u32::from(c)),
        _ => c.into(),
    };
    quoted[1..].chars().map(translate).collect()
}
