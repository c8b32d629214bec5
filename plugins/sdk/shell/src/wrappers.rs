//! Programs that run their arguments or their input, on this machine.

use crate::Word;

const SHELLS: &str = "sh bash dash zsh ksh ash mksh $SHELL ${SHELL} $BASH ${BASH}";
const INTERPRETERS: &str = "node python perl ruby bun tsx php";

/// A program whose operands are a command. Each list is separated by spaces.
struct Wrapper {
    /// Its name, and any subcommand.
    name: &'static str,
    /// The options that take a value, apart from the two kinds below.
    valued: &'static str,
    /// The options whose value is a script.
    script: &'static str,
    /// The options whose value is the folder to work in.
    folder: &'static str,
    /// How many operands come before the command.
    own_operands: usize,
}

const fn wrapper(name: &'static str, valued: &'static str) -> Wrapper {
    Wrapper { name, valued, script: "", folder: "", own_operands: 0 }
}

const WRAPPERS: &[Wrapper] = &[
    wrapper("builtin", ""),
    wrapper("bundle exec", ""),
    wrapper("busybox", ""),
    wrapper("caffeinate", "-t -w"),
    wrapper("command", ""),
    wrapper("doas", "-u -C"),
    wrapper("exec", "-a"),
    wrapper("ionice", "-c -n --class --classdata"),
    wrapper("nice", "-n --adjustment"),
    wrapper("nohup", ""),
    wrapper("pipenv run", ""),
    wrapper("pnpm exec", ""),
    wrapper("poetry run", ""),
    wrapper("setsid", ""),
    wrapper("stdbuf", "-i -o -e --input --output --error"),
    wrapper("strace", "-e -o -p -s"),
    wrapper("time", "-f -o --format --output"),
    wrapper("unbuffer", ""),
    wrapper("xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"),
    wrapper("xvfb-run", "-n -s"),
    wrapper("yarn exec", ""),
    Wrapper { folder: "--cwd", ..wrapper("conda run", "-n -p --name --prefix") },
    Wrapper { folder: "-D --chdir", ..wrapper("sudo", "-u -g -C -h -p -R -T --user --group --prompt") },
    Wrapper { folder: "--directory", ..wrapper("uv run", "-p --python --with --project --extra --group --env-file") },
    Wrapper { folder: "-C --chdir", script: "-S --split-string", ..wrapper("env", "-u --unset") },
    Wrapper { script: "-c --call", ..wrapper("npm exec", "-p --package") },
    Wrapper { script: "-c --call", ..wrapper("npx", "-p --package") },
    Wrapper { script: "--run --command", ..wrapper("nix-shell", "") },
    Wrapper { own_operands: 1, ..wrapper("chrt", "") },
    Wrapper { own_operands: 1, ..wrapper("direnv exec", "") },
    Wrapper { own_operands: 1, ..wrapper("gtimeout", "-k -s --kill-after --signal") },
    Wrapper { own_operands: 1, ..wrapper("taskset", "") },
    Wrapper { own_operands: 1, ..wrapper("timeout", "-k -s --kill-after --signal") },
    Wrapper { own_operands: 1, script: "-c --command", ..wrapper("flock", "-w -E --timeout") },
    Wrapper { own_operands: 1, script: "-c --command", ..wrapper("script", "") },
    Wrapper { own_operands: 1, script: "-c --command", ..wrapper("su", "-s -g --shell --group") },
];

pub struct Inner<'a> {
    pub action: Action<'a>,
    pub folder: Folder,
}

pub enum Action<'a> {
    Command(&'a [Word]),
    Script(String),
    /// A script's file, and its arguments.
    File(&'a [Word]),
    /// A shell reads its script from stdin.
    Stdin,
}

pub enum Folder {
    Same,
    Named(Word),
    Unknown,
}

/// What a program runs in its turn.
pub fn inner<'a>(program: &Word, arguments: &'a [Word]) -> Vec<Inner<'a>> {
    let action = match program.name() {
        "find" => return find(arguments),
        "git" => return git(arguments).into_iter().collect(),
        "eval" => Some(Action::Script(joined(split(arguments, &[]).operands))),
        "trap" => split(arguments, &[]).operands.first().map(|script| Action::Script(script.text.clone())),
        "watch" => Some(watch(arguments)),
        "parallel" => Some(parallel(arguments)),
        "source" | "." => script_file(arguments),
        "command" if split(arguments, &[]).has("-v -V") => None,
        name if is_listed(SHELLS, name) => shell(arguments),
        name if is_listed(INTERPRETERS, name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) => {
            let operands = split(arguments, &[]).operands;
            if operands.is_empty() { None } else { Some(Action::File(operands)) }
        }
        // Such as `$SUDO sh -c`.
        _ if !program.literal && arguments.first().is_some_and(|next| is_listed(SHELLS, next.name())) => {
            Some(Action::Command(arguments))
        }
        name => return WRAPPERS.iter().filter_map(|wrapper| wrapper.inner(name, arguments)).collect(),
    };
    action.into_iter().map(|action| Inner { action, folder: Folder::Same }).collect()
}

