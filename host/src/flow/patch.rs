//! Splits git's patch by file. The names come from the very text that is sent, so none can be missed.

/// One file's part of a patch.
pub struct FilePatch<'a> {
    pub path: String,
    pub renamed_from: Option<String>,
    pub text: &'a str,
}

/// A line of a file's content starts with a sign or a space, so it cannot pass for a header.
pub fn split(patch: &str) -> Vec<FilePatch<'_>> {
    let mut parts = Vec::new();
    let mut rest = patch;
    while !rest.is_empty() {
        let end = rest.find("\ndiff --").map_or(rest.len(), |newline| newline + 1);
        parts.push(FilePatch::read(&rest[..end]));
        rest = &rest[end..];
    }
    parts
}

impl<'a> FilePatch<'a> {
    fn read(text: &'a str) -> Self {
        let path = match header(text, "rename to ") {
            Some(name) => unquote(name),
            None => path_in_title(text.lines().next().unwrap_or_default()),
        };
        Self { path, renamed_from: header(text, "rename from ").map(unquote), text }
    }

    pub fn is_binary(&self) -> bool {
        header(self.text, "Binary files ").is_some()
    }

    pub fn is_submodule(&self) -> bool {
        // One that is only dirty has no line with its mode.
        if header(self.text, "index ").is_none() {
            return self.text.contains("\n+Subproject commit ");
        }
        let modes = ["index ", "new file mode "].map(|start| header(self.text, start));
        modes.into_iter().flatten().any(|line| line.split(' ').next_back() == Some("160000"))
    }
}

fn header<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.lines().take_while(|line| !line.starts_with("@@")).find_map(|line| line.strip_prefix(start))
}

/// Reads `diff --git a/NAME b/NAME`, or a merge's `diff --cc NAME`.
fn path_in_title(title: &str) -> String {
    let Some(names) = title.strip_prefix("diff --git ") else {
        return unquote(title.strip_prefix("diff --cc ").unwrap_or(title));
    };
    // A name may hold anything, even ` b/`, but both are equally long.
    let second = unquote(names.get(names.len() / 2 + 1..).unwrap_or_default());
    second.strip_prefix("b/").unwrap_or(names).to_owned()
}

/// Undoes the C quoting that git gives a name with a quote, a backslash or a control character.
fn unquote(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return name.into() };
    let mut plain = String::new();
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            plain.push(character);
            continue;
        }
        plain.push(match characters.next().unwrap_or('\\') {
            'a' => '\x07',
            'b' => '\x08',
            't' => '\t',
            'n' => '\n',
            'v' => '\x0b',
            'f' => '\x0c',
            'r' => '\r',
            first @ '0'..='3' => {
                let digits: String = [first].into_iter().chain(characters.by_ref().take(2)).collect();
                u8::from_str_radix(&digits, 8).map_or(char::REPLACEMENT_CHARACTER, char::from)
            }
            other => other,
        });
    }
    plain
}
