//! A plan as the simulator runs it: a flat list of operations on rows, with every name resolved.

use std::ops::Range;

use lanewise_checks::{Flow, Gathering, Manner, Place};
use lanewise_plan::{Counter, Event, FunctionId, SegmentId, graph};
use lanewise_ptx::op::{Fence, Reduction};
use lanewise_ptx::{Space, Type};
use smallvec::SmallVec;

use crate::memory::{Store, Target};
use crate::rows::RowId;
use crate::semantics::{Collective, Kernel, KernelRows, Question, Update};

/// What a block's code must do besides computing. A block pays nothing for a probe that its variant lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    pub traces: bool,
    /// Shows accesses and syncs to the observer.
    pub is_observed: bool,
    /// Shows it every step's flow too.
    pub follows_flow: bool,
}

/// The special registers that differ among threads, in the order of their rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(u8),
    Block(u8),
    Lane,
    Warp,
}

impl Special {
    pub const COUNT: u32 = 8;

    pub fn row(self) -> RowId {
        RowId::fixed(match self {
            Self::Thread(axis) => axis.into(),
            Self::Block(axis) => 3 + u32::from(axis),
            Self::Lane => 6,
            Self::Warp => 7,
        })
    }
}

/// One word of an operand, before rows are allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    Constant(u32),
    Special(Special),
    Virtual(u32),
}

pub type Words = SmallVec<[Word; 4]>;

#[derive(Clone)]
pub enum Motion {
    Load,
    Store,
    /// Takes two operands for each element, and gives the old values.
    Update(Update),
}

#[derive(Clone, Debug)]
pub enum Within {
    Target(Target),
    /// Bytes of the running call's local frame.
    Frame(Range<u32>),
    /// Any region, or the local frames up to this byte of the running call's.
    Anywhere {
        frame_end: u32,
    },
    /// A caller's local. The node's last two words are the low word of its address, and its size.
    Lent,
}

/// Reads the address from its first two words. Each of the other words that it reads or writes holds one piece.
#[derive(Clone)]
pub struct Access {
    pub motion: Motion,
    pub space: Space,
    /// Added to the address, which it makes generic.
    pub offset: u64,
    pub bytes: u32,
    /// 1, 2 or 4.
    pub piece_bytes: u32,
    pub within: Within,
    /// It leaves no fault and no trace, and no check sees it. A quiet load writes one more word: whether it could.
    pub is_quiet: bool,
    /// Another thread's write may be what it is waiting for.
    pub is_poll: bool,
    /// Present where the observer is to see it.
    pub manner: Option<Manner>,
    pub flow: Option<Flow>,
}

#[derive(Clone)]
pub enum External {
    Print,
    AssertFail,
    Malloc,
    Free,
    /// With the number of words in each argument.
    Builtin(Box<lanewise_builtins::Builtin>, Vec<usize>),
}

/// Until code is linked a target is a label, and afterwards the index of an operation.
#[derive(Clone)]
#[repr(u8)]
pub enum Kind {
    Label(u32),
    Jump(u32),
    Branch {
        target: u32,
        question: Question,
        is_negated: bool,
    },
    Switch(Vec<u32>),
    /// Begins a function, and writes its parameters.
    Begin,
    /// With no callee, the first two words are its address. The callee's local frame follows `frame_end`.
    Call {
        callee: Option<FunctionId>,
        frame_end: u32,
    },
    Return,
    Exit,
    Trap,
    Fuel,
    Move,
    Compute(Kernel),
    Access(Box<Access>),
    /// A word of the entry's local frame, by its index. No trace and no flow sees these.
    LoadLocal(u32),
    StoreLocal(u32),
    /// Reads the id, the number of threads or zero, and a predicate.
    Barrier {
        waits: bool,
        is_aligned: bool,
        reduction: Option<Reduction>,
    },
    /// Reads the mask first.
    Exchange(Collective),
    Gather(Gathering),
    /// These two are only in code that is observed.
    Fence(Fence),
    Note(Event),
    Require {
        is_error: bool,
    },
    External(External),
    /// Where the running call's local frame begins.
    FrameStart,
    ActiveMask,
    Clock,
    Enter {
        segment: SegmentId,
        words: u32,
    },
    Log,
    Count(Counter),
    /// The types of the result and of the operands.
    Nan(SmallVec<[Type; 4]>),
    Test,
    Flow(Box<Flow>),
    /// These bytes of the running call's local frame now belong to a new call.
    Renew(Range<u32>),
}

