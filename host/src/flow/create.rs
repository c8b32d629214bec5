//! Makes a run's folder and its first record.

use std::fs;
use std::path::{Path, PathBuf};

use super::document::Document;
use super::journal::Journal;
use super::maker::Maker;
use super::plan::{Execution, Plan};
use super::profile::Profile;
use super::recipe::{Kind, Recipe};
use super::run::{Entry, Run};
use super::seal::{Seals, Thing};
use crate::config::folders;
use crate::error::{Context, Error, Result};
use crate::turn::Host;
use crate::{files, process};

pub fn create(
    host: &Host,
    folder: &Path,
    recipe: &str,
    execution: Execution,
    profile: Option<&Path>,
    config_dir: Option<PathBuf>,
) -> Result<Run> {
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::refused(format!("{} is not empty", folder.display())).hint("give each run a new folder"));
    }
    let recipe_text = match recipe.contains(['/', '.']) {
        true => Document::read(recipe.as_ref())?,
        false => Document { path: None, text: host.config.text("recipes", "recipe", recipe, ".toml")? },
    };
    let profile_text = profile.map(Document::read).transpose()?.unwrap_or_default();
    let (recipe, profile) = (Recipe::of(&recipe_text)?, Profile::of(&profile_text)?);
    let workspace_root = match (&profile.workspace_root, execution) {
        (Some(root), _) => profile_text.anchored(root),
        (None, Execution::Synthetic) => folders::state("stages")?,
        (None, Execution::Native) => {
            return Err(Error::refused("a native run needs a --profile with a workspace_root")
                .hint("`launcher flow example` writes one"));
        }
    };
    let [workspace_root, folder] =
        [&workspace_root, folder].map(|path| std::path::absolute(path).and_then(|path| files::resolve(&path)));
    let (workspace_root, folder) =
        (workspace_root.or_refuse("cannot use workspace_root")?, folder.or_refuse("cannot use that folder")?);
    if workspace_root.starts_with(&folder) || folder.starts_with(&workspace_root) {
        return Err(Error::refused("the run's folder and workspace_root must be apart"));
    }
    let mut maker = Maker {
        host,
        execution,
        recipe: &recipe_text,
        profile_text: &profile_text,
        profile: &profile,
        seals: Seals::default(),
    };
    maker.seals.add(host, "launcher", Thing::Launcher)?;
    for (noun, path) in [("recipe", &recipe_text.path), ("profile", &profile_text.path)] {
        path.iter().try_for_each(|path| maker.seals.add(host, noun, Thing::File(path.clone())))?;
    }
    let about = |name: &String| {
        let name = name.clone();
        move |error: Error| Error {
            message: format!("`{name}`: {}", error.message),
            kind: crate::error::Kind::Refused,
            ..error
        }
    };
    let stages = recipe.in_order().filter(|(_, stage)| stage.kind != Kind::Gate);
    let recipients = stages
        .map(|(name, stage)| Ok((name.clone(), maker.recipient(stage).map_err(about(name))?)))
        .collect::<Result<_>>()?;
    let sources =
        recipe.sources.iter().map(|(name, source)| Ok((name.clone(), maker.snapshot(source).map_err(about(name))?)));
    let sources = sources.collect::<Result<_>>()?;
    let unconfined = if profile.unconfined {
        Some("the profile turns Landlock off".into())
    } else {
        process::sandbox_mechanism().is_none().then(|| "this system has no sandbox".into())
    };
    let seals = maker.seals.0;
    let plan = Plan {
        execution,
        recipe: recipe_text,
        profile: profile_text,
        config_dir,
        sources,
        recipients,
        workspace_root,
        unconfined,
        seals,
    };
    fs::create_dir_all(&plan.workspace_root).or_refuse("cannot make workspace_root")?;
    files::create_private_folder(&folder).or_refuse(format_args!("cannot make {}", folder.display()))?;
    // A run inside a repository is no new file for the next review, or for a commit.
    fs::write(folder.join(".gitignore"), "*\n").or_refuse(format_args!("cannot write in {}", folder.display()))?;
    Journal::open(&folder, true)?.append(|_| Ok(Some(Entry::Created(plan.into()))))?;
    Run::open(&folder)
}