impl Wrapper {
    fn inner<'a>(&self, program: &str, arguments: &'a [Word]) -> Option<Inner<'a>> {
        let arguments = match self.name.split_once(' ') {
            None if self.name == program => arguments,
            Some((name, subcommand)) if name == program && arguments.first()?.text == subcommand => &arguments[1..],
            _ => return None,
        };
        let valued = [self.valued, self.script, self.folder];
        let mut parsed = split(arguments, &valued);
        if self.own_operands > 0 {
            let after = split(parsed.operands.get(self.own_operands..).unwrap_or_default(), &valued);
            parsed.options.extend(after.options);
            parsed.operands = after.operands;
        }
        let variables = parsed.operands.iter().take_while(|word| word.text.contains('=')).count();
        let command = &parsed.operands[variables..];
        let action = match parsed.value(self.script) {
            Some(script) => Action::Script(script.text.clone()),
            None if command.is_empty() && (program == "su" || program == "sudo" && parsed.has("-s -i")) => {
                Action::Stdin
            }
            None => Action::Command(command),
        };
        Some(Inner { action, folder: parsed.value(self.folder).cloned().map_or(Folder::Same, Folder::Named) })
    }
}

fn shell(arguments: &[Word]) -> Option<Action<'_>> {
    let parsed = split(arguments, &["-o +o -O +O --rcfile --init-file"]);
    if parsed.has("-n") {
        None
    } else if parsed.has("-c") {
        parsed.operands.first().map(|script| Action::Script(script.text.clone()))
    } else if parsed.has("-s") || parsed.operands.is_empty() {
        Some(Action::Stdin)
    } else {
        script_file(parsed.operands)
    }
}

fn script_file(operands: &[Word]) -> Option<Action<'_>> {
    Some(if operands.first()?.text == "/dev/stdin" { Action::Stdin } else { Action::File(operands) })
}

fn find(arguments: &[Word]) -> Vec<Inner<'_>> {
    let mut all = Vec::new();
    for clause in arguments.split(|word| word.text == ";" || word.text == "+") {
        if let Some(at) = clause.iter().position(|word| is_listed("-exec -execdir -ok -okdir", &word.text)) {
            let folder = if clause[at].text.ends_with("dir") { Folder::Unknown } else { Folder::Same };
            all.push(Inner { action: Action::Command(&clause[at + 1..]), folder });
        }
    }
    all
}

fn git(arguments: &[Word]) -> Option<Inner<'_>> {
    let (subcommand, rest) = split(arguments, &["-C -c"]).operands.split_first()?;
    let action = match (subcommand.text.as_str(), split(rest, &[]).operands) {
        ("submodule", [verb, command @ ..]) if verb.text == "foreach" => match split(command, &[]).operands {
            [script] => Action::Script(script.text.clone()),
            command => Action::Command(command),
        },
        ("bisect", [verb, command @ ..]) if verb.text == "run" => Action::Command(command),
        ("rebase", _) => {
            let option = rest.iter().position(|word| word.text == "-x" || word.text.starts_with("--exec"))?;
            Action::Script(split(&rest[option..], &["-x --exec"]).value("-x --exec")?.text.clone())
        }
        _ => return None,
    };
    Some(Inner { action, folder: Folder::Unknown })
}

fn watch(arguments: &[Word]) -> Action<'_> {
    let parsed = split(arguments, &["-n --interval"]);
    if parsed.has("-x --exec") { Action::Command(parsed.operands) } else { Action::Script(joined(parsed.operands)) }
}

fn parallel(arguments: &[Word]) -> Action<'_> {
    let operands = split(arguments, &["-j -n -N -I -a --jobs"]).operands;
    let template = operands.iter().take_while(|word| !word.text.starts_with(":::")).count();
    Action::Script(joined(&operands[..template]))
}

fn joined(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

struct Arguments<'a> {
    /// Each name, and its value if it takes one.
    options: Vec<(String, Option<Word>)>,
    operands: &'a [Word],
}

impl Arguments<'_> {
    fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| is_listed(names, name))
    }

    fn value(&self, names: &str) -> Option<&Word> {
        self.options.iter().find(|(name, _)| is_listed(names, name))?.1.as_ref()
    }
}

/// Reads options as `getopt` does, up to the first operand.
fn split<'a>(arguments: &'a [Word], valued: &[&str]) -> Arguments<'a> {
    let takes_value = |name: &str| valued.iter().any(|list| is_listed(list, name));
    let mut options = Vec::new();
    let mut rest = arguments.iter();
    while let Some(word) = rest.as_slice().first().filter(|word| word.text.starts_with(['-', '+'])) {
        rest.next();
        let attached = |text: &str| Word { text: text.into(), literal: word.literal, from_home: false };
        if word.text == "--" {
            break;
        }
        if word.text.starts_with("--") {
            options.push(match word.text.split_once('=') {
                Some((name, value)) => (name.into(), Some(attached(value))),
                None if takes_value(&word.text) => (word.text.clone(), rest.next().cloned()),
                None => (word.text.clone(), None),
            });
            continue;
        }
        let (sign, letters) = word.text.split_at(1);
        for (at, letter) in letters.char_indices() {
            let name = format!("{sign}{letter}");
            if takes_value(&name) {
                let after = &letters[at + letter.len_utf8()..];
                options.push((name, if after.is_empty() { rest.next().cloned() } else { Some(attached(after)) }));
                break;
            }
            options.push((name, None));
        }
    }
    Arguments { options, operands: rest.as_slice() }
}
