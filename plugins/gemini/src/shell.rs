//! Which commands Gemini CLI may run, and in which shell.

use launcher_sdk::cli_adapter::{Launch, Mode, Request};
use launcher_sdk::commands::{self, Allowed, Commands, Containment};
use serde_json::Value;

const TOOL: &str = "run_shell_command";
/// What `yolo` would allow too, and that the agent does itself, with its own network.
const BEYOND_THE_SANDBOX: [&str; 2] = ["toolName = 'web_fetch'", "toolName = '*'\nmcpName = '*'"];

pub struct Shell;

impl Commands for Shell {
    fn containment(_program: &[String]) -> Option<Containment> {
        Some(Containment::through_bash(&[TOOL], true))
    }
}

/// In any other mode than `yolo` it asks before `rm -f` or `$(...)`, whatever a rule says.
pub fn needs_yolo(request: &Request) -> bool {
    let is_forbidden = || {
        let settings = crate::settings::texts(request);
        [r#""disableYoloMode":true"#, r#""secureModeEnabled":true"#].iter().any(|words| settings.contains(words))
    };
    commands::allowed(request) == Allowed::Any && !is_forbidden()
}

pub fn allow(request: &Request, launch: &mut Launch) {
    // It takes only folders, and splits this value at commas.
    let folders = commands::opened(request).into_iter().filter(|path| path.ends_with('/') && !path.contains(','));
    folders.for_each(|folder| launch.option("--include-directories", Some(&folder)));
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
    let mut rules: String = subjects.iter().map(rule).collect();
    if needs_yolo(request) {
        let decision = if request.mode == Mode::Interactive { "ask_user" } else { "deny" };
        let rule = |subject| format!("[[rule]]\n{subject}\ndecision = '{decision}'\npriority = 0\n");
        rules.extend(BEYOND_THE_SANDBOX.map(rule));
    }
    let file = launch.file(request, "commands.toml", rules);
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
