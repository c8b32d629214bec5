//! Builds a project in Rust or Python into `NAME.wasm`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::error::{Context, Error, Result};
use crate::files;
use crate::plugin::package::{Package, component_in};
use crate::process::{self, Command, Waiter};

const BUILD_TIMEOUT: Duration = Duration::from_secs(3600);
const TARGET: &str = env!("LAUNCHER_GUEST_TARGET");
const PYTHON_MODULE: &str = "app.py";

pub fn has_sources(folder: &Path) -> bool {
    ["Cargo.toml", PYTHON_MODULE].iter().any(|file| folder.join(file).exists())
}

/// Returns the component's path.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let folder = files::canonicalize(folder).or_refuse(format_args!("cannot find {}", folder.display()))?;
    if !has_sources(&folder) {
        return Err(Error::refused(format!("{} has neither Cargo.toml nor {PYTHON_MODULE}", folder.display()))
            .hint("start a project with `launcher plugin new NAME`"));
    }
    let scratch = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
    let (name, built) =
        if folder.join("Cargo.toml").exists() { cargo(&folder) } else { python(&folder, scratch.path()) }?;
    let package = Package::of_bytes(fs::read(&built).or_fail("cannot read what was built")?, &name)?;
    let path = folder.join(format!("{name}.wasm"));
    fs::write(&path, package.with_profile_in(&folder)?.labelled())
        .or_fail(format_args!("cannot write {}", path.display()))?;
    Ok(path)
}

/// Returns its stdout. Its stderr is the author's to read.
fn run(folder: &Path, program: &str, arguments: &[&str], hint: &str) -> Result<String> {
    let command = Command::new(program, arguments, folder);
    process::locate(&command).map_err(|_| Error::failed(format!("cannot find {program}")).hint("install it"))?;
    let mut show = |bytes: &[u8]| drop(io::stderr().write_all(bytes));
    let finished = process::run_with(
        &mut Waiter::new()?,
        &command,
        process::Run { stderr: Some(&mut show), ..process::Run::within(BUILD_TIMEOUT) },
    )?;
    let failed = Error::failed(format!("{program} could not build the plugin")).hint(hint);
    finished.succeeded().then_some(finished.stdout).ok_or(failed)
}

fn cargo(folder: &Path) -> Result<(String, PathBuf)> {
    let arguments = ["build", "--release", "--message-format=json-render-diagnostics", "--target", TARGET];
    let messages = run(
        folder,
        "cargo",
        &arguments,
        &format!("see its errors above; if `core` is missing, run: rustup target add {TARGET}"),
    )?;
    let artifact = |line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let file =
            message["filenames"].as_array()?.iter().filter_map(Value::as_str).find(|file| file.ends_with(".wasm"))?;
        Some(PathBuf::from(file))
    };
    let built = messages.lines().rev().find_map(artifact);
    let built =
        built.ok_or_else(|| Error::failed("cargo built no component").hint(r#"set crate-type = ["cdylib"]"#))?;
    let manifest: Value = fs::read_to_string(folder.join("Cargo.toml"))
        .ok()
        .and_then(|text| toml::from_str(&text).ok())
        .unwrap_or_default();
    Ok((manifest["package"]["name"].as_str().unwrap_or_default().trim_start_matches("launcher-plugin-").into(), built))
}

/// The folder gives the name, and the classes that the module defines give the roles.
fn python(folder: &Path, scratch: &Path) -> Result<(String, PathBuf)> {
    let source =
        fs::read_to_string(folder.join(PYTHON_MODULE)).or_refuse(format_args!("cannot read {PYTHON_MODULE}"))?;
    let roles = [
        ("CliAdapter", "cli-adapter"),
        ("ApiAdapter", "api-adapter"),
        ("Classifier", "classifier"),
        ("InputBox", "input-box"),
        ("Hook", "hook"),
    ];
    let defined =
        roles.iter().filter(|(class, _)| source.lines().any(|line| line.starts_with(&format!("class {class}("))));
    let includes: String = defined.map(|(_, role)| format!("include {role}-plugin; ")).collect();
    let (wit, built) = (scratch.join("wit"), scratch.join("built.wasm"));
    super::write_wit(&wit)?;
    super::scaffold::write(
        &wit.join("authored.wit"),
        &format!("package launcher:plugin@0.1.0;\nworld authored {{ {includes}}}"),
    )?;
    let [wit, output] = [&wit, &built].map(|path| path.to_string_lossy());
    let arguments = ["--wit-path", &wit, "--world", "authored", "componentize", "app", "--stub-wasi", "-o", &output];
    run(folder, "componentize-py", &arguments, "see its errors above")?;
    Ok((folder.file_name().unwrap_or_default().to_string_lossy().into_owned(), built))
}

/// Refuses a folder whose component is older than its source.
pub fn refuse_stale(folder: &Path) -> Result<()> {
    fn changed(path: &Path) -> Option<SystemTime> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flatten().filter_map(|entry| changed(&entry.path())).max(),
            Err(_) => path.metadata().and_then(|found| found.modified()).ok(),
        }
    }
    let component = component_in(folder)?;
    if ["src", PYTHON_MODULE].iter().any(|source| changed(&folder.join(source)) > changed(&component)) {
        return Err(Error::refused(format!("{} is older than its source", component.display()))
            .hint("run `launcher plugin build`, or name the .wasm file itself"));
    }
    Ok(())
}
