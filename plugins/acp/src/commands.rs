//! What the text of a shell command shows of its effects.
//!
//! Only lists and pipelines of simple commands are understood, which is what agents run unasked. The guards' parser
//! knows all of bash, but would make every turn load a far larger plugin.

use std::iter::Peekable;
use std::str::Chars;

use crate::folder;

/// Programs that change nothing, whatever their arguments.
const READERS: [&str; 35] = [
    "[", "basename", "cat", "cd", "cmp", "cut", "df", "diff", "dirname", "du", "echo", "egrep", "false", "fgrep",
    "grep", "head", "id", "jq", "ls", "nl", "printf", "ps", "pwd", "readlink", "realpath", "seq", "sleep", "stat",
    "tail", "test", "tr", "true", "uname", "wc", "which",
];
const GIT_READERS: [&str; 10] =
    ["blame", "describe", "diff", "grep", "log", "ls-files", "ls-tree", "rev-parse", "show", "status"];
const SHELLS: [&str; 3] = ["sh", "bash", "zsh"];
const HARMLESS_TARGETS: [&str; 3] = ["/dev/null", "/dev/stdout", "/dev/stderr"];

#[derive(Default)]
struct Simple {
    words: Vec<String>,
    /// The files that its output is redirected to.
    targets: Vec<String>,
    /// Whether a variable may add to its words.
    expands: bool,
}

/// Whether a command is known to change nothing.
pub fn only_reads(command: &str) -> bool {
    parse(command).is_some_and(|list| !list.is_empty() && list.iter().all(Simple::only_reads))
}

/// The paths that a command is seen to change. It may change others.
pub fn changed_paths(command: &str, cwd: &str) -> Vec<String> {
    let mut cwd = cwd.to_owned();
    let mut paths = Vec::new();
    for simple in parse(command).unwrap_or_default() {
        let operands = simple.operands();
        let changed = match simple.program() {
            "touch" | "rm" | "rmdir" | "mkdir" | "mv" | "tee" | "truncate" | "chmod" | "chown" => &operands[..],
            "cp" | "ln" | "install" => &operands[operands.len().saturating_sub(1)..],
            "sed" if simple.has_flag(&["-i", "--in-place"]) => operands.get(1..).unwrap_or_default(),
            _ => &[],
        };
        let named = changed.iter().copied().chain(simple.targets.iter().map(String::as_str));
        let files = named.filter(|path| !HARMLESS_TARGETS.contains(path));
        paths.extend(files.map(|path| folder::join(&cwd, &path.replace("$HOME", "~"))));
        if simple.program() == "cd" {
            cwd = folder::join(&cwd, operands.first().unwrap_or(&"~"));
        }
    }
    paths
}

impl Simple {
    fn program(&self) -> &str {
        let name = self.words.first().map_or("", String::as_str);
        name.strip_prefix("/usr/bin/").or(name.strip_prefix("/bin/")).unwrap_or(name)
    }

    fn arguments(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(String::as_str)
    }

    fn operands(&self) -> Vec<&str> {
        self.arguments().filter(|word| !word.starts_with('-')).collect()
    }

    fn has_flag(&self, starts: &[&str]) -> bool {
        self.arguments().any(|word| starts.iter().any(|start| word.starts_with(start)))
    }

    /// Whether a letter is among the short flags, as `o` is in `-ro`.
    fn has_letter(&self, letter: char) -> bool {
        self.arguments().any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
    }

    fn only_reads(&self) -> bool {
        if !self.targets.iter().all(|target| HARMLESS_TARGETS.contains(&target.as_str())) {
            return false;
        }
        let arguments: Vec<&str> = self.arguments().collect();
        match self.program() {
            program if READERS.contains(&program) => true,
            _ if self.expands => false,
            "whoami" | "hostname" | "env" => arguments.is_empty(),
            "date" => arguments.iter().all(|word| word.starts_with('+') || *word == "-u"),
            "find" => !self.has_flag(&["-delete", "-exec", "-ok", "-fprint", "-fls"]),
            "rg" => !self.has_flag(&["--pre", "--hostname-bin"]),
            "file" => !self.has_letter('C') && !self.has_flag(&["--co"]),
            "sort" | "tree" => !self.has_letter('o') && !self.has_letter('R') && !self.has_flag(&["--o", "--co"]),
            "uniq" => self.operands().len() <= 1 && !arguments.contains(&"-"),
            "sed" => match arguments[..] {
                ["-n", script, ref files @ ..] => {
                    let prints_lines = script.chars().all(|c| c.is_ascii_digit() || ",;$p".contains(c));
                    prints_lines && !files.iter().any(|file| file.starts_with('-'))
                }
                _ => false,
            },
            "git" => git_only_reads(&arguments) && !self.has_letter('O') && !self.has_flag(&["--ou", "--op", "--ext"]),
            _ => false,
        }
    }
}

