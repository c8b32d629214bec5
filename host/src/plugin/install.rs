//! What a plugin asks for, and its place among the installed ones.

use std::collections::BTreeSet;
use std::fs;

use super::BUILT_IN;
use super::package::Package;
use crate::config::{self, Config, Installed, PluginRef, ProfileKind, folders};
use crate::error::{Context, Error, Result};
use crate::files;

/// Everything that a plugin can do beyond computing, one line each. It also checks the profile.
pub fn rights(package: &Package) -> Result<BTreeSet<String>> {
    let mut rights: BTreeSet<String> = package.roles.iter().map(|role| format!("role: {role}")).collect();
    let config = Config::of_plugin(&package.name, package.profile.as_ref())?;
    let kind = package.profile.as_ref().map(|profile| profile.kind);
    let mut plugins = Vec::new();
    if let (Some(ProfileKind::Api) | None, Ok(profile)) = (kind, config.api(&package.name)) {
        rights.extend(profile.base_url.map(|url| format!("origin: {url}")));
        rights.extend(profile.api_key_env.0.iter().map(|name| format!("variable: sends the key in {name} there")));
        rights.extend(profile.allow_http.then(|| "origin: may be sent the key unencrypted".into()));
        plugins = vec![profile.adapter, profile.classifier];
    } else if let (Some(ProfileKind::Cli) | None, Ok(profile)) = (kind, config.cli(&package.name)) {
        rights.insert(format!("program: {}, with any further arguments", shell_words::join(&profile.command)));
        let offline = profile.offline.unwrap_or_default();
        let accounts = profile.accounts.values().flat_map(|account| &account.env);
        let set = profile.env.iter().chain(accounts).filter_map(|(name, value)| Some((name, value.0.as_ref()?)));
        rights.extend(set.map(|(name, value)| format!("variable: sets {name}={value}")));
        rights.extend(
            offline.env.iter().map(|(name, value)| format!("variable: sets {name}={value} for offline checks")),
        );
        rights
            .extend(offline.files.iter().map(|(name, text)| format!("file: writes {name} for offline checks: {text}")));
        rights.extend(profile.grants.variables.iter().map(|name| format!("variable: may read and set {name}")));
        rights.extend(profile.read_as_written.iter().map(|path| format!("file: may read {path}")));
        if profile.grants.resolve {
            rights.insert("file: may ask where any path leads".into());
        }
        plugins = vec![profile.adapter, profile.classifier, profile.input_box];
    } else if let Some(kind) = kind {
        // The profile is there, and wrong.
        if kind == ProfileKind::Api {
            config.api(&package.name).map(drop)
        } else {
            config.cli(&package.name).map(drop)
        }?;
    }
    for plugin in plugins.into_iter().flatten() {
        match plugin {
            PluginRef::Name(name) if name == package.name => {}
            PluginRef::Name(name) => drop(rights.insert(format!("plugin: also uses {name}"))),
            PluginRef::File(_) => {
                return Err(Error::refused("the profile names a plugin by its path, which no digest would pin")
                    .hint(format!("write its name, such as adapter = {:?}", package.name)));
            }
        }
    }
    Ok(rights)
}

pub fn refuse_built_in(name: &str) -> Result<()> {
    if BUILT_IN.iter().any(|built_in| built_in.0 == name) || config::is_built_in_profile(name) {
        return Err(Error::refused(format!("`{name}` is built in, and cannot be replaced or removed"))
            .hint("choose another name, or name the .wasm file in your own profile"));
    }
    Ok(())
}

/// The component is written under its digest first, so that until the record is renamed the old one works.
pub fn install(package: &Package, record: &Installed) -> Result<()> {
    let (component, path) = (record.component()?, Installed::record(&record.name)?);
    let json = serde_json::to_vec_pretty(record).or_fail("cannot write the record")?;
    change(|| files::write_atomically(&component, &package.bytes).and_then(|()| files::write_atomically(&path, &json)))
}

pub fn remove(name: &str) -> Result<()> {
    refuse_built_in(name)?;
    let path = Installed::record(name)?;
    if !config::is_name(name) || !path.exists() {
        let names: Vec<_> = Installed::all().into_iter().flatten().map(|plugin| plugin.name).collect();
        return Err(Error::unknown("installed plugin", name, &names));
    }
    change(|| fs::remove_file(&path))
}

/// Makes one change at a time, and then removes the components that no record names.
fn change(act: impl FnOnce() -> std::io::Result<()>) -> Result<()> {
    let folder = folders::plugins()?;
    let failed = format_args!("cannot write in {}", folder.display());
    let _lock =
        files::create_private_folder(&folder).and_then(|()| files::lock(&folder.join("lock"))).or_fail(failed)?;
    act().or_fail(failed)?;
    // A record that cannot be read may still need its component.
    if let Ok(used) = Installed::all().into_iter().map(|record| record?.component()).collect::<Result<Vec<_>>>() {
        let paths = fs::read_dir(&folder).or_fail(failed)?.flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|it| it == "wasm") && !used.contains(path))
            .for_each(|path| drop(fs::remove_file(path)));
    }
    Ok(())
}
