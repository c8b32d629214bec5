//! Builds the built-in plugins, and lists them and the built-in configuration for embedding.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

fn main() {
    let manifest = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let root = manifest.parent().expect("the host is inside the workspace");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for input in ["host/src", "host/templates", "plugins", "wit", "config", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    println!("cargo::rerun-if-env-changed=LAUNCHER_GUEST_TARGET");
    let target = env::var("LAUNCHER_GUEST_TARGET").unwrap_or_else(|_| "wasm32-wasip2".into());
    println!("cargo::rustc-env=LAUNCHER_GUEST_TARGET={target}");
    if !target_is_installed(&target) {
        return println!("cargo::error=the plugins need the {target} target. Run: rustup target add {target}");
    }
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux")
        && env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "gnu")
    {
        // With the unwinder linked in, there is one library less to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    fs::write(out.join("plugins.rs"), build_plugins(root, &out, &target)).expect("OUT_DIR is writable");
    let sources = files_under(&root.join("host/src")).into_iter().chain(files_under(&root.join("wit")));
    let digest =
        sources.fold(Sha256::new(), |digest, path| digest.chain_update(fs::read(path).expect("it was found there")));
    println!("cargo::rustc-env=LAUNCHER_BUILD={:.16}", format!("{:x}", digest.finalize()));
    let write = |name: &str, list| fs::write(out.join(name), list).expect("OUT_DIR is writable");
    write("config.rs", list_files(&root.join("config"), "include_str", |_| true));
    write("cases.rs", list_files(&root.join("plugins"), "include_bytes", |path| path.contains("/cases/")));
    write("templates.rs", list_files(&root.join("host/templates"), "include_str", |_| true));
    write("sdk.rs", list_files(&root.join("plugins/sdk"), "include_str", |path| !path.starts_with("shell/")));
    write("wit.rs", list_files(&root.join("wit"), "include_str", |_| true));
}

fn target_is_installed(target: &str) -> bool {
    let rustc = env::var_os("RUSTC").expect("cargo sets it");
    let output = Command::new(rustc).args(["--print", "target-libdir", "--target", target]).output();
    output.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}

fn build_plugins(root: &Path, out: &Path, target: &str) -> String {
    let crates = entries(&root.join("plugins")).into_iter().filter(|path| path.join("Cargo.toml").exists());
    let names: Vec<String> =
        crates.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).filter(|name| name != "sdk").collect();
    // OUT_DIR is <target>/<profile>/build/<crate>/out. One folder beside the profiles serves them all.
    let build_folder = out.ancestors().nth(4).unwrap_or(out).join("plugins");
    println!("cargo::rustc-env=LAUNCHER_PLUGIN_BUILD_FOLDER={}", build_folder.display());
    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets it"));
    cargo.current_dir(root).args(["build", "--locked", "--profile", "plugin", "--target", target, "--target-dir"]);
    cargo.arg(&build_folder).args(names.iter().map(|name| format!("--package=launcher-plugin-{name}")));
    // The host's flags and linter are not for the guests.
    cargo.env_remove("CARGO_ENCODED_RUSTFLAGS").env_remove("RUSTFLAGS").env_remove("RUSTC_WORKSPACE_WRAPPER");
    assert!(cargo.status().is_ok_and(|status| status.success()), "a built-in plugin did not build");

    let mut list = String::from("&[");
    for name in names {
        let file = format!("launcher_plugin_{}.wasm", name.replace('-', "_"));
        let component = fs::read(build_folder.join(target).join("plugin").join(&file)).expect("cargo built it");
        fs::write(out.join(&file), &component).expect("OUT_DIR is writable");
        let _ = write!(list, "({name:?}, \"{:x}\", include_bytes!({:?})),", Sha256::digest(&component), out.join(file));
    }
    list + "]"
}

/// Rust source for a list of each wanted file's relative path and content.
fn list_files(folder: &Path, include: &str, wanted: fn(&str) -> bool) -> String {
    let mut list = String::from("&[");
    for path in files_under(folder) {
        let relative = path.strip_prefix(folder).expect("it was found there").to_string_lossy().replace('\\', "/");
        if wanted(&relative) {
            let _ = write!(list, "({relative:?}, {include}!({path:?})),");
        }
    }
    list + "]"
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).expect("it is in the repository").flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
