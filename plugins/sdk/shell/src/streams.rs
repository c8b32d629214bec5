//! What a command prints, where its text tells. That matters when a shell is given it to run.

use std::rc::Rc;

use crate::Word;

/// A piece of a command's input or output.
#[derive(Clone)]
pub enum Piece {
    Text(Rc<str>),
    /// The content of this file.
    File(Rc<Word>),
}

pub fn output_of(program: &Word, arguments: &[Word], stdin: &[Piece]) -> Vec<Piece> {
    let operands = arguments.iter().skip_while(|word| word.text.starts_with('-'));
    match program.name() {
        "tee" => stdin.to_vec(),
        "cat" => stdin.iter().cloned().chain(operands.map(|file| Piece::File(Rc::new(file.clone())))).collect(),
        "echo" => {
            let mut line = operands.map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
            if arguments.first().is_some_and(|word| word.text == "-e") {
                line = line.replace("\\n", "\n");
            }
            vec![Piece::Text((line + "\n").into())]
        }
        "printf" => printf(&operands.collect::<Vec<_>>()).into_iter().collect(),
        _ => Vec::new(),
    }
}

/// The format is used again until its values run out.
fn printf(operands: &[&Word]) -> Option<Piece> {
    // Enough for any script that is written so. A long format with many values would take quadratic room.
    const MAX_BYTES: usize = 64 << 10;
    let (format, values) = operands.split_first()?;
    let format = format.text.replace("\\n", "\n");
    let mut values = values.iter().peekable();
    let mut printed = String::new();
    loop {
        for (index, text) in format.split("%s").enumerate() {
            if index > 0 {
                printed.push_str(values.next().map_or("", |value| &value.text));
            }
            printed.push_str(text);
        }
        if values.peek().is_none() || !format.contains("%s") || printed.len() > MAX_BYTES {
            return Some(Piece::Text(printed.into()));
        }
    }
}

/// All the text that is known.
pub fn text_of(pieces: &[Piece]) -> String {
    let mut all = String::new();
    for piece in pieces {
        if let Piece::Text(text) = piece {
            all.push_str(text);
        }
    }
    all
}

/// About how much it costs to pass these on.
pub fn size_of(pieces: &[Piece]) -> usize {
    let size = |piece: &Piece| match piece {
        Piece::Text(text) => text.len() + 1,
        Piece::File(_) => 1,
    };
    pieces.iter().map(size).sum()
}
