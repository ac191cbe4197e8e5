//! Works out in code what an atomic left in memory, since the instruction gives only what it found.

use lanewise_ptx::op::AtomicOp;
use lanewise_ptx::{Base, Operand, Register, Space, Type};

use crate::{Access, Code};

/// `None` for a form that is not worked out, whose result the debugger then says that it does not have.
pub fn result(access: &Access, code: &mut Code) -> Option<Operand> {
    let ty = Some(access.element_type()).filter(|ty| ty.bits() <= 64)?;
    let [old @ Operand::Register(_), _, value, rest @ ..] = &access.instruction.operands[..] else { return None };
    let untyped = ty.untyped();
    let combine = |code: &mut Code, spelling: &str| code.compute(untyped, spelling, [old.clone(), value.clone()]);
    let choose = |code: &mut Code, test: &str, then: Operand| {
        let holds = code.compute(Type::Pred, test, [old.clone(), value.clone()]);
        code.compute(untyped, &format!("selp.{untyped}"), [then, old.clone(), holds.into()])
    };
    let result = match access.atomic_op()? {
        AtomicOp::Exchange => return Some(value.clone()),
        AtomicOp::CompareAndSwap => choose(code, &format!("setp.eq.{untyped}"), rest.first()?.clone()),
        AtomicOp::Increment => {
            let before = choose(code, "setp.ge.u32", (-1).into());
            code.compute(untyped, "add.u32", [before.into(), 1.into()])
        }
        AtomicOp::Decrement => {
            // Zero wraps to the largest value, so it too is cut down to the limit.
            let lower = code.compute(untyped, "sub.u32", [old.clone(), 1.into()]);
            code.compute(untyped, "min.u32", [lower.into(), value.clone()])
        }
        // Adding bfloat16 takes a newer target than its atomic does.
        AtomicOp::Add if matches!(ty, Type::Bf16 | Type::Bf16x2) => return None,
        AtomicOp::Add if ty == Type::F32 => {
            // Global memory flushes subnormals, and shared memory keeps them.
            let sums = ["add.rn.f32", "add.rn.ftz.f32"].map(|spelling| combine(code, spelling).into());
            let is_shared = is_in_shared(access, code)?;
            code.compute(untyped, "selp.b32", sums.into_iter().chain([is_shared.into()]))
        }
        AtomicOp::Add if ty.is_float() => combine(code, &format!("add.rn.{ty}")),
        AtomicOp::Add => combine(code, &format!("add.{ty}")),
        AtomicOp::Min => combine(code, &format!("min.{ty}")),
        AtomicOp::Max => combine(code, &format!("max.{ty}")),
        AtomicOp::And => combine(code, &format!("and.{untyped}")),
        AtomicOp::Or => combine(code, &format!("or.{untyped}")),
        AtomicOp::Xor => combine(code, &format!("xor.{untyped}")),
    };
    Some(result.into())
}

fn is_in_shared(access: &Access, code: &mut Code) -> Option<Register> {
    match (access.space, &access.base) {
        (Space::Generic, &Base::Register(base)) => Some(code.compute(Type::Pred, "isspacep.shared", [base.into()])),
        (Space::Generic, _) => None,
        (space, _) => Some(code.compute(Type::Pred, "mov.pred", [i64::from(space == Space::Shared).into()])),
    }
}
