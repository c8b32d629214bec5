//! Ownership, modes and locks on Unix.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::FileType;

use super::Stdin;

fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Options that create a file for its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

/// Opens a file for reading, even a FIFO that has no writer.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Makes sure of a folder that only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let Some(found) = super::if_found(fs::metadata(path))? else {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        return create_private_folder(path);
    };
    if !found.is_dir() {
        Err(io::ErrorKind::NotADirectory.into())
    } else if found.uid() != user_id() || fs::symlink_metadata(path)?.uid() != user_id() {
        Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user"))
    } else if found.mode() & 0o077 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(found.mode() & 0o700))
    } else {
        Ok(())
    }
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Takes a file away from everyone but its owner.
pub fn make_private(path: &Path) -> io::Result<()> {
    let found = path.metadata()?;
    if found.mode() & 0o077 != 0 && found.uid() == user_id() {
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    }
    Ok(())
}

/// Stdout without the library's line buffer, which would split every write at its last line end.
pub fn raw_stdout() -> impl io::Write {
    struct Raw;
    impl io::Write for Raw {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let stdout = rustix::stdio::stdout();
            loop {
                match rustix::io::write(stdout, bytes) {
                    // A parent may hand us a pipe that it has made non-blocking.
                    Err(rustix::io::Errno::AGAIN) => poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None)?,
                    written => return Ok(written?),
                };
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    Raw
}

/// Gives a folder's owner every right to it.
pub fn allow_owner(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(folder.metadata()?.mode() | 0o700))
}

pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Makes a link that points where another does.
pub fn copy_link(link: &Path, copy: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(fs::read_link(link)?, copy)
}

/// When a file was last written or moved, which no program can set.
pub fn changed_at(found: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32)
}

pub fn stdin() -> Stdin {
    let stdin = rustix::stdio::stdin();
    match rustix::fs::fstat(stdin).map(|found| (FileType::from_raw_mode(found.st_mode), found.st_size)) {
        Ok((FileType::RegularFile, length)) => {
            Stdin::File { position: rustix::fs::tell(stdin).unwrap_or(0), length: length as u64 }
        }
        Ok((FileType::Fifo | FileType::Socket, _)) => Stdin::Pipe,
        _ => Stdin::Device,
    }
}

/// Whether something is there that neither this user nor the administrator owns.
pub fn belongs_to_another(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| ![user_id(), 0].contains(&found.uid()))
}

/// Waits for the only lock on an open file.
pub fn hold(file: &File) -> io::Result<()> {
    file.lock()
}

pub fn release(file: &File) -> io::Result<()> {
    file.unlock()
}

pub fn is_held(file: &File) -> bool {
    file.try_lock_shared().is_err()
}

/// What any write to a file changes, and no user can set back. A file that has only just changed has none, since a
/// second change might get the same time.
pub fn change_stamp(found: &fs::Metadata) -> Option<[u64; 4]> {
    let is_settled = jiff::Timestamp::now().as_second() - found.ctime() > 2;
    is_settled.then(|| [found.dev(), found.ino(), found.ctime() as u64, found.ctime_nsec() as u64])
}
