//! Comparisons, selections and shuffles.

use crate::{Elements, Operation, Scalar, Value};

pub type Test = fn(Elements<f64>, Scalar) -> bool;

pub fn find(name: &str, parameters: &[Value]) -> Option<(Operation, Value)> {
    let first = parameters[0];
    let test: Test = match (name, parameters) {
        ("any", _) => return Some((Operation::Any, Scalar::Int.into())),
        ("all", _) => return Some((Operation::All, Scalar::Int.into())),
        ("select", _) => return Some((Operation::Select, first)),
        ("bitselect", _) => return Some((Operation::Bits(|[a, b, mask], _| a & !mask | b & mask), first)),
        ("shuffle", [_, mask]) | ("shuffle2", [_, _, mask]) => {
            return Some((Operation::Shuffle, mask.of(first.scalar)));
        }
        ("isequal", _) => |[a, b, _], _| a == b,
        ("isnotequal", _) => |[a, b, _], _| a != b,
        ("isgreater", _) => |[a, b, _], _| a > b,
        ("isgreaterequal", _) => |[a, b, _], _| a >= b,
        ("isless", _) => |[a, b, _], _| a < b,
        ("islessequal", _) => |[a, b, _], _| a <= b,
        ("islessgreater", _) => |[a, b, _], _| a.partial_cmp(&b).is_some_and(|order| order.is_ne()),
        ("isordered", _) => |[a, b, _], _| a.partial_cmp(&b).is_some(),
        ("isunordered", _) => |[a, b, _], _| a.partial_cmp(&b).is_none(),
        ("isfinite", _) => |[a, ..], _| a.is_finite(),
        ("isinf", _) => |[a, ..], _| a.is_infinite(),
        ("isnan", _) => |[a, ..], _| a.is_nan(),
        ("isnormal", _) => |[a, ..], ty| a.is_normal() && libm::ilogb(a) >= ty.format().1,
        ("signbit", _) => |[a, ..], _| a.is_sign_negative(),
        _ => return None,
    };
    let scalar = if first.width == 1 { Scalar::Int } else { Scalar::integer(first.scalar.bytes(), true)? };
    Some((Operation::Test(test), first.of(scalar)))
}
