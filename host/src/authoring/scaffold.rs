//! Writes a new project, with the SDK inside it.

use std::fs;
use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::plugin::install::refuse_built_in;
use crate::plugin::package::{Role, check_name};

type Files = &'static [(&'static str, &'static str)];

const TEMPLATES: Files = include!(concat!(env!("OUT_DIR"), "/templates.rs"));
const SDK: Files = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
const WIT: Files = include!(concat!(env!("OUT_DIR"), "/wit.rs"));
/// Cargo keeps the versions that the SDK was tested with, and drops the rest.
const LOCK: &str = include_str!("../../../Cargo.lock");

pub fn new_project(name: &str, role: Role) -> Result<()> {
    check_name(name)?;
    refuse_built_in(name)?;
    let folder = Path::new(name);
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::refused(format!("the folder {name} is not empty")).hint("choose another name"));
    }
    for template in ["every-role/".into(), format!("{role}/")] {
        for (path, text) in TEMPLATES.iter().filter_map(|(path, text)| Some((path.strip_prefix(&template)?, text))) {
            // Under their own names, cargo and git would obey these here.
            write(&folder.join(path.trim_end_matches(".template")), &text.replace("{{name}}", name))?;
        }
    }
    SDK.iter().try_for_each(|(path, text)| write(&folder.join("vendor/launcher/sdk").join(path), text))?;
    write(&folder.join("Cargo.lock"), LOCK)?;
    write_wit(&folder.join("vendor/wit"))
}

pub fn write_wit(folder: &Path) -> Result<()> {
    WIT.iter().try_for_each(|(path, text)| write(&folder.join(path), text))
}

pub(super) fn write(path: &Path, content: &str) -> Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, content)).or_fail(format_args!("cannot write {}", path.display()))
}
