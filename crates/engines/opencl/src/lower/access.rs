//! Lowers loads, stores and atomics. The guard turns the kernel's address into a place on the device, so nothing
//! outside a region can be touched, whatever the kernel computes.

use lanewise_plan::{Access, AccessKind, Bounds, FRAME};
use lanewise_ptx::op::{AtomicOp, Order};
use lanewise_ptx::{Base, Instruction, Register, Space, Type};
use lanewise_trace::Owner;

use super::array_of;
use super::function::Writer;
use super::operand::exact_type;

/// A run of addresses, and where it is on the device. In the stack, both count from the frame's base.
#[derive(Clone, Copy)]
struct Extent {
    space: Space,
    start: u64,
    bytes: u64,
    offset: u64,
}

/// The spaces that an access may touch. A `__constant` argument points into an allocation.
fn spaces(space: Space, kind: AccessKind) -> Vec<Space> {
    let mut spaces = match space {
        Space::Generic => vec![Space::Global, Space::Const, Space::Shared, Space::Local],
        Space::Const => vec![Space::Global, Space::Const],
        own => vec![own],
    };
    spaces.retain(|&space| match kind {
        AccessKind::Load => true,
        AccessKind::Store => space != Space::Const,
        AccessKind::Atomic | AccessKind::Barrier => matches!(space, Space::Global | Space::Shared),
    });
    spaces
}

