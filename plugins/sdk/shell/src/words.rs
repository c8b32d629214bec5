//! A word with its quotes removed.

use brush_parser::ParserOptions;
use brush_parser::word::{self, TildeExpr, WordPiece, WordPieceWithSource};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    /// Expansions are left as they were written.
    pub text: String,
    /// Whether the shell would use the text as it is.
    pub literal: bool,
    pub(crate) from_home: bool,
}

/// Reads a word, or a here-document's body. Also returns the commands that expanding it would run.
pub fn read(source: &str, here_document: bool) -> Result<(Word, Vec<String>), String> {
    crate::syntax::check_word(source)?;
    let parse = if here_document { word::parse_heredoc } else { word::parse };
    let (mut word, mut commands) = (Word { literal: true, ..Word::default() }, Vec::new());
    add(
        &parse(source, &ParserOptions::default()).map_err(|error| error.to_string())?,
        source,
        here_document,
        &mut word,
        &mut commands,
    )?;
    Ok((word, commands))
}

fn add(
    pieces: &[WordPieceWithSource],
    source: &str,
    quoted: bool,
    word: &mut Word,
    commands: &mut Vec<String>,
) -> Result<(), String> {
    for WordPieceWithSource { piece, start_index, end_index } in pieces {
        let written = source.get(*start_index..*end_index).unwrap_or_default();
        let (text, literal) = match piece {
            WordPiece::Text(text) => (text.as_str(), quoted || !text.contains(['*', '?', '[', '{'])),
            WordPiece::SingleQuotedText(text) => (text.as_str(), true),
            WordPiece::AnsiCQuotedText(text) => (text.as_str(), !text.contains('\\')),
            WordPiece::EscapeSequence(text) => (text.strip_prefix('\\').unwrap_or(text), true),
            WordPiece::TildeExpansion(TildeExpr::Home) => {
                word.from_home = true;
                ("~", true)
            }
            WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                add(inner, source, true, word, commands)?;
                continue;
            }
            WordPiece::CommandSubstitution(command) | WordPiece::BackquotedCommandSubstitution(command) => {
                commands.push(command.clone());
                (written, false)
            }
            WordPiece::ParameterExpansion(_) | WordPiece::ArithmeticExpression(_) | WordPiece::TildeExpansion(_) => {
                // A default value or a sum can hold a command too.
                let inside = written
                    .strip_prefix("${")
                    .or(written.strip_prefix("$(("))
                    .filter(|inside| inside.contains(['(', '`']));
                commands.extend(
                    inside.map(|inside| read(inside, true)).transpose()?.into_iter().flat_map(|(_, inner)| inner),
                );
                (written, false)
            }
        };
        word.text.push_str(text);
        word.literal &= literal;
    }
    Ok(())
}
