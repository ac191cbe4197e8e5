//! Debug sections: runs of numbers, with labels and references to labels among them.

use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{Datum, Section, Type};

impl Parser<'_> {
    pub(super) fn section(&mut self) -> Parsed<Section> {
        let name = self.word()?.to_owned();
        let mut data = Vec::new();
        self.expect('{')?;
        while !self.eat('}') {
            let word = self.word()?;
            if self.eat(':') {
                data.push(Datum::Label(word.to_owned()));
                continue;
            }
            let Some(ty) = word.strip_prefix('.').and_then(Type::from_name).filter(|ty| ty.bytes() <= 8) else {
                return self.fail(format!("`{word}` does not belong in a debug section"));
            };
            self.datum(ty.bytes() as u8, &mut data)?;
            while self.eat(',') {
                self.datum(ty.bytes() as u8, &mut data)?;
            }
        }
        Ok(Section { name, data })
    }

    fn datum(&mut self, bytes: u8, data: &mut Vec<Datum>) -> Parsed<()> {
        if self.at_number() || self.token == Token::Mark('-') {
            let value = &self.integer()?.to_le_bytes()[..bytes.into()];
            match data.last_mut() {
                Some(Datum::Bytes(run)) => run.extend(value),
                _ => data.push(Datum::Bytes(value.to_vec())),
            }
        } else {
            let symbol = self.word()?.to_owned();
            let minus = if self.eat('-') { Some(self.word()?.to_owned()) } else { None };
            data.push(Datum::Reference { bytes, symbol, offset: self.offset()?, minus });
        }
        Ok(())
    }
}
