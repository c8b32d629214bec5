//! A secret is masked the same however its stream is cut, and shown text holds no control character.
#![no_main]

use launcher_sdk::config::Redact;
use launcher_sdk::redact::{RedactedStream, Redactor};
use launcher_sdk::text;

const SECRET: &str = "hünter two";

thread_local!(static REDACTOR: Redactor = {
    let redactor = Redactor::new(&Redact { prefixes: vec!["sk-".into(), "eyJ".into()], variables: Vec::new() });
    redactor.learn("KEY", SECRET);
    redactor
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (text, redactor) = (String::from_utf8_lossy(bytes).replace('$', SECRET), REDACTOR.with(Redactor::clone));
    let (characters, mut stream) = (Vec::from_iter(text.chars()), RedactedStream::new(redactor.clone()));
    let pieces = characters.chunks(1 + bytes.len() % 9).map(String::from_iter);
    let safe = pieces.map(|piece| stream.feed(&piece)).collect::<String>() + &stream.finish();
    assert_eq!(safe, *redactor.redact(&text));
    assert!(!safe.contains(SECRET));
    assert!(!(redactor.redact(&text).one_line(40) + &text::markdown_text(&text)).contains(char::is_control));
});
