//! Splits an expression into tokens, and gives each literal its C type.

use lanewise_symbols::Scalar;

use crate::{Error, invalid};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// With any `::` inside it, and the template arguments before one or before a call's `(`.
    Name(String),
    Literal(Scalar, u64),
    Mark(&'static str),
}

const MARKS: &[&str] = &[
    "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "<", ">", "&", "|", "^", "~", "!",
    "?", ":", "(", ")", "[", "]", ".", ",", "@",
];
const WORDS_FOR_MARKS: [(&str, &str); 3] = [("and", "&&"), ("or", "||"), ("not", "!")];

fn integer(text: &str) -> Option<Token> {
    let digits = text.trim_end_matches(['u', 'l']);
    let is_unsigned = text[digits.len()..].contains('u');
    let is_long = text[digits.len()..].contains('l');
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', _, ..] => (digits, 8),
        _ => (digits, 10),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    let allowed = [
        (Scalar::I32, i32::MAX as u64, !is_long && !is_unsigned),
        (Scalar::U32, u32::MAX.into(), !is_long && (is_unsigned || radix != 10)),
        (Scalar::I64, i64::MAX as u64, !is_unsigned),
        (Scalar::U64, u64::MAX, true),
    ];
    allowed
        .into_iter()
        .find(|&(_, most, is_allowed)| is_allowed && value <= most)
        .map(|(ty, ..)| Token::Literal(ty, value))
}

fn number(text: &str) -> Option<Token> {
    let text = text.to_ascii_lowercase().replace('\'', "");
    if text.starts_with("0x") || !text.contains(['.', 'e', 'f']) {
        return integer(&text);
    }
    Some(match text.strip_suffix('f') {
        Some(single) => Token::Literal(Scalar::F32, single.parse::<f32>().ok()?.to_bits().into()),
        None => Token::Literal(Scalar::F64, text.parse::<f64>().ok()?.to_bits()),
    })
}

fn number_length(text: &str) -> usize {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let continues = |&(at, byte): &(usize, u8)| {
        let is_exponent_sign = matches!(byte, b'+' | b'-') && !is_hex && text[..at].ends_with(['e', 'E']);
        byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'\'') || is_exponent_sign
    };
    text.bytes().enumerate().take_while(continues).count()
}

/// Of the `<float, 4>` that `text` begins with, or 0.
fn template_arguments_length(text: &str) -> usize {
    let mut depth = 0;
    for (at, letter) in text.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' if depth == 1 => return at + 1,
            '>' if depth > 1 => depth -= 1,
            _ if depth > 0 && (letter.is_alphanumeric() || "_:, *+-".contains(letter)) => {}
            _ => break,
        }
    }
    0
}

fn name_length(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '$'));
        let arguments = if rest.len() < text.len() { template_arguments_length(rest) } else { 0 };
        match rest[arguments..].strip_prefix("::") {
            Some(after) => rest = after,
            None if rest[arguments..].starts_with('(') && !text[..text.len() - rest.len()].ends_with("_cast") => {
                return text.len() - rest.len() + arguments;
            }
            None => return text.len() - rest.len(),
        }
    }
}

fn character(text: &str) -> Option<(Token, usize)> {
    let (value, length) = match *text.as_bytes() {
        [b'\'', b'\\', b'n', b'\'', ..] => (b'\n', 4),
        [b'\'', b'\\', b't', b'\'', ..] => (b'\t', 4),
        [b'\'', b'\\', b'0', b'\'', ..] => (0, 4),
        [b'\'', b'\\', plain @ (b'\\' | b'\''), b'\'', ..] => (plain, 4),
        [b'\'', plain, b'\'', ..] => (plain, 3),
        _ => return None,
    };
    Some((Token::Literal(Scalar::I8, value.into()), length))
}

pub fn tokens(text: &str) -> Result<Vec<Token>, Error> {
    let mut tokens = Vec::new();
    let mut rest = text.trim().trim_end_matches(';').trim_end();
    while let Some(first) = rest.chars().next() {
        let (token, length) =
            if rest.strip_prefix('.').unwrap_or(rest).starts_with(|digit: char| digit.is_ascii_digit()) {
                let text = &rest[..number_length(rest)];
                (number(text).ok_or_else(|| Error::Invalid(format!("`{text}` is not a number")))?, text.len())
            } else if let length @ 1.. = name_length(rest) {
                let mark = WORDS_FOR_MARKS.iter().find(|(word, _)| *word == &rest[..length]);
                (mark.map_or_else(|| Token::Name(rest[..length].to_owned()), |(_, mark)| Token::Mark(mark)), length)
            } else if let Some(found) = character(rest) {
                found
            } else if rest.starts_with("++") || rest.starts_with("--") {
                return invalid("an expression cannot change a value");
            } else if let Some(mark) = MARKS.iter().find(|mark| rest.starts_with(**mark)) {
                (Token::Mark(mark), mark.len())
            } else if first == '=' {
                return invalid("an expression cannot assign; `==` compares");
            } else {
                return invalid(format!("`{first}` has no meaning in an expression"));
            };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}
