//! The math and common functions. They use `libm` rather than the host's library, so every host gives the same bits.

use std::f64::consts::PI;

use crate::{Elements, Operation, Scalar, Value};

pub type Function = fn(Elements<f64>, Scalar) -> f64;

/// Reduces the argument exactly, so that whole and half turns give exact zeros and ones.
fn sinpi(x: f64) -> f64 {
    let turn = libm::fmod(x.abs(), 2.0);
    let (turn, sign) = if turn >= 1.0 { (turn - 1.0, -1.0) } else { (turn, 1.0) };
    if turn == 0.0 { 0f64.copysign(x) } else { x.signum() * sign * libm::sin(PI * turn.min(1.0 - turn)) }
}

fn cospi(x: f64) -> f64 {
    let turn = libm::fmod(x.abs(), 2.0);
    let turn = turn.min(2.0 - turn);
    if turn < 0.25 { libm::cos(PI * turn) } else { libm::sin(PI * (0.5 - turn)) }
}

fn powr(x: f64, y: f64) -> f64 {
    let is_undefined = (y == 0.0 && (x == 0.0 || x.is_infinite())) || (x == 1.0 && y.is_infinite());
    if x < 0.0 || x.is_nan() || y.is_nan() || is_undefined { f64::NAN } else { libm::pow(x.abs(), y) }
}

fn rootn(x: f64, n: f64) -> f64 {
    let is_odd = n % 2.0 != 0.0;
    if n == 0.0 || (x < 0.0 && !is_odd) {
        return f64::NAN;
    }
    let mut root = libm::pow(x.abs(), 1.0 / n);
    if root.is_normal() {
        // `1 / n` is rounded, and a large logarithm magnifies what that lost.
        root += root * libm::log(x.abs()) * libm::fma(-n, 1.0 / n, 1.0) / n;
    }
    if is_odd { root.copysign(x) } else { root }
}

/// As `FP_ILOGB0` and `FP_ILOGBNAN` are in clang's headers.
fn ilogb(x: f64) -> f64 {
    if x.is_nan() { i32::MAX } else { libm::ilogb(x) }.into()
}

fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if x.is_finite() => ilogb(x),
        _ => x.abs(),
    }
}

/// Rounding a sum in `f64` and again in `f32` can miss by one place.
fn fma([a, b, c]: Elements<f64>, ty: Scalar) -> f64 {
    if ty == Scalar::Float { libm::fmaf(a as f32, b as f32, c as f32).into() } else { libm::fma(a, b, c) }
}

fn nextafter([from_bits, to_bits, _]: Elements<u64>, ty: Scalar) -> u64 {
    let from = ty.to_float(from_bits);
    let to = ty.to_float(to_bits);
    match from {
        _ if from.is_nan() => from_bits,
        _ if to.is_nan() || from == to => to_bits,
        0.0 => to_bits & ty.top_bit() | 1,
        _ if (from < to) == (from > 0.0) => from_bits + 1,
        _ => from_bits - 1,
    }
}

/// `tie` decides between equal magnitudes, and where one is a NaN.
fn by_magnitude(a: f64, b: f64, wanted: std::cmp::Ordering, tie: f64) -> f64 {
    match a.abs().partial_cmp(&b.abs()) {
        Some(order) if order == wanted => a,
        Some(order) if order == wanted.reverse() => b,
        _ => tie,
    }
}

fn smoothstep([low, high, x]: Elements<f64>, _: Scalar) -> f64 {
    let t = libm::fmin(libm::fmax((x - low) / (high - low), 0.0), 1.0);
    t * t * (3.0 - 2.0 * t)
}

fn function(name: &str) -> Option<Function> {
    macro_rules! from_libm {
        ($arguments:tt: $($function:ident)*) => {$(from_libm!(@one $arguments $function);)*};
        (@one ($($argument:ident),*) $function:ident) => {
            if name == stringify!($function) {
                return Some(|[$($argument),*, ..], _| libm::$function($($argument),*));
            }
        };
    }
    from_libm!((x): acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 exp10 expm1 fabs floor);
    from_libm!((x): lgamma log log2 log10 log1p rint round sin sinh sqrt tan tanh tgamma trunc);
    from_libm!((x, y): atan2 copysign fdim fmax fmin fmod hypot pow remainder);
    Some(match name {
        "acospi" => |[x, ..], _| libm::acos(x) / PI,
        "asinpi" => |[x, ..], _| libm::asin(x) / PI,
        "atanpi" => |[x, ..], _| libm::atan(x) / PI,
        "atan2pi" => |[y, x, _], _| libm::atan2(y, x) / PI,
        "sinpi" => |[x, ..], _| sinpi(x),
        "cospi" => |[x, ..], _| cospi(x),
        "tanpi" => |[x, ..], _| sinpi(x) / cospi(x),
        "fma" | "mad" => fma,
        "ilogb" => |[x, ..], _| ilogb(x),
        "logb" => |[x, ..], _| logb(x),
        "ldexp" => |[x, n, _], _| libm::scalbn(x, n as i32),
        "maxmag" => |[a, b, _], _| by_magnitude(a, b, std::cmp::Ordering::Greater, libm::fmax(a, b)),
        "minmag" => |[a, b, _], _| by_magnitude(a, b, std::cmp::Ordering::Less, libm::fmin(a, b)),
        "pown" => |[x, n, _], _| libm::pow(x, n),
        "powr" => |[x, y, _], _| powr(x, y),
        "rootn" => |[x, n, _], _| rootn(x, n),
        "rsqrt" => |[x, ..], _| 1.0 / x.sqrt(),
        "recip" => |[x, ..], _| 1.0 / x,
        "divide" => |[x, y, _], _| x / y,
        "min" => |[a, b, _], _| libm::fmin(a, b),
        "max" => |[a, b, _], _| libm::fmax(a, b),
        "clamp" => |[x, low, high], _| libm::fmin(libm::fmax(x, low), high),
        "degrees" => |[x, ..], _| x.to_degrees(),
        "radians" => |[x, ..], _| x.to_radians(),
        "mix" => |[x, y, share], _| x + (y - x) * share,
        "step" => |[edge, x, _], _| if x < edge { 0.0 } else { 1.0 },
        "smoothstep" => smoothstep,
        "sign" => |[x, ..], _| if x.is_nan() { 0.0 } else { f64::from(x != 0.0).copysign(x) },
        _ => return None,
    })
}

fn float_as_wide_as(ty: Scalar) -> Option<Scalar> {
    Scalar::ALL.into_iter().find(|scalar| scalar.is_float() && scalar.bytes() == ty.bytes())
}

pub fn find(name: &str, parameters: &[Value]) -> Option<(Operation, Value)> {
    // `step(float, float4)` has its scalar first.
    let widest = parameters.iter().max_by_key(|parameter| parameter.width)?.of(parameters[0].scalar);
    let name = name.strip_prefix("native_").or(name.strip_prefix("half_")).unwrap_or(name);
    Some(match name {
        "nan" => {
            let quiet =
                |[code, ..]: Elements<u64>, ty| float_as_wide_as(ty).map_or(0, |to| code | to.nearest(f64::NAN));
            (Operation::Bits(quiet), widest.of(float_as_wide_as(widest.scalar)?))
        }
        _ if !widest.scalar.is_float() => return None,
        "nextafter" => (Operation::Bits(nextafter), widest),
        "ilogb" => (Operation::Float(function(name)?), widest.of(Scalar::Int)),
        _ => (Operation::Float(function(name)?), widest),
    })
}
