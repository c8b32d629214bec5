//! The installed agents against the stub, each in a throwaway home.

use std::fs;
use std::io;
use std::path::Path;

use super::vendors::{PROMPT, failure};
use super::{Finding, Run, Status, pass_if};
use crate::config::{CliProfile, Offline, Variable};
use crate::error::{Context, Result};
use crate::files;
use crate::process::{self, Command};
use crate::stub::{GREETING, Stub};
use crate::turn::{Class, Outcome, Permission, Request};

pub fn check(run: &mut Run) -> Result<()> {
    let requests = run.folder.join("stub-requests.jsonl");
    let stub = Stub::start(0, Some(&requests))?;
    let is_installed = |name: &String| {
        run.config
            .cli(name)
            .is_ok_and(|profile| profile.offline.is_some() && process::locate(&Command::of_profile(&profile)).is_ok())
    };
    let scope =
        run.scope().unwrap_or_else(|| run.config.names("cli.d", ".toml").into_iter().filter(is_installed).collect());
    if scope.is_empty() && run.plan.cli_scope.is_none() {
        run.check("cli", |_, _| Ok((Status::Blocked, "no agent is installed".into())))?;
    }
    for vendor in scope {
        let home = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
        check_agent(run, &vendor, home.path(), &stub.url, &requests)?;
    }
    for provider in run.providers() {
        run.check(&format!("api {provider}"), |run, log| {
            let mut profile = run.config.api(&provider)?;
            profile.api_key_env.0.clear();
            Ok(answered(&run.ask_api(log, profile, Some(stub.url.clone()))?, GREETING))
        })?;
    }
    Ok(())
}

fn check_agent(run: &mut Run, vendor: &str, home: &Path, url: &str, requests: &Path) -> Result<()> {
    let plain = Request { cwd: Some(home.join("work")), trust_folder: true, no_project: true, ..Request::default() };
    let mut found = None;
    run.check(&format!("cli {vendor} answers"), |run, log| {
        let mut profile = run.config.cli(vendor)?;
        let Some(offline) = profile.offline.take() else {
            return Ok((Status::Blocked, "its profile has no [offline] table that points it at the stub".into()));
        };
        move_in(&mut profile, &offline, home, url).or_fail("cannot prepare a throwaway home")?;
        let outcome = run.ask_agent(log, profile.clone(), plain.clone(), PROMPT)?;
        let finding = answered(&outcome, GREETING);
        found = (finding.0 == Status::Pass).then_some((profile, offline, outcome.conversation_id));
        Ok(finding)
    })?;
    let Some((profile, offline, conversation)) = found else { return Ok(()) };
    if conversation.is_some() {
        run.check(&format!("cli {vendor} resumes"), |run, log| {
            let request = Request { resume: conversation, ..plain.clone() };
            Ok(answered(&run.ask_agent(log, profile.clone(), request, "stub:history")?, PROMPT))
        })?;
    }
    run.check(&format!("cli {vendor} takes flags"), |run, log| {
        let Offline { model, effort, .. } = offline;
        let _ = fs::write(requests, "");
        let request = Request { model: model.clone(), effort, permission: Some(Permission::Edit), ..plain.clone() };
        let finding = answered(&run.ask_agent(log, profile.clone(), request, PROMPT)?, GREETING);
        let name = model.as_deref().and_then(|model| model.rsplit('/').next()).unwrap_or_default();
        let sent = fs::read_to_string(requests).is_ok_and(|requests| requests.contains(name));
        Ok(if sent || finding.0 != Status::Pass {
            finding
        } else {
            pass_if(false, format!("the model {name} never reached the stub"))
        })
    })?;
    run.check(&format!("cli {vendor} bad key"), |run, log| {
        let outcome = run.ask_agent(log, profile, plain, "stub:401")?;
        Ok(pass_if(outcome.class == Class::Auth, format!("a 401 gave the class {}", outcome.class)))
    })?;
    Ok(())
}

fn answered(outcome: &Outcome, expected: &str) -> Finding {
    match outcome.class {
        Class::Ok => pass_if(outcome.text.to_string().contains(expected), format!("answered: {}", outcome.text)),
        Class::LaunchFailed => (Status::Blocked, failure(outcome)),
        _ => (Status::Fail, failure(outcome)),
    }
}

/// Gives a profile a home and variables of its own, in which nothing of the user's is left but `PATH`.
fn move_in(profile: &mut CliProfile, offline: &Offline, home: &Path, url: &str) -> io::Result<()> {
    fs::create_dir(home.join("work"))?;
    let cwd = files::canonicalize(home.join("work"))?;
    let places = [("{url}", url.into()), ("{cwd}", cwd.to_string_lossy()), ("{home}", home.to_string_lossy())];
    let fill = |template: &str, quote: fn(&str) -> String| {
        places.iter().fold(template.to_owned(), |text, (name, value)| text.replace(name, &quote(value)))
    };
    for (name, content) in &offline.files {
        let path = home.join(name);
        if !Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_))) {
            return Err(io::Error::other(format!("the file {name:?} would be outside it")));
        }
        fs::create_dir_all(path.parent().unwrap_or(home))?;
        // In a file they stand inside strings of JSON or TOML.
        fs::write(path, fill(content, |value| value.replace('\\', "\\\\").replace('"', "\\\"")))?;
    }
    profile.env.retain(|name, _| name == "PATH");
    // Whatever else the agent calls, such as telemetry, ends at the stub too.
    let folder = &*home.to_string_lossy();
    let own =
        [("HOME", folder), ("USERPROFILE", folder), ("HTTPS_PROXY", url), ("https_proxy", url), ("LANG", "C.UTF-8")]
            .map(|(name, value)| (name.into(), value.into()));
    let given = offline.env.iter().map(|(name, value)| (name.clone(), fill(value, str::to_owned)));
    let direct = ["NO_PROXY", "no_proxy"].map(|name| (name.into(), "127.0.0.1".into()));
    profile.env.extend(own.into_iter().chain(direct).chain(given).map(|(name, value)| (name, Variable(Some(value)))));
    profile.grants.read.push(home.to_string_lossy().into_owned());
    (profile.inherit_only, profile.model, profile.effort) = (Some(vec!["PATH".into()]), None, None);
    Ok(())
}
