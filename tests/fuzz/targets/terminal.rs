//! No output or key stops a keeper, and none is lost.
#![no_main]

use launcher_sdk::terminal::keys::Scanner;
use launcher_sdk::terminal::{Model, WholeSequences, encode_key, without_queries};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut model, mut whole) = (Model::new((12, 5)), WholeSequences::default());
    for piece in bytes.chunks(1 + bytes.len() % 23) {
        let output = whole.feed(piece.into());
        model.feed(&output);
        without_queries(&output);
        if let &[0, columns, rows, ..] = piece {
            model.resize((u16::from(columns % 20), u16::from(rows % 9)));
        }
    }
    Model::new(model.size()).feed((model.recording() + &model.undo() + &model.leave()).as_bytes());
    model.text(true);

    let keys = Scanner::default().scan(bytes);
    assert_eq!(keys.iter().flat_map(|key| key.1).copied().collect::<Vec<_>>(), bytes);
    encode_key(&String::from_utf8_lossy(bytes), false);
});
