//! Programs that run their arguments.

use crate::Word;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];
/// Each with those of its short options that take a value.
const WRAPPERS: [(&str, &str); 15] = [
    ("env", "uC"),
    ("sudo", "ugCDhpRT"),
    ("doas", "uC"),
    ("command", ""),
    ("builtin", ""),
    ("exec", "a"),
    ("nohup", ""),
    ("setsid", ""),
    ("time", "fo"),
    ("nice", "n"),
    ("timeout", "ks"),
    ("stdbuf", "ioe"),
    ("xargs", "aEdILnPs"),
    ("busybox", ""),
    ("npx", "p"),
];

pub enum Inner<'a> {
    Command(&'a [Word]),
    Script(String),
    /// A shell that reads its script from stdin.
    Stdin,
    Nothing,
}

pub fn inner(words: &[Word]) -> Inner<'_> {
    let Some((program, arguments)) = words.split_first() else { return Inner::Nothing };
    let joined = |words: &[Word]| words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
    match program.name() {
        "eval" => Inner::Script(joined(arguments)),
        "trap" => Inner::Script(joined(&arguments[..arguments.len().min(1)])),
        "find" => arguments
            .iter()
            .position(|word| word.text.starts_with("-exec"))
            .map_or(Inner::Nothing, |at| Inner::Command(&arguments[at + 1..])),
        "command" if arguments.first().is_some_and(|word| word.text.eq_ignore_ascii_case("-v")) => Inner::Nothing,
        name if SHELLS.contains(&name) => {
            let (options, operands) = split_options(arguments, "oO");
            let has = |letter: char| {
                options.iter().any(|word| {
                    word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains(letter)
                })
            };
            match operands.first() {
                _ if has('n') => Inner::Nothing,
                Some(script) if has('c') => Inner::Script(script.text.clone()),
                Some(_) if !has('s') => Inner::Command(operands),
                _ => Inner::Stdin,
            }
        }
        "source" | "." => Inner::Command(arguments),
        name if ["node", "python", "perl", "ruby", "bun", "tsx", "php"]
            .iter()
            .any(|known| name.trim_end_matches(['2', '3']) == *known) =>
        {
            Inner::Command(split_options(arguments, "").1)
        }
        name => WRAPPERS.iter().find(|wrapper| wrapper.0 == name).map_or(Inner::Nothing, |(_, valued)| {
            let operands = split_options(arguments, valued).1;
            let settings = operands
                .iter()
                .take_while(|word| word.text.contains('=') || word.text.starts_with(|c: char| c.is_ascii_digit()));
            Inner::Command(&operands[settings.count()..])
        }),
    }
}

fn split_options<'a>(arguments: &'a [Word], valued: &str) -> (&'a [Word], &'a [Word]) {
    let mut count = 0;
    while let Some(option) = arguments.get(count).filter(|word| word.text.starts_with(['-', '+'])) {
        let takes_value = !option.text.starts_with("--") && option.text.ends_with(|letter| valued.contains(letter));
        count += 1 + usize::from(takes_value);
    }
    arguments.split_at(count.min(arguments.len()))
}
