//! What a confined program may do. Its supervisor has the kernel hold it to that.

use std::fmt::{self, Display};
use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::files;

/// Every sandbox with mounts has an empty one of its own.
pub(super) const MEMORY_FOLDER: &str = "/dev/shm";
/// Inside a sandbox alone. An agent distrusts a program under a folder that its commands can write, as /tmp is.
pub const STAND_IN_FOLDER: &str = "/dev/shm/launcher/bin";
/// The folder into which a file is moved that was planted where it would run later.
const SET_ASIDE: &str = ".blocked";

/// How this machine can confine a program.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Mechanism {
    /// Private mounts, and a private network for its commands.
    Namespaces,
    /// Limits on files alone, and none inside a folder that may be written.
    Landlock,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Access {
    Write,
    /// It can be written, but the changes go with the sandbox.
    Throwaway,
    Read,
    /// It seems empty.
    Hidden,
}

/// The rule on the longest path wins, and of two on one path the later. With none, a path can only be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub path: PathBuf,
    pub access: Access,
    /// For a folder that is shared: files can be made in it, and of those that are there only these can be changed.
    pub only: Option<Vec<String>>,
}

impl Rule {
    pub fn new(path: impl Into<PathBuf>, access: Access) -> Self {
        Self { path: path.into(), access, only: None }
    }
}

/// The access that some rules give to a path.
pub fn access_to(rules: &[Rule], path: &Path) -> Access {
    let covering = rules.iter().filter(|rule| path.starts_with(&rule.path));
    covering.max_by_key(|rule| rule.path.as_os_str().len()).map_or(Access::Read, |rule| rule.access)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sandbox {
    pub mechanism: Mechanism,
    /// The sandbox's own, which is made and removed with it.
    pub folder: PathBuf,
    pub rules: Vec<Rule>,
    /// Paths that are not there, and so cannot be made read-only. What appears at one is set aside.
    pub forbidden: Vec<PathBuf>,
    /// Files that the mechanism cannot protect and that nobody else changes, with the content to put back.
    pub restored: Vec<(PathBuf, String)>,
    pub sockets: Sockets,
    /// Whether what goes with the sandbox is kept in memory. That is quicker to set up than `folder`, and has less room.
    pub in_memory: bool,
    pub commands: Option<Commands>,
}

/// Which of the user's sockets the program itself can reach.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Sockets {
    All,
    /// The session's bus, behind which a login may be kept.
    Keyring,
    None,
}

/// A second sandbox inside an agent's, for the commands that it runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Commands {
    /// These narrow the agent's own.
    pub rules: Vec<Rule>,
    pub hosts: Vec<AllowedHost>,
    pub secrets: SecretVariables,
    /// The name and script of each program that the agent is to run in place of the real one.
    pub stand_ins: Vec<(String, String)>,
}

/// Which variables hold a secret, apart from those whose names say so.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SecretVariables {
    pub removed: Vec<String>,
    pub kept: Vec<String>,
}

impl SecretVariables {
    pub fn removes(&self, name: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|listed| listed == name);
        // That is the name of a setting, without which git refuses to run.
        let is_kept = is_in(&self.kept) || name.starts_with("GIT_CONFIG_KEY_");
        !is_kept && (is_in(&self.removed) || crate::text::names_a_secret(name))
    }
}

/// Something that the sandbox did not allow.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Blocked {
    Host(String),
    Write(PathBuf),
    Planted { path: PathBuf, moved_to: PathBuf },
}

impl Sandbox {
    /// The program's `TMPDIR`.
    pub fn temporary_folder(&self) -> PathBuf {
        if self.in_memory { Path::new(MEMORY_FOLDER).join("tmp") } else { self.folder.join("tmp") }
    }

    /// Whether any command has gone through a stand-in.
    pub fn has_contained_a_command(&self) -> bool {
        contained_marker(&self.folder).exists()
    }

