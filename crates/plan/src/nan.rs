//! Places the probes that catch the first NaN or infinity. A math function counts as one operation, since one
//! inside it may never reach its result.

use lanewise_ptx::op::{FloatOp, Op};
use lanewise_ptx::{Instruction, Operand, Type};

use crate::draft::{Draft, Item, Kind};
use crate::{Action, Call, Callee, Float, Part, Probe, instruction};

/// The math functions that can make either from finite numbers, and whose operands are all of the result's type.
const FUNCTIONS: &[&str] = &[
    "acos",
    "acosh",
    "acospi",
    "asin",
    "asinpi",
    "atanh",
    "cos",
    "cosh",
    "cospi",
    "divide",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fma",
    "fmod",
    "hypot",
    "lgamma",
    "log",
    "log10",
    "log1p",
    "log2",
    "mad",
    "mix",
    "pow",
    "powr",
    "recip",
    "remainder",
    "rsqrt",
    "sin",
    "sinh",
    "sinpi",
    "sqrt",
    "tan",
    "tanpi",
    "tgamma",
];

/// The float type of a libdevice function or an OpenCL builtin, whose parameters clang leaves untyped.
fn math_type(symbol: &str) -> Option<Type> {
    let is_math = |name: &str| {
        FUNCTIONS.contains(&name.trim_start_matches("native_").trim_start_matches("half_").trim_start_matches("fast_"))
    };
    if let Some(name) = symbol.strip_prefix("__nv_") {
        return if is_math(name) { Some(Type::F64) } else { is_math(name.strip_suffix('f')?).then_some(Type::F32) };
    }
    let mangled = symbol.strip_prefix("_Z")?;
    let (length, rest) = mangled.split_at(mangled.find(|digit: char| !digit.is_ascii_digit())?);
    let (name, parameters) = rest.split_at_checked(length.parse().ok()?)?;
    let element =
        parameters.strip_prefix("Dv").and_then(|vector| vector.split_once('_')).map_or(parameters, |split| split.1);
    let found =
        [("f", Type::F32), ("d", Type::F64), ("Dh", Type::F16)].into_iter().find(|(code, _)| element.starts_with(code));
    found.map(|(_, ty)| ty).filter(|_| is_math(name))
}

fn call_probes(call: &Call, callee: &str) -> Vec<Probe> {
    let declared = math_type(callee);
    let float = |part: &Part| {
        let ty = declared.unwrap_or(part.ty);
        (ty.is_float() && ty.bits() == part.ty.bits()).then(|| Float { operand: part.operand.clone(), ty })
    };
    let probe = |result: &Part| {
        // A vector's lanes are separate operations; a scalar operand beside them serves all.
        let operands = call.arguments.iter().filter_map(|argument| match &argument.parts[..] {
            [scalar] => Some(scalar),
            lanes => lanes.iter().find(|part| part.offset == result.offset),
        });
        let operands: Vec<Float> = operands.filter_map(float).collect();
        Some(Probe::Nan { result: float(result).filter(|_| !operands.is_empty())?, operands })
    };
    call.result_parts().iter().filter_map(probe).collect()
}

/// The types of the result and of the operands, for an instruction that can leave the finite numbers.
fn watched_types(op: Op) -> Option<(Type, Type)> {
    use FloatOp::*;
    match op {
        Op::Float(Tanh | Abs | Neg | Copysign | Min(_) | Max(_), ..) => None,
        Op::Float(_, ty, _) => Some((ty, ty)),
        Op::Convert {
            to: to @ (Type::F16 | Type::F16x2 | Type::Bf16 | Type::Bf16x2),
            from: from @ (Type::F32 | Type::F64),
            ..
        }
        | Op::Convert { to: to @ Type::F32, from: from @ Type::F64, .. } => Some((to, from)),
        _ => None,
    }
}

fn instruction_probe(draft: &mut Draft, item: &Item, instruction: &Instruction) -> Option<Probe> {
    let (result_type, ty) = watched_types(instruction.op())?;
    let result = instruction.operands.first()?;
    let mut operands = Vec::new();
    for source in instruction.sources() {
        let mut operand = source.clone();
        if source == result {
            let untyped = ty.untyped();
            operand = Operand::Register(draft.register(untyped));
            draft.items.push(Item::new(item.pc, Action::Compute(instruction!("mov.{untyped}", operand, source))));
        }
        operands.push(Float { operand, ty });
    }
    Some(Probe::Nan { result: Float { operand: result.clone(), ty: result_type }, operands })
}

/// `opaque` has the name of each of the plan's functions that has no lines.
pub fn insert(draft: &mut Draft, opaque: &[Option<String>]) {
    for item in std::mem::take(&mut draft.items) {
        let probes = match &item.kind {
            Kind::Action(Action::Compute(instruction)) => {
                instruction_probe(draft, &item, instruction).into_iter().collect()
            }
            Kind::Action(Action::Call(call)) => match &call.callee {
                Callee::External(name) => call_probes(call, name),
                Callee::Function(id) => opaque[id.index()].iter().flat_map(|name| call_probes(call, name)).collect(),
                Callee::Pointer(_) => Vec::new(),
            },
            _ => Vec::new(),
        };
        let pc = item.pc;
        draft.items.push(item);
        draft.items.extend(probes.into_iter().map(|probe| Item::new(pc, Action::Probe(probe))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_math_function_is_typed_by_its_name() {
        assert_eq!(math_type("_Z4sqrtf"), Some(Type::F32));
        assert_eq!(math_type("_Z10native_logDv4_d"), Some(Type::F64));
        assert_eq!(math_type("__nv_logf"), Some(Type::F32));
        assert_eq!(math_type("_Z4fmaxff"), None);
        assert_eq!(math_type("_Z3madiii"), None);
    }
}
