//! Python's expression grammar, less what a kernel has no use for.

use lanewise_symbols::Scalar;

use crate::{Error, invalid};

/// This bounds every recursion over an expression.
const MAX_TOKENS: usize = 256;
const MAX_DEPTH: u32 = 24;

const MARKS: &[&str] = &[
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+", "-", "*", "/", "%", "<", ">", "&", "|", "^", "~", "(", ")",
    "[", "]", ".", ",", ":", "=",
];
const KEYWORDS: &[&str] = &["and", "or", "not", "if", "else"];
const COMPARISONS: &[&str] = &["==", "!=", "<", ">", "<=", ">="];
const ARITHMETIC: &[&[&str]] = &[&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "//", "%"]];

#[derive(Clone, Debug)]
pub enum Syntax {
    Name(String),
    Literal(Scalar, u64),
    Text(String),
    Prefix(&'static str, Box<Syntax>),
    Binary(&'static str, Box<Syntax>, Box<Syntax>),
    /// The condition first.
    Select(Box<[Syntax; 3]>),
    Member(Box<Syntax>, String),
    Index(Box<Syntax>, Vec<Syntax>),
    Slice(Option<Box<Syntax>>, Option<Box<Syntax>>),
    Call(Box<Syntax>, Vec<Syntax>),
    Keyword(String, Box<Syntax>),
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Name(String),
    Literal(Scalar, u64),
    Text(String),
    Mark(&'static str),
}

fn number(text: &str) -> Option<Token> {
    let text = text.to_ascii_lowercase().replace('_', "");
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| text.starts_with(prefix));
    let value = match prefixed {
        Some((prefix, radix)) => u64::from_str_radix(&text[prefix.len()..], radix).ok()?,
        None if text.contains(['.', 'e']) => {
            return Some(Token::Literal(Scalar::F64, text.parse::<f64>().ok()?.to_bits()));
        }
        None => text.parse().ok()?,
    };
    Some(Token::Literal(if i64::try_from(value).is_ok() { Scalar::I64 } else { Scalar::U64 }, value))
}

/// The token that a text begins with, and its length.
fn token(text: &str) -> Result<(Token, usize), Error> {
    if text.strip_prefix('.').unwrap_or(text).starts_with(|digit: char| digit.is_ascii_digit()) {
        let continues = |&(at, byte): &(usize, u8)| {
            let follows_exponent = text[..at].ends_with(['e', 'E']) && !text.starts_with("0x");
            byte.is_ascii_alphanumeric() || b"._".contains(&byte) || b"+-".contains(&byte) && follows_exponent
        };
        let digits = &text[..text.bytes().enumerate().take_while(continues).count()];
        let literal = number(digits).ok_or_else(|| Error::Invalid(format!("`{digits}` is not a number")))?;
        return Ok((literal, digits.len()));
    }
    let word = text.split(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter)).next().unwrap_or(text);
    if !word.is_empty() {
        let keyword = KEYWORDS.iter().find(|keyword| **keyword == word);
        return Ok((keyword.map_or_else(|| Token::Name(word.to_owned()), |keyword| Token::Mark(keyword)), word.len()));
    }
    if let Some((inside, _)) = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote)) {
        return Ok((Token::Text(inside.to_owned()), inside.len() + 2));
    }
    let in_c = [("&&", "and"), ("||", "or")].into_iter().find(|(mark, _)| text.starts_with(mark));
    match (MARKS.iter().find(|mark| text.starts_with(**mark)), in_c) {
        (_, Some((mark, word))) => invalid(format!("Python writes `{mark}` as `{word}`")),
        (Some(mark), _) => Ok((Token::Mark(mark), mark.len())),
        _ => invalid(format!("`{}` has no meaning in a Python expression", text.chars().next().unwrap_or(' '))),
    }
}

struct Parser {
    tokens: Vec<Token>,
    at: usize,
    depth: u32,
}

pub fn parse(text: &str) -> Result<Syntax, Error> {
    let mut tokens = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        if tokens.len() == MAX_TOKENS {
            return invalid(format!("an expression may have at most {MAX_TOKENS} tokens"));
        }
        let (next, length) = token(rest)?;
        tokens.push(next);
        rest = rest[length..].trim_start();
    }
    let mut parser = Parser { tokens, at: 0, depth: 0 };
    let syntax = parser.expression()?;
    match parser.tokens.get(parser.at) {
        None => Ok(syntax),
        Some(Token::Mark("=")) => invalid("an expression cannot assign; `==` compares"),
        Some(_) => parser.expected("an operator"),
    }
}

fn binary(mark: &'static str, left: Syntax, right: Syntax) -> Syntax {
    Syntax::Binary(mark, left.into(), right.into())
}

impl Parser {
    fn expected<T>(&self, what: &str) -> Result<T, Error> {
        match self.tokens.get(self.at) {
            Some(Token::Name(name)) => invalid(format!("expected {what} before `{name}`")),
            Some(Token::Mark(mark)) => invalid(format!("expected {what} before `{mark}`")),
            Some(Token::Literal(..)) => invalid(format!("expected {what} before the number")),
            Some(Token::Text(_)) => invalid(format!("expected {what} before the string")),
            None => invalid(format!("expected {what} at the end")),
        }
    }

