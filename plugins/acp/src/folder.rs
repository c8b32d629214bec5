//! Whether a path is in the working folder.

use launcher_sdk::hook::is_absolute;
use launcher_sdk::questions::{Unanswered, resolve_path};

/// Whether a path stays in `folder`, also after following links.
pub fn contains(folder: &str, path: &str) -> bool {
    if path.starts_with('~') || path.contains("://") {
        return false;
    }
    let path = join(folder, path);
    // A program may take `link/..` by its letters, or leave it to the system.
    let by_letters = without_dots(&path);
    match resolve_path(folder) {
        Ok(real_folder) => {
            let leads_inside = |path: &str| resolve_path(path).is_ok_and(|real| is_under(&real_folder, &real));
            leads_inside(&by_letters) && (by_letters == path || leads_inside(&path))
        }
        Err(Unanswered::NotGranted) => is_under(&without_dots(&join(folder, ".")), &by_letters),
        Err(_) => false,
    }
}

/// The path as seen from `folder`, with `/` between its parts.
pub fn join(folder: &str, path: &str) -> String {
    let joined = if is_absolute(path) || path.starts_with('~') { path.to_owned() } else { format!("{folder}/{path}") };
    let on_windows = !folder.starts_with('/');
    if on_windows { joined.replace('\\', "/") } else { joined }
}

fn without_dots(path: &str) -> String {
    let mut parts = path.split('/');
    let root = parts.next().unwrap_or_default();
    let mut kept = Vec::new();
    for part in parts {
        match part {
            "" | "." => {}
            ".." => drop(kept.pop()),
            name => kept.push(name),
        }
    }
    format!("{root}/{}", kept.join("/"))
}

fn is_under(folder: &str, path: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