#[derive(Clone)]
pub struct Node<W = Word> {
    pub kind: Kind,
    pub origin: Origin,
    pub outs: SmallVec<[W; 4]>,
    pub ins: SmallVec<[W; 4]>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// Knows only the callers that were inlined.
    pub place: Place,
    pub is_user: bool,
}

impl Kind {
    pub fn targets_mut(&mut self) -> &mut [u32] {
        match self {
            Self::Jump(target) | Self::Branch { target, .. } => std::slice::from_mut(target),
            Self::Switch(targets) => targets,
            _ => &mut [],
        }
    }

    /// Whether writing its words is all that it does.
    pub fn is_pure(&self) -> bool {
        matches!(self, Self::Move | Self::Compute(_) | Self::LoadLocal(_) | Self::FrameStart | Self::ActiveMask)
    }
}

impl graph::Node for Node {
    fn label(&self) -> Option<u32> {
        if let Kind::Label(label) = self.kind { Some(label) } else { None }
    }

    fn targets(&self) -> impl Iterator<Item = u32> {
        let targets = match &self.kind {
            Kind::Jump(target) | Kind::Branch { target, .. } => std::slice::from_ref(target),
            Kind::Switch(targets) => targets,
            _ => &[],
        };
        targets.iter().copied()
    }

    fn falls_through(&self) -> bool {
        !matches!(self.kind, Kind::Jump(_) | Kind::Switch(_) | Kind::Return | Kind::Exit | Kind::Trap)
    }

    fn list_names(&mut self, read: &mut Vec<u32>, written: &mut Vec<u32>) {
        read.extend(virtuals(&self.ins).map(|word| word as u32));
        written.extend(virtuals(&self.outs).map(|word| word as u32));
    }
}

pub fn virtuals(words: &[Word]) -> impl Iterator<Item = usize> + '_ {
    words.iter().filter_map(|word| if let Word::Virtual(index) = word { Some(*index as usize) } else { None })
}

/// The commonest kinds have forms of their own, which spare the interpreter a pointer.
#[repr(u8)]
pub enum Op {
    Compute(Kernel, KernelRows),
    Move { to: RowId, from: RowId },
    Jump(u32),
    Branch { question: Question, rows: [RowId; 4], target: u32, is_negated: bool, arms: Option<Arms> },
    Fuel,
    Count(Counter),
    LoadLocal { to: RowId, word: u32 },
    StoreLocal { word: u32, from: RowId },
    Other(Box<Node<RowId>>),
}

/// The two ways on from a branch, where both only compute until they join. One follows the branch, and the other begins
/// at its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arms {
    pub first_end: u32,
    pub join: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Routine {
    /// The index of its `Begin`.
    pub start: u32,
    pub frame_rows: u32,
    /// Those of the functions inlined in it included.
    pub local_bytes: u32,
}

#[derive(Default)]
pub struct Code {
    pub variant: Variant,
    pub ops: Vec<Op>,
    /// One for each operation.
    pub origins: Vec<Origin>,
    /// By function; absent for one that is only ever inlined.
    pub routines: Vec<Option<Routine>>,
    /// The rows that follow the special registers.
    pub constants: Vec<u32>,
    /// Whether some path reads a register that nothing has written.
    pub reads_unassigned: bool,
    /// How many of the entry's rows, from its first, steer its loops. Absent where any row of any call may.
    pub steering_rows: Option<usize>,
    pub is_steered_by_memory: bool,
}

impl Code {
    pub fn fixed_rows(&self) -> u32 {
        Special::COUNT + self.constants.len() as u32
    }

    /// The buffers that stores and atomics are known to aim at.
    pub fn written_buffers(&self) -> impl Iterator<Item = u32> {
        self.ops.iter().filter_map(|op| {
            let Op::Other(node) = op else { return None };
            let Kind::Access(access) = &node.kind else { return None };
            let Within::Target(Target { store: Store::Global(buffer), .. }) = access.within else { return None };
            (!matches!(access.motion, Motion::Load)).then_some(buffer)
        })
    }

    /// For an operation that a group waits at or has called from.
    pub fn node(&self, pc: u32) -> &Node<RowId> {
        match &self.ops[pc as usize] {
            Op::Other(node) => node,
            _ => unreachable!("calls and syncs keep their nodes"),
        }
    }
}
