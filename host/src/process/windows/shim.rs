//! npm installs a program as a batch file. Going round it keeps `cmd` from reading the arguments.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use super::has_extension;
use crate::files;
use crate::process::{Command, locate};

const OWN_FOLDER: &str = "\"%dp0%\\";

/// The real program and all its arguments. Any other batch file is left to the library, which quotes for `cmd` or fails.
pub fn unwrap(path: &Path, command: &Command) -> io::Result<Vec<OsString>> {
    let text = has_extension(path, "cmd").then(|| files::read_text(File::open(path).ok()?, 1 << 20).ok()).flatten();
    let mut words: Vec<OsString> = Vec::new();
    match text.as_deref().and_then(read).zip(path.parent()) {
        None => words.push(path.into()),
        Some(((interpreter, target), folder)) => {
            if let Some((name, flags)) = interpreter {
                let beside = Some(folder.join(format!("{name}.exe"))).filter(|path| path.exists());
                let found = beside.map_or_else(|| locate(&Command { program: name.into(), ..command.clone() }), Ok)?;
                words.push(found.into());
                words.extend(flags.split_whitespace().map(Into::into));
            }
            words.push(std::path::absolute(folder.join(target))?.into());
        }
    }
    words.extend(command.arguments.iter().map(Into::into));
    Ok(words)
}

/// The interpreter with its flags, if there is one, and the file that it runs.
fn read(shim: &str) -> Option<(Option<(&str, &str)>, &str)> {
    // One that sets variables has to run.
    let plain = shim.contains("CALL :find_dp0") && !shim.contains("@SET ");
    let last = shim.trim_end().lines().last().filter(|_| plain)?.strip_suffix("%*")?;
    let (before, target) = last.rsplit_once(OWN_FOLDER)?;
    let interpreter = match before.split_once("\"%_prog%\"") {
        Some((_, flags)) => Some((shim.rsplit_once("SET \"_prog=")?.1.split('"').next()?, flags)),
        None => None,
    };
    Some((interpreter, target.trim_end().strip_suffix('"')?))
}
