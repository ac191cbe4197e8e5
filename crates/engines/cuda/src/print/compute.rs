//! Ordinary instructions. One is printed as it came, known or not, unless it names something that the placement moved.

use lanewise_ptx::{Base, Instruction, Operand, Space};
use lanewise_trace::EngineError;

use super::function::Printer;
use crate::placement::Placed;
use crate::records::{IN_CONSTANT, IN_GLOBAL, IN_LOCAL, IN_SHARED, KIND_STACK_OVERFLOW};

/// The fetches that lanewise can sample have become calls by now. The rest would give the hardware handles to nothing.
const TEXTURE_OPCODES: [&str; 7] = ["tex", "tld4", "txq", "suld", "sust", "sured", "suq"];
/// These name an address, and touch nothing at it that a kernel can see.
const HINT_OPCODES: [&str; 4] = ["prefetch", "prefetchu", "applypriority", "discard"];

pub const IN_ANY: u64 = IN_GLOBAL | IN_CONSTANT | IN_SHARED | IN_LOCAL;

/// An operand that is printed just as it is given.
pub fn spelt(text: impl Into<String>) -> Operand {
    Operand::Special(text.into())
}

impl Printer<'_> {
    pub fn placed(&self, name: &str) -> Option<Placed> {
        let placement = self.build.placement;
        placement.frames[self.id.index()].locals.get(name).or(placement.variables.get(name)).copied()
    }

    /// Puts an address in a variable's own space in a register of 64 bits.
    pub fn load_address(&mut self, register: &str, placed: Placed, offset: i64) {
        let offset = (placed.offset as i64).wrapping_add(offset);
        match placed.space {
            Space::Shared => emit!(self, "mov.u64 {register}, lw_shared;\nadd.s64 {register}, {register}, {offset};"),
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
        let (wide, narrow) = (format!("%wide{scratch}"), format!("%narrow{scratch}"));
        match operand {
            Operand::Symbol(name, offset) => match self.placed(name) {
                Some(placed) => self.load_address(&wide, placed, *offset),
                None => emit!(self, "mov.u64 {wide}, {};", placement.functions.get(name).copied().unwrap_or(0)),
            },
            Operand::Special(name) => {
                return match name.as_str() {
                    "%dynamic_smem_size" => Operand::Int(self.build.launch.dynamic_shared_bytes.into()),
                    "%envreg1" if placement.uses.grid_sync => Operand::Int((placement.workspace.start >> 32) as i64),
                    "%envreg2" => Operand::Int((placement.workspace.start as u32).into()),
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
        let is_moved = self.build.is_moved && matches!(space, Space::Generic | Space::Global);
        match base {
            Base::Symbol(name) if let Some(placed) = self.placed(name) => {
                self.load_address(&wide, placed, offset);
                if space == Space::Generic {
                    self.add_window(&wide, placed.space);
                }
            }
            Base::Register(register) if is_moved => emit!(self, "add.s64 {wide}, {register}, {offset};"),
            _ => return Operand::Address(base.clone(), offset),
        }
        if is_moved {
            emit!(self, "mov.u64 %t, {wide};\ncall ({wide}), lw_find, (%t, 1, {IN_ANY}, %stack, %top);");
        }
        spelt(format!("[{wide}]"))
    }

    pub fn relocated(&mut self, instruction: &Instruction) -> Instruction {
        let mut relocated = instruction.clone();
        let bits = instruction.types().last().map_or(64, |ty| ty.bits());
        // An instruction with two addresses, as a copy has, names their spaces in the same order.
        let names_space = |modifier: &String| Space::from_name(modifier.split("::").next()?);
        let mut spaces = instruction.modifiers.iter().filter_map(names_space);
        let (mut space, mut scratch) = (Space::Generic, 0);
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

    pub fn compute(&mut self, instruction: &Instruction) -> Result<(), EngineError> {
        let opcode = instruction.opcode.as_str();
        if TEXTURE_OPCODES.contains(&opcode) {
            return Err(self.unsupported(format!("the texture instruction `{opcode}`")));
        }
        if HINT_OPCODES.contains(&opcode) {
            return Ok(());
        }
        self.keep_offset(instruction);
        let instruction = self.relocated(instruction);
        let placement = self.build.placement;
        let constants = &placement.constants;
        match (opcode, instruction.space(), &instruction.operands[..]) {
            // Constants lie in global memory, which leaves the hardware's constant bank to the probes.
            ("cvta", Space::Const, [to, from]) => {
                emit!(
                    self,
                    "{}.u64 {to}, {from}, {};",
                    if instruction.has("to") { "sub" } else { "add" },
                    constants.start
                );
            }
            ("isspacep", Space::Const, [holds, address]) => {
                emit!(self, "sub.u64 %t, {address}, {};", constants.start);
                emit!(self, "setp.lt.u64 {holds}, %t, {};", constants.end - constants.start);
            }
            ("alloca", _, [address, bytes, ..]) => {
                emit!(self, "mov.u64 %t, {bytes};\nsub.u32 %w, {}, %top;\ncvt.u64.u32 %u, %w;", placement.stack_bytes);
                emit!(self, "setp.gt.u64 %p, %t, %u;");
                self.fail_if("%p", KIND_STACK_OVERFLOW);
                emit!(self, "cvt.u64.u32 %u, %top;\nadd.u64 {address}, %stack, %u;\ncvt.u32.u64 %w, %t;");
                emit!(self, "add.u32 %w, %w, {};\nadd.u32 %top, %top, %w;", placement.stack_align - 1);
                emit!(self, "and.b32 %top, %top, -{};", placement.stack_align);
            }
            ("stacksave", _, [saved]) => emit!(self, "cvt.u64.u32 {saved}, %top;"),
            ("stackrestore", _, [saved]) => emit!(self, "cvt.u32.u64 %w, {saved};\nmin.u32 %top, %top, %w;"),
            _ => emit!(self, "{instruction}"),
        }
        Ok(())
    }
}
