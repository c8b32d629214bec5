//! Reports what the sandbox blocked. The kernel tells only the command of a refused write, so that is read from its error.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::Denial;
use crate::files;
use crate::process::{Access, Blocked, Sandbox, access_to};

/// The system's words for writing and for replacing a protected file. Each runtime spells the first letter its own way.
const REFUSALS: [&str; 2] = ["ead-only file system", "evice or resource busy"];
/// How far from those words a path is looked for.
const REACH_BYTES: usize = 400;
const MAX_PATHS: usize = 20;
const QUOTES: [char; 5] = ['\'', '"', '`', '‘', '’'];

/// Finds the paths in such errors, wherever the agent's output repeats them.
#[derive(Default)]
pub struct RefusedWrites {
    /// The end of the output so far.
    recent: Vec<u8>,
    paths: BTreeSet<String>,
}

impl RefusedWrites {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.recent.extend(bytes);
        // The last stretch waits for what follows it.
        let Some(settled) = self.recent.len().checked_sub(REACH_BYTES) else { return };
        self.search(settled);
        self.recent.drain(..settled.saturating_sub(REACH_BYTES));
    }

    fn search(&mut self, before: usize) {
        let found =
            |words: &'static str| memmem::find_iter(&self.recent, words).map(move |start| (start, start + words.len()));
        for (start, end) in REFUSALS.into_iter().flat_map(found).filter(|&(start, _)| start < before) {
            let earlier = String::from_utf8_lossy(&self.recent[start.saturating_sub(REACH_BYTES)..start]);
            // The quotes of `mkdir`, as some write them in JSON.
            let earlier = earlier.replace("\\u2018", "'").replace("\\u2019", "'");
            let later = String::from_utf8_lossy(&self.recent[end..self.recent.len().min(end + REACH_BYTES)]);
            if self.paths.len() < MAX_PATHS {
                self.paths.extend(path_after(&later).or_else(|| path_before(&earlier)).map(String::from));
            }
        }
    }

    /// The writes since the last call that this sandbox does refuse.
    pub fn take(&mut self, sandbox: &Sandbox, cwd: &Path) -> Vec<Blocked> {
        self.search(self.recent.len());
        let rules = sandbox.commands.as_ref().map_or(&sandbox.rules, |commands| &commands.rules);
        let is_refused = |path: &PathBuf| {
            let is_shared = rules.iter().any(|rule| rule.only.is_some() && path.starts_with(&rule.path));
            // What the kernel itself offers is not worth a flag.
            let is_kernels =
                path.iter().nth(1).is_some_and(|top| ["dev", "proc", "sys"].iter().any(|name| top == *name));
            !is_kernels && (is_shared || matches!(access_to(rules, path), Access::Read | Access::Hidden))
        };
        let paths = std::mem::take(self).paths.into_iter().filter_map(|path| files::resolve(&cwd.join(path)).ok());
        paths.filter(is_refused).collect::<BTreeSet<_>>().into_iter().map(Blocked::Write).collect()
    }
}

/// As in `EROFS: read-only file system, open '/a'` or `Read-only file system: '/a'`.
fn path_after(text: &str) -> Option<&str> {
    let (between, rest) = text.split_once('\'')?;
    let is_near = between.starts_with([',', ':']) && between.len() < 16 && !between.contains(['\\', '"', '\n']);
    Some(rest.split_once('\'')?.0).filter(|_| is_near)
}

/// As in `touch: cannot touch '/a': Read-only file system` or `sh: /a: Read-only file system`.
fn path_before(text: &str) -> Option<&str> {
    let text = text.strip_suffix(['R', 'r', 'D', 'd'])?.strip_suffix(": ")?;
    match text.strip_suffix(QUOTES) {
        Some(quoted) => Some(quoted.rsplit_once(QUOTES)?.1.trim_end_matches('\\')),
        None => {
            text.rsplit_once(' ').map(|(_, word)| word).filter(|word| word.contains(['/', '.']) && !word.contains('\\'))
        }
    }
}

/// `cwd` and `may_edit` are the turn's.
pub fn denial(blocked: &Blocked, cwd: &Path, may_edit: bool) -> Denial {
    let writable = |path: &Path| match path.strip_prefix(cwd) {
        Ok(_) if !may_edit => "--permission edit".to_owned(),
        Ok(inside) => format!("--writable {}", shell_words::quote(&inside.to_string_lossy())),
        Err(_) => format!("--writable {}", shell_words::quote(&path.to_string_lossy())),
    };
    let (what, flag) = match blocked {
        Blocked::Host(name) => (format!("connect to {name}"), format!("--allow-host {name}")),
        Blocked::Write(path) => {
            // Opening the whole home folder is poor advice. The file or folder can be made first.
            let existing =
                path.ancestors().find(|above| above.exists()).filter(|it| Some(*it) != std::env::home_dir().as_deref());
            (format!("write {}", path.display()), writable(existing.unwrap_or(path)))
        }
        Blocked::Planted { path, moved_to } => {
            let moved_to = moved_to.strip_prefix(cwd).unwrap_or(moved_to).display();
            (
                format!("create {}, which would run later outside and was moved to {moved_to}", path.display()),
                writable(path),
            )
        }
    };
    Denial { tool: "sandbox".into(), summary: format!("{what}; {flag} allows it") }
}