impl Writer<'_> {
    fn region(&self, owner: &Owner) -> Option<Extent> {
        let (region, offset) = self.context.memory.find(owner)?;
        let start = region.addresses.start;
        let end = region.addresses.end;
        Some(Extent { space: region.space, start, bytes: end - start, offset })
    }

    fn variable(&self, name: &str) -> Option<Extent> {
        if name != FRAME {
            return self.region(&Owner::Variable(name.into()));
        }
        let start = self.context.memory.layout.local_window.start;
        Some(Extent { space: Space::Local, start, bytes: self.routine.frame_bytes.into(), offset: 0 })
    }

    /// `None` when the access may go anywhere.
    fn extent(&self, bounds: &Bounds, base: &Base) -> Option<Extent> {
        match (bounds, base) {
            (Bounds::Proven, Base::Symbol(name)) => self.variable(name),
            (Bounds::Variable { name, start, bytes }, _) => self.variable(name).map(|whole| {
                let bytes = bytes.unwrap_or(u64::MAX).min(whole.bytes.saturating_sub(*start));
                Extent { start: whole.start + start, bytes, offset: whole.offset + start, ..whole }
            }),
            (Bounds::Argument { index, offset }, _) => self.region(&Owner::LocalArgument(*index)).or_else(|| {
                let launch = self.context.job.launch;
                let allocation = launch.allocation_at(launch.pointer_in(*index as usize, *offset as usize)?)?;
                self.region(&Owner::Allocation(allocation as u32))
            }),
            (Bounds::Proven | Bounds::Anywhere | Bounds::Lent { .. }, _) => None,
        }
    }

    /// The expression for the `Place` of `address`, wherever that is.
    fn search(&self, bytes: u32, spaces: &[Space]) -> String {
        let arrays: String = spaces.iter().map(|&space| format!(" | {}", array_of(space))).collect();
        format!("anywhere(address, {bytes}, NOWHERE{arrays}, {})", self.live_bytes())
    }

    /// The same for an access, with as little work as its bounds allow.
    fn place(&mut self, access: &Access, likely: Option<&Bounds>, is_proven: bool) -> String {
        let bytes = access.bytes;
        let spaces = spaces(access.space, access.kind);
        if let Bounds::Lent { start, bytes: size } = access.bounds {
            let start = self.note(start, false);
            let size = self.note(size, false);
            return format!("within(address, {bytes}, PRIVATE, {start}, {size}, {start} - LOCAL_WINDOW)");
        }
        let Some(extent) = self.extent(likely.unwrap_or(&access.bounds), &access.base) else {
            return self.search(bytes, &spaces);
        };
        let array = if spaces.contains(&extent.space) { array_of(extent.space) } else { "NOWHERE" };
        let base = if extent.space == Space::Local { "base + " } else { "" };
        let [start, offset] = [extent.start, extent.offset].map(|number| format!("({base}{number:#x}ul)"));
        let within = format!("within(address, {bytes}, {array}, {start}, {}ul, {offset})", extent.bytes);
        match likely {
            _ if is_proven => format!("place({array}, address - {start} + {offset})"),
            Some(_) => format!("{within}.array != NOWHERE ? {within} : {}", self.search(bytes, &spaces)),
            None => within,
        }
    }

    /// Opens a block in which `address` is at the `Place` named `found`.
    fn locate(&mut self, address: &str, found: &str) {
        self.line(format!("{{ ulong address = {address}; Place found = {found};"));
    }

    pub fn access(&mut self, access: &Access, likely: Option<&Bounds>, is_proven: bool) -> Option<()> {
        let Access { instruction, bytes, .. } = access;
        let address = match &access.base {
            Base::Register(register) => {
                format!(
                    "{} + {:#x}ul",
                    self.note(*register, false),
                    self.context.memory.layout.generic(access.space, access.offset as u64)
                )
            }
            Base::Symbol(name) => self.address_of(name, access.offset, true)?,
            Base::Absolute => {
                format!("{:#x}ul", self.context.memory.layout.generic(access.space, access.offset as u64))
            }
        };
        let found = self.place(access, likely, is_proven);
        self.locate(&address, &found);
        self.line(format!("bool is_allowed = guard(s, {}, address, {bytes}, found);", self.key()));
        self.survey_access(
            access,
            self.extent(&access.bounds, &access.base).map(|extent| (extent.space, extent.start)),
        );
        self.append_wide("is_allowed ? address : address | REFUSED");

        let ty = Some(access.element_type()).filter(|ty| ty.bits() <= 64)?;
        let is_volatile = access.order().0 != Order::Weak;
        let accessor = format!("{}{}", if is_volatile { "_volatile" } else { "" }, ty.bits());
        let offsets = (0..).step_by(ty.bytes() as usize);
        match access.kind {
            AccessKind::Load => {
                for (offset, into) in offsets.zip(instruction.operands.first()?.elements()) {
                    self.write_loaded(into, ty, &format!("is_allowed ? load{accessor}(s, found, {offset}) : 0"))?;
                }
            }
            AccessKind::Store => {
                for (offset, from) in offsets.zip(instruction.operands.get(1)?.elements()) {
                    let bits = self.bits(from, ty)?;
                    self.line(format!("if (is_allowed) store{accessor}(s, found, {offset}, {bits});"));
                }
            }
            AccessKind::Atomic => self.atomic(instruction, access.atomic_op()?, ty)?,
            AccessKind::Barrier => return None,
        }
        self.line("}");
        Some(())
    }

    fn atomic(&mut self, instruction: &Instruction, op: AtomicOp, ty: Type) -> Option<()> {
        let operation = match op {
            _ if ty.is_float() || ty.bits() < 32 => return None,
            AtomicOp::Exchange => "xchg",
            AtomicOp::CompareAndSwap => "cmpxchg",
            AtomicOp::Add => "add",
            AtomicOp::Min => "min",
            AtomicOp::Max => "max",
            AtomicOp::And => "and",
            AtomicOp::Or => "or",
            AtomicOp::Xor => "xor",
            AtomicOp::Increment | AtomicOp::Decrement => return None,
        };
        let values = instruction.operands[2..]
            .iter()
            .map(|operand| self.read(operand, ty))
            .collect::<Option<Vec<_>>>()?
            .join(", ");
        let prefix = if ty.bits() == 64 { "atom" } else { "atomic" };
        let name = exact_type(ty);
        let on = |space, array| {
            format!("{prefix}_{operation}((volatile {space} {name} *)(s->{array} + found.at), {values})")
        };
        let old =
            format!("!is_allowed ? 0 : found.array == SHARED ? {} : {}", on("local", "shared"), on("global", "memory"));
        self.line(format!("{name} old = {old};"));
        self.write(&instruction.operands[0], ty, "old")
    }

    pub fn peek(&mut self, value: Register, readable: Register, address: Register, bytes: u32) -> Option<()> {
        let address = self.note(address, false);
        self.locate(&address, &self.search(bytes, &spaces(Space::Generic, AccessKind::Load)));
        self.write_bits(&value.into(), &format!("found.array != NOWHERE ? load{}(s, found, 0) : 0", 8 * bytes))?;
        self.write_bits(&readable.into(), "found.array != NOWHERE")?;
        self.line("}");
        Some(())
    }
}
