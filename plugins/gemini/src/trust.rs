//! Gemini CLI trusts folders by their paths, and does not know that a worktree belongs to a repository.

use std::path::Path;

use launcher_sdk::cli_adapter::Request;
use launcher_sdk::{Refusal, Subject, json, questions};

pub const FILE_VARIABLE: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";
pub const WORKSPACE_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";
pub const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";

/// Whether the working folder is to be trusted because its repository is.
pub fn is_inherited(request: &Request) -> Result<bool, Refusal> {
    let Some(original) = &request.worktree_of else { return Ok(false) };
    let usual = format!("{}/.gemini/trustedFolders.json", request.variable(HOME_VARIABLE).unwrap_or("~"));
    let file = questions::read_file(request.variable(FILE_VARIABLE).unwrap_or(&usual), u32::MAX).unwrap_or_default();
    let rules = json::value(&String::from_utf8_lossy(&file));
    // The longest rule that covers a folder decides.
    let trusts = |folder: &str| {
        let covers = |(path, level): &(&String, &serde_json::Value)| {
            let root = if *level == "TRUST_PARENT" { Path::new(path).parent() } else { Some(Path::new(path)) };
            root.is_some_and(|root| Path::new(folder).starts_with(root))
        };
        let rule = rules.as_object().into_iter().flatten().filter(covers).max_by_key(|(path, _)| path.len());
        rule.is_some_and(|(_, level)| *level == "TRUST_FOLDER" || *level == "TRUST_PARENT")
    };
    if !trusts(original) && trusts(&request.cwd) {
        let message = format!("Gemini CLI does not trust {original}, but would trust its worktree");
        return Err(Refusal::new(Subject::Other, message, "run gemini in the repository, and trust it there"));
    }
    Ok(trusts(original))
}
