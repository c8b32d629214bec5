//! A repository's own configuration for an agent, which may run code and so counts only in a trusted folder.

use crate::questions::{self, Unanswered};

/// The most that the host gives of a file.
const MAX_ANSWERED_BYTES: usize = 4 << 20;

/// A folder and those above it, nearest first.
pub fn ancestors(folder: &str) -> Vec<&str> {
    let parents = folder.rmatch_indices(['/', '\\']).map(|(end, _)| &folder[..end]);
    [folder].into_iter().chain(parents).collect()
}

/// A folder and those above it, as far as the top of its repository if it is in one. It needs the grant `**/.git`.
pub fn folders(folder: &str) -> Vec<&str> {
    let mut folders = ancestors(folder);
    if let Some(top) = folders.iter().position(|folder| is_top(folder)) {
        folders.truncate(top + 1);
    }
    folders
}

/// The top of the repository that a folder is in.
pub fn top(folder: &str) -> Option<&str> {
    ancestors(folder).into_iter().find(|folder| is_top(folder))
}

/// A folder, and the top of its repository if that is another.
pub fn with_top(folder: &str) -> Vec<&str> {
    [folder].into_iter().chain(top(folder).filter(|top| *top != folder)).collect()
}

/// The checkout that a folder's repository claims to be a worktree of. Any folder can claim that, so it earns no trust.
pub fn claimed_main_checkout(folder: &str) -> Option<String> {
    let link = read(&format!("{}/.git", top(folder)?));
    Some(link.strip_prefix("gitdir: ")?.rsplit_once("/.git/worktrees/")?.0.to_owned())
}

fn is_top(folder: &str) -> bool {
    matches!(questions::read_file(&format!("{folder}/.git"), 0), Ok(_) | Err(Unanswered::Unreadable))
}

/// The paths of these names in these folders that may exist. Those in the home folder are the user's own, and left out.
pub fn find(folders: &[&str], names: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for folder in folders {
        for name in names {
            let path = format!("{folder}/{name}");
            if questions::read_file(&path, 0) != Err(Unanswered::NotFound) && !is_users_own(&path, name) {
                found.push(path);
            }
        }
    }
    found
}

fn is_users_own(path: &str, name: &str) -> bool {
    questions::resolve_path(&format!("~/{name}")).is_ok_and(|own| questions::resolve_path(path) == Ok(own))
}

/// A file's text, without a byte order mark. `None` if it cannot be read, or only its end can.
pub fn read_whole(path: &str) -> Option<String> {
    let bytes = questions::read_file(path, u32::MAX).ok().filter(|bytes| bytes.len() < MAX_ANSWERED_BYTES)?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// The same, but empty where that has nothing.
pub fn read(path: &str) -> String {
    read_whole(path).unwrap_or_default()
}

/// How a user trusts a folder.
pub const TRUST_HINT: &str = "run `launcher trust` there, or add --trust-folder";

/// The warning that names what an untrusted folder was not allowed to bring, if anything.
pub fn left_out(what: &[String]) -> Option<String> {
    let list = what.join(", ");
    (!what.is_empty()).then(|| format!("the folder is not trusted, so this was left out: {list}; {TRUST_HINT}"))
}
