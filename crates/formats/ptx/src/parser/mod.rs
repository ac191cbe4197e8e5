//! A recursive-descent parser: the token cursor and the module level.

mod body;
mod declaration;
mod operand;
mod section;

use rustc_hash::FxHashMap;

use crate::lexer::{Lexer, Token, unescape};
use crate::{Function, Linkage, Module, Pc, Space};

/// Scopes, vectors and initializers may nest this deep.
const MAX_NESTING: usize = 64;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("PTX line {line}: {message}")]
pub struct ParseError {
    pub line: u32,
    pub message: String,
}

type Parsed<T> = Result<T, ParseError>;

pub fn parse(text: &str) -> Parsed<Module> {
    let mut lexer = Lexer::new(text);
    let token = lexer.next();
    Parser { lexer, token, next_pc: Pc(0), names: body::Names::default() }.module()
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    next_pc: Pc,
    names: body::Names,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next())
    }

    fn fail<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(ParseError { line: self.lexer.line, message: message.into() })
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match self.token {
            Token::Word(text) | Token::Text(text) => format!("`{text}`"),
            Token::Mark(mark) => format!("`{mark}`"),
            Token::End => "the end".to_owned(),
        };
        self.fail(format!("expected {what}, found {found}"))
    }

    fn check_nesting(&self, depth: usize) -> Parsed<()> {
        if depth > MAX_NESTING { self.fail(format!("nested more than {MAX_NESTING} deep")) } else { Ok(()) }
    }

    fn eat(&mut self, mark: char) -> bool {
        let found = self.token == Token::Mark(mark);
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, mark: char) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    fn word(&mut self) -> Parsed<&'a str> {
        let Token::Word(word) = self.token else { return self.expected("a name") };
        self.advance();
        Ok(word)
    }

    /// The directive at the cursor, without its dot.
    fn peek_directive(&self) -> Option<&'a str> {
        match self.token {
            Token::Word(word) => word.strip_prefix('.'),
            _ => None,
        }
    }

    fn at_number(&self) -> bool {
        matches!(self.token, Token::Word(word) if word.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// Items with commas between them, up to and including `close`.
    fn list<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn skip_statement(&mut self) -> Parsed<()> {
        while !self.eat(';') {
            if matches!(self.advance(), Token::End | Token::Mark('"')) {
                return self.expected("`;`");
            }
        }
        Ok(())
    }

    fn module(mut self) -> Parsed<Module> {
        let mut module = Module::default();
        let mut functions = Functions::default();
        let mut aliases = Vec::new();
        let mut linkage = Linkage::Internal;
        while self.token != Token::End {
            let Some(directive) = self.peek_directive() else { return self.expected("a directive") };
            self.advance();
            let given = std::mem::take(&mut linkage);
            match directive {
                "visible" => linkage = Linkage::Visible,
                "extern" => linkage = Linkage::Extern,
                "weak" => linkage = Linkage::Weak,
                "common" => linkage = Linkage::Common,
                "version" => module.version = self.word()?.to_owned(),
                "target" => {
                    module.target = self.word()?.to_owned();
                    while self.eat(',') {
                        self.word()?;
                    }
                }
                "address_size" => {
                    if self.integer()? != 64 {
                        return self.fail("only 64-bit addresses are supported");
                    }
                }
                "file" => module.files.extend([self.file()?]),
                "section" => module.sections.push(self.section()?),
                "pragma" => self.skip_statement()?,
                "alias" => aliases.push(self.list(';', Self::word)?),
                "entry" | "func" => functions.add(self.function(given, directive == "entry")?),
                other => match Space::from_name(other) {
                    Some(space) => module.variables.extend(self.list(';', |parser| parser.variable(given, space))?),
                    None => return self.fail(format!("the directive `.{other}` is not supported")),
                },
            }
        }
        for alias in aliases {
            if let [name, target] = alias[..]
                && let Some(&index) = functions.by_name.get(target)
            {
                functions.add(Function { name: name.to_owned(), ..functions.all[index].clone() });
            }
        }
        module.functions = functions.all;
        Ok(module)
    }

    fn file(&mut self) -> Parsed<(u32, String)> {
        let index = self.integer()? as u32;
        let mut path = String::new();
        // A directory may come first, as a text of its own.
        while let Token::Text(text) = self.token {
            self.advance();
            let part = unescape(text);
            path = if path.is_empty() || part.starts_with('/') { part } else { format!("{path}/{part}") };
        }
        while self.eat(',') {
            self.integer()?;
        }
        Ok((index, path))
    }
}

/// Functions in order of first mention, where a definition replaces a declaration.
#[derive(Default)]
struct Functions {
    all: Vec<Function>,
    by_name: FxHashMap<String, usize>,
}

impl Functions {
    fn add(&mut self, function: Function) {
        match self.by_name.get(&function.name) {
            Some(&index) if function.body.is_some() => self.all[index] = function,
            Some(_) => {}
            None => {
                self.by_name.insert(function.name.clone(), self.all.len());
                self.all.push(function);
            }
        }
    }
}
