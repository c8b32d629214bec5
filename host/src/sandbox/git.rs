//! What of a repository may be written. Running git to ask would take longer than all the rest of the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use super::layout::Layout;
use super::places::real;
use crate::config::folders;
use crate::process::{Access, Mechanism, Rule};

/// What in a git folder chooses a program to run, or leads to another folder that does.
const CHOOSES_PROGRAMS: [&str; 6] = ["config", "config.worktree", "commondir", "gitdir", "hooks", "hooks/*"];
/// Where the folder of hooks cannot be made read-only, these are at least kept from appearing in it.
const USUAL_HOOKS: [&str; 12] = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "pre-merge-commit",
    "post-merge",
    "post-checkout",
    "pre-rebase",
    "post-rewrite",
    "pre-push",
    "post-index-change",
    "reference-transaction",
];
/// In the shared git folder, what a commit or a stash writes besides refs.
const SHARED_STORES: [&str; 4] = ["objects", "logs", "lfs", "rr-cache"];

/// Lets git work in a folder that can be written, and keeps it from being set up to run anything later.
pub fn add_rules(layout: &mut Layout, folder: &Path) {
    let Some(top) = folder.ancestors().find(|top| top.join(".git").exists()) else { return };
    let entry = top.join(".git");
    // With these, git would take the folder itself for a bare repository.
    if !folder.join("HEAD").exists() {
        layout.protect(&folder.join("HEAD"));
    }
    if entry.is_dir() {
        if !layout.can_write(&real(&entry)) {
            // Its hooks may still be links into the folder.
            if layout.can_write(folder) {
                protect_git_folder(layout, &real(&entry), top);
            }
            return;
        }
        ["hooks", "worktrees", "launcher"].iter().for_each(|name| layout.protect_folder(&entry.join(name)));
        protect_git_folder(layout, &real(&entry), top);
        return protect_submodules(layout, &real(&entry));
    }
    if layout.mechanism == Mechanism::Landlock && layout.can_write(&entry) {
        layout.restored.extend(fs::read_to_string(&entry).map(|content| (entry.clone(), content)));
    } else {
        layout.protect(&entry);
    }
    // Landlock cannot open one branch and not the others.
    let may_commit = layout.mechanism == Mechanism::Namespaces && layout.can_write(folder);
    if let Some(worktree) = Worktree::at(top).filter(|_| may_commit) {
        worktree.open(layout);
        protect_git_folder(layout, &worktree.own, top);
        protect_submodules(layout, &worktree.own);
        protect_git_folder(layout, &worktree.shared, top);
    }
}

fn protect_git_folder(layout: &mut Layout, git_folder: &Path, top: &Path) {
    CHOOSES_PROGRAMS.iter().for_each(|name| layout.protect(&git_folder.join(name)));
    if layout.mechanism == Mechanism::Landlock {
        USUAL_HOOKS.iter().for_each(|name| layout.protect(&git_folder.join("hooks").join(name)));
    }
    for line in fs::read_to_string(git_folder.join("config")).unwrap_or_default().lines() {
        let Some((key, value)) = line.split_once('=') else { continue };
        let named = folders::expand_home(value.trim().trim_matches('"'));
        match &*key.trim().to_lowercase() {
            // Husky's hooks are in `_`, and run the scripts beside that.
            "hookspath" if named.ends_with("_") => layout.protect(&top.join(named.parent().unwrap_or(&named))),
            "hookspath" if named.file_name().is_some() => {
                [top.join(&named), top.join(named).join("*")].iter().for_each(|path| layout.protect(path))
            }
            // That of an `include`.
            "path" if named.file_name().is_some() => layout.protect(&git_folder.join(named)),
            // A submodule's checkout, whose `.git` file could be pointed elsewhere.
            "worktree" if git_folder.join(&named).join(".git").is_file() => {
                layout.protect(&git_folder.join(named).join(".git"));
            }
            _ => {}
        }
    }
}

fn protect_submodules(layout: &mut Layout, git_folder: &Path) {
    // A submodule's name may have slashes in it.
    let mut unvisited = vec![git_folder.join("modules")];
    while let Some(folder) = unvisited.pop().filter(|folder| layout.can_write(folder)) {
        if folder.join("HEAD").is_file() {
            protect_git_folder(layout, &folder, &folder);
            unvisited.push(folder.join("modules"));
        } else {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            unvisited.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
        }
    }
}

/// A linked worktree.
struct Worktree {
    /// The folder of its HEAD and index.
    own: PathBuf,
    shared: PathBuf,
}

impl Worktree {
    fn at(top: &Path) -> Option<Self> {
        let named_in = |file: &Path, prefix: &str| {
            let text = fs::read_to_string(file).ok()?;
            Some(real(&file.parent()?.join(text.strip_prefix(prefix)?.trim())))
        };
        let own = named_in(&top.join(".git"), "gitdir:")?;
        let shared = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.to_owned();
        // Anybody can write a `.git` file, so the repository has to know of it too.
        (named_in(&own.join("gitdir"), "")? == top.join(".git")).then_some(Self { own, shared })
    }

    /// Opens what a commit to its branch needs. Git makes lock files beside the branch and in the shared folder.
    fn open(&self, layout: &mut Layout) {
        let mut share = |folder: &Path, open: &[&str]| {
            let only = Some(open.iter().map(|&name| name.to_owned()).collect());
            layout.rules.push(Rule { only, ..Rule::new(folder, Access::Write) });
        };
        share(&self.shared, &[&SHARED_STORES[..], &["refs"]].concat());
        let head = fs::read_to_string(self.own.join("HEAD")).unwrap_or_default();
        let branch =
            head.trim().strip_prefix("ref: ").filter(|name| name.starts_with("refs/heads/") && !name.contains(".."));
        let packed = fs::read_to_string(self.shared.join("packed-refs")).unwrap_or_default();
        let usual = ["refs/heads", "refs/tags", "refs/remotes", "refs/replace"];
        let others: Vec<_> = packed.lines().filter_map(|line| Some(line.split_once(' ')?.1)).chain(usual).collect();
        let mut folder = "refs/".to_owned();
        for name in branch.unwrap_or("refs/stash").split('/').skip(1) {
            let open = if folder == "refs/" { vec![name, "stash"] } else { vec![name] };
            // A packed ref has no file to make read-only. Git ignores an empty folder in its place.
            let _ = fs::create_dir(self.shared.join(&folder));
            let mut beside: Vec<_> =
                others.iter().filter_map(|other| other.strip_prefix(&folder)?.split('/').next()).collect();
            beside.dedup();
            for other in beside.into_iter().filter(|other| !open.contains(other)) {
                let _ = fs::create_dir(self.shared.join(&folder).join(other));
            }
            share(&self.shared.join(folder.trim_end_matches('/')), &open);
            folder = format!("{folder}{name}/");
        }
        layout.add(&self.own, Access::Write);
        for name in ["objects/pack", "objects/info", "logs/HEAD", "worktrees", "launcher"] {
            if self.shared.join(name).exists() {
                layout.protect(&self.shared.join(name));
            }
        }
    }
}
