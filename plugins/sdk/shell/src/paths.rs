//! Paths, also through folders that the command has yet to make.

use launcher_sdk::questions;

/// Whether writing to this name changes no file. The host cannot resolve these: its own streams are not the shell's.
pub fn is_device(path: &str) -> bool {
    let descriptor = path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"));
    if let Some(number) = descriptor {
        return number.parse::<u32>().is_ok();
    }
    let is_socket = (path.starts_with("/dev/tcp/") || path.starts_with("/dev/udp/")) && !path.contains("..");
    is_socket || matches!(path, "/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/tty")
}

/// Follows links, as opening a file does. The host cannot go up from a missing folder, so each `..` is taken here.
pub fn real(path: &str) -> Option<String> {
    let resolve = |path: &str| questions::resolve_path(path).ok();
    let (root, rest) = path.split_once('/').unwrap_or((path, ""));
    let mut reached = format!("{root}/");
    for name in rest.split('/') {
        if name == ".." {
            reached = parent(&resolve(&reached)?).to_owned();
        } else {
            push(&mut reached, name);
        }
    }
    resolve(&reached)
}

/// Takes each `..` without following links, as `cd` does.
pub fn logical(path: &str) -> String {
    let (root, rest) = path.split_once('/').unwrap_or((path, ""));
    let mut reached = format!("{root}/");
    for name in rest.split('/') {
        if name == ".." {
            reached.truncate(parent(&reached).len());
        } else {
            push(&mut reached, name);
        }
    }
    reached
}

pub fn is_folder(path: &str) -> bool {
    // Only a folder that is there has a parent to resolve.
    questions::resolve_path(&format!("{path}/..")).is_ok()
}

/// A root, such as `/` or `C:/`, is its own parent.
pub fn parent(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((folder, _)) if folder.contains('/') => folder,
        Some((root, _)) => &path[..=root.len()],
        None => path,
    }
}

fn push(path: &mut String, name: &str) {
    if name.is_empty() || name == "." {
        return;
    }
    if !path.ends_with('/') {
        path.push('/');
    }
    path.push_str(name);
}
