//! The geometric functions, on vectors padded with zeros to four elements.

use std::array::from_fn;

use crate::{Operation, Value};

type Vector = [f64; 4];

/// A scalar result is in every element.
pub type Function = fn(Vector, Vector) -> Vector;

/// `hypot` neither overflows nor underflows on the way.
fn length(vector: Vector) -> f64 {
    if vector.iter().any(|element| element.is_nan()) { f64::NAN } else { vector.into_iter().fold(0.0, libm::hypot) }
}

fn normalize(vector: Vector) -> Vector {
    let largest = vector.into_iter().map(f64::abs).fold(0.0, f64::max);
    let scaled = match largest {
        _ if vector.iter().any(|element| element.is_nan()) => return [f64::NAN; 4],
        0.0 => return vector,
        f64::INFINITY => vector.map(|element| f64::from(element.is_infinite()).copysign(element)),
        _ => vector.map(|element| libm::scalbn(element, -libm::ilogb(largest))),
    };
    scaled.map(|element| element / length(scaled))
}

pub fn find(name: &str, parameters: &[Value]) -> Option<(Operation, Value)> {
    let first = Some(parameters[0]).filter(|first| first.scalar.is_float() && first.width <= 4)?;
    let (function, result): (Function, Value) = match name.strip_prefix("fast_").unwrap_or(name) {
        "dot" => (|a, b| [(0..4).map(|at| a[at] * b[at]).sum(); 4], first.scalar.into()),
        "length" => (|a, _| [length(a); 4], first.scalar.into()),
        "distance" => (|a, b| [length(from_fn(|at| a[at] - b[at])); 4], first.scalar.into()),
        "normalize" => (|a, _| normalize(a), first),
        "cross" => (|[a, b, c, _], [x, y, z, _]| [b * z - c * y, c * x - a * z, a * y - b * x, 0.0], first),
        _ => return None,
    };
    Some((Operation::Geometric(function), result))
}
