//! The steps of a planned function. What an engine must do for each is written on it.
//!
//! A plan is simpler than the PTX that it came from:
//! - Only a jump has a guard.
//! - Memory is touched only by an [`Access`], a [`Probe::Peek`], `wmma.load` and `wmma.store`, `tex`, and the
//!   external functions. Every asynchronous copy, `ldmatrix`, `stmatrix` and `red` has become ordinary accesses, which
//!   complete at once. A [`Note`] tells the checks when the program may first rely on that.
//! - A block has the same shared addresses whatever its rank in a cluster. See [`PEER_SHIFT`] for those of the others.
//! - No parameter has its address taken. `ld.param [name+n]` and `st.param [result+n]` are [`Action::Compute`].
//! - A float `add`, `sub` or `mul` always names its rounding, so that no driver fuses it.

use lanewise_ptx::op::{
    AsyncCopy, AtomicOp, Effects, GroupMatrix, MbarrierOp, Memory, MemoryOp, Op, Order, Scope, Shuffle, WarpOp,
    WorkGroupOp,
};
use lanewise_ptx::{Base, Guard, Instruction, Operand, Register, Space, Type, Variable};
use serde::{Deserialize, Serialize};

#[cfg(doc)]
use crate::GroupProduct;
use crate::{Demand, FunctionId, Note, SegmentId, Site, Slot, StopId};

/// Set in the logged address of an access that its guard refused. Only the bits below it tell where.
pub const REFUSED: u64 = 1 << 63;

/// How many barriers a block has.
pub const BARRIERS: u32 = 16;

/// A shared address in another block of the cluster has that block's rank plus one in the bits from here up.
pub const PEER_SHIFT: u32 = 24;

/// Unique in its function, and less than the function's `n_labels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub site: Site,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Label(Label),
    Jump {
        guard: Option<Guard>,
        target: Label,
    },
    /// `brx.idx`. An index past the end is a trap.
    Switch {
        index: Operand,
        targets: Vec<Label>,
    },
    Call(Call),
    /// In the entry, this ends the thread.
    Return,
    Exit,
    /// Ends the thread, with a fault.
    Trap,
    /// Any instruction that needs no guard and waits for no other thread, whether or not lanewise knows its opcode.
    Compute(Instruction),
    Access(Access),
    Sync(Sync),
    Probe(Probe),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Passed>,
    pub result: Option<Passed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Callee {
    Function(FunctionId),
    /// Through a function's address. One that is not a function with `is_address_taken` is a trap.
    Pointer(Register),
    /// One of the plan's `externals`: `vprintf`, `__assertfail`, `malloc`, `free`, or an OpenCL builtin.
    External(String),
}

/// One argument or result, as the `st.param` or `ld.param` instructions that fill or empty it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passed {
    pub declaration: Variable,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub offset: u32,
    pub ty: Type,
    /// Never a vector. In a result it is a register, which may be wider than `ty`.
    pub operand: Operand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessKind {
    /// `ld` and `ldu`
    Load,
    /// `st`
    Store,
    /// `atom`
    Atomic,
    /// `mbarrier`, whose eight bytes only the hardware can read.
    Barrier,
}

/// What the address derives from, and so what the access must stay inside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bounds {
    /// Known to be inside and aligned: needs no guard.
    Proven,
    /// Part of a variable of the module or of this function: a shared array, or one variable of a local frame.
    /// `bytes` is absent for dynamic shared memory, which the launch sizes.
    Variable { name: String, start: u64, bytes: Option<u64> },
    /// The allocation that the pointer at this byte of this kernel argument is in (`Launch::allocation_at`), or the
    /// `__local` buffer that the argument is. Where it is neither, this is the same as `Anywhere`.
    Argument { index: u32, offset: u32 },
    /// Any one region of the layout that suits the access's space, or the thread's live local frames.
    Anywhere,
    /// A local variable of a caller. The registers hold its generic address, and its size in 32 bits.
    /// Only a generic load or store has these bounds.
    Lent { start: Register, bytes: Register },
}

