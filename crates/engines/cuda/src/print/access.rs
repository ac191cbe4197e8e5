//! Guarded loads, stores and atomics. No address reaches the hardware unless it is aligned and in memory that exists.

use lanewise_plan::{Access, AccessKind, Bounds, REFUSED};
use lanewise_ptx::op::{Memory, MemoryOp, Op, Order};
use lanewise_ptx::{Base, Instruction, Operand, Register, Space, Type};

use super::compute::{IN_ANY, spelt};
use super::function::Printer;
use super::offsets::offset_of;
use crate::placement::Placed;
use crate::records::{IN_CONSTANT, IN_GLOBAL, IN_LOCAL, IN_SHARED};

enum Guard {
    None,
    /// A range that is known now, which a few instructions test.
    Within(Placed),
    /// A caller's local, with the registers of its address and its size.
    Lent(Register, Register),
    /// A search of all the regions.
    Search,
}

fn region_kinds(space: Space) -> u64 {
    match space {
        Space::Generic => IN_ANY,
        Space::Global => IN_GLOBAL,
        Space::Shared => IN_SHARED,
        Space::Local => IN_LOCAL,
        Space::Const => IN_CONSTANT,
        Space::Param => 0,
    }
}

/// The kinds of region in which the hardware can make this access.
fn allowed_kinds(access: &Access, space: Space) -> u64 {
    region_kinds(space)
        & match access.kind {
            AccessKind::Load => IN_ANY,
            AccessKind::Store => IN_ANY & !IN_CONSTANT,
            AccessKind::Atomic if access.bytes > access.element_bytes() => IN_GLOBAL,
            AccessKind::Atomic => IN_GLOBAL | IN_SHARED,
            AccessKind::Barrier => IN_SHARED,
        }
}

/// Whether every state space takes this instruction's modifiers.
fn is_plain(instruction: &Instruction) -> bool {
    matches!(
        instruction.op(),
        Op::Memory(Memory {
            operation: MemoryOp::Load | MemoryOp::Store,
            space: Space::Generic,
            order: Order::Weak | Order::Volatile,
            has_hints: false,
            ..
        })
    )
}

