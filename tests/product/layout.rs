//! The host's imports point one way, and it knows no vendor.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository;

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Each file's path under `host/src`, and its code without comments or tests.
fn code() -> impl Iterator<Item = (String, String)> {
    let root = repository().join("host/src");
    sources(&root).into_iter().map(move |path| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]").next().unwrap().lines().filter(|line| !line.trim().starts_with("//"));
        (path.strip_prefix(&root).unwrap().to_str().unwrap().into(), lines.collect::<Vec<_>>().join("\n"))
    })
}

#[test]
fn imports_point_down_the_list_of_modules() {
    let list = fs::read_to_string(repository().join("host/src/lib.rs")).unwrap();
    let rank = |module: &str| list.split("\n\n").position(|group| group.contains(&format!("mod {module};")));
    for (path, code) in code() {
        let own = rank(path.split(['/', '.']).next().unwrap());
        for rest in code.split("crate::").skip(1) {
            let used = rest
                .strip_prefix('{')
                .map_or(rest.split(|c: char| !c.is_alphabetic()).next(), |it| it.split('}').next());
            for module in used.unwrap().split(", ") {
                assert!(rank(module) >= own, "{path} imports {module}");
            }
        }
    }
}

#[test]
fn each_kind_of_knowledge_stays_in_its_folder() {
    let vendors = ["claude", "codex", "gemini", "opencode", "aider", "anthropic", "openai"];
    for (path, code) in code() {
        let is_in = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
        assert!(!code.contains("wasmtime") || is_in(&["plugin/"]), "{path}");
        assert!(!code.contains("reqwest") || is_in(&["http/"]), "{path}");
        assert!(
            !code.contains("std::process::Command") && !code.contains("process::{Command, Stdio")
                || is_in(&["process/"]),
            "{path}"
        );
        let is_platform = |names: &[&str]| path.split(['/', '.']).any(|part| names.contains(&part));
        assert!(
            !["std::os::", "libc::", "rustix::", "windows_sys"].iter().any(|it| code.contains(it))
                || is_platform(&["unix", "windows"]),
            "{path}"
        );
        assert!(
            !["/proc", "pidfd", "landlock::"].iter().any(|it| code.contains(it)) || is_platform(&["linux"]),
            "{path}"
        );
        let named = code
            .lines()
            .find(|line| !line.contains("launcher ") && vendors.iter().any(|it| line.to_lowercase().contains(it)));
        assert!(named.is_none() || is_in(&["stub/", "hook/payload.rs"]), "{path}: {named:?}");
    }
}
