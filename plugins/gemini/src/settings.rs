//! Gemini CLI's settings files.

use launcher_sdk::cli_adapter::Request;
use launcher_sdk::project;

use crate::command::SETTINGS_VARIABLE;
use crate::trust::HOME_VARIABLE;

const SYSTEM_FOLDERS: [&str; 3] =
    ["/etc/gemini-cli", "/Library/Application Support/GeminiCli", "C:/ProgramData/gemini-cli"];

pub fn users_file(request: &Request) -> String {
    format!("{}/.gemini/settings.json", request.variable(HOME_VARIABLE).unwrap_or("~"))
}

/// All of them, without white space. They may hold comments, so they are searched and not parsed.
pub fn texts(request: &Request) -> String {
    let mut files = vec![users_file(request), format!("{}/.gemini/settings.json", request.cwd)];
    files.extend(request.variable(SETTINGS_VARIABLE).map(String::from));
    for folder in SYSTEM_FOLDERS {
        files.extend([format!("{folder}/settings.json"), format!("{folder}/system-defaults.json")]);
    }
    files.iter().map(|file| project::read(file).split_whitespace().collect::<String>()).collect()
}
