//! What a `wmma::fragment` holds, by the arguments of its template.

use lanewise_ptx::op::{Element, Fragment, Role, Shape};
use lanewise_symbols::{Symbols, Type};

use super::spelling::Spelling;
use crate::find_member;

fn element_named(name: &str) -> Option<Element> {
    let integer = |bits, is_signed| Element::Integer { bits, is_signed };
    Some(match name {
        "double" => Element::F64,
        "float" => Element::F32,
        "tf32" => Element::Tf32,
        "__half" | "half" => Element::F16,
        "__nv_bfloat16" | "nv_bfloat16" => Element::Bf16,
        "int" => integer(32, true),
        "signed char" | "int8_t" => integer(8, true),
        "unsigned char" | "uint8_t" => integer(8, false),
        "s4" => integer(4, true),
        "u4" => integer(4, false),
        "b1" => integer(1, false),
        _ => return None,
    })
}

/// A lane's elements are packed from the first byte on.
pub fn fragment_of(symbols: &Symbols, ty: &Type) -> Option<Fragment> {
    let Type::Record { name, .. } = ty.plain() else { return None };
    let name = Some(Spelling(name)).filter(|name| name.head() == "fragment")?;
    find_member(symbols, ty, "x").filter(|elements| elements.offset == 0)?;
    let [role, m, n, k, element, ..] = name.arguments()[..] else { return None };
    let role = match role.head() {
        "matrix_a" => Role::A,
        "matrix_b" => Role::B,
        "accumulator" => Role::Accumulator,
        _ => return None,
    };
    let size = |spelling: Spelling| u32::try_from(spelling.number()?).ok().filter(|&size| size <= 256);
    let shape = Shape { m: size(m)?, n: size(n)?, k: size(k)? };
    Some(Fragment { role, shape, element: element_named(element.head())? })
}
