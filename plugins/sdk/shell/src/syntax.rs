//! Parses a script, keeping from the parser what it would panic on or take exponential time over.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};

pub const TOO_DEEP: &str = "it is nested too deeply";
/// Each level that turns out not to parse doubles the time.
const MAX_OPEN: usize = 8;

pub fn parse(script: &str) -> Result<Program, String> {
    let options = ParserOptions::default();
    let mut tokens = uncached_tokenize_str(script, &options.tokenizer_options()).map_err(|error| error.to_string())?;
    let mut open = 0usize;
    for token in &mut tokens {
        match token {
            Token::Operator(operator, _) if operator == "(" => open += 1,
            Token::Operator(operator, _) if operator == ")" => open = open.saturating_sub(1),
            // A number too large for a descriptor is a plain word to a shell.
            Token::Word(word, _) if word.len() > 9 && word.bytes().all(|byte| byte.is_ascii_digit()) => {
                word.push_str("''")
            }
            _ => {}
        }
        if open > MAX_OPEN {
            return Err(TOO_DEEP.into());
        }
    }
    parse_tokens(&tokens, &options).map_err(|error| error.to_string())
}

/// The same care for one word.
pub fn check_word(source: &str) -> Result<(), String> {
    let digits = |rest: &str| rest.trim_start_matches(['+', '-']).bytes().take_while(u8::is_ascii_digit).count();
    if source.starts_with('~') && digits(&source[1..]) > 18 {
        return Err("a number after ~ is too large".into());
    }
    Ok(())
}
