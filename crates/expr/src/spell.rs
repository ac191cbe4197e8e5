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
    match syntax {
        Syntax::Name(name) => name.clone(),
        Syntax::Literal(ty, bits) => literal(*ty, *bits),
        Syntax::Prefix(mark, operand) => format!("({mark}{})", spelled(operand)),
        Syntax::Binary(mark, left, right) => format!("({} {mark} {})", spelled(left), spelled(right)),
        Syntax::Select(parts) => format!("({} ? {} : {})", spelled(&parts[0]), spelled(&parts[1]), spelled(&parts[2])),
        Syntax::Member(base, name) => format!("{}.{name}", spelled(base)),
        Syntax::Index(base, index) => format!("{}[{}]", spelled(base), spelled(index)),
        Syntax::Call(callee, arguments) => {
            format!("{}({})", spelled(callee), arguments.iter().map(spelled).collect::<Vec<_>>().join(", "))
        }
        Syntax::Cast(ty, operand) => format!("(({ty}){})", spelled(operand)),
        Syntax::SizeOf(operand) => format!("sizeof({})", spelled(operand)),
    }
}
