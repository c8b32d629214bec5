//! `launcher plugin`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::json;

use super::options::Common;
use super::{console, printer};
use crate::config::{self, Installed};
use crate::conformance::{self, Cases, Status};
use crate::error::{Context, Error, Result};
use crate::plugin::package::{Package, Role};
use crate::plugin::{BUILT_IN, MAX_COMPONENT_BYTES, install};
use crate::process::Waiter;
use crate::{authoring, files, http, text};

#[derive(Args)]
#[command(after_help = "Example:\n  launcher plugin new my-agent")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Write a Rust project with a working plugin, a profile and cases
    New {
        name: String,
        #[arg(long, default_value = "adapter")]
        role: Role,
    },
    /// Build a project, and print its component's path
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Check a plugin against its cases and the laws. A project is built first
    Test(TestArguments),
    /// Turn a --bypass log or a live screen into a case, redacted
    Record(RecordArguments),
    /// Install a plugin and its profile, once you agree to what it may do
    Install {
        /// A folder, a .wasm file or an HTTPS URL
        source: String,
        /// The digest that the component must have. A URL needs it
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
        /// Agree without being asked
        #[arg(long, short)]
        yes: bool,
    },
    /// List the built-in and installed plugins
    List,
    /// Show a plugin's digest and rights
    Info { name: String },
    /// Remove an installed plugin and its profile
    Remove { name: String },
    /// Write out the plugin interface
    Wit {
        #[arg(default_value = "wit")]
        dir: PathBuf,
    },
}

#[derive(Args)]
struct TestArguments {
    /// A folder, a .wasm file, or the name of a built-in or installed plugin
    #[arg(default_value = ".")]
    plugin: String,
    /// The folder of cases [default: `cases` in the plugin's folder]
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// Write each recording's `events` file from what the plugin now makes of it
    #[arg(long)]
    update: bool,
}

#[derive(Args)]
struct RecordArguments {
    /// The case's name
    name: String,
    /// A log written with --bypass, whose last turn is taken
    #[arg(long, value_name = "FILE", required_unless_present = "session", conflicts_with = "session")]
    log: Option<PathBuf>,
    /// A live session, whose screen is taken
    #[arg(long, value_name = "TASK")]
    session: Option<String>,
    /// The folder of cases
    #[arg(long, value_name = "DIR", default_value = "cases")]
    cases: PathBuf,
}

pub fn run(Arguments { action }: Arguments, common: &Common) -> Result<u8> {
    let wrote = |path: PathBuf| common.show(&json!({ "path": path }), path.display());
    match action {
        Action::New { name, role } => {
            authoring::new_project(&name, role)?;
            common.show(&json!({ "path": name }), format_args!("wrote {name}/. Next: launcher plugin test {name}"))
        }
        Action::Build { dir } => wrote(authoring::build(&dir)?),
        Action::Test(arguments) => return test(&arguments, common),
        Action::Record(arguments) => wrote(record(&arguments, common)?),
        Action::Install { source, sha256, yes } => install(&source, sha256, yes, common),
        Action::List => list(common.json),
        Action::Info { name } => {
            let summary = Summary::of(&name)?;
            let facts = [format!("source: {}", summary.source), format!("sha256: {}", summary.sha256)];
            common.show(&summary, text::list(&name, facts.into_iter().chain(summary.rights.clone())))
        }
        Action::Remove { name } => {
            install::remove(&name).and_then(|()| common.show(&json!({ "name": name }), format_args!("removed {name}")))
        }
        Action::Wit { dir } => authoring::write_wit(&dir).and_then(|()| wrote(dir)),
    }
    .map(|()| 0)
}

fn test(arguments: &TestArguments, common: &Common) -> Result<u8> {
    let path = Path::new(&arguments.plugin);
    let is_built_in = BUILT_IN.iter().any(|built_in| built_in.0 == arguments.plugin);
    let (package, folder) =
        if is_built_in || !path.exists() && config::is_name(&arguments.plugin) && path.extension().is_none() {
            (Package::named(&arguments.plugin)?, None)
        } else if authoring::has_sources(path) {
            (Package::of_file(&authoring::build(path)?)?, Some(path))
        } else if path.is_dir() {
            (Package::of_folder(path)?, Some(path))
        } else {
            (Package::of_file(path)?, path.parent())
        };
    let folder = arguments.cases.clone().or(folder.map(|folder| folder.join("cases")).filter(|cases| cases.exists()));
    let cases = folder.map_or_else(|| Ok(Cases::built_in(&package.name)), |folder| Cases::read(&folder))?;
    let checks = conformance::run(&package, &cases, arguments.update, console::warning)?;
    let [passed, failed, skipped] = [Status::Passed, Status::Failed, Status::Skipped]
        .map(|status| checks.iter().filter(|check| check.status == status).count());
    if common.json {
        printer::print_json(&json!({
            "plugin": package.name, "roles": package.roles, "ok": failed == 0,
            "passed": passed, "failed": failed, "skipped": skipped, "checks": checks,
        }))?;
    } else {
        printer::print(|stdout| {
            for check in &checks {
                let (name, detail) =
                    (text::printable(&check.name), text::printable(check.detail.as_deref().unwrap_or_default()));
                match check.status {
                    Status::Passed => writeln!(stdout, "ok    {name}"),
                    Status::Skipped => writeln!(stdout, "skip  {name}: {detail}"),
                    Status::Failed => writeln!(stdout, "FAIL  {name}\n      {}", detail.replace('\n', "\n      ")),
                }?;
            }
            writeln!(stdout, "{}: {passed} passed, {failed} failed, {skipped} skipped", package.name)
        })?;
    }
    Ok(u8::from(failed > 0))
}

