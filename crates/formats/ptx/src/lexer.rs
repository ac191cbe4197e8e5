//! Splits PTX into tokens, one at a time, since debug sections run to millions of them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A name, directive, number or dotted opcode.
    Word(&'a str),
    Text(&'a str),
    Mark(char),
    End,
}

pub struct Lexer<'a> {
    rest: &'a str,
    pub line: u32,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1 }
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn skip_blanks(&mut self) {
        loop {
            let length = match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => self.rest[2..].find("*/").map_or(self.rest.len(), |end| end + 4),
                [blank, ..] if blank.is_ascii_whitespace() => 1,
                _ => return,
            };
            self.line += self.take(length).bytes().filter(|&byte| byte == b'\n').count() as u32;
        }
    }

    fn word_length(&self) -> usize {
        let bytes = self.rest.as_bytes();
        let is_decimal = bytes[0].is_ascii_digit() && !bytes.get(1).is_some_and(u8::is_ascii_alphabetic);
        let mut end = 0;
        loop {
            end += match bytes[end..] {
                [b':', b':', ..] => 2,
                [b'e' | b'E', b'+' | b'-', ..] if is_decimal => 2,
                [byte, ..] if is_word_byte(byte) => 1,
                _ => return end,
            };
        }
    }

    fn text(&mut self) -> Token<'a> {
        let mut escaped = false;
        let closing = self.rest.bytes().skip(1).position(|byte| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        match closing {
            Some(length) => Token::Text(&self.take(length + 2)[1..=length]),
            None => Token::Mark('"'),
        }
    }

    pub fn next(&mut self) -> Token<'a> {
        self.skip_blanks();
        match self.rest.chars().next() {
            None => Token::End,
            Some('"') => self.text(),
            Some(first) if first.is_ascii() && is_word_byte(first as u8) => Token::Word(self.take(self.word_length())),
            Some(mark) => {
                self.take(mark.len_utf8());
                Token::Mark(mark)
            }
        }
    }
}

/// Undoes the escapes that LLVM writes in a file name: `\\`, `\"` and three octal digits for each byte past ASCII.
pub fn unescape(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
    }
}
