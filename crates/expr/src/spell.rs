//! Writes an expression out again as C++, for the compiler to be asked about it.

use lanewise_symbols::Scalar;

use crate::arithmetic::{Number, decode};
use crate::parse::Syntax;

fn literal(ty: Scalar, bits: u64) -> String {
    let suffix = match ty {
        Scalar::U32 => "u",
        Scalar::I64 => "l",
        Scalar::U64 => "ul",
        Scalar::F32 => "f",
        _ => "",
    };
    match decode(bits, ty) {
        Number::Integer(number) => format!("{number}{suffix}"),
        Number::Float(number) => format!("{number:?}{suffix}"),
    }
}

pub fn spelled(syntax: &Syntax) -> String {
    spelled_with(syntax, &|_| None)
}

/// `stand_in` may give another text for an argument, an index or an operator's operand.
pub fn spelled_with(syntax: &Syntax, stand_in: &dyn Fn(&Syntax) -> Option<String>) -> String {
    let whole = |part: &Syntax| spelled_with(part, stand_in);
    let operand = |part: &Syntax| stand_in(part).unwrap_or_else(|| whole(part));
    match syntax {
        Syntax::Name(name) => name.clone(),
        Syntax::Literal(ty, bits) => literal(*ty, *bits),
        Syntax::Prefix(mark, part) => format!("({mark}{})", whole(part)),
        Syntax::Binary(mark, left, right) => format!("({} {mark} {})", operand(left), operand(right)),
        Syntax::Select(parts) => format!("({} ? {} : {})", operand(&parts[0]), operand(&parts[1]), operand(&parts[2])),
        Syntax::Member(base, name) => format!("{}.{name}", whole(base)),
        Syntax::Index(base, index) => format!("{}[{}]", whole(base), operand(index)),
        Syntax::Call(callee, arguments) => {
            format!("{}({})", whole(callee), arguments.iter().map(operand).collect::<Vec<_>>().join(", "))
        }
        Syntax::Cast(ty, part) => format!("(({ty}){})", operand(part)),
        Syntax::SizeOf(part) => format!("sizeof({})", whole(part)),
    }
}
