//! `launcher doctor`.

use clap::Args;
use serde::Serialize;

use super::options::Common;
use crate::config::{Installed, PluginRef};
use crate::error::{Error, Result};
use crate::hook::Project;
use crate::plugin::package::{Package, Role};
use crate::turn::{Api, ApiOptions, Host};
use crate::{config, process, session};

#[derive(Args)]
#[command(after_help = "Example:\n  launcher doctor")]
pub struct Arguments {}

#[derive(Serialize)]
struct Finding {
    subject: String,
    /// `ok`, `absent` for what is merely not set up, or `broken`.
    status: &'static str,
    detail: String,
}

impl Finding {
    fn new(subject: impl Into<String>, result: Result<String>) -> Self {
        let (status, detail) = match result {
            Ok(detail) => ("ok", detail),
            Err(Error { kind, message, hint }) => {
                let absent = matches!(kind, crate::error::Kind::NoKey | crate::error::Kind::NotLaunched);
                (
                    if absent { "absent" } else { "broken" },
                    [message].into_iter().chain(hint).collect::<Vec<_>>().join("; "),
                )
            }
        };
        Self { subject: subject.into(), status, detail }
    }
}

pub fn run(_: Arguments, common: &Common) -> Result<u8> {
    let findings = common
        .host(None)
        .map_or_else(|error| vec![Finding::new("config", Err(super::console::redacted(error)))], |host| examine(&host));
    process::fail_if_stopped()?;
    let lines = findings.iter().map(|it| format!("{:<7} {}: {}", it.status, it.subject, it.detail.replace('\n', " ")));
    common.show(&findings, lines.collect::<Vec<_>>().join("\n"))?;
    Ok(u8::from(findings.iter().any(|finding| finding.status == "broken")))
}

fn examine(host: &Host) -> Vec<Finding> {
    let absent = |message: String, hint: &str| {
        Err(Error { kind: crate::error::Kind::NotLaunched, ..Error::failed(message).hint(hint) })
    };
    let mut findings = vec![Finding::new("config", Ok("it can be read".into()))];
    for (subject, folder) in [("state", config::folders::state("")), ("cache", config::folders::cache())] {
        findings.push(Finding::new(subject, folder.map(|folder| folder.display().to_string())));
    }
    for installed in Installed::all() {
        let loaded = installed.and_then(|plugin| host.plugins.offer(&Package::named(&plugin.name)?));
        findings.push(Finding::new("plugin", loaded.map(|plugin| format!("{plugin} loads"))));
    }
    for agent in session::roster(host) {
        let found = match agent.error {
            Some(error) => Err(Error::failed(error)),
            None if agent.installed => Ok(agent.version.unwrap_or("installed".into())),
            None => absent("its program is not found".into(), "install it, or set `command` in its profile"),
        };
        findings.push(Finding::new(format!("agent {}", agent.name), found));
        if let Ok(profile) = host.config.cli(&agent.name)
            && profile.classifier.is_none()
        {
            findings.extend(unused_classifier(host, &format!("cli.d/{}.toml", agent.name), profile.adapter));
        }
    }
    for name in host.config.names("api.d", ".toml") {
        let opened = host.config.api(&name).and_then(|profile| Api::open(host, profile, ApiOptions::default()));
        findings.push(Finding::new(
            format!("api {name}"),
            opened.map(|_| "it is set up; `launcher validate` tries it".into()),
        ));
        if let Ok(profile) = host.config.api(&name)
            && profile.classifier.is_none()
        {
            findings.extend(unused_classifier(host, &format!("api.d/{name}.toml"), profile.adapter));
        }
    }
    let hooks = Project::find(&std::env::current_dir().unwrap_or_default()).and_then(|found| match found {
        (_, Some(note)) => absent(note, "see `launcher hook list`"),
        (project, None) => Ok(format!("{} in force here", project.map_or(0, |project| project.active.len()))),
    });
    let sandbox = match process::sandbox_mechanism() {
        Some(mechanism) => Ok(crate::sandbox::describe(mechanism).into()),
        None => absent(
            "it needs Linux, with user namespaces or Landlock".into(),
            "permissions rest on the vendors, agents run only the commands that --allow-command names, and flows run unconfined",
        ),
    };
    findings.extend([Finding::new("hooks", hooks), Finding::new("sandbox", sandbox)]);
    findings
}

/// The finding on a profile that names no classifier, if its adapter's plugin has one.
fn unused_classifier(host: &Host, file: &str, adapter: Option<PluginRef>) -> Option<Finding> {
    let adapter = adapter?;
    if !host.plugins.roles(&adapter).ok()?.contains(&Role::Classifier) {
        return None;
    }
    let line = format!("classifier = {:?}", adapter.to_string());
    let detail = format!("it names no classifier, so every failure has the class `unknown`; add the line: {line}");
    Some(Finding { subject: format!("profile {file}"), status: "absent", detail })
}
