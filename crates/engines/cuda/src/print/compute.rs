//! Ordinary instructions. One is printed as it came, known or not, unless it names something that the placement moved.

use lanewise_plan::FRAME;
use lanewise_ptx::op::{AddressOp, Op, Special, StackOp};
use lanewise_ptx::{Base, Instruction, Operand, Space};

use super::function::Printer;
use crate::placement::Placed;
use crate::records::{IN_CONSTANT, IN_GLOBAL, IN_LOCAL, IN_SHARED, KIND_STACK_OVERFLOW};

pub const IN_ANY: u64 = IN_GLOBAL | IN_CONSTANT | IN_SHARED | IN_LOCAL;

/// An operand that is printed just as it is given.
pub fn spelt(text: impl Into<String>) -> Operand {
    Operand::Special(text.into())
}

impl Printer<'_> {
    pub fn placed(&self, name: &str) -> Option<Placed> {
        if name == FRAME {
            return Some(Placed { space: Space::Local, offset: 0, bytes: self.routine.frame_bytes.into() });
        }
        self.build.placement.variables.get(name).copied()
    }

    /// Puts an address in a variable's own space in a register of 64 bits.
    pub fn load_address(&mut self, register: &str, placed: Placed, offset: i64) {
        let offset = (placed.offset as i64).wrapping_add(offset);
        match placed.space {
            Space::Shared => {
                self.load_shared_start(register);
                emit!(self, "add.s64 {register}, {register}, {offset};");
            }
            Space::Local => emit!(self, "add.s64 {register}, %frame, {offset};"),
            _ => emit!(self, "mov.u64 {register}, {offset};"),
        }
    }

    /// Makes the address in a register generic. Adding the window, unlike `cvta`, keeps a wild address wild.
    pub fn add_window(&mut self, register: &str, space: Space) {
        let anchor = match space {
            Space::Shared => "mov.u64 %wide3, lw_shared;",
            Space::Local => "mov.u64 %wide3, %stack;",
            Space::Const => {
                return emit!(self, "add.u64 {register}, {register}, {};", self.build.placement.constants.start);
            }
            Space::Generic | Space::Global | Space::Param => return,
        };
        emit!(self, "{anchor}\nsub.u64 {register}, {register}, %wide3;\ncvta.{}.u64 %wide3, %wide3;", space.name());
        emit!(self, "add.u64 {register}, {register}, %wide3;");
    }

    /// The operand as the driver must see it. A symbol's address goes in the scratch register numbered `scratch`.
    pub fn value(&mut self, operand: &Operand, bits: u32, scratch: usize) -> Operand {
        let placement = self.build.placement;
        let wide = format!("%wide{scratch}");
        let narrow = format!("%narrow{scratch}");
        match operand {
            Operand::Symbol(name, offset) => match self.placed(name) {
                Some(placed) => self.load_address(&wide, placed, *offset),
                None => emit!(self, "mov.u64 {wide}, {};", placement.functions.get(name).copied().unwrap_or(0)),
            },
            Operand::Special(_) => {
                return match operand.special() {
                    Some(Special::DynamicSharedBytes) => Operand::Int(self.build.launch.dynamic_shared_bytes.into()),
                    Some(Special::StackLimit) => Operand::Int(self.build.launch.stack_limit().into()),
                    Some(Special::GridWorkspaceHigh | Special::GridWorkspaceLow) if !self.build.launch.cooperative => {
                        Operand::Int(0)
                    }
                    Some(Special::GridWorkspaceHigh) if placement.uses.grid_sync => {
                        Operand::Int((placement.workspace.start >> 32) as i64)
                    }
                    Some(Special::GridWorkspaceLow) => Operand::Int((placement.workspace.start as u32).into()),
                    _ => operand.clone(),
                };
            }
            _ => return operand.clone(),
        }
        if bits == 64 {
            return spelt(wide);
        }
        emit!(self, "cvt.u32.u64 {narrow}, {wide};");
        spelt(narrow)
    }

    /// The address of an instruction that has no guard of its own.
    fn unguarded_address(&mut self, base: &Base, offset: i64, space: Space, scratch: usize) -> Operand {
        let wide = format!("%wide{scratch}");
        let is_moved = self.build.is_moved && matches!(space, Space::Generic | Space::Global)
            || self.build.has_clusters() && space == Space::Generic;
        let needs_rank = self.build.has_clusters() && space == Space::Shared;
        match base {
            Base::Symbol(name) if let Some(placed) = self.placed(name) => {
                self.load_address(&wide, placed, offset);
                if space == Space::Generic {
                    self.add_window(&wide, placed.space);
                }
            }
            Base::Register(register) if is_moved || needs_rank => {
                emit!(
                    self,
                    "cvt.u64.u{} {wide}, {register};\nadd.s64 {wide}, {wide}, {offset};",
                    self.type_of(*register).bits()
                );
            }
            _ => return Operand::Address(base.clone(), offset),
        }
        if needs_rank {
            self.add_rank(&wide);
        }
        if is_moved {
            self.update_top();
            emit!(self, "mov.u64 %t, {wide};\ncall ({wide}), lw_find, (%t, 1, {IN_ANY}, %stack, %top);");
        }
        spelt(format!("[{wide}]"))
    }

    pub fn relocated(&mut self, instruction: &Instruction) -> Instruction {
        let mut relocated = instruction.clone();
        let bits = instruction.op().source_type().map_or(64, |ty| ty.bits());
        let mut spaces = instruction.op().spaces().into_iter();
        let mut space = Space::Generic;
        let mut scratch = 0;
        for operand in &mut relocated.operands {
            operand.visit_mut(&mut |leaf| {
                let new = match &*leaf {
                    Operand::Address(base, offset) => {
                        space = spaces.next().unwrap_or(space);
                        self.unguarded_address(base, *offset, space, scratch % 3)
                    }
                    other => self.value(other, bits, scratch % 3),
                };
                scratch += usize::from(new != *leaf);
                *leaf = new;
            });
        }
        relocated
    }

    pub fn compute(&mut self, instruction: &Instruction) {
        if let Some((word, parameter, offset)) = instruction.parameter_word() {
            return emit!(self, "mov.u64 %t, {parameter};\nadd.u64 %t, %t, {offset};\nld.param.b32 {word}, [%t];");
        }
        self.keep_offset(instruction);
        let instruction = self.relocated(instruction);
        if let (Op::Address(op), [to, from], true) =
            (instruction.op(), &instruction.operands[..], self.build.has_clusters())
            && self.address_in_cluster(op, to, from)
        {
            return;
        }
        let placement = self.build.placement;
        let constants = &placement.constants;
        match (instruction.op(), &instruction.operands[..]) {
            // Constants lie in global memory, which leaves the hardware's constant bank to the probes.
            (Op::Address(AddressOp::ToGeneric(Space::Const, _)), [to, from]) => {
                emit!(self, "add.u64 {to}, {from}, {};", constants.start);
            }
            (Op::Address(AddressOp::FromGeneric(Space::Const, _)), [to, from]) => {
                emit!(self, "sub.u64 {to}, {from}, {};", constants.start);
            }
            (Op::Address(AddressOp::IsIn(Space::Const)), [holds, address]) => {
                emit!(self, "sub.u64 %t, {address}, {};", constants.start);
                emit!(self, "setp.lt.u64 {holds}, %t, {};", constants.end - constants.start);
            }
            (Op::Stack(StackOp::Allocate), [address, bytes, ..]) => {
                emit!(self, "mov.u64 %t, {bytes};\nsub.u32 %w, {}, %top;\ncvt.u64.u32 %u, %w;", placement.stack_bytes);
                emit!(self, "setp.gt.u64 %p, %t, %u;");
                self.fail_if("%p", KIND_STACK_OVERFLOW);
                emit!(self, "cvt.u64.u32 %u, %top;\nadd.u64 {address}, %stack, %u;\ncvt.u32.u64 %w, %t;");
                emit!(self, "add.u32 %w, %w, {};\nadd.u32 %top, %top, %w;", placement.stack_align - 1);
                emit!(self, "and.b32 %top, %top, -{};", placement.stack_align);
            }
            (Op::Stack(StackOp::Save), [saved]) => emit!(self, "cvt.u64.u32 {saved}, %top;"),
            (Op::Stack(StackOp::Restore), [saved]) => emit!(self, "cvt.u32.u64 %w, {saved};\nmin.u32 %top, %top, %w;"),
            (Op::Hint, _) => {}
            _ => emit!(self, "{instruction}"),
        }
    }
}
