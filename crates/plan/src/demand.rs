//! Rules of the language that the hardware does not enforce, and the probes for those that need no source types.

use lanewise_ptx::op::{IntegerOp, Op};
use lanewise_ptx::{Base, Instruction, Operand, Register, Space, Type, Variable};
use serde::{Deserialize, Serialize};

use crate::draft::{Draft, Kind};
use crate::{Action, Call, Callee, Code, Part, Passed, instruction, value};

/// An optimiser keeps smaller objects in registers, so only these surely take stack.
const MIN_STACKED_BYTES: usize = 64;
const RETURN_ADDRESS_BYTES: usize = 8;

/// Each says what value its fault carries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Demand {
    /// An integer is not divided by zero. No value.
    Divisor,
    /// A row of `ldmatrix` or `stmatrix` begins at a multiple of 16 bytes. Its generic address.
    AlignedRow,
    /// An index stays inside the array member that `path` names. The index.
    MemberIndex { path: String, length: u64 },
    /// Recursion fits the program's stack. The least that it takes, in bytes.
    Stack,
    /// A tensor copy has a tiled map of its own rank, with no interleaving. The map's generic address.
    TensorMap,
}

impl Demand {
    pub fn is_error(&self) -> bool {
        !matches!(self, Self::MemberIndex { .. } | Self::Stack)
    }
}

pub fn guard_divisions(draft: &mut Draft) {
    draft.insert_before(|action, code| {
        let Action::Compute(instruction) = action else { return };
        if let (Op::Integer(IntegerOp::Div | IntegerOp::Rem, ty), [_, divisor]) =
            (instruction.op(), instruction.sources())
            && !matches!(divisor, Operand::Int(literal) if *literal != 0)
        {
            let holds = value!(code, Pred, "setp.ne.{ty}", divisor, 0);
            let nothing = value!(code, B64, "mov.b64", 0);
            code.require(holds, Demand::Divisor, nothing);
        }
    });
}

fn depth_parameter() -> Variable {
    Variable::bytes_in(Space::Param, "stack$used", 8, 8)
}

/// Hands each recursive call the least stack that the calls above it take in an optimised build.
pub fn guard_recursion(drafts: &mut [Draft]) {
    let counts: Vec<bool> =
        drafts.iter().map(|draft| draft.function.is_recursive && !draft.function.is_address_taken).collect();
    let is_counted = |call: &Call| matches!(call.callee, Callee::Function(id) if counts[id.index()]);
    for (draft, &is_counting) in drafts.iter_mut().zip(&counts) {
        let used = is_counting.then(|| receive_depth(draft));
        draft.insert_before(|action, code| {
            if let (Action::Call(call), Some(used)) = (action, used)
                && is_counted(call)
            {
                require_room(used, code);
            }
        });
        for item in &mut draft.items {
            if let Kind::Action(Action::Call(call)) = &mut item.kind
                && is_counted(call)
            {
                let part = Part { offset: 0, ty: Type::B64, operand: used.map_or(Operand::Int(0), Operand::from) };
                call.arguments.push(Passed { declaration: depth_parameter(), parts: vec![part] });
            }
        }
    }
}

/// Gives the register that holds the stack in use, this call's own included.
fn receive_depth(draft: &mut Draft) -> Register {
    let sizes = draft.function.objects.iter().map(|object| object.bytes.len());
    let own_bytes = RETURN_ADDRESS_BYTES + sizes.filter(|&bytes| bytes >= MIN_STACKED_BYTES).sum::<usize>();
    let parameter = depth_parameter();
    let used = draft.register(Type::B64);
    let code: [Instruction; 2] = [
        instruction!("ld.param.b64", used, Operand::Address(Base::Symbol(parameter.name.clone()), 0)),
        instruction!("add.s64", used, used, own_bytes as i64),
    ];
    draft.prepend(code);
    draft.function.parameters.push(parameter);
    used
}

fn require_room(used: Register, code: &mut Code) {
    let narrow = code.special("%stack_limit");
    let limit = value!(code, B64, "cvt.u64.u32", narrow);
    let holds = value!(code, Pred, "setp.le.u64", used, limit);
    code.require(holds, Demand::Stack, used);
}
