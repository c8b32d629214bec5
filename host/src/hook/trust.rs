//! What the user has agreed to for a project. It stays in force whatever becomes of the project's own file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::block::Block;
use crate::config::{Grants, folders};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::plugin::{Hook, Plugins};

const FORMAT: u32 = 1;
const MAX_SCRIPT_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Trust {
    format: u32,
    pub root: PathBuf,
    pub block: Block,
    /// The SHA-256 of each script and further plugin, by the name that the block gives it.
    pub digests: BTreeMap<String, String>,
    /// The plugins that may deny tool calls.
    pub guards: BTreeSet<String>,
    /// Whether agents may run the folder's own hooks, MCP servers and plugins. A record of 0.1.0 did not agree to that.
    #[serde(default)]
    pub agents: bool,
}

fn path_of(root: &Path) -> Result<PathBuf> {
    Ok(folders::state_path("trust")?.join(files::sha256(root.as_os_str().as_encoded_bytes())).with_extension("json"))
}

pub fn script_digest(path: &Path) -> Result<String> {
    let bytes = files::open_without_waiting(path).and_then(|file| files::read_bounded(file, MAX_SCRIPT_BYTES));
    Ok(files::sha256(&bytes.or_refuse(format_args!("cannot read the script {}", path.display()))?))
}

impl Trust {
    /// What trusting the nearest project, or else the repository, would mean.
    ///
    /// Its plugins are compiled, so that no hook call has to.
    pub fn offer(cwd: &Path, plugins: &Plugins) -> Result<Self> {
        let nearest = cwd.ancestors().find_map(|folder| Some((folder, Block::read(folder).transpose()?)));
        let top = || cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd);
        let (root, block) = nearest.unwrap_or_else(|| (top(), Ok(Block::default())));
        let mut trust = Self {
            format: FORMAT,
            root: root.into(),
            block: block?,
            digests: BTreeMap::new(),
            guards: BTreeSet::new(),
            agents: true,
        };
        for active in trust.block.active() {
            let plugin = active.plugin_in(root);
            if Hook::load(plugins, &plugin, &Grants::default())?.guards(&active.settings.to_string())? {
                trust.guards.insert(active.plugin.clone());
            }
            trust.digests.extend(plugins.outside_digest(&plugin)?.map(|digest| (active.plugin, digest)));
            if let Some(script) = active.script {
                let digest = script_digest(&root.join(folders::expand_home(&script)))?;
                trust.digests.insert(script, digest);
            }
        }
        Ok(trust)
    }

    pub fn save(&self) -> Result<()> {
        folders::state("trust")?;
        files::write_atomically(
            &path_of(&self.root)?,
            &serde_json::to_vec_pretty(self).or_fail("cannot describe the project")?,
        )
        .or_fail("cannot store the trust")
    }

    /// Forgets the nearest trust, even a damaged record of it. Returns its root.
    pub fn revoke(cwd: &Path) -> Result<Option<PathBuf>> {
        for (_, root) in candidates(cwd) {
            if files::if_found(fs::remove_file(path_of(&root)?)).or_fail("cannot revoke the trust")?.is_some() {
                return Ok(Some(root));
            }
        }
        Ok(None)
    }

    /// The nearest trust, and the folder that stands for its root here: the root itself, or its place in a worktree.
    pub fn find(cwd: &Path) -> Result<Option<(PathBuf, Self)>> {
        if !folders::state_path("trust").is_ok_and(|folder| folder.exists()) {
            return Ok(None);
        }
        for (here, root) in candidates(cwd) {
            let path = path_of(&root)?;
            let read = files::if_found(fs::read(&path))
                .and_then(|bytes| Ok(bytes.map(|bytes| serde_json::from_slice::<Self>(&bytes)).transpose()?));
            let hint = |error: Error| error.hint("run `launcher trust` in the project again");
            if let Some(trust) =
                read.or_refuse(format_args!("cannot read the trust record {}", path.display())).map_err(hint)?
            {
                return Ok(Some((here, trust)));
            }
        }
        Ok(None)
    }
}

/// Each folder from here up, as itself and then as the same folder of the repository that it is a worktree of.
fn candidates(cwd: &Path) -> Vec<(PathBuf, PathBuf)> {
    let worktree = cwd.ancestors().find_map(|top| Some((top, main_worktree(top)?)));
    let mirrored = |folder: &Path| {
        worktree.as_ref().and_then(|(top, main)| Some(main.join(folder.strip_prefix(top).ok()?).components().collect()))
    };
    cwd.ancestors()
        .flat_map(|folder| {
            [Some(folder.into()), mirrored(folder)].into_iter().flatten().map(|root| (folder.into(), root))
        })
        .collect()
}

/// Any folder can claim to be a worktree, so the repository has to name it in return.
fn main_worktree(top: &Path) -> Option<PathBuf> {
    let read = |path: &Path| files::open_without_waiting(path).and_then(|file| files::read_text(file, 1 << 16)).ok();
    let own = files::canonicalize(top.join(read(&top.join(".git"))?.strip_prefix("gitdir: ")?.trim())).ok()?;
    let named_back = files::canonicalize(own.join(read(&own.join("gitdir"))?.trim())).ok()?;
    let repository = own.parent().filter(|parent| parent.ends_with(".git/worktrees"))?.parent()?.parent()?;
    (named_back == top.join(".git")).then(|| repository.into())
}
