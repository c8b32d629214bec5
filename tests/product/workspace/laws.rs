//! Random agents against a random person. Each thing that either writes is a unique word, which can be followed.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 4;
const MOVES: usize = 30;
/// It notes the files that it was given, leaves litter, and fails on a file named `broken`.
const CHECK: &str = "cat $(ls -d README *.txt 2> /dev/null) | sort | cksum >> ~/checked; \
    echo litter > check-litter; mkdir -p out; echo litter > out/check-litter; test ! -e broken";
const PREPARE: &str = "echo litter > prepared-litter";

struct Game {
    home: Home,
    random: Rng,
    words: u32,
    history: Vec<String>,
}

impl Game {
    /// A shell line that does something with a new word, and notes the word once that is done.
    fn action(&mut self) -> String {
        self.words += 1;
        let word = format!("word{}x", self.words);
        let write = format!("echo {word} > {word}.txt");
        let commit = format!("git add {word}.txt && git commit -qm {word} && git rev-parse HEAD >> ~/commits");
        let line = match self.random.u8(..16) {
            0..=2 => write,
            3 => format!("echo {word} >> README"),
            4 | 5 => format!("{write} && {commit}"),
            6 => format!("{write} && git add -A && {commit}"),
            7 => format!("git switch -qc {word} && {write} && {commit}"),
            8 => format!("{write} && {commit} && git checkout -q --detach HEAD^"),
            9 => format!("{write} && git add {word}.txt && git stash -q"),
            10 => format!("git init -q {word} && echo {word} > {word}/file"),
            11 => format!("echo {word} > lib/{word}"),
            12 => format!("(cd lib && {write} && git add . && git commit -qm {word})"),
            13 => format!("mkdir -p out && echo {word} > out/{word}"),
            14 => format!("{write} && {commit} && git commit -q --amend -m amended"),
            _ => format!("{write} && if [ -e broken ]; then rm broken; else touch broken; fi"),
        };
        // A retry plays the same line, and has to leave it at that.
        format!("if mkdir ~/played/{word} 2> /dev/null; then {line} && echo {word} >> ~/words; fi")
    }

    fn add(&mut self) {
        let mut lines: Vec<String> = (0..self.random.usize(1..3)).map(|_| self.action()).collect();
        match self.random.u8(..8) {
            0 => lines.insert(1, "if mkdir ~/played/$(basename $PWD); then exit 1; fi".into()),
            1 => lines.push("git merge --no-commit --no-ff side".into()),
            _ => {}
        }
        self.history.push(format!("add {lines:?}"));
        self.home.add("fake", &format!("task\n{}", lines.join("; ")), &["--check", CHECK, "--prepare", PREPARE]);
    }

    fn play(&mut self) {
        let items = self.home.items();
        let started: Vec<_> = items.iter().filter(|item| item["worktree"].is_string()).collect();
        let Some(item) = self.random.choice(started) else {
            self.add();
            return drop(self.home.drain());
        };
        let command = match self.random.u8(..12) {
            0..=2 => {
                self.add();
                vec!["run", "--foreground", "--until-idle"]
            }
            3 => {
                // The cancel meets the worker wherever it has got to.
                self.home.autopilot(&["retry", id(item)]);
                self.home.autopilot(&["tick"]).success();
                vec!["cancel", id(item)]
            }
            4 | 5 => {
                self.home.autopilot(&["retry", id(item)]);
                vec!["run", "--foreground", "--until-idle"]
            }
            6 => {
                // What a person commits is theirs to choose, so this one names each file.
                let fix = self.action().replace("git add -A && ", "");
                self.history.push(format!("by hand in {}: {fix}", id(item)));
                return drop(self.home.program("sh").args(["-c", &fix]).current_dir(worktree(item)).finish());
            }
            7..=9 => vec!["merge", id(item)],
            10 => vec!["clean", id(item)],
            _ => vec!["clean"],
        };
        let Finished { stdout, stderr, .. } = self.home.autopilot(&command);
        self.history.push(format!("{command:?}: {stdout}{stderr}"));
    }

    fn lines_of(&self, file: &str) -> BTreeSet<String> {
        self.home.read(file).lines().map(String::from).collect()
    }

    /// Main, and each done item's commit, is a tree that the check was given, with no litter in it.
    fn assert_only_checked_work_is_committed(&self) {
        let done = self.home.items().into_iter().filter(|item| item["state"] == "done" && item["worktree"].is_string());
        let mut commits: Vec<String> = done.map(|item| item["commit"].as_str().unwrap().into()).collect();
        commits.push("main".into());
        for commit in commits {
            let files = self.home.git(&["ls-tree", "--name-only", &commit]);
            assert!(!files.contains("litter") && !files.contains("broken"), "{commit}: {files}\n{:#?}", self.history);
            let texts = files.lines().filter(|file| *file == "README" || file.ends_with(".txt"));
            let objects: Vec<_> = texts.map(|file| format!("{commit}:{file}")).collect();
            let sum = self.home.sh(&format!("git show {} | sort | cksum", objects.join(" ")));
            assert!(self.lines_of("checked").contains(&sum), "{commit} was never checked\n{:#?}", self.history);
            let pinned = self.home.git(&["rev-parse", &format!("{commit}:lib")]);
            self.home.git(&["-C", "lib", "cat-file", "-e", &pinned]);
        }
    }

    /// Every word is in a file or a reachable commit, and every commit that was made is reachable.
    fn assert_nothing_is_lost(&self) {
        let found = self.home.sh("git log --all -p -m; git stash list -p
            for folder in ~/.local/state/launcher/worktrees/*/; do
                test -d $folder || continue; cd $folder; git log -p; git rev-list --reflog --all
                grep -rh word . --exclude-dir=.git || true
            done");
        for precious in self.lines_of("words").into_iter().chain(self.lines_of("commits")) {
            assert!(found.contains(&precious), "{precious} is lost\n{:#?}", self.history);
        }
    }
}

#[test]
fn random_agents_and_people_break_neither_law() {
    let seeds = std::env::var("LAUNCHER_TEST_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let (mut merged, mut cleaned) = (0, 0);
    for seed in 0..seeds {
        let home = project_with_submodule();
        home.commit(".gitignore", "out/\n");
        home.sh("mkdir ~/played; touch ~/words ~/commits; cat README | cksum > ~/checked
            git switch -qc side; echo side > side.txt; git add .; git commit -qm side; git switch -q main");
        let mut game = Game { home, random: Rng::with_seed(seed), words: 0, history: vec![format!("seed {seed}")] };
        for _ in 0..MOVES {
            game.play();
            game.assert_only_checked_work_is_committed();
        }
        for item in game.home.drain().iter().filter(|item| item["worktree"].is_string()) {
            merged += usize::from(game.home.autopilot(&["merge", id(item)]).code == Some(0));
            cleaned += usize::from(game.home.clean(item).starts_with("cleaned"));
        }
        game.home.git(&["gc", "-q", "--prune=now"]);
        game.assert_only_checked_work_is_committed();
        game.assert_nothing_is_lost();
    }
    assert!(merged > 0 && cleaned > 0, "{merged} were merged, and {cleaned} cleaned");
}