impl Printer<'_> {
    fn guard_for(&self, bounds: &Bounds, allowed: u64) -> Guard {
        let launch = self.build.launch;
        let range = match bounds {
            Bounds::Proven if !self.build.is_moved || allowed & (IN_GLOBAL | IN_CONSTANT) == 0 => return Guard::None,
            &Bounds::Lent { start, bytes } => return Guard::Lent(start, bytes),
            Bounds::Variable { name, start, bytes } => self.placed(name).map(|whole| {
                let rest = whole.bytes.saturating_sub(*start);
                Placed { offset: whole.offset + start, bytes: bytes.unwrap_or(rest).min(rest), ..whole }
            }),
            Bounds::Argument { index, offset } => {
                let pointer = launch.pointer_in(*index as usize, *offset as usize);
                let found = pointer.and_then(|pointer| launch.allocation_at(pointer)).map(|at| &launch.allocations[at]);
                found.map(|found| Placed {
                    space: Space::Global,
                    offset: found.address,
                    bytes: found.bytes.len() as u64,
                })
            }
            Bounds::Proven | Bounds::Anywhere => None,
        };
        range.filter(|range| region_kinds(range.space) & allowed != 0).map_or(Guard::Search, Guard::Within)
    }

    /// Puts the address in `%a`, in the access's own space.
    fn load_access_address(&mut self, access: &Access, space: Space) {
        let offset = access.offset;
        match &access.base {
            Base::Register(base) if self.type_of(*base) == Type::B64 => emit!(self, "add.s64 %a, {base}, {offset};"),
            Base::Register(base) => emit!(self, "add.s32 %w, {base}, {offset};\ncvt.u64.u32 %a, %w;"),
            Base::Symbol(name) if let Some(placed) = self.placed(name) => {
                self.load_address("%a", placed, offset);
                if space == Space::Generic {
                    self.add_window("%a", placed.space);
                }
            }
            Base::Symbol(_) | Base::Absolute => emit!(self, "mov.u64 %a, {offset};"),
        }
    }

    /// Puts in `%t` how far past a range's start `%a` is.
    fn measure(&mut self, range: Placed, space: Space) {
        self.load_address("%t", range, 0);
        match (space, range.space) {
            (Space::Generic, Space::Shared) if self.build.has_clusters() => self.add_window("%t", Space::Shared),
            (Space::Generic, Space::Shared | Space::Local) => emit!(self, "cvta.{}.u64 %t, %t;", range.space.name()),
            (Space::Generic, _) => self.add_window("%t", range.space),
            _ => {}
        }
        emit!(self, "sub.u64 %t, %a, %t;");
    }

    /// Sets `%p` unless `%a`, which is `%t` past the range's start, is an aligned address of `bytes` bytes in it.
    fn test_range(&mut self, range: Placed, bytes: u64) {
        let skipped = range.offset.next_multiple_of(bytes) - range.offset;
        let Some(last) = range.bytes.checked_sub(skipped + bytes) else { return emit!(self, "mov.pred %p, 1;") };
        emit!(self, "sub.u64 %t, %t, {skipped};");
        // Frames are aligned to 16 bytes only, so a wider access cannot judge its alignment by its offset.
        if last >> 32 == 0 && bytes <= 16 {
            // Rotating brings the bits of a misalignment to the top, so that one comparison finds both faults.
            emit!(self, "mov.b64 {{%w, %x}}, %t;\nshf.r.wrap.b32 %w, %w, %w, {};", bytes.ilog2());
            emit!(self, "mov.b64 %t, {{%w, %x}};\nsetp.gt.u64 %p, %t, {};", last / bytes);
        } else {
            emit!(self, "setp.gt.u64 %p, %t, {last};\nand.b64 %t, %a, {};\nsetp.ne.or.u64 %p, %t, 0, %p;", bytes - 1);
        }
    }

    /// The same, for a generic address in `%a` and a range that only the running thread knows.
    fn test_lent(&mut self, start: Register, size: Register, bytes: u32) {
        emit!(self, "sub.u64 %t, %a, {start};\nsub.s32 %w, {size}, {bytes};\nsetp.lt.s32 %p, %w, 0;");
        emit!(self, "cvt.u64.u32 %u, %w;\nsetp.gt.or.u64 %p, %t, %u, %p;");
        emit!(self, "and.b64 %t, %a, {};\nsetp.ne.or.u64 %p, %t, 0, %p;", bytes - 1);
    }

    /// Looks for the generic address in `%u`. Sets `%p` if it is refused, and else `%real` to where it is.
    fn search(&mut self, bytes: u32, allowed: u64) {
        self.update_top();
        emit!(self, "call (%real), lw_find, (%u, {bytes}, {allowed}, %stack, %top);");
        emit!(self, "and.b64 %t, %u, {};\nsetp.ne.u64 %p, %t, 0;\nsetp.eq.or.u64 %p, %real, 0, %p;", bytes - 1);
    }

    fn load_generic(&mut self, space: Space) {
        emit!(self, "mov.u64 %u, %a;");
        self.add_window("%u", space);
    }

    pub fn access(&mut self, access: &Access, likely: Option<&Bounds>, is_proven: bool) {
        let mut space = access.space;
        let allowed = allowed_kinds(access, space);
        // Hopeful code may doubt a good access, which only costs a careful run.
        let guard =
            self.guard_for(likely.filter(|_| is_proven || self.is_hopeful()).unwrap_or(&access.bounds), allowed);
        match (&guard, &access.base) {
            (Guard::Within(range @ Placed { space: Space::Shared, .. }), &Base::Register(base))
                if self.offsets.space(base) == Some(space) && is_plain(&access.instruction) =>
            {
                emit!(self, "add.s64 %t, {}, {};", offset_of(base), access.offset);
                self.load_shared_start("%a");
                emit!(self, "add.u64 %a, %a, %t;\nsub.u64 %t, %t, {};", range.offset);
                space = Space::Shared;
            }
            (Guard::Within(range), _) => {
                self.load_access_address(access, space);
                self.measure(*range, space);
            }
            _ => self.load_access_address(access, space),
        }
        let mut address = "%a";
        let mut known_space = space;
        match guard {
            Guard::None => {}
            Guard::Within(range) => {
                if !is_proven {
                    self.test_range(range, access.bytes.into());
                }
                known_space = range.space;
            }
            Guard::Lent(start, size) => {
                self.test_lent(start, size, access.bytes);
                known_space = Space::Local;
            }
            Guard::Search => {
                self.load_generic(space);
                self.search(access.bytes, allowed);
            }
        }
        let is_guarded = match guard {
            Guard::None => false,
            Guard::Within(_) => !is_proven,
            Guard::Lent(..) | Guard::Search => true,
        };
        let is_predicated = is_guarded && self.is_hopeful();
        let after =
            (is_guarded && !is_predicated).then(|| self.branch_out("%p", |printer| printer.refuse(access, space)));
        self.load_generic(space);
        self.log_wide(access.address, "%u");
        self.survey_access(access, known_space, if let Guard::Within(range) = guard { Some(range) } else { None });
        if known_space == Space::Shared && self.build.has_clusters() {
            match guard {
                Guard::Search => emit!(self, "cvta.to.shared::cluster.u64 %a, %real;"),
                _ => self.add_rank("%a"),
            }
        } else if !matches!(known_space, Space::Shared | Space::Local) {
            address = if matches!(guard, Guard::Search) || self.build.is_moved { "%real" } else { "%u" };
            if self.build.is_moved && matches!(guard, Guard::Within(_)) {
                self.search(access.bytes, allowed);
            }
        }
        let instruction = self.aimed(&access.instruction, (space, known_space), address);
        if is_predicated {
            emit!(self, "or.pred %doubt, %doubt, %p;\n@!%p {instruction}");
            self.clear_results(access);
        } else {
            emit!(self, "{instruction}");
        }
        if let Some(after) = after {
            emit!(self, "{after}:");
        }
    }

    /// The instruction itself. Naming the space that a generic address is known to be in makes it faster.
    fn aimed(&mut self, original: &Instruction, (space, known_space): (Space, Space), address: &str) -> Instruction {
        let mut instruction = original.clone();
        let is_volatile = matches!(original.op(), Op::Memory(Memory { order: Order::Volatile, .. }));
        match (space, known_space) {
            (Space::Const, _) => instruction.move_to(Space::Global),
            (Space::Generic, Space::Global | Space::Const) if is_plain(original) => instruction.move_to(Space::Global),
            (Space::Generic, Space::Shared | Space::Local)
                if is_plain(original) && !(known_space == Space::Local && is_volatile) =>
            {
                emit!(self, "cvta.to.{}.u64 {address}, {address};", known_space.name());
                instruction.move_to(known_space);
            }
            (Space::Shared, _) if is_plain(original) => instruction.move_to(Space::Shared),
            _ => {}
        }
        // A loop around a wait must burn its fuel in good time.
        instruction.forbid_sleep();
        let bits = original.op().source_type().map_or(64, Type::bits);
        for operand in &mut instruction.operands {
            *operand = match operand {
                Operand::Address(..) => spelt(format!("[{address}]")),
                _ => self.value(operand, bits, 0),
            };
        }
        instruction
    }

    fn refuse(&mut self, access: &Access, space: Space) {
        self.load_generic(space);
        emit!(self, "or.b64 %t, %u, {};", REFUSED as i64);
        self.log_wide(access.address, "%t");
        emit!(self, "call lw_refuse, ({}, %u, {});", self.place(), access.bytes - 1);
        self.clear_results(access);
    }

    /// Where `%p` says that the access was refused.
    fn clear_results(&mut self, access: &Access) {
        for register in access.instruction.writes() {
            match self.type_of(register) {
                // Only an `mbarrier` wait writes a predicate.
                Type::Pred => emit!(self, "@%p mov.pred {register}, 1;"),
                Type::B8 => emit!(self, "mov.u32 %w, 0;\n@%p cvt.u8.u32 {register}, %w;"),
                Type::B128 => emit!(self, "mov.u64 %t, 0;\n@%p mov.b128 {register}, {{%t, %t}};"),
                ty => emit!(self, "@%p mov.{ty} {register}, 0;"),
            }
        }
    }

    pub fn peek(&mut self, value: Register, readable: Register, address: Register, bytes: u32) {
        emit!(self, "mov.u64 %u, {address};");
        self.search(bytes, IN_ANY);
        emit!(self, "not.pred {readable}, %p;\nmov.u64 %t, 0;\n@!%p ld.u{} %t, [%real];", 8 * bytes);
        emit!(self, "cvt.u{}.u64 {value}, %t;", self.type_of(value).bits());
    }
}
