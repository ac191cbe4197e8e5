//! Literals and operands.

use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{Base, Operand, Register};

fn literal(word: &str) -> Option<Operand> {
    let radix = |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok();
    let integer = |digits, base| radix(digits, base).map(|value| Operand::Int(value as i64));
    match word.as_bytes() {
        [b'0', b'f' | b'F', ..] => u32::from_str_radix(&word[2..], 16).ok().map(Operand::F32),
        [b'0', b'd' | b'D', ..] => radix(&word[2..], 16).map(Operand::F64),
        [b'0', b'x' | b'X', ..] => integer(&word[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&word[2..], 2),
        _ if word.contains(['.', 'e', 'E']) => word.parse().ok().map(|value: f64| Operand::F64(value.to_bits())),
        [b'0', b'0'..=b'7', ..] => integer(word, 8),
        _ => integer(word, 10),
    }
}

impl Parser<'_> {
    pub(super) fn literal(&mut self) -> Parsed<Operand> {
        let negative = self.eat('-');
        let Some(value) = (if let Token::Word(word) = self.token { literal(word) } else { None }) else {
            return self.expected("a number");
        };
        self.advance();
        Ok(match value {
            Operand::Int(value) if negative => Operand::Int(value.wrapping_neg()),
            Operand::F32(bits) if negative => Operand::F32(bits ^ 1 << 31),
            Operand::F64(bits) if negative => Operand::F64(bits ^ 1 << 63),
            value => value,
        })
    }

    pub(super) fn integer(&mut self) -> Parsed<i64> {
        match self.literal()? {
            Operand::Int(value) => Ok(value),
            _ => self.fail("expected an integer"),
        }
    }

    /// The sum of any `+ 4` and `- 4` terms at the cursor.
    pub(super) fn offset(&mut self) -> Parsed<i64> {
        let mut sum = 0i64;
        while self.eat('+') || self.token == Token::Mark('-') {
            sum = sum.wrapping_add(self.integer()?);
        }
        Ok(sum)
    }

    pub(super) fn register(&mut self) -> Parsed<Register> {
        let name = self.word()?;
        match self.names.resolve(name) {
            Operand::Register(register) => Ok(register),
            _ => self.fail(format!("`{name}` is not a register")),
        }
    }

    /// Integer arithmetic on literals, which inline assembly leaves unfolded.
    fn constant(&mut self) -> Parsed<Operand> {
        let first = self.literal()?;
        let Operand::Int(mut value) = first else { return Ok(first) };
        while self.eat('*') {
            value = value.wrapping_mul(self.integer()?);
        }
        Ok(Operand::Int(value.wrapping_add(self.offset()?)))
    }

    pub(super) fn operand(&mut self, depth: usize) -> Parsed<Operand> {
        self.check_nesting(depth)?;
        let inner = |parser: &mut Self| parser.operand(depth + 1);
        let operand = if self.eat('{') {
            Operand::Vector(self.list('}', inner)?)
        } else if self.eat('(') {
            Operand::List(self.list(')', inner)?)
        } else if self.eat('!') {
            Operand::Not(self.register()?)
        } else if self.eat('[') {
            self.bracketed(depth)?
        } else if self.at_number() || self.token == Token::Mark('-') {
            self.constant()?
        } else {
            let name = self.word()?;
            match self.names.resolve(name) {
                Operand::Symbol(name, _) => Operand::Symbol(name, self.offset()?),
                other => other,
            }
        };
        Ok(if self.eat('|') { Operand::Pair(Box::new(operand), Box::new(inner(self)?)) } else { operand })
    }

    fn bracketed(&mut self, depth: usize) -> Parsed<Operand> {
        let first = self.operand(depth + 1)?;
        if self.eat(',') {
            let mut items = vec![first];
            items.extend(self.list(']', |parser| parser.operand(depth + 1))?);
            return Ok(Operand::Bracketed(items));
        }
        let address = match first {
            Operand::Register(register) => Operand::Address(Base::Register(register), self.offset()?),
            Operand::Symbol(name, offset) => Operand::Address(Base::Symbol(name), offset),
            Operand::Int(address) => Operand::Address(Base::Absolute, address),
            _ => return self.fail("an address needs a register, a variable or a number"),
        };
        self.expect(']')?;
        Ok(address)
    }
}
