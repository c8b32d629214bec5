//! Reading users' files, and keeping our own private and whole.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

// On Windows the library's own gives a form of path that many programs do not take.
pub use dunce::canonicalize;
pub use platform::{
    belongs_to_another, changed_at, copy_link, create_private_folder, hold, is_executable, is_held, make_private,
    open_without_waiting, path_from_bytes, private_file, raw_stdout, release, stdin,
};
use sha2::{Digest, Sha256};

use crate::error::{Context, Result};

/// What our stdin is connected to.
pub enum Stdin {
    File {
        position: u64,
        length: u64,
    },
    /// Also a socket, which some parents give in its place.
    Pipe,
    /// A terminal, the null device, or nothing.
    Device,
}

/// Reads at most `limit` bytes, and refuses more without reading them.
pub fn read_bounded(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than the limit of {} MiB", limit >> 20),
        ));
    }
    Ok(bytes)
}

/// Reads text as people save it: UTF-8, or whatever its byte order mark says.
pub fn read_text(source: impl Read, limit: u64) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(&read_bounded(source, limit)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it is not valid UTF-8; save it as UTF-8")),
    }
}

/// The text of a user's file, if it is there.
pub fn text_at(path: &Path, limit: u64) -> Result<Option<String>> {
    if_found(File::open(path).and_then(|file| read_text(file, limit)))
        .or_refuse(format_args!("cannot read {}", path.display()))
}

/// Turns "no such file" into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Replaces a private file, so that a reader sees all of the old one or all of the new.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_atomically(path, |file| file.write_all(content)).map(drop)
}

/// The same for a file that `write` fills. Returns it, still open.
pub fn replace_atomically(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<File> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    write(file.as_file_mut())?;
    // Unlike the library's `persist`, this replaces a file that is open on Windows too.
    let (file, draft) = file.keep()?;
    fs::rename(&draft, path).inspect_err(|_| drop(fs::remove_file(&draft))).map(|()| file)
}

/// Removes a file or a whole folder, if it is there, also where folders inside it lack write permission.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let Some(found) = if_found(path.symlink_metadata())? else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        open_up(path);
        fs::remove_dir_all(path)
    })
}

/// The same, also where the folder that it is in lacks write permission.
pub fn remove_entry(path: &Path) -> io::Result<()> {
    remove_tree(path).or_else(|error| {
        platform::allow_owner(path.parent().ok_or(error)?)?;
        remove_tree(path)
    })
}

fn open_up(folder: &Path) {
    let _ = platform::allow_owner(folder);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).for_each(|entry| open_up(&entry.path()));
}

/// Removes the empty folders above a path, up to but without `top`.
pub fn remove_empty_parents(path: &Path, top: &Path) {
    let mut parents = path.ancestors().skip(1).take_while(|parent| *parent != top && parent.starts_with(top));
    let _ = parents.try_for_each(|parent| if_found(fs::remove_dir(parent)).map(drop));
}

/// Waits for the only lock on a file of this name. It is released when dropped, or when the process dies.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = private_file().write(true).open(path)?;
    hold(&file).map(|()| file)
}

/// The same, unless another process has it.
pub fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = private_file().write(true).open(path)?;
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => Ok(None),
        locked => Ok(Some(locked.map(|()| file)?)),
    }
}

/// Makes an absolute path canonical, following links, although its end may not exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    // The system's own limit on a chain of links.
    fn follow(path: &Path, links_left: u8) -> io::Result<PathBuf> {
        if let Some(real) = if_found(canonicalize(path))? {
            return Ok(real);
        }
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::NotFound.into());
        };
        let parent = follow(parent, links_left)?;
        match (fs::read_link(parent.join(name)), links_left.checked_sub(1)) {
            (Ok(target), Some(links_left)) => follow(&parent.join(target), links_left),
            (Ok(_), None) => Err(io::Error::other("too many links")),
            (Err(_), _) => Ok(parent.join(name)),
        }
    }
    follow(path, 40)
}

/// A path as plugins and shells take it, with `/` between its parts on every system.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The SHA-256 of a file, in hex. This process reads it again only if it may have changed.
pub fn sha256_at(path: &Path) -> io::Result<String> {
    static KNOWN: Mutex<BTreeMap<[u64; 4], String>> = Mutex::new(BTreeMap::new());
    let (file, mut known) = (File::open(path)?, KNOWN.lock().unwrap_or_else(PoisonError::into_inner));
    let stamp = platform::change_stamp(&file.metadata()?);
    if let Some(digest) = stamp.and_then(|stamp| known.get(&stamp)) {
        return Ok(digest.clone());
    }
    let mut hasher = Sha256::new();
    io::copy(&mut io::BufReader::with_capacity(256 << 10, file), &mut hasher)?;
    let digest = format!("{:x}", hasher.finalize());
    known.extend(stamp.map(|stamp| (stamp, digest.clone())));
    Ok(digest)
}

/// The SHA-256 of some bytes, in hex.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