fn git_only_reads(mut arguments: &[&str]) -> bool {
    while let ["--no-pager", rest @ ..] | ["-C", _, rest @ ..] = arguments {
        arguments = rest;
    }
    match arguments {
        ["branch" | "remote" | "tag", flags @ ..] => {
            flags.iter().all(|flag| ["-a", "-r", "-v", "-vv", "--list", "--show-current"].contains(flag))
        }
        [command, ..] => GIT_READERS.contains(command),
        [] => false,
    }
}

/// The simple commands of a list, or of the script that it gives to a shell. `None` if it has anything else.
fn parse(command: &str) -> Option<Vec<Simple>> {
    let list = split(command)?;
    if let [only] = &list[..]
        && let [_, flag, script] = &only.words[..]
        && SHELLS.contains(&only.program())
        && (flag == "-c" || flag == "-lc")
        && only.targets.is_empty()
    {
        return split(script);
    }
    Some(list)
}

fn split(command: &str) -> Option<Vec<Simple>> {
    let mut chars = command.chars().peekable();
    let mut list = vec![Simple::default()];
    while let Some(&next) = chars.peek() {
        let simple = list.last_mut()?;
        match next {
            ' ' | '\t' => drop(chars.next()),
            ';' | '&' | '|' | '\n' => {
                chars.next();
                // In `&> file`, the command goes on.
                if next != '&' || chars.peek() != Some(&'>') {
                    list.push(Simple::default());
                }
            }
            '<' | '>' => redirect(&mut chars, simple)?,
            _ => {
                let word = word(&mut chars, simple)?;
                let is_descriptor = chars.peek() == Some(&'>') && (word == "1" || word == "2");
                if !is_descriptor {
                    simple.words.push(word);
                }
            }
        }
    }
    list.retain(|simple| !simple.words.is_empty() || !simple.targets.is_empty());
    Some(list)
}

fn redirect(chars: &mut Peekable<Chars>, simple: &mut Simple) -> Option<()> {
    let writes = chars.next()? == '>';
    if writes {
        chars.next_if_eq(&'>');
    }
    let duplicates = chars.next_if_eq(&'&').is_some();
    while chars.next_if_eq(&' ').is_some() {}
    // No word follows the first character of `<<`, `<>` or `>|`.
    let target = word(chars, simple).filter(|target| !target.is_empty())?;
    if writes && !(duplicates && target.parse::<u8>().is_ok()) {
        simple.targets.push(target);
    }
    Some(())
}

/// The next word without its quotes, or `None` if it could run something or change how the rest is read.
fn word(chars: &mut Peekable<Chars>, simple: &mut Simple) -> Option<String> {
    let mut word = String::new();
    let mut quote = None;
    while let Some(c) = chars.next_if(|c| quote.is_some() || !" \t\n;&|<>".contains(*c)) {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => word.push(c),
            (None, '\'' | '"') => quote = Some(c),
            (_, '\\') => word.extend(chars.next().filter(|&escaped| escaped != '\n')),
            (_, '`') | (None, '(' | ')' | '{' | '}' | '#') => return None,
            (_, '$') if chars.peek().is_some_and(|next| "({['".contains(*next)) => return None,
            (_, '$') => {
                simple.expands = true;
                word.push(c);
            }
            _ => word.push(c),
        }
    }
    quote.is_none().then_some(word)
}

/// Whether a command is one that a pattern allows. A `*` stands for any text that could not start another command.
pub fn matches(pattern: &str, command: &str) -> bool {
    let Some((literal, rest)) = pattern.split_once('*') else { return pattern == command };
    let Some(command) = command.strip_prefix(literal) else { return false };
    let plain = command.find([';', '&', '|', '<', '>', '`', '$', '(', '\n']).unwrap_or(command.len());
    (0..=plain).any(|end| command.get(end..).is_some_and(|after| matches(rest, after)))
}