    /// What was blocked since the last call.
    pub fn take_blocked(&self) -> Vec<Blocked> {
        self.set_aside_planted();
        let Ok(log) = fs::read_to_string(self.blocked_log()) else { return Vec::new() };
        let _ = fs::remove_file(self.blocked_log());
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Moves away what has appeared at a forbidden path. It is not deleted, since it may be somebody's work.
    pub(super) fn set_aside_planted(&self) {
        // An empty one runs nothing, and a vendor's own sandbox makes such things to mount on.
        let has_content = |path: &&PathBuf| match path.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::read_dir(path).map_or(true, |mut entries| entries.next().is_some()),
            Ok(found) => found.len() > 0,
            Err(_) => false,
        };
        self.forbidden.iter().filter(has_content).for_each(|path| drop(self.set_aside(path)));
        for (path, content) in &self.restored {
            let is_intact = path.symlink_metadata().is_ok_and(|found| found.is_file())
                && fs::read_to_string(path).is_ok_and(|found| found == *content);
            if !is_intact {
                let _ = self.set_aside(path);
                let _ = files::write_atomically(path, content.as_bytes());
            }
        }
    }

    /// Moves a path into a new folder beside it, which git ignores.
    fn set_aside(&self, path: &Path) -> io::Result<()> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        // A link that was put in the way may lead out of the sandbox.
        if files::canonicalize(parent)? != parent {
            return Ok(());
        }
        let numbered = (2..).map(|number| format!("{SET_ASIDE}-{number}"));
        let mut folders = [SET_ASIDE.to_owned()].into_iter().chain(numbered).map(|name| parent.join(name));
        let folder = folders.find(|folder| folder.symlink_metadata().is_err()).expect("the names never run out");
        fs::create_dir(&folder)?;
        fs::File::create_new(folder.join(".gitignore"))?.write_all(b"*\n")?;
        // With this ending it runs nowhere, wherever it lands.
        let moved_to = folder.join(name).with_added_extension("blocked");
        fs::rename(path, &moved_to)?;
        self.note(&Blocked::Planted { path: path.into(), moved_to });
        Ok(())
    }

    pub(super) fn note(&self, blocked: &Blocked) {
        let line = serde_json::to_string(blocked).unwrap_or_default() + "\n";
        let log = files::create_private_folder(&self.folder)
            .and_then(|()| files::private_file().append(true).open(self.blocked_log()));
        // The block itself does not depend on it.
        let _ = log.and_then(|mut log| log.write_all(line.as_bytes()));
    }

    fn blocked_log(&self) -> PathBuf {
        self.folder.join("blocked.jsonl")
    }
}

pub(super) fn contained_marker(sandbox_folder: &Path) -> PathBuf {
    sandbox_folder.join("tmp/.contained")
}

/// A host that commands may reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AllowedHost {
    /// A name in lower case, or an IPv4 address.
    pub name: String,
    pub port: Option<u16>,
}

impl AllowedHost {
    pub fn is_loopback(&self) -> bool {
        self.name == "localhost" || self.name.parse().is_ok_and(|address: Ipv4Addr| address.is_loopback())
    }
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase().replace(&format!("[{}]", Ipv6Addr::LOCALHOST), "localhost");
        let (name, port) = text.split_once(':').map_or((&*text, None), |(name, port)| (name, Some(port)));
        let name = name.strip_suffix('.').unwrap_or(name);
        let is_label =
            |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let port = port.map(|port| port.parse().ok().filter(|&port| port > 0));
        if !name.split('.').all(is_label) || port == Some(None) {
            return Err("write a host's name or IPv4 address and perhaps a port, such as pypi.org or localhost:5432");
        }
        Ok(Self { name: name.into(), port: port.flatten() })
    }
}

impl TryFrom<String> for AllowedHost {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<AllowedHost> for String {
    fn from(host: AllowedHost) -> Self {
        host.to_string()
    }
}

impl Display for AllowedHost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.name.fmt(formatter)?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}
