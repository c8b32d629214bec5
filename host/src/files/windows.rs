//! Ownership and locks on Windows.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Path, PathBuf};
use std::ptr;
use std::time::SystemTime;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, SetFileSecurityW};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_TYPE_DISK, FILE_TYPE_PIPE, GetFileType, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
    UnlockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::core::w;

use super::Stdin;
use crate::windows::{checked, wide};

/// Options that create a file. It is as private as its folder.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true);
    options
}

pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Makes sure of a folder. One that it makes, only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() { Ok(()) } else { fs::create_dir_all(path).and_then(|()| make_private(path)) }
}

pub fn is_executable(path: &Path) -> bool {
    path.extension().is_some() && path.is_file()
}

/// Takes a file or folder away from everyone but its owner, the administrators and the system.
pub fn make_private(path: &Path) -> io::Result<()> {
    let rights = w!("D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;BA)(A;OICI;FA;;;SY)");
    let (path, mut descriptor) = (wide(path), ptr::null_mut());
    // SAFETY: the strings outlive the calls, and the descriptor is freed once, after its use.
    unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(rights, SDDL_REVISION_1, &mut descriptor, ptr::null_mut());
        let set = checked(SetFileSecurityW(path.as_ptr(), DACL_SECURITY_INFORMATION, descriptor));
        LocalFree(descriptor);
        set
    }
}

/// Stdout, without text being held back until a line end.
pub fn raw_stdout() -> impl Write {
    struct Raw;
    impl Write for Raw {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            io::stdout().write_all(bytes).and_then(|()| self.flush()).map(|()| bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            io::stdout().flush()
        }
    }
    Raw
}

/// The library removes read-only files by itself here.
pub fn allow_owner(_folder: &Path) -> io::Result<()> {
    Ok(())
}

/// Git spells paths in UTF-8 here.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).as_ref().into()
}

/// Makes a link that points where another does.
pub fn copy_link(link: &Path, copy: &Path) -> io::Result<()> {
    let target = fs::read_link(link)?;
    if link.is_dir() { symlink_dir(target, copy) } else { symlink_file(target, copy) }
}

/// When a file was last written or made. A copy keeps the time of its original's last write.
pub fn changed_at(found: &fs::Metadata) -> SystemTime {
    [found.modified(), found.created()].into_iter().flatten().max().unwrap_or(SystemTime::UNIX_EPOCH)
}

pub fn stdin() -> Stdin {
    let Ok(mut file) = io::stdin().as_handle().try_clone_to_owned().map(File::from) else { return Stdin::Device };
    // SAFETY: the handle is open.
    match unsafe { GetFileType(file.as_raw_handle()) } {
        FILE_TYPE_DISK => Stdin::File {
            position: file.stream_position().unwrap_or(0),
            length: file.metadata().map_or(0, |found| found.len()),
        },
        FILE_TYPE_PIPE => Stdin::Pipe,
        _ => Stdin::Device,
    }
}

/// Each user has a temporary folder of their own.
pub fn belongs_to_another(_path: &Path) -> bool {
    false
}

/// A lock keeps readers from the bytes that it covers, so ours covers one that no file reaches.
fn far_byte() -> OVERLAPPED {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    place
}

fn lock(file: &File, flags: u32) -> io::Result<()> {
    // SAFETY: the file is open and synchronous, so the call is done with the offset when it returns.
    checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut far_byte()) })
}

/// Waits for the only lock on an open file.
pub fn hold(file: &File) -> io::Result<()> {
    lock(file, LOCKFILE_EXCLUSIVE_LOCK)
}

pub fn release(file: &File) -> io::Result<()> {
    // SAFETY: as for `lock`.
    checked(unsafe { UnlockFileEx(file.as_raw_handle(), 0, 1, 0, &mut far_byte()) })
}

pub fn is_held(file: &File) -> bool {
    lock(file, LOCKFILE_FAIL_IMMEDIATELY).is_err()
}

/// Any user can set a file's times back here.
pub fn change_stamp(_found: &fs::Metadata) -> Option<[u64; 4]> {
    None
}