    fn peek(&self, marks: &[&str]) -> Option<&'static str> {
        let Some(&Token::Mark(mark)) = self.tokens.get(self.at) else { return None };
        marks.contains(&mark).then_some(mark)
    }

    fn eat(&mut self, marks: &[&str]) -> Option<&'static str> {
        self.peek(marks).inspect(|_| self.at += 1)
    }

    fn expect(&mut self, mark: &str) -> Result<(), Error> {
        self.eat(&[mark]).map_or_else(|| self.expected(&format!("`{mark}`")), |_| Ok(()))
    }

    fn expression(&mut self) -> Result<Syntax, Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return invalid(format!("an expression may nest at most {MAX_DEPTH} deep"));
        }
        let mut syntax = self.either()?;
        if self.eat(&["if"]).is_some() {
            let condition = self.either()?;
            self.expect("else")?;
            syntax = Syntax::Select(Box::new([condition, syntax, self.expression()?]));
        }
        self.depth -= 1;
        Ok(syntax)
    }

    fn joined(
        &mut self,
        marks: &[&str],
        operand: impl Fn(&mut Self) -> Result<Syntax, Error>,
    ) -> Result<Syntax, Error> {
        let mut left = operand(self)?;
        while let Some(mark) = self.eat(marks) {
            left = binary(mark, left, operand(self)?);
        }
        Ok(left)
    }

    fn either(&mut self) -> Result<Syntax, Error> {
        self.joined(&["or"], |parser| parser.joined(&["and"], Self::comparison))
    }

    /// `a < b < c` is `a < b and b < c`.
    fn comparison(&mut self) -> Result<Syntax, Error> {
        if let Some(mark) = self.eat(&["not"]) {
            return Ok(Syntax::Prefix(mark, self.comparison()?.into()));
        }
        let mut left = self.arithmetic(0)?;
        let mut tests = Vec::new();
        while let Some(mark) = self.eat(COMPARISONS) {
            let right = self.arithmetic(0)?;
            tests.push(binary(mark, std::mem::replace(&mut left, right.clone()), right));
        }
        Ok(tests.into_iter().reduce(|all, next| binary("and", all, next)).unwrap_or(left))
    }

    fn arithmetic(&mut self, level: usize) -> Result<Syntax, Error> {
        match ARITHMETIC.get(level) {
            Some(marks) => self.joined(marks, |parser| parser.arithmetic(level + 1)),
            None => self.prefix(),
        }
    }

    fn prefix(&mut self) -> Result<Syntax, Error> {
        if let Some(mark) = self.eat(&["-", "+", "~"]) {
            return Ok(Syntax::Prefix(mark, self.prefix()?.into()));
        }
        let base = self.postfix()?;
        Ok(if let Some(mark) = self.eat(&["**"]) { binary(mark, base, self.prefix()?) } else { base })
    }

    fn list(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<Syntax, Error>) -> Result<Vec<Syntax>, Error> {
        let mut items = Vec::new();
        while self.eat(&[close]).is_none() {
            items.push(item(self)?);
            if self.peek(&[close]).is_none() && self.eat(&[","]).is_none() {
                return self.expected(&format!("`{close}`"));
            }
        }
        Ok(items)
    }

    fn index(&mut self) -> Result<Syntax, Error> {
        let start = if self.peek(&[":"]).is_some() { None } else { Some(self.expression()?) };
        match (start, self.eat(&[":"])) {
            (Some(index), None) => Ok(index),
            (start, _) => {
                let end = if self.peek(&[",", "]"]).is_some() { None } else { Some(self.expression()?.into()) };
                Ok(Syntax::Slice(start.map(Box::new), end))
            }
        }
    }

    fn argument(&mut self) -> Result<Syntax, Error> {
        let Some([Token::Name(name), Token::Mark("=")]) = self.tokens[self.at..].first_chunk() else {
            return self.expression();
        };
        let name = name.clone();
        self.at += 2;
        Ok(Syntax::Keyword(name, self.expression()?.into()))
    }

    fn primary(&mut self) -> Result<Syntax, Error> {
        if self.eat(&["("]).is_some() {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        let syntax = match self.tokens.get(self.at) {
            Some(Token::Name(name)) => Syntax::Name(name.clone()),
            Some(&Token::Literal(ty, bits)) => Syntax::Literal(ty, bits),
            Some(Token::Text(text)) => Syntax::Text(text.clone()),
            _ => return self.expected("a value"),
        };
        self.at += 1;
        Ok(syntax)
    }

    fn postfix(&mut self) -> Result<Syntax, Error> {
        let mut syntax = self.primary()?;
        while let Some(mark) = self.eat(&[".", "[", "("]) {
            syntax = match (mark, self.tokens.get(self.at).cloned()) {
                ("[", _) => Syntax::Index(syntax.into(), self.list("]", Self::index)?),
                ("(", _) => Syntax::Call(syntax.into(), self.list(")", Self::argument)?),
                (_, Some(Token::Name(name))) => {
                    self.at += 1;
                    Syntax::Member(syntax.into(), name)
                }
                _ => return self.expected("an attribute's name"),
            };
        }
        Ok(syntax)
    }
}
