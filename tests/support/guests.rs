//! Plugins that tests build.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Home, LAUNCHER, repository};

/// Builds a crate of this workspace as a component.
pub fn build_guest(package: &str) -> PathBuf {
    let (target, folder) = (env!("LAUNCHER_GUEST_TARGET"), env!("LAUNCHER_PLUGIN_BUILD_FOLDER"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "-q",
        "--locked",
        "--profile=plugin",
        "-p",
        package,
        "--target",
        target,
        "--target-dir",
        folder,
    ]);
    assert!(cargo.current_dir(repository()).status().unwrap().success());
    Path::new(folder).join(target).join(format!("plugin/{}.wasm", package.replace('-', "_")))
}

impl Home {
    /// Gives the home a Rust toolchain, and `launcher` on its PATH.
    pub fn for_an_author(&mut self) {
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            self.set(name, env::var_os(name).map_or_else(|| env::home_dir().unwrap().join(usual), PathBuf::from));
        }
        self.set("CARGO_NET_OFFLINE", "true");
        self.set("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("authors"));
        self.set("PATH", format!("{}:{}", Path::new(LAUNCHER).parent().unwrap().display(), env::var("PATH").unwrap()));
    }

    /// Copies files of the repository into `work`.
    pub fn copy(&self, source: &str, destination: &str) {
        assert!(
            self.program("cp").arg("-r").arg(repository().join(source)).arg(destination).status().unwrap().success()
        );
    }
}

pub static UNLAWFUL: LazyLock<PathBuf> = LazyLock::new(|| build_guest("launcher-test-unlawful"));

/// Writes the folder `work/plain`, whose plugin breaks one law, or none.
pub fn plain_plugin(home: &Home, breaks: &str) {
    home.write("work/plain/plain.wasm", std::fs::read(&*UNLAWFUL).unwrap());
    home.write(
        "work/plain/profile.toml",
        format!("command = ['cat']\nadapter = 'plain'\nsettings.breaks = '{breaks}'\n"),
    );
    home.write("work/plain/cases/turns/ok/stdout", "Hello there");
    home.write("work/plain/cases/turns/ok/class", "ok\n");
}
