//! C's expression grammar, without assignment. Asks the environment which names are types.

use lanewise_symbols::{Scalar, Type};

use crate::check::builtin_type;
use crate::expand::expanded;
use crate::token::Token;
use crate::{Environment, Error, invalid};

/// With the limit on tokens, this bounds every recursion over an expression.
const MAX_DEPTH: u32 = 64;

#[derive(Clone, Debug)]
pub enum Syntax {
    Name(String),
    Literal(Scalar, u64),
    Prefix(&'static str, Box<Syntax>),
    Binary(&'static str, Box<Syntax>, Box<Syntax>),
    Select(Box<[Syntax; 3]>),
    Member(Box<Syntax>, String),
    Index(Box<Syntax>, Box<Syntax>),
    Call(Box<Syntax>, Vec<Syntax>),
    Cast(Type, Box<Syntax>),
    SizeOf(Box<Syntax>),
}

const PRECEDENCE: &[&[&str]] = &[
    &["@"],
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

const QUALIFIERS: &[&str] = &["const", "volatile", "struct", "class", "union", "enum", "__restrict__"];
const INTEGER_WORDS: &[&str] = &["unsigned", "signed", "long", "short", "int", "char"];

struct Parser<'a> {
    tokens: Vec<Token>,
    at: usize,
    depth: u32,
    environment: &'a dyn Environment,
}

pub fn parse(text: &str, environment: &dyn Environment) -> Result<Syntax, Error> {
    let mut parser = Parser { tokens: expanded(text, environment)?, at: 0, depth: 0, environment };
    let syntax = parser.expression()?;
    if parser.at < parser.tokens.len() { parser.expected("an operator") } else { Ok(syntax) }
}

impl Parser<'_> {
    fn expected<T>(&self, what: &str) -> Result<T, Error> {
        match self.tokens.get(self.at) {
            Some(Token::Name(name)) => invalid(format!("expected {what} before `{name}`")),
            Some(Token::Mark(mark)) => invalid(format!("expected {what} before `{mark}`")),
            Some(Token::Literal(..)) => invalid(format!("expected {what} before the number")),
            None => invalid(format!("expected {what} at the end")),
        }
    }

    fn eat_any(&mut self, marks: &[&str]) -> Option<&'static str> {
        let Some(&Token::Mark(mark)) = self.tokens.get(self.at) else { return None };
        marks.contains(&mark).then(|| self.at += 1).map(|()| mark)
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.eat_any(&[mark]).is_some()
    }

    fn expect(&mut self, mark: &str) -> Result<(), Error> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    fn eat_name(&mut self, accepts: impl Fn(&str) -> bool) -> Option<String> {
        let Some(Token::Name(name)) = self.tokens.get(self.at) else { return None };
        accepts(name).then(|| name.clone()).inspect(|_| self.at += 1)
    }

