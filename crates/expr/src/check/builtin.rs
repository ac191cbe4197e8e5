//! The names that need no debug information: CUDA's and OpenCL's ids, limits, and a few pure functions.

use lanewise_symbols::{Scalar, Type};

use super::access::{lanes, vector};
use super::operator::{as_lane, balanced, by_lane, cast, element_of, has_top_bit, integer, on_sign, promoted};
use super::{Dialect, Shape};
use crate::show::DIM3;
use crate::typed::{Function, Kind, Operator, Special};
use crate::{Error, Expression, invalid};

fn scalar_named(name: &str) -> Option<Scalar> {
    Some(match name {
        "bool" => Scalar::Bool,
        "char" | "int8_t" => Scalar::I8,
        "uchar" | "uint8_t" => Scalar::U8,
        "short" | "int16_t" => Scalar::I16,
        "ushort" | "uint16_t" => Scalar::U16,
        "int" | "int32_t" => Scalar::I32,
        "uint" | "uint32_t" | "unsigned" => Scalar::U32,
        "long" | "int64_t" | "ptrdiff_t" | "intptr_t" => Scalar::I64,
        "ulong" | "uint64_t" | "size_t" | "uintptr_t" => Scalar::U64,
        "half" | "__half" => Scalar::F16,
        "bfloat16" | "nv_bfloat16" | "__nv_bfloat16" => Scalar::Bf16,
        "float" => Scalar::F32,
        "double" => Scalar::F64,
        _ => return None,
    })
}

pub fn builtin_type(name: &str) -> Option<Type> {
    let name = name.trim_start_matches("std::");
    let vector = || {
        let of_bfloats = name.find("bfloat16").map(|start| &name[..start + "bfloat16".len()]);
        let element = of_bfloats.unwrap_or(name.trim_end_matches(|digit: char| digit.is_ascii_digit()));
        let lanes = name[element.len()..].parse().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes))?;
        Some(Type::Vector { of: scalar_named(element)?, lanes })
    };
    if name == "void" { Some(Type::Void) } else { scalar_named(name).map(Type::from).or_else(vector) }
}

fn unsigned(value: u32) -> Expression {
    Expression::constant(Scalar::U32, value.into())
}

fn thread(axis: u8) -> Expression {
    Expression::new(Scalar::U32, Kind::Special(Special::Thread(axis)))
}

fn block(axis: u8) -> Expression {
    Expression::new(Scalar::U32, Kind::Special(Special::Block(axis)))
}

fn linear_thread(shape: Shape) -> Expression {
    let inwards = |outer: Expression, axis: u8| {
        Expression::binary(
            Operator::Add,
            outer.with(Operator::Mul, shape.block[usize::from(axis)].into()),
            thread(axis),
        )
    };
    [1, 0].into_iter().fold(thread(2), inwards)
}

pub fn value(name: &str, shape: Shape) -> Option<Expression> {
    let triple = |lanes: [Expression; 3]| {
        Expression::new(Type::Opaque { name: DIM3.into(), bytes: 12 }, Kind::Lanes(lanes.into()))
    };
    let float = |value: f32| Expression::constant(Scalar::F32, value.to_bits().into());
    Some(match name {
        "threadIdx" => triple([0, 1, 2].map(thread)),
        "blockIdx" => triple([0, 1, 2].map(block)),
        "blockDim" => triple(shape.block.map(unsigned)),
        "gridDim" => triple(shape.grid.map(unsigned)),
        "warpSize" => Expression::constant(Scalar::I32, 32),
        "$thread" => linear_thread(shape),
        "$warp" => linear_thread(shape).with(Operator::Div, 32),
        "$lane" => linear_thread(shape).with(Operator::Rem, 32),
        "true" | "false" => Expression::constant(Scalar::Bool, (name == "true").into()),
        "nullptr" | "NULL" => Expression::new(Type::Void.pointer_to(), Kind::Constant(0)),
        "INFINITY" | "CUDART_INF_F" => float(f32::INFINITY),
        "NAN" => float(f32::NAN),
        "FLT_MAX" | "MAXFLOAT" => float(f32::MAX),
        "FLT_MIN" => float(f32::MIN_POSITIVE),
        "FLT_EPSILON" => float(f32::EPSILON),
        "M_PI" => Expression::constant(Scalar::F64, std::f64::consts::PI.to_bits()),
        "M_PI_F" => float(std::f32::consts::PI),
        "INT_MAX" => Expression::constant(Scalar::I32, i32::MAX as u64),
        "INT_MIN" => Expression::constant(Scalar::I32, i32::MIN as u64),
        "UINT_MAX" => unsigned(u32::MAX),
        _ => return None,
    })
}

