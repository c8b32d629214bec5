//! Turns rules into mounts, in a mount namespace of our own.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use libc::{MOUNT_ATTR_RDONLY, MS_PRIVATE};
use rustix::fs::CWD;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create, fsconfig_set_flag,
    fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};

use crate::files;
use crate::process::{Access, Rule};

/// Sets attributes on a mount and all below it, and parts them from the mounts outside.
pub fn set_attributes(start: impl AsFd, path: &CStr, attributes: u64) -> io::Result<()> {
    set(start, path, attributes, libc::AT_RECURSIVE)
}

fn set(start: impl AsFd, path: &CStr, attributes: u64, flags: libc::c_int) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: MS_PRIVATE, userns_fd: 0 };
    let (start, flags) = (start.as_fd().as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the path and the attributes outlive the call, which is given their true size.
    let result =
        unsafe { libc::syscall(libc::SYS_mount_setattr, start, path.as_ptr(), flags, &change, size_of_val(&change)) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// A mount that is not attached yet.
pub struct Mount(OwnedFd);

impl Mount {
    /// A copy of what is at a path, which later changes leave alone. A link is copied as a link.
    pub fn copy_of(path: &Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
        Ok(Self(open_tree(CWD, path, flags | OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC)?))
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        let flags = OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        Ok(Self(open_tree(file, "", flags)?))
    }

    /// A new file system. An option with no value is a flag.
    pub fn new(kind: &str, options: &[(&str, &str)]) -> io::Result<Self> {
        let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
        for &(key, value) in options {
            if value.is_empty() {
                fsconfig_set_flag(&context, key)
            } else {
                fsconfig_set_string(&context, key, value)
            }?;
        }
        fsconfig_create(&context)?;
        Ok(Self(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?))
    }

    pub fn empty_folder() -> io::Result<Self> {
        Self::new("tmpfs", &[("mode", "1777")])
    }

    /// A folder's content, with the changes to it kept under `layer`.
    pub fn overlay(folder: &Path, layer: &Path) -> io::Result<Self> {
        let (changes, work) = (layer.with_extension("changes"), layer.with_extension("work"));
        fs::create_dir(&changes).and_then(|()| fs::create_dir(&work))?;
        // By descriptor, since the options give a meaning to some characters of a path.
        let open = [File::open(folder)?, File::open(changes)?, File::open(work)?];
        let [lower, upper, work] = open.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
        let folders = [("lowerdir", &*lower), ("upperdir", &upper), ("workdir", &work)];
        Self::new("overlay", &[&folders[..], &[("userxattr", ""), ("volatile", "")]].concat())
    }

    pub fn read_only(self) -> io::Result<Self> {
        set_attributes(&self.0, c"", MOUNT_ATTR_RDONLY).map(|()| self)
    }

    /// Makes it read-only once it is attached, and leaves what is mounted inside it as it is.
    pub fn seal(&self) -> io::Result<()> {
        set(&self.0, c"", MOUNT_ATTR_RDONLY, 0)
    }

    pub fn attach(&self, path: &Path) -> io::Result<()> {
        Ok(move_mount(&self.0, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
    }

    /// Makes a folder or file to be attached on.
    fn make_place(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let is_folder = rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(&self.0)?.st_mode).is_dir();
        if is_folder { fs::create_dir(path) } else { File::create(path).map(drop) }
    }
}

/// Mounts that are gathered while everything is still as it was, and then attached from the top down.
#[derive(Default)]
pub struct Plan {
    steps: Vec<Step>,
}

struct Step {
    path: PathBuf,
    mount: Mount,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    Plain,
    /// An empty folder, in which places are made for the mounts inside it.
    Cover,
    /// The same, and read-only afterwards.
    SealedCover,
}

impl Plan {
    pub fn add(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.steps.push(Step { path: path.into(), mount, kind: Kind::Plain });
    }

    /// Covers a folder with an empty one that can be written.
    pub fn replace_folder(&mut self, path: impl Into<PathBuf>) -> io::Result<()> {
        self.steps.push(Step { path: path.into(), mount: Mount::empty_folder()?, kind: Kind::Cover });
        Ok(())
    }

    /// A rule on a path that is not there has no effect. `layers` is the folder for throwaway changes.
    pub fn add_rule(&mut self, Rule { path, access, only }: &Rule, layers: &Path) -> io::Result<()> {
        let mount = match access {
            // A mount on the root would not be entered, and would rule out any further namespace.
            _ if path == "/" => return Ok(()),
            Access::Write => Mount::copy_of(path),
            Access::Throwaway | Access::Hidden if !path.exists() => return Ok(()),
            Access::Throwaway => match Mount::overlay(path, &layers.join(self.steps.len().to_string())) {
                Ok(overlay) => Ok(overlay),
                // Not every file system can be a layer.
                Err(_) => Mount::copy_of(path).and_then(Mount::read_only),
            },
            Access::Read => Mount::copy_of(path).and_then(Mount::read_only),
            Access::Hidden if path.is_dir() => {
                self.steps.push(Step { path: path.clone(), mount: Mount::empty_folder()?, kind: Kind::SealedCover });
                return Ok(());
            }
            Access::Hidden => Mount::copy_of("/dev/null".as_ref()).and_then(Mount::read_only),
        };
        if let Some(mount) = files::if_found(mount).map_err(|error| at(path, error))? {
            self.add(path, mount);
        }
        if let Some(open) = only {
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                if open.iter().all(|name| entry.file_name() != **name) {
                    self.add_rule(&Rule::new(entry.path(), Access::Read), layers)?;
                }
            }
        }
        Ok(())
    }

    pub fn attach(mut self) -> io::Result<()> {
        self.steps.sort_by_key(|step| step.path.as_os_str().len());
        for (index, Step { path, mount, .. }) in self.steps.iter().enumerate() {
            let above = || self.steps[..index].iter().rfind(|above| path.starts_with(&above.path));
            let mut attached = files::if_found(mount.attach(path));
            // Otherwise the file has gone meanwhile, and needs no rule.
            if matches!(attached, Ok(None)) && above().is_some_and(|above| above.kind != Kind::Plain) {
                attached = mount.make_place(path).and_then(|()| files::if_found(mount.attach(path)));
            }
            attached.map_err(|error| at(path, error))?;
        }
        self.steps.iter().filter(|step| step.kind == Kind::SealedCover).try_for_each(|step| step.mount.seal())
    }
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