    fn expression(&mut self) -> Result<Syntax, Error> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.expression()?;
        self.expect(":")?;
        Ok(Syntax::Select(Box::new([condition, then, self.expression()?])))
    }

    fn binary(&mut self, loosest: usize) -> Result<Syntax, Error> {
        let mut left = self.prefix()?;
        while let Some((level, mark)) =
            (loosest..PRECEDENCE.len()).find_map(|level| Some((level, self.eat_any(PRECEDENCE[level])?)))
        {
            left = Syntax::Binary(mark, Box::new(left), Box::new(self.binary(level + 1)?));
        }
        Ok(left)
    }

    /// A type's name, if one is at the cursor. Otherwise the cursor is left anywhere.
    fn type_name(&mut self) -> Option<Type> {
        let mut space = lanewise_ptx::Space::Generic;
        let mut words = Vec::new();
        let mut base = None;
        while let Some(word) = self.eat_name(|_| true) {
            // Outside OpenCL these may be variables, which no other name can follow.
            let qualifies = matches!(self.tokens.get(self.at), Some(Token::Name(_)));
            match word.trim_start_matches("__") {
                "global" if qualifies => space = lanewise_ptx::Space::Global,
                "local" if qualifies => space = lanewise_ptx::Space::Shared,
                "constant" if qualifies => space = lanewise_ptx::Space::Const,
                "private" if qualifies => {}
                _ if QUALIFIERS.contains(&&*word) => {}
                _ if INTEGER_WORDS.contains(&&*word) => words.push(word),
                _ if base.is_none() => {
                    base = Some(self.environment.type_named(&word).or_else(|| self.asked_type(&word))?)
                }
                _ => return None,
            }
        }
        let mut ty = match (base, &words[..]) {
            (base, []) => base?,
            (None, words) => {
                let has = |word: &str| words.iter().any(|written| written == word);
                let size = ["char", "short", "long"].into_iter().find(|size| has(size)).unwrap_or("int");
                builtin_type(&format!("{}{size}", if has("unsigned") { "u" } else { "" }))?
            }
            (Some(_), _) => return None,
        };
        while self.eat("*") {
            ty = Type::Pointer { to: ty.into(), space: std::mem::replace(&mut space, lanewise_ptx::Space::Generic) };
            self.eat_name(|word| QUALIFIERS.contains(&word));
        }
        Some(ty)
    }

    /// Asks the compiler only where what follows could end a type.
    fn asked_type(&self, name: &str) -> Option<Type> {
        let after_stars = self.tokens[self.at..].iter().find(|token| **token != Token::Mark("*"));
        matches!(after_stars, Some(Token::Mark(")" | ">"))).then(|| self.environment.asked_type(name))?
    }

    fn type_between(&mut self, open: &str, close: &str) -> Option<Type> {
        let start = self.at;
        let ty = self.eat(open).then(|| self.type_name()).flatten().filter(|_| self.eat(close));
        if ty.is_none() {
            self.at = start;
        }
        ty
    }

    fn prefix(&mut self) -> Result<Syntax, Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return invalid(format!("an expression may nest at most {MAX_DEPTH} deep"));
        }
        let syntax = if let Some(mark) = self.eat_any(&["-", "+", "!", "~", "*", "&"]) {
            Syntax::Prefix(mark, Box::new(self.prefix()?))
        } else if self.eat_name(|name| name == "sizeof").is_some() {
            match self.type_between("(", ")") {
                Some(ty) => Syntax::Literal(Scalar::U64, ty.bytes()),
                None => Syntax::SizeOf(Box::new(self.prefix()?)),
            }
        } else if let Some(ty) = self.type_between("(", ")") {
            Syntax::Cast(ty, Box::new(self.prefix()?))
        } else {
            self.postfix()?
        };
        self.depth -= 1;
        Ok(syntax)
    }

    fn parenthesised(&mut self) -> Result<Syntax, Error> {
        self.expect("(")?;
        let inner = self.expression()?;
        self.expect(")").map(|()| inner)
    }

    fn primary(&mut self) -> Result<Syntax, Error> {
        let keeps_address = matches!(self.tokens.get(self.at), Some(Token::Name(name)) if name == "reinterpret_cast");
        if self.eat_name(|name| matches!(name, "static_cast" | "reinterpret_cast" | "const_cast")).is_some() {
            let Some(ty) = self.type_between("<", ">") else { return self.expected("a known type in `<>`") };
            let mut operand = self.parenthesised()?;
            if keeps_address && ty.pointee().is_some() {
                operand = Syntax::Cast(Type::Void.pointer_to(), Box::new(operand));
            }
            return Ok(Syntax::Cast(ty, Box::new(operand)));
        }
        let syntax = match self.tokens.get(self.at) {
            Some(Token::Mark("(")) => return self.parenthesised(),
            Some(Token::Name(name)) => Syntax::Name(name.clone()),
            Some(&Token::Literal(ty, bits)) => Syntax::Literal(ty, bits),
            _ => return self.expected("a value"),
        };
        self.at += 1;
        Ok(syntax)
    }

    fn postfix(&mut self) -> Result<Syntax, Error> {
        let mut syntax = self.primary()?;
        while let Some(mark) = self.eat_any(&[".", "->", "[", "("]) {
            let base = Box::new(syntax);
            syntax = match mark {
                "[" => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    Syntax::Index(base, Box::new(index))
                }
                "(" => {
                    let mut arguments = Vec::new();
                    while !self.eat(")") {
                        if !arguments.is_empty() {
                            self.expect(",")?;
                        }
                        arguments.push(self.expression()?);
                    }
                    Syntax::Call(base, arguments)
                }
                _ => {
                    let Some(name) = self.eat_name(|_| true) else { return self.expected("a member's name") };
                    Syntax::Member(if mark == "->" { Box::new(Syntax::Prefix("*", base)) } else { base }, name)
                }
            };
        }
        Ok(syntax)
    }
}
