//! A source as it is sent, with what a person should know before approving that.

use serde::{Deserialize, Serialize};

use super::patch;
use crate::event::Redactor;
use crate::workspace::Diff;

/// Endings of the names of files that usually hold secrets.
const SECRET_FILE_ENDINGS: [&str; 12] = [
    ".env",
    ".envrc",
    ".pem",
    ".key",
    ".netrc",
    ".npmrc",
    ".pypirc",
    "credentials",
    "credentials.json",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
];
const TEMPLATE_ENDINGS: [&str; 3] = [".example", ".sample", ".template"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub origin: String,
    pub text: String,
    /// The files of a diff, from the repository's root. A renamed one has both its names here.
    #[serde(default)]
    pub files: Option<Vec<String>>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl Snapshot {
    pub fn of_text(origin: String, text: String, redactor: &Redactor) -> Self {
        let warnings = secret_warning(&origin, &text, redactor).into_iter().collect();
        Self { origin, text, files: None, warnings }
    }

    pub fn of_diff(revision: &str, diff: Diff, redactor: &Redactor) -> Self {
        let mut files = Vec::new();
        let mut warnings = Vec::new();
        for file in patch::split(&diff.patch) {
            let name = shown(&file.path);
            if file.is_binary() {
                warnings.push(format!("the content of {name} is not sent: git takes it for binary"));
            } else if file.is_submodule() {
                warnings.push(format!("the changes inside {name} are not sent: it is a submodule"));
            } else {
                warnings.extend(secret_warning(&file.path, file.text, redactor));
            }
            files.extend(file.renamed_from);
            files.push(file.path);
        }
        for path in &diff.nested_repositories {
            warnings.push(format!("{} is not sent: it is a repository of its own", shown(path)));
        }
        // A file that becomes a link has two parts in the patch.
        files.dedup();
        warnings.dedup();
        let names: Vec<String> = files.iter().map(|path| shown(path)).collect();
        let origin = format!("git diff {revision} ({})", names.join(", "));
        Self { origin, text: diff.patch, files: Some(files), warnings }
    }
}

fn secret_warning(path: &str, text: &str, redactor: &Redactor) -> Option<String> {
    if *redactor.redact(text) != *text || text.contains("PRIVATE KEY-----") {
        Some(format!("{} seems to hold a secret, which would be sent", shown(path)))
    } else if is_named_for_secrets(path) {
        Some(format!("{} is named like a file of secrets, and would be sent", shown(path)))
    } else {
        None
    }
}

fn is_named_for_secrets(path: &str) -> bool {
    let name = path.rsplit(std::path::is_separator).next().unwrap_or(path);
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    ends_with_any(&SECRET_FILE_ENDINGS) || name.starts_with(".env.") && !ends_with_any(&TEMPLATE_ENDINGS)
}

/// Quotes a name that could pass for two, or for another line of the packet.
fn shown(path: &str) -> String {
    let misleads =
        |c: char| c.is_control() || matches!(c, ',' | '"' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if path.contains(misleads) || path.trim() != path { format!("{path:?}") } else { path.into() }
}
