//! Puts in place of each macro the tokens that it stands for.

use crate::token::{Token, tokens};
use crate::{Environment, Error, invalid};

const MAX_TOKENS: usize = 512;
const MAX_DEPTH: u32 = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Those of a function-like macro.
    pub parameters: Option<Vec<String>>,
    pub body: String,
}

struct Expander<'a> {
    environment: &'a dyn Environment,
    tokens: Vec<Token>,
    /// Macros that stand for nothing add no tokens, and must still come to an end.
    n_expansions: usize,
}

pub fn expanded(text: &str, environment: &dyn Environment) -> Result<Vec<Token>, Error> {
    let mut expander = Expander { environment, tokens: Vec::new(), n_expansions: 0 };
    expander.expand(&tokens(text)?, 0).map(|()| expander.tokens)
}

/// Takes `(first, second)` off the front.
fn arguments<'a>(rest: &mut &'a [Token]) -> Option<Vec<&'a [Token]>> {
    let inside = rest.strip_prefix(&[Token::Mark("(")])?;
    let mut all = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, token) in inside.iter().enumerate() {
        match token {
            Token::Mark(")") if depth == 0 => {
                all.extend((at > 0).then(|| &inside[start..at]));
                *rest = &inside[at + 1..];
                return Some(all);
            }
            Token::Mark(",") if depth == 0 => all.push(&inside[std::mem::replace(&mut start, at + 1)..at]),
            Token::Mark("(") => depth += 1,
            Token::Mark(")") => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Expander<'_> {
    fn expand(&mut self, mut rest: &[Token], depth: u32) -> Result<(), Error> {
        while let Some(token) = rest.split_off_first() {
            if self.tokens.len().max(self.n_expansions).max(rest.len()) >= MAX_TOKENS || depth > MAX_DEPTH {
                return invalid(format!("an expression may have at most {MAX_TOKENS} tokens"));
            }
            let is_member = matches!(self.tokens.last(), Some(Token::Mark("." | "->")));
            let replacement = match token {
                Token::Name(name) if !is_member => self.replacement(name, &mut rest)?,
                _ => None,
            };
            match replacement {
                Some(body) => {
                    self.n_expansions += 1;
                    self.expand(&body, depth + 1)?;
                }
                None => self.tokens.push(token.clone()),
            }
        }
        Ok(())
    }

    fn replacement(&self, name: &str, rest: &mut &[Token]) -> Result<Option<Vec<Token>>, Error> {
        let Some(Definition { parameters, body }) = self.environment.definition(name) else { return Ok(None) };
        let body = || tokens(&body).map_err(|error| Error::Invalid(format!("in `{name}`, {error}")));
        let Some(parameters) = parameters else {
            // The compiler can still give the value of a macro that is written in more than these tokens.
            let is_known = || self.environment.asked_constant(name).is_some();
            return body().map(Some).or_else(|error| if is_known() { Ok(None) } else { Err(error) });
        };
        let Some(arguments) = arguments(rest) else { return Ok(None) };
        if arguments.len() != parameters.len() {
            return invalid(format!("the macro is `{name}({})`", parameters.join(", ")));
        }
        let substitute = |token: Token| {
            let index =
                parameters.iter().position(|parameter| matches!(&token, Token::Name(name) if name == parameter));
            index.map_or(vec![token], |index| arguments[index].to_vec())
        };
        Ok(Some(body()?.into_iter().flat_map(substitute).take(MAX_TOKENS + 1).collect()))
    }
}