fn work_item(name: &str, axis: u64, shape: Shape) -> Option<Expression> {
    let size = |value: u64| Expression::constant(Scalar::U64, value);
    if axis > 2 {
        return work_item(name, 0, shape).map(|_| size((name.ends_with("size") || name == "get_num_groups").into()));
    }
    let local_id = thread(axis as u8).converted(Scalar::U64);
    let group_id = block(axis as u8).converted(Scalar::U64);
    let axis = axis as usize;
    let local_size = u64::from(shape.block[axis]);
    let n_groups = u64::from(shape.grid[axis]);
    let shortfall = u64::from(shape.shortfall[axis]);
    let offset = shape.global_offset[axis];
    Some(match name {
        "get_local_id" => local_id,
        "get_group_id" => group_id,
        "get_global_id" => Expression::binary(Operator::Add, group_id.with(Operator::Mul, local_size), local_id)
            .with(Operator::Add, offset),
        "get_local_size" if shortfall > 0 => Expression::select(
            group_id.with(Operator::Eq, n_groups - 1),
            size(local_size - shortfall),
            size(local_size),
        ),
        "get_local_size" | "get_enqueued_local_size" => size(local_size),
        "get_num_groups" => size(n_groups),
        "get_global_size" => size(local_size * n_groups - shortfall),
        "get_global_offset" => size(offset),
        _ => return None,
    })
}

fn bit_cast(name: &str) -> Option<Scalar> {
    match name {
        "__float_as_int" => Some(Scalar::I32),
        "__float_as_uint" => Some(Scalar::U32),
        "__int_as_float" | "__uint_as_float" => Some(Scalar::F32),
        "__double_as_longlong" => Some(Scalar::I64),
        "__longlong_as_double" => Some(Scalar::F64),
        "__half_as_ushort" | "__bfloat16_as_ushort" => Some(Scalar::U16),
        _ => scalar_named(name.strip_prefix("as_")?),
    }
}

fn unknown<T>(name: &str) -> Result<T, Error> {
    invalid(format!(
        "an expression cannot call `{name}` like this; it has isnan, isinf, isfinite, signbit, abs, min, max, clamp, sqrt, \
         floor, ceil, trunc, popcount, the conversions, the bit casts and the work-item functions"
    ))
}

fn unary(name: &str, operand: Expression, dialect: Dialect) -> Result<Expression, Error> {
    if let Some(to) = bit_cast(name) {
        let fits = operand.ty.scalar().is_some_and(|from| from.bytes() == to.bytes());
        return if fits {
            Ok(operand.reinterpreted(to))
        } else {
            invalid(format!("`{name}` needs a number of {} bytes", to.bytes()))
        };
    }
    let given = operand.ty.scalar().unwrap_or(Scalar::U64);
    let unsigned = Scalar::integer(given.bytes(), false).unwrap_or(Scalar::U64);
    let number = promoted(operand)?;
    let count_ones = |of| {
        let bits = integer(number.clone())?.converted(of).converted(Scalar::U64);
        Ok(Expression::new(Scalar::I32, Kind::Apply(Function::PopCount, Box::new(bits))))
    };
    let ty = if number.scalar().is_float() { number.scalar() } else { Scalar::F64 };
    let float = number.clone().converted(ty);
    let infinity = Expression::constant(Scalar::F64, f64::INFINITY.to_bits()).converted(ty);
    let magnitude = on_sign(float.clone(), Operator::And, true);
    let apply = |function| {
        // The `f` forms take a float, whatever they are given.
        let ty = if name.ends_with('f') { Scalar::F32 } else { ty };
        let result = Expression::new(ty, Kind::Apply(function, Box::new(number.clone().converted(ty))));
        if given == Scalar::F16 && dialect == Dialect::OpenCl { result.converted(given) } else { result }
    };
    Ok(match name {
        "isnan" | "__hisnan" => Expression::binary(Operator::Ne, float.clone(), float),
        "isinf" => Expression::binary(Operator::Eq, magnitude, infinity),
        "isfinite" => Expression::binary(Operator::Lt, magnitude, infinity),
        "signbit" => {
            float.reinterpreted(if ty == Scalar::F64 { Scalar::I64 } else { Scalar::I32 }).with(Operator::Lt, 0)
        }
        "abs" | "llabs" if number.scalar().is_signed() => {
            let size = Expression::binary(Operator::Max, number.clone(), number.with(Operator::Mul, u64::MAX));
            if dialect == Dialect::OpenCl { size.converted(unsigned) } else { size }
        }
        "abs" if !number.scalar().is_float() => number,
        "abs" | "fabs" => magnitude,
        "fabsf" => magnitude.converted(Scalar::F32),
        "sqrt" | "sqrtf" => apply(Function::Sqrt),
        "floor" | "floorf" => apply(Function::Floor),
        "ceil" | "ceilf" => apply(Function::Ceil),
        "trunc" | "truncf" => apply(Function::Trunc),
        "popcount" if dialect == Dialect::OpenCl => count_ones(unsigned)?.converted(given),
        "popcount" => count_ones(unsigned)?,
        "__popc" => count_ones(Scalar::U32)?,
        "__popcll" => count_ones(Scalar::U64)?,
        "__half2float" | "__bfloat162float" => number.converted(Scalar::F32),
        _ => return unknown(name),
    })
}

