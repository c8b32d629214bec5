//! OpenCode's log on stderr, which tells what its events leave out.

/// A line such as `timestamp=… level=INFO message="exiting loop" session.id=ses_1`.
pub struct Entry<'a>(&'a str);

impl<'a> Entry<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        line.starts_with("timestamp=").then_some(Self(line))
    }

    /// One value, which is a bare word or a JSON string. It is empty if there is none.
    pub fn field(&self, key: &str) -> String {
        let mut rest = self.0;
        while let Some((name, after_name)) = rest.split_once('=') {
            let (value, after_value) = split_value(after_name);
            if name.trim_start() == key {
                return value;
            }
            rest = after_value;
        }
        String::new()
    }
}

fn split_value(text: &str) -> (String, &str) {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    if text.starts_with('"')
        && let Some(Ok(value)) = strings.next()
    {
        return (value, &text[strings.byte_offset()..]);
    }
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    (word.to_owned(), rest)
}
