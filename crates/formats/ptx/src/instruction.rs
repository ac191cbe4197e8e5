//! An instruction: its spelling, decoded once, and the registers that it reads and writes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::op::{Barrier, Control, GroupMatrix, Memory, Op, StackOp, WarpOp};
use crate::{Base, Guard, Operand, Register, Space, Type};

/// A real program has a few hundred spellings, and a damaged file may have any number.
const MAX_REMEMBERED: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
struct Decoded {
    spelling: Box<str>,
    op: Op,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Spelt", into = "Spelt")]
pub struct Instruction {
    pub guard: Option<Guard>,
    decoded: Arc<Decoded>,
    pub operands: Vec<Operand>,
}

/// Files hold the spelling, so that what is stored does not change when the decoder learns more.
#[derive(Serialize, Deserialize)]
struct Spelt {
    guard: Option<Guard>,
    opcode: String,
    modifiers: Vec<String>,
    operands: Vec<Operand>,
}

impl From<Spelt> for Instruction {
    fn from(Spelt { guard, opcode, modifiers, operands }: Spelt) -> Self {
        let spelling = modifiers.iter().fold(opcode, |text, modifier| text + "." + modifier);
        Self::new(&spelling, operands).guarded_by(guard)
    }
}

impl From<Instruction> for Spelt {
    fn from(Instruction { guard, decoded, operands }: Instruction) -> Self {
        let mut words = decoded.spelling.split('.').map(str::to_owned);
        Self { guard, opcode: words.next().unwrap_or_default(), modifiers: words.collect(), operands }
    }
}

fn decode(spelling: &str) -> Arc<Decoded> {
    thread_local!(static REMEMBERED: RefCell<HashMap<Box<str>, Arc<Decoded>>> = RefCell::default());
    REMEMBERED.with_borrow_mut(|remembered| {
        if let Some(decoded) = remembered.get(spelling) {
            return decoded.clone();
        }
        if remembered.len() == MAX_REMEMBERED {
            remembered.clear();
        }
        let decoded = Arc::new(Decoded { spelling: spelling.into(), op: Op::decode(spelling) });
        remembered.insert(spelling.into(), decoded.clone());
        decoded
    })
}

impl Instruction {
    /// `spelling` is the opcode with its modifiers: `add.s32`.
    pub fn new(spelling: &str, operands: impl IntoIterator<Item = Operand>) -> Self {
        Self { guard: None, decoded: decode(spelling), operands: operands.into_iter().collect() }
    }

    pub fn guarded_by(self, guard: Option<Guard>) -> Self {
        Self { guard, ..self }
    }

    pub fn op(&self) -> Op {
        self.decoded.op
    }

    /// For printing and for messages. Anything else asks [`Self::op`].
    pub fn spelling(&self) -> &str {
        &self.decoded.spelling
    }

    /// Whether the first operand is written.
    pub fn has_destination(&self) -> bool {
        match self.decoded.op {
            Op::Barrier(Barrier { reduction, .. }) => reduction.is_some(),
            Op::Control(Control::Call) => matches!(self.operands.first(), Some(Operand::List(_))),
            Op::Control(_)
            | Op::Timing
            | Op::Hint
            | Op::Stack(StackOp::Restore)
            | Op::Warp(WarpOp::Sync)
            | Op::WorkGroup(_) => false,
            _ => matches!(
                self.operands.first(),
                Some(Operand::Register(_) | Operand::Vector(_) | Operand::Pair(..) | Operand::Sink)
            ),
        }
    }

    /// Whether the first operand is read as well as written, as it may be in an opaque instruction.
    pub fn updates_destination(&self) -> bool {
        matches!(self.decoded.op, Op::GroupMatrix(GroupMatrix::Product(_)) | Op::Opaque(_))
    }

    /// The operands after the destination.
    pub fn sources(&self) -> &[Operand] {
        &self.operands[usize::from(self.has_destination())..]
    }

    pub fn writes(&self) -> Vec<Register> {
        if self.has_destination() { self.operands[0].registers() } else { Vec::new() }
    }

    /// The registers that its sources name; the guard is not among them.
    pub fn reads(&self) -> Vec<Register> {
        self.sources().iter().flat_map(Operand::registers).collect()
    }

    /// The first operand that is an address.
    pub fn address(&self) -> Option<(&Base, i64)> {
        self.operands.iter().find_map(|operand| match operand {
            Operand::Address(base, offset) => Some((base, *offset)),
            _ => None,
        })
    }

    /// For `ld.param` and `st.param`: the parameter, and the offset, type and operand of each element.
    pub fn parameter_parts(&self) -> Option<(&str, impl Iterator<Item = (u32, Type, &Operand)>)> {
        let Op::Memory(Memory { space: Space::Param, ty, .. }) = self.decoded.op else { return None };
        let (Base::Symbol(name), offset) = self.address().filter(|_| self.operands.len() == 2)? else { return None };
        let part = move |(index, operand): (u32, _)| ((offset as u32).wrapping_add(index * ty.bytes()), ty, operand);
        Some((name, (0..).zip(self.data()?.elements()).map(part)))
    }

    /// For lanewise's own `ld.param.b32 word, [parameter], offset`, which reads a kernel's parameter in a loop.
    pub fn parameter_word(&self) -> Option<(&Operand, &str, &Operand)> {
        match (self.decoded.op, &self.operands[..]) {
            (
                Op::Memory(Memory { space: Space::Param, .. }),
                [word, Operand::Address(Base::Symbol(name), 0), offset],
            ) => Some((word, name, offset)),
            _ => None,
        }
    }

    /// The registers that a load or an atomic fills, or the values that a store takes.
    pub fn data(&self) -> Option<&Operand> {
        self.operands.get(usize::from(self.decoded.op.is_store()))
    }
}
