//! The stream decoders give the same however their input is cut.
#![no_main]

use launcher_sdk::reader::Entry;
use launcher_sdk::streams::{AnsiStripper, Lines, Sse, TextDecoder};

type Pieces = Vec<Option<Vec<u8>>>;

fn decode(bytes: &[u8], size: usize) -> (String, Pieces, Pieces) {
    let (mut stripper, mut decoder) = (AnsiStripper::default(), TextDecoder::default());
    let (mut splitter, mut sse) = (Lines::new(64), Sse::new(64));
    let (mut text, mut lines, mut events) = (String::new(), Vec::new(), Vec::new());
    for piece in bytes.chunks(size) {
        let mut plain = Vec::new();
        stripper.feed(piece, &mut plain);
        text += &decoder.feed(plain);
        splitter.feed(piece, |line| lines.push(line.ok().map(Vec::from)));
        sse.feed_events(piece, |event| events.push(event.ok().map(|event| format!("{event:?}").into_bytes())));
    }
    (text + &decoder.finish(), lines, events)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let whole = decode(bytes, usize::MAX);
    assert_eq!(decode(bytes, 1 + bytes.len() % 7), whole);
    assert!(!whole.0.contains('\x1b'));
    Entry::kind_of(bytes);
    Entry::parse(bytes);
});
