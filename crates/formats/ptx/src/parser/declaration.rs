//! Variables, their initializers, and function headers.

use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{Function, Initializer, Linkage, Operand, Space, Type, Variable};

impl Parser<'_> {
    /// What follows the state space: qualifiers, name, dimensions and initializer.
    pub(super) fn variable(&mut self, linkage: Linkage, space: Space) -> Parsed<Variable> {
        let mut ty = None;
        let mut align = None;
        let mut pointee = None;
        let mut lanes = None;
        while let Some(directives) = self.peek_directive() {
            self.advance();
            for directive in directives.split('.') {
                match directive {
                    // After `.ptr` it is the pointee's alignment.
                    "align" if pointee.is_some() => drop(self.integer()?),
                    "align" => align = Some(self.integer()? as u32),
                    "ptr" => pointee = Some(Space::Generic),
                    "v2" => lanes = Some(2),
                    "v4" => lanes = Some(4),
                    "attribute" => {
                        self.expect('(')?;
                        self.list(')', Self::word)?;
                    }
                    "texref" | "surfref" | "samplerref" => ty = Some(Type::U64),
                    other => match (Type::from_name(other), Space::from_name(other)) {
                        (Some(named), _) => ty = Some(named),
                        (_, Some(named)) => pointee = Some(named),
                        _ => return self.fail(format!("the qualifier `.{other}` is not supported")),
                    },
                }
            }
        }
        let Some(ty) = ty else { return self.expected("a type") };
        let name = self.word()?.to_owned();
        let mut length: Option<u64> = lanes;
        while self.eat('[') {
            let extent = if self.at_number() { self.integer()? as u64 } else { 0 };
            length = Some(length.unwrap_or(1).saturating_mul(extent));
            self.expect(']')?;
        }
        let mut initial = Vec::new();
        if self.eat('=') {
            self.initializer(ty, &mut initial, 0)?;
            length = length.map(|length| length.max(initial.len() as u64));
        }
        let align = align.unwrap_or(ty.bytes() * lanes.unwrap_or(1) as u32).max(1);
        Ok(Variable { name, linkage, space, ty, align, length, initial, pointee })
    }

    fn initializer(&mut self, ty: Type, into: &mut Vec<Initializer>, depth: usize) -> Parsed<()> {
        self.check_nesting(depth)?;
        if self.eat('{') {
            return self.list('}', |parser| parser.initializer(ty, into, depth + 1)).map(drop);
        }
        let item = if self.at_number() || self.token == Token::Mark('-') {
            match (self.literal()?, ty) {
                (Operand::Int(mask), _) if self.eat('(') => {
                    let address = self.address_initializer(Some((mask.trailing_zeros() / 8) as u8))?;
                    self.expect(')')?;
                    address
                }
                (Operand::F64(bits), Type::F32) => Initializer::Bits((f64::from_bits(bits) as f32).to_bits().into()),
                (Operand::F64(bits), _) => Initializer::Bits(bits),
                (Operand::F32(bits), _) => Initializer::Bits(bits.into()),
                (Operand::Int(value), _) => Initializer::Bits(value as u64),
                _ => return self.expected("a number"),
            }
        } else {
            self.address_initializer(None)?
        };
        into.push(item);
        Ok(())
    }

    fn address_initializer(&mut self, byte: Option<u8>) -> Parsed<Initializer> {
        let mut symbol = self.word()?;
        let generic = symbol == "generic" && self.eat('(');
        if generic {
            symbol = self.word()?;
            self.expect(')')?;
        }
        Ok(Initializer::Address { symbol: symbol.to_owned(), offset: self.offset()?, generic, byte })
    }

    /// A parenthesised parameter list, if one is at the cursor.
    pub(super) fn parameters(&mut self) -> Parsed<Vec<Variable>> {
        if !self.eat('(') {
            return Ok(Vec::new());
        }
        self.list(')', |parser| {
            if parser.peek_directive() != Some("param") {
                return parser.expected("`.param`");
            }
            parser.advance();
            parser.variable(Linkage::Internal, Space::Param)
        })
    }

    pub(super) fn function(&mut self, linkage: Linkage, is_entry: bool) -> Parsed<Function> {
        let result = self.parameters()?.pop();
        let name = self.word()?.to_owned();
        let parameters = self.parameters()?;
        let mut function = Function { name, linkage, is_entry, result, parameters, ..Function::default() };
        while let Some(directive) = self.peek_directive() {
            self.advance();
            if directive == "pragma" {
                self.skip_statement()?;
                continue;
            }
            let mut values = Vec::new();
            while self.at_number() {
                values.push(self.integer()? as u64);
                self.eat(',');
            }
            function.directives.push((directive.to_owned(), values));
        }
        if !self.eat(';') {
            self.body(&mut function)?;
        }
        Ok(function)
    }
}
