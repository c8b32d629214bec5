//! What to run, and what came of it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::io;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::platform::{ALWAYS_INHERITED, NOT_A_PROGRAM, file_names, is_same_variable, own_program};
use super::{Pid, Sandbox, Scratch};
use crate::config::CliProfile;
use crate::error::{Error, Kind};
use crate::files;

/// As a profile's program, this binary itself.
pub const SELF: &str = "@launcher";

/// Where programs are looked for if `PATH` is not set.
pub const USUAL_PATH: &str = "/usr/bin:/bin";

/// Git sets these for its hooks. Inherited, they would point every git command at that repository and index.
const GIT_VARIABLES: [&str; 17] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Command {
    pub program: String,
    pub arguments: Vec<String>,
    /// Changes to the inherited variables. `None` unsets one.
    pub variables: BTreeMap<String, Option<String>>,
    /// The only variables to inherit, if not all.
    pub inherit_only: Option<Vec<String>>,
    pub cwd: PathBuf,
    pub scratch: Option<Scratch>,
    pub sandbox: Option<Sandbox>,
}

impl Command {
    pub fn new(program: &str, arguments: &[&str], cwd: &Path) -> Self {
        Self {
            program: program.into(),
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
            cwd: cwd.into(),
            ..Self::default()
        }
    }

    /// A profile's program, fixed arguments and variables.
    pub fn of_profile(profile: &CliProfile) -> Self {
        Self {
            program: profile.command[0].clone(),
            arguments: profile.command[1..].to_vec(),
            variables: profile.env.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect(),
            inherit_only: profile.inherit_only.clone(),
            cwd: ".".into(),
            ..Self::default()
        }
    }

    pub fn confine(&mut self, sandbox: Sandbox) {
        let temporary = sandbox.temporary_folder().to_string_lossy().into_owned();
        self.variables.insert("TMPDIR".into(), Some(temporary));
        self.sandbox = Some(sandbox);
    }

    /// The value that the program will see.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        match self.variables.get(name) {
            Some(value) => value.as_ref().map(OsString::from),
            None => env::var_os(name).filter(|_| self.inherits(name.as_ref())),
        }
    }

    /// The variables that the program will see.
    pub fn environment(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let changed = |name: &OsStr| name == "PWD" || self.variables.keys().any(|set| is_same_variable(name, set));
        let inherited = env::vars_os().filter(move |(name, _)| self.inherits(name) && !changed(name));
        let set = self.variables.iter().filter_map(|(name, value)| Some((name.into(), value.as_ref()?.into())));
        // Some agents trust PWD over their real folder.
        inherited.chain(set).chain([("PWD".into(), self.cwd.clone().into())])
    }

    fn inherits(&self, name: &OsStr) -> bool {
        if GIT_VARIABLES.iter().any(|it| is_same_variable(name, it)) {
            return false;
        }
        let is_listed = |names: &Vec<String>| names.iter().any(|listed| is_same_variable(name, listed));
        self.inherit_only.as_ref().is_none_or(is_listed) || ALWAYS_INHERITED.iter().any(|it| is_same_variable(name, it))
    }
}

/// Finds a command's program. One that is there but not executable is returned too, for the system to refuse.
pub fn locate(command: &Command) -> io::Result<PathBuf> {
    if command.program == SELF {
        // After an upgrade, our path holds a build that may not understand this one.
        return env::current_exe().and_then(|path| if path.exists() { Ok(path) } else { own_program() });
    }
    let names = file_names(&command.program);
    if command.program.contains(path::is_separator) {
        return path::absolute(names.iter().find(|name| Path::new(name).is_file()).unwrap_or(&command.program));
    }
    let search = command.variable("PATH").or_else(|| env::var_os("PATH")).unwrap_or_else(|| USUAL_PATH.into());
    // A relative entry would let the current folder choose what runs.
    let folders = || env::split_paths(&search).filter(|folder| folder.is_absolute());
    let candidates = || folders().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    let found =
        candidates().find(|path| files::is_executable(path)).or_else(|| candidates().find(|path| path.is_file()));
    // ENOENT has this number on every system.
    found.ok_or_else(|| io::Error::from_raw_os_error(2))
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Code(i32),
    Signal(i32),
}

impl Status {
    pub fn code(self) -> Option<i32> {
        if let Self::Code(code) = self { Some(code) } else { None }
    }

    pub fn signal(self) -> Option<i32> {
        if let Self::Signal(signal) = self { Some(signal) } else { None }
    }
}

impl Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exited with code {code}"),
            Self::Signal(signal) => write!(formatter, "was killed by signal {signal}"),
        }
    }
}

/// A descendant that had to be ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leftover {
    pub pid: Pid,
    pub name: String,
    /// Whether it outlived being killed, as another user's process does.
    pub survived: bool,
}

/// A launch that never happened, with the system's reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchError {
    pub message: String,
    pub hint: Option<String>,
}

impl From<LaunchError> for Error {
    fn from(LaunchError { message, hint }: LaunchError) -> Self {
        Self { kind: Kind::NotLaunched, message, hint }
    }
}

impl LaunchError {
    pub fn new(action: impl Display, error: &io::Error) -> Self {
        let name = errno_name(error).map(|name| format!(" {name}")).unwrap_or_default();
        Self { message: format!("agent failed to launch: {action}{name}: {error}"), hint: None }
    }

    pub(super) fn of_cwd(cwd: &Path, error: &io::Error) -> Self {
        Self {
            hint: Some("give --cwd a folder that you can enter".into()),
            ..Self::new(format_args!("chdir {}", cwd.display()), error)
        }
    }

    #[cfg(target_os = "linux")]
    pub(super) fn of_sandbox(error: &io::Error) -> Self {
        Self { hint: Some("--no-sandbox runs it without one".into()), ..Self::new("set up its sandbox", error) }
    }

    /// `found` is the program's file, if the search got that far.
    pub fn of_program(command: &Command, found: Option<&Path>, error: &io::Error) -> Self {
        let hint = match (errno_name(error), found.filter(|path| path.exists()).map(Path::display)) {
            (Some("ENOENT"), None) => Some("install it, or give its path as the profile's `command`".into()),
            (Some("ENOENT"), Some(path)) => {
                Some(format!("{path} is there, but its interpreter is not: check its #! line, also for a CRLF"))
            }
            (Some("EACCES"), Some(path)) => {
                Some(format!("{path} and its interpreter must be executable files (chmod +x)"))
            }
            (Some("ENOEXEC"), Some(path)) => {
                Some(format!("{path} is no program for this machine; a script needs a #! line"))
            }
            _ => None,
        };
        Self { hint, ..Self::new(format_args!("spawn {}", command.program), error) }
    }
}

fn errno_name(error: &io::Error) -> Option<&'static str> {
    Some(match error.kind() {
        io::ErrorKind::NotFound => "ENOENT",
        io::ErrorKind::PermissionDenied => "EACCES",
        io::ErrorKind::NotADirectory => "ENOTDIR",
        io::ErrorKind::ArgumentListTooLong => "E2BIG",
        _ if error.raw_os_error() == Some(NOT_A_PROGRAM) => "ENOEXEC",
        _ => return None,
    })
}