/// A guarded load, store or atomic. One that is misaligned, out of its bounds or a write to constant memory is a
/// fault: it touches nothing, its destinations become zero, and the thread goes on. The one exception is a refused
/// `mbarrier` wait, which yields true, so that no thread spins on it.
///
/// Before anything else, a traced thread appends the generic address in two words, with [`REFUSED`] set if it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub instruction: Instruction,
    pub kind: AccessKind,
    pub space: Space,
    pub base: Base,
    pub offset: i64,
    /// The size of the whole access, and the alignment that it needs.
    pub bytes: u32,
    pub bounds: Bounds,
    pub address: Slot,
    /// Where the probes that follow log each element that was read, and each that was written.
    pub read: Vec<Slot>,
    pub written: Vec<Slot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SyncKind {
    /// `bar` and `barrier`. `threads` is absent when the whole block takes part; `waits` is false for an arrive.
    /// An id past [`BARRIERS`], or a count that is not of whole warps that the block has, ends the thread with a fault.
    Barrier { id: Operand, threads: Option<Operand>, waits: bool },
    /// `bar.warp.sync`, `shfl`, `vote`, `match`, `redux`, `elect`, `mma`, `wmma` and `movmatrix`.
    /// The plan has guarded a `wmma.load` or `wmma.store`, and put ordinary accesses of the same bytes beside it.
    /// A `wgmma` product completes at once, and has the operands that [`GroupProduct`] lists after its own.
    Warp { mask: Operand },
    /// `membar` and `fence`
    Fence,
    /// A barrier for each run of so many threads of the block.
    Team(Team),
    /// `barrier.cluster.arrive`, or else `barrier.cluster.wait`.
    Cluster { arrives: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Team {
    /// Four warps, at a `wgmma.wait_group`.
    WarpGroup,
    /// OpenCL's, where the launch makes it larger than a warp.
    SubGroup,
}

/// An instruction that orders threads or exchanges values among them. It is the last of its segment, so a thread
/// whose path goes on has passed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sync {
    pub instruction: Instruction,
    pub kind: SyncKind,
    /// Where the probes before it log the registers that say who takes part: mask, id, count and source lane.
    /// A product's matrices are logged too.
    pub logged: Vec<(Register, Slot)>,
}

/// `ty` is a float type, packed pairs included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Float {
    pub operand: Operand,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Probe {
    /// A traced thread appends the id in one word, if its stream has room for the segment's `words`.
    /// If not, the stream is cut and the thread appends nothing ever again.
    Enter(SegmentId),
    /// A traced thread appends the value, zero-extended: two words, the low one first, for 64 bits, else one.
    Log { slot: Slot, value: Register },
    /// The thread arrives at a line. Counted over the whole grid when the request asks for that.
    Arrive(StopId),
    /// Burns one unit. A thread with none left is a fault, and every thread of the grid stops soon after.
    Fuel,
    /// A fault when the result holds a NaN and no operand does, and another when it holds an infinity and every
    /// operand is finite. Ignored unless the request checks for NaN.
    Nan { result: Float, operands: Vec<Float> },
    /// A load of 1, 2, 4 or 8 bytes from a generic address, guarded like [`Bounds::Anywhere`], that is never a fault
    /// and that no check sees. `readable` is a predicate; where it is false the value is zero.
    Peek { value: Register, readable: Register, address: Register, bytes: u32 },
    /// One more try of the plan's condition by this thread, which matches if the predicate is true.
    Test { holds: Register },
    /// A fault that carries the 64 bits of `value`, unless the predicate holds. The thread goes on.
    Require { holds: Register, demand: Demand, value: Register },
    /// For the checks alone.
    Note(Note),
}

impl Bounds {
    pub(crate) fn whole(variable: &Variable) -> Self {
        let bytes = (!variable.is_dynamic_shared()).then(|| variable.bytes());
        Self::Variable { name: variable.name.clone(), start: 0, bytes }
    }
}

impl Call {
    pub fn result_parts(&self) -> &[Part] {
        self.result.as_ref().map_or(&[], |result| &result.parts)
    }
}

impl Access {
    /// A guarded access that may go anywhere, if the instruction has the shape of one.
    pub(crate) fn of(instruction: Instruction) -> Option<Self> {
        let (kind, space, bytes) = match instruction.op() {
            Op::Mbarrier(mbarrier) => (AccessKind::Barrier, mbarrier.space, 8),
            Op::Memory(memory) => {
                let kind = match memory.operation {
                    MemoryOp::Load => AccessKind::Load,
                    MemoryOp::Store => AccessKind::Store,
                    MemoryOp::Atomic(_) => AccessKind::Atomic,
                    MemoryOp::Reduce(_) => return None,
                };
                (kind, memory.space, memory.ty.bytes() * instruction.data()?.elements().len() as u32)
            }
            _ => return None,
        };
        let (base, offset) = instruction.address()?;
        Some(Self {
            kind,
            space,
            base: base.clone(),
            offset,
            bytes,
            bounds: Bounds::Anywhere,
            address: Slot::default(),
            read: Vec::new(),
            written: Vec::new(),
            instruction,
        })
    }

    /// Gives it another address, in its instruction too.
    pub(crate) fn aim(&mut self, base: Base, offset: i64) {
        let addresses = self.instruction.operands.iter_mut().filter(|operand| matches!(operand, Operand::Address(..)));
        addresses.for_each(|address| *address = Operand::Address(base.clone(), offset));
        (self.base, self.offset) = (base, offset);
    }

    /// The type of each element that `read` and `written` list.
    pub fn element_type(&self) -> Type {
        self.instruction.op().source_type().unwrap_or(Type::B64)
    }

    pub fn element_bytes(&self) -> u32 {
        self.element_type().bytes()
    }

    pub fn order(&self) -> (Order, Scope) {
        match self.instruction.op() {
            Op::Memory(memory) => (memory.order, memory.scope),
            Op::Mbarrier(mbarrier) => (mbarrier.order, mbarrier.scope),
            _ => (Order::Weak, Scope::Thread),
        }
    }

    pub fn atomic_op(&self) -> Option<AtomicOp> {
        match self.instruction.op() {
            Op::Memory(Memory { operation: MemoryOp::Atomic(op), .. }) => Some(op),
            _ => None,
        }
    }

    /// The count, the bytes, the parity or the state that follows an `mbarrier`'s address.
    pub fn mbarrier_operand(&self) -> Option<&Operand> {
        self.instruction.operands.iter().skip_while(|operand| !matches!(operand, Operand::Address(..))).nth(1)
    }

    pub fn mbarrier_op(&self) -> Option<MbarrierOp> {
        if let Op::Mbarrier(mbarrier) = self.instruction.op() { Some(mbarrier.operation) } else { None }
    }
}

impl Sync {
    /// `None` for an instruction that waits for no other thread, and orders nothing.
    pub(crate) fn of(instruction: &Instruction) -> Option<Self> {
        let sources = instruction.sources();
        let kind = match instruction.op() {
            Op::Barrier(barrier) => {
                let is_counted = sources.len() > 1 + usize::from(barrier.reduction.is_some());
                let threads = is_counted.then(|| sources[1].clone());
                SyncKind::Barrier { id: sources.first()?.clone(), threads, waits: barrier.waits }
            }
            Op::Warp(_) => SyncKind::Warp { mask: sources.last()?.clone() },
            Op::Matrix(_) | Op::Opaque(Effects { meets_warp: true, .. }) => {
                SyncKind::Warp { mask: Operand::Int(u32::MAX.into()) }
            }
            Op::Fence(_) => SyncKind::Fence,
            Op::GroupMatrix(GroupMatrix::Product(_)) => SyncKind::Warp { mask: Operand::Int(u32::MAX.into()) },
            Op::GroupMatrix(GroupMatrix::Wait) => SyncKind::Team(Team::WarpGroup),
            Op::WorkGroup(WorkGroupOp::SubGroupBarrier) => SyncKind::Team(Team::SubGroup),
            Op::ClusterBarrier { arrives, .. } => SyncKind::Cluster { arrives },
            _ => return None,
        };
        Some(Self { instruction: instruction.clone(), kind, logged: Vec::new() })
    }

    pub fn shuffle(&self) -> Option<Shuffle> {
        if let Op::Warp(WarpOp::Shuffle(mode)) = self.instruction.op() { Some(mode) } else { None }
    }
}

impl Action {
    /// The function of the plan that it calls directly.
    pub fn callee(&self) -> Option<FunctionId> {
        if let Self::Call(Call { callee: Callee::Function(id), .. }) = self { Some(*id) } else { None }
    }

    pub fn instruction(&self) -> Option<&Instruction> {
        match self {
            Self::Compute(instruction)
            | Self::Access(Access { instruction, .. })
            | Self::Sync(Sync { instruction, .. }) => Some(instruction),
            _ => None,
        }
    }

    pub fn writes(&self) -> Vec<Register> {
        match self {
            Self::Call(call) => call.result_parts().iter().filter_map(|part| part.operand.register()).collect(),
            Self::Probe(Probe::Peek { value, readable, .. }) => vec![*value, *readable],
            other => other.instruction().map(Instruction::writes).unwrap_or_default(),
        }
    }

    pub fn reads(&self) -> Vec<Register> {
        match self {
            Self::Jump { guard, .. } => guard.iter().map(|guard| guard.predicate).collect(),
            Self::Switch { index, .. } => index.registers(),
            Self::Call(call) => {
                let parts = call.arguments.iter().flat_map(|argument| &argument.parts);
                let pointer = if let Callee::Pointer(pointer) = call.callee { Some(pointer) } else { None };
                parts.flat_map(|part| part.operand.registers()).chain(pointer).collect()
            }
            Self::Probe(
                Probe::Log { value: read, .. } | Probe::Peek { address: read, .. } | Probe::Test { holds: read },
            ) => {
                vec![*read]
            }
            Self::Probe(Probe::Require { holds, value, .. }) => vec![*holds, *value],
            Self::Probe(Probe::Note(note)) => note.value.into_iter().collect(),
            Self::Probe(Probe::Nan { result, operands }) => {
                operands.iter().chain([result]).flat_map(|float| float.operand.registers()).collect()
            }
            other => other.instruction().map(Instruction::reads).unwrap_or_default(),
        }
    }

    /// Whether it may write shared or global memory with no guard and no record: a tensor copy, say.
    pub fn writes_unseen(&self) -> bool {
        match self {
            Self::Compute(instruction) | Self::Sync(Sync { instruction, .. }) => match instruction.op() {
                Op::Opaque(effects) => effects.writes_memory,
                Op::Memory(memory) => memory.operation != MemoryOp::Load && memory.space != Space::Param,
                Op::Copy(AsyncCopy::Bulk(_) | AsyncCopy::Remote { .. }) | Op::Texture => true,
                _ => false,
            },
            _ => false,
        }
    }

    /// The labels that it may jump to.
    pub fn targets(&self) -> &[Label] {
        match self {
            Self::Jump { target, .. } => std::slice::from_ref(target),
            Self::Switch { targets, .. } => targets,
            _ => &[],
        }
    }

    pub fn falls_through(&self) -> bool {
        !matches!(self, Self::Jump { guard: None, .. } | Self::Switch { .. } | Self::Return | Self::Exit | Self::Trap)
    }
}
