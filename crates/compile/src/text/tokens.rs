//! Splits C and C++ text into tokens, to find places in it. What a token means is only ever asked of the compiler.

use std::sync::LazyLock;

use regex::Regex;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?xm)
        (?: ^[\ \t]* \# (?: \\\n | /\*(?s:.*?)\*/ | //.* | "(?:\\.|[^"\\\n])*" | . )* )
        | (?: //(?:\\\n|.)* | /\*(?s:.*?)\*/ )
        | (?:u8|[uUL])? R"\w*\( (?s:.*?) \)\w*"
        | "(?:\\(?s:.)|[^"\\\n])*" | '(?:\\.|[^'\\\n])+'
        | \d[\w'.]* | [\w$]+ | :: | -> | [=!<>]= | \S"#,
    )
    .expect("a valid pattern")
});

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    pub line: u32,
    /// It is a whole line for the preprocessor.
    pub is_directive: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// `endif`, for a directive.
    pub fn directive_name(&self) -> Option<&str> {
        let rest = self.text.trim_start().strip_prefix('#').filter(|_| self.is_directive)?;
        rest.trim_start().split(|letter: char| !letter.is_ascii_alphabetic()).next()
    }
}

/// `text` ends its lines with LF alone.
pub(crate) fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut line = 1;
    let mut counted_to = 0;
    for found in TOKEN.find_iter(text) {
        line += text[counted_to..found.start()].matches('\n').count() as u32;
        counted_to = found.start();
        let word = found.as_str();
        if !word.starts_with("//") && !word.starts_with("/*") {
            let is_directive = word.trim_start().starts_with('#');
            tokens.push(Token { text: word, start: found.start(), line, is_directive });
        }
    }
    tokens
}