/// A number's bits as a vector of the same size, the lowest first.
fn unpacked(number: Expression, of: Scalar, n_lanes: u8) -> Option<Expression> {
    let whole =
        Scalar::integer(of.bytes() * u64::from(n_lanes), false).filter(|whole| whole.bytes() == number.ty.bytes())?;
    let part = Scalar::integer(of.bytes(), false)?;
    let bits = number.reinterpreted(whole).converted(Scalar::U64);
    let lane =
        |lane: u8| bits.clone().with(Operator::Shr, 8 * of.bytes() * u64::from(lane)).converted(part).reinterpreted(of);
    Some(vector((0..n_lanes).map(lane).collect()))
}

pub fn call(name: &str, arguments: Vec<Expression>, shape: Shape, dialect: Dialect) -> Result<Expression, Error> {
    let name = name.trim_start_matches("std::");
    let element = element_of(&arguments);
    let extreme = |operator, operands| {
        by_lane(operands, |[left, right]| {
            let (left, right) = balanced(left, right)?;
            let result = Expression::binary(operator, left, right);
            Ok(match name {
                "fminf" | "fmaxf" => result.converted(Scalar::F32),
                "fmin" | "fmax" if !result.scalar().is_float() => result.converted(Scalar::F64),
                _ => as_lane(result, element),
            })
        })
    };
    match (name, &arguments[..]) {
        ("get_work_dim", []) => Ok(unsigned(shape.dimensions)),
        ("get_local_linear_id", []) => Ok(linear_thread(shape).converted(Scalar::U64)),
        ("get_sub_group_id", []) => Ok(linear_thread(shape).with(Operator::Div, 32)),
        ("get_sub_group_local_id", []) => Ok(linear_thread(shape).with(Operator::Rem, 32)),
        ("min" | "fmin" | "fminf", [left, right]) => extreme(Operator::Min, [left.clone(), right.clone()]),
        ("max" | "fmax" | "fmaxf", [left, right]) => extreme(Operator::Max, [left.clone(), right.clone()]),
        ("clamp", [value, low, high]) => {
            extreme(Operator::Min, [extreme(Operator::Max, [value.clone(), low.clone()])?, high.clone()])
        }
        (_, [operand]) if let Some(ty) = name.strip_prefix("convert_").and_then(builtin_type) => {
            let to = if let Type::Vector { of, .. } = ty { of.into() } else { ty };
            by_lane([operand.clone()], |[operand]| cast(&to, operand))
        }
        (_, [operand])
            if let Some(Type::Vector { of, lanes }) = name.strip_prefix("as_").and_then(builtin_type)
                && operand.ty.scalar().is_some() =>
        {
            unpacked(operand.clone(), of, lanes)
                .map_or_else(|| invalid(format!("`{name}` needs a number of its own size")), Ok)
        }
        ("any" | "all", [tests]) if dialect == Dialect::OpenCl => {
            let operator = if name == "any" { Operator::Or } else { Operator::And };
            let truths = lanes(tests).unwrap_or_else(|| vec![tests.clone()]).into_iter().map(has_top_bit);
            let truths = truths.collect::<Result<Vec<_>, _>>()?.into_iter().map(|truth| truth.converted(Scalar::I32));
            truths.reduce(|all, next| Expression::binary(operator, all, next)).map_or_else(|| unknown(name), Ok)
        }
        (_, [axis]) if name.starts_with("get_") => match axis.kind {
            Kind::Constant(axis) => work_item(name, axis, shape).map_or_else(|| unknown(name), Ok),
            _ => invalid(format!("`{name}` needs its dimension as a literal number")),
        },
        (_, [operand]) => by_lane([operand.clone()], |[operand]| {
            let result = unary(name, operand, dialect)?;
            let keeps_type = result.scalar() == Scalar::Bool || name == "fabs";
            Ok(as_lane(result, element.filter(|_| keeps_type)))
        }),
        _ => unknown(name),
    }
}