fn record(RecordArguments { name, log, session, cases }: &RecordArguments, common: &Common) -> Result<PathBuf> {
    if !config::is_name(name) {
        return Err(Error::refused(format!("{name:?} cannot be a case's name")).hint("use letters, digits, - and _"));
    }
    let host = common.host(None)?;
    let profiles = host.config.names("cli.d", ".toml").into_iter().filter_map(|name| host.config.cli(&name).ok());
    for profile in profiles {
        for (name, value) in profile.env.iter().chain(profile.accounts.values().flat_map(|account| &account.env)) {
            host.log.redactor.learn_variable(name, value.0.as_deref().unwrap_or_default());
        }
    }
    let path = match log {
        Some(log) => authoring::record_turn(&host.log.redactor, log, cases, name),
        None => authoring::record_screen(&host.log.redactor, session.as_deref().unwrap_or_default(), cases, name),
    }?;
    console::say(
        "the case is labelled as the plugin read it; correct the label, and read the files before you publish them",
    );
    Ok(path)
}

/// The package, and how to name where it came from.
fn fetch(source: &str, pinned: bool) -> Result<(Package, String)> {
    let path = Path::new(source);
    if !source.contains("://") {
        let package = match path.is_dir() {
            true => authoring::refuse_stale(path).and_then(|()| Package::of_folder(path)),
            false => Package::of_file(path),
        };
        return Ok((package?, std::path::absolute(path).or_refuse(source)?.display().to_string()));
    }
    let url = http::Url::parse(source).ok().filter(|url| url.scheme() == "https" && pinned).ok_or_else(|| {
        Error::refused("a download needs an https URL and --sha256").hint("the plugin's author publishes the digest")
    })?;
    let name = Path::new(url.path()).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    // A password or a query may hold a token.
    let shown = url.origin().ascii_serialization() + url.path();
    let bytes = Waiter::new()?.wait(http::download(url, MAX_COMPONENT_BYTES)).map_err(Error::cancelled)??;
    Ok((Package::of_bytes(bytes, &name)?, shown))
}

fn install(source: &str, expected: Option<String>, yes: bool, common: &Common) -> Result<()> {
    let (package, source) = fetch(source, expected.is_some())?;
    let (name, sha256) = (package.name.clone(), files::sha256(&package.bytes));
    if let Some(expected) = expected.filter(|expected| !expected.trim().eq_ignore_ascii_case(&sha256)) {
        return Err(
            Error::refused(format!("the component's sha256 is {sha256}, not {expected}")).hint("ask its author")
        );
    }
    install::refuse_built_in(&name)?;
    let rights = install::rights(&package)?;
    common.host(None)?.plugins.offer(&package)?;
    let agreed = Installed::find(&name).ok().flatten().map(|installed| installed.rights);
    let is_new = |right: &String| agreed.as_ref().is_none_or(|agreed| !agreed.contains(right));
    let mark =
        |right: &String| if agreed.is_some() && is_new(right) { format!("{right} (NEW)") } else { right.clone() };
    common.offer(&format!("{name}, sha256 {sha256}, asks for:"), rights.iter().map(mark))?;
    if rights.iter().any(is_new) {
        console::confirm("Install it?", yes)?;
    }
    let profile = package.profile.clone();
    install::install(
        &package,
        &Installed { format: Installed::FORMAT, name: name.clone(), sha256, source, rights, profile },
    )?;
    common.show(&Summary::of(&name)?, format_args!("installed {name}"))
}

#[derive(Serialize)]
struct Summary {
    name: String,
    roles: Vec<Role>,
    source: String,
    sha256: String,
    rights: Vec<String>,
}

impl Summary {
    fn of(name: &str) -> Result<Self> {
        let package = Package::named(name)?;
        Ok(Self {
            name: name.into(),
            source: Installed::find(name)?.map_or("built-in".into(), |installed| installed.source),
            sha256: files::sha256(&package.bytes),
            rights: install::rights(&package)?.into_iter().collect(),
            roles: package.roles,
        })
    }
}

fn list(json: bool) -> Result<()> {
    let built_in = BUILT_IN.iter().map(|built_in| Ok(built_in.0.to_owned()));
    let names = built_in.chain(Installed::all().into_iter().map(|installed| Ok(installed?.name)));
    let summaries = names.map(|name: Result<String>| Summary::of(&name?).inspect_err(console::warning));
    let summaries: Vec<Summary> = summaries.flatten().collect();
    if json {
        return printer::print_json(&summaries);
    }
    let rows = summaries.into_iter().map(|Summary { name, roles, source, sha256, .. }| {
        [name, roles.iter().map(Role::to_string).collect::<Vec<_>>().join(", "), sha256[..12].into(), source]
    });
    printer::table(["NAME", "ROLES", "SHA256", "SOURCE"], rows, "")
}
