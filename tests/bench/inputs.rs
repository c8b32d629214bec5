//! Generated inputs, the same on every run.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use fastrand::Rng;
use serde_json::json;

pub const SIZE: usize = 50_000_000;

pub type Line = fn(&mut Rng) -> String;

/// Kinds of terminal output, by name.
pub const TEXTS: [(&str, Line); 5] = [
    ("coloured log lines", |rng| format!("\x1b[3{}m{}\x1b[0m {}\n", rng.u8(1..8), words(rng, 1..3), words(rng, 6..16))),
    ("a colour on every word", |rng| {
        (0..10).map(|_| format!("\x1b[38;5;{}m{}\x1b[0m ", rng.u8(..), words(rng, 1..2))).collect::<String>() + "\n"
    }),
    ("short plain lines", |rng| words(rng, 1..3) + "\n"),
    ("long plain lines", |rng| words(rng, 2000..9000) + "\n"),
    ("coloured CJK", |rng| {
        format!("\x1b[1m{}\x1b[0m\n", (0..rng.usize(10..40)).map(|_| rng.char('一'..'龠')).collect::<String>())
    }),
];

pub fn words(rng: &mut Rng, count: std::ops::Range<usize>) -> String {
    let words: Vec<String> =
        (0..rng.usize(count)).map(|_| (0..rng.usize(2..10)).map(|_| rng.lowercase()).collect()).collect();
    words.join(" ")
}

/// A line of Claude Code's stream: mostly text deltas, and now and then a tool's long result.
pub fn vendor_event(rng: &mut Rng) -> String {
    let (kind, key, body) = match rng.usize(..200) {
        0 => (
            "user",
            "message",
            json!({ "content": [{ "type": "tool_result", "tool_use_id": "t", "content": words(rng, 50..2000) }] }),
        ),
        _ => (
            "stream_event",
            "event",
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": words(rng, 1..8) } }),
        ),
    };
    let id = format!("{:032x}", rng.u128(..));
    json!({ "type": kind, key: body, "session_id": id, "parent_tool_use_id": null, "uuid": id }).to_string() + "\n"
}

pub fn generate(path: &Path, line: Line, ending: &str) {
    let (mut file, mut rng, mut size) = (BufWriter::new(File::create(path).unwrap()), Rng::with_seed(1), 0);
    while size < SIZE {
        let line = line(&mut rng);
        size += line.len();
        file.write_all(line.as_bytes()).unwrap();
    }
    file.write_all(ending.as_bytes()).unwrap();
    // Writing back in the background would disturb the timing.
    file.into_inner().unwrap().sync_all().unwrap();
}
