//! What each instruction means. This is the only place that reads opcodes and modifiers.
//! A spelling with any word that is not understood here is [`Op::Opaque`], so no modifier is ever ignored.

mod copy;
mod float;
mod integer;
mod layout;
mod matrix;
mod memory;
mod special;
mod sync;
mod words;

pub use copy::{AsyncCopy, BulkCopy, Completion};
pub use float::{Class, Comparison, Extreme, Finish, Float8, FloatOp, Logic, Relation, Rounding};
pub use integer::{Carry, CarryOp, IntegerOp, Part, Permutation, Video, VideoOp};
pub use layout::Layout;
pub use matrix::{Element, Fragment, GroupMatrix, Matrix, Product, Role, Shape};
pub use memory::{AddressOp, AtomicOp, Mbarrier, MbarrierOp, Memory, MemoryOp, Order, Scope};
pub use special::{LaneMask, Special};
pub use sync::{Barrier, Fence, Reduction, Shuffle, Vote, WarpOp, WorkGroupOp};
use words::Words;

use crate::{Space, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `mov`, which may also pack or unpack a vector.
    Move(Type),
    Integer(IntegerOp, Type),
    /// On both halves of a word. The type is a half's.
    IntegerPairs(IntegerOp, Type),
    Carry(Carry),
    Video(Video),
    Float(FloatOp, Type, Finish),
    /// `setp` and `set`
    Compare(Comparison),
    /// `selp`
    Select(Type),
    /// `slct`
    SelectBySign {
        ty: Type,
        tested: Type,
        flushes: bool,
    },
    /// `testp`
    Classify(Class, Type),
    /// `is_integral` rounds a float to a whole number.
    Convert {
        to: Type,
        from: Type,
        finish: Finish,
        is_integral: bool,
    },
    /// `cvt.pack`, to integers of so many bits.
    Pack {
        bits: u32,
        is_signed: bool,
    },
    ToFloat8(Float8, Type, Finish),
    FromFloat8(Float8, Type, Finish),
    Address(AddressOp),
    Memory(Memory),
    Mbarrier(Mbarrier),
    /// `mbarrier.pending_count`, which reads a state in a register.
    PendingCount,
    Copy(AsyncCopy),
    Barrier(Barrier),
    /// `barrier.cluster.arrive`, or else `barrier.cluster.wait`.
    ClusterBarrier {
        arrives: bool,
        order: Order,
    },
    Warp(WarpOp),
    Matrix(Matrix),
    GroupMatrix(GroupMatrix),
    Fence(Fence),
    WorkGroup(WorkGroupOp),
    Control(Control),
    Stack(StackOp),
    ActiveMask,
    /// `createpolicy`, whose result only caches read.
    CreatePolicy,
    /// Advice that changes no result, such as a prefetch. Its address need not be valid.
    Hint,
    /// `nanosleep` and its like, which change only when things happen.
    Timing,
    /// Textures and surfaces, by a handle that only the hardware understands.
    Texture,
    /// Only a GPU can run it.
    Opaque(Effects),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Control {
    Branch,
    /// `brx.idx`
    Switch,
    Call,
    Return,
    Exit,
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackOp {
    /// `alloca`
    Allocate,
    Save,
    Restore,
}

/// What an opaque instruction may do besides writing its first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Effects {
    pub writes_memory: bool,
    /// The whole warp runs it together.
    pub meets_warp: bool,
    /// Of its first and second address.
    pub spaces: [Space; 2],
}

impl Op {
    /// `spelling` is the opcode with its modifiers: `add.s32`.
    pub fn decode(spelling: &str) -> Self {
        let (opcode, mut words) = Words::of(spelling);
        let known = Self::known(opcode, &mut words).filter(|_| words.is_empty());
        known.unwrap_or_else(|| Self::Opaque(Effects::of(spelling)))
    }

    fn known(opcode: &str, words: &mut Words) -> Option<Self> {
        let ignoring_modifiers = |words: &mut Words, op| {
            words.clear();
            Some(op)
        };
        match opcode {
            "mov" => Some(Self::Move(words.ty()?)),
            "cvt" => float::conversion(words),
            "set" | "setp" => float::comparison(opcode == "setp", words).map(Self::Compare),
            "selp" => Some(Self::Select(words.ty()?)),
            "slct" => Some(Self::SelectBySign { ty: words.ty()?, tested: words.ty()?, flushes: words.take("ftz") }),
            "testp" => float::classification(words),
            "cvta" | "isspacep" | "mapa" | "getctarank" => memory::address(opcode, words).map(Self::Address),
            "st" | "red" if words.take("async") => copy::remote(opcode == "red", words).map(Self::Copy),
            "ld" | "ldu" | "st" | "atom" | "red" => memory::access(opcode, words).map(Self::Memory),
            "mbarrier" if words.take("pending_count") => ignoring_modifiers(words, Self::PendingCount),
            "mbarrier" => memory::mbarrier(words).map(Self::Mbarrier),
            "cp" if words.take("prefetch") => ignoring_modifiers(words, Self::Hint),
            "cp" => copy::decode(words).map(Self::Copy),
            "bar" | "barrier" => sync::barrier(opcode == "bar", words),
            "shfl" | "vote" | "match" | "redux" | "elect" => sync::exchange(opcode, words).map(Self::Warp),
            "membar" | "fence" => sync::fence(opcode == "membar", words).map(Self::Fence),
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrix::decode(opcode, words).map(Self::Matrix),
            "wgmma" => matrix::of_group(words).map(Self::GroupMatrix),
            "workgroup" => sync::of_work_group(words).map(Self::WorkGroup),
            "bra" => ignoring_modifiers(words, Self::Control(Control::Branch)),
            "brx" => ignoring_modifiers(words, Self::Control(Control::Switch)),
            "call" => ignoring_modifiers(words, Self::Control(Control::Call)),
            "ret" => ignoring_modifiers(words, Self::Control(Control::Return)),
            "exit" => Some(Self::Control(Control::Exit)),
            "trap" | "brkpt" => Some(Self::Control(Control::Trap)),
            "alloca" => ignoring_modifiers(words, Self::Stack(StackOp::Allocate)),
            "stacksave" => ignoring_modifiers(words, Self::Stack(StackOp::Save)),
            "stackrestore" => ignoring_modifiers(words, Self::Stack(StackOp::Restore)),
            "activemask" => ignoring_modifiers(words, Self::ActiveMask),
            "createpolicy" => ignoring_modifiers(words, Self::CreatePolicy),
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "setmaxnreg" => {
                ignoring_modifiers(words, Self::Hint)
            }
            "nanosleep" | "pmevent" | "griddepcontrol" => ignoring_modifiers(words, Self::Timing),
            "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" => ignoring_modifiers(words, Self::Texture),
            _ if words.first_type().is_some_and(Type::is_float) => float::arithmetic(opcode, words),
            _ => integer::arithmetic(opcode, words),
        }
    }

    /// Whether its results depend on its operands alone, and writing them is all that it does.
    pub fn is_pure(self) -> bool {
        match self {
            Self::Move(_)
            | Self::Integer(..)
            | Self::IntegerPairs(..)
            | Self::Video(_)
            | Self::Float(..)
            | Self::Compare(_)
            | Self::Select(_)
            | Self::SelectBySign { .. }
            | Self::Classify(..)
            | Self::Convert { .. }
            | Self::Pack { .. }
            | Self::ToFloat8(..)
            | Self::FromFloat8(..)
            | Self::Address(_)
            | Self::PendingCount
            | Self::CreatePolicy => true,
            Self::Carry(_)
            | Self::Memory(_)
            | Self::Mbarrier(_)
            | Self::Copy(_)
            | Self::Barrier(_)
            | Self::ClusterBarrier { .. }
            | Self::Warp(_)
            | Self::Matrix(_)
            | Self::GroupMatrix(_)
            | Self::Fence(_)
            | Self::WorkGroup(_)
            | Self::Control(_)
            | Self::Stack(_)
            | Self::ActiveMask
            | Self::Hint
            | Self::Timing
            | Self::Texture
            | Self::Opaque(_) => false,
        }
    }

    /// How the operands that it computes with, or the elements that it moves, are read.
    pub fn source_type(self) -> Option<Type> {
        match self {
            Self::Move(ty)
            | Self::Integer(_, ty)
            | Self::Carry(Carry { ty, .. })
            | Self::Float(_, ty, _)
            | Self::Compare(Comparison { ty, .. })
            | Self::Select(ty)
            | Self::SelectBySign { ty, .. }
            | Self::Classify(_, ty)
            | Self::Convert { from: ty, .. }
            | Self::ToFloat8(_, ty, _)
            | Self::Memory(Memory { ty, .. })
            | Self::Address(
                AddressOp::ToGeneric(_, ty)
                | AddressOp::FromGeneric(_, ty)
                | AddressOp::InBlock(_, ty)
                | AddressOp::BlockOf(_, ty),
            ) => Some(ty),
            _ => None,
        }
    }

    /// The spaces of its first and second address.
    pub fn spaces(self) -> [Space; 2] {
        match self {
            Self::Memory(Memory { space, .. })
            | Self::Mbarrier(Mbarrier { space, .. })
            | Self::Matrix(Matrix::Transfer { space, .. } | Matrix::Rows { space, .. })
            | Self::Copy(AsyncCopy::Arrive { space, .. })
            | Self::Address(AddressOp::ToGeneric(space, _) | AddressOp::FromGeneric(space, _)) => [space; 2],
            Self::Copy(AsyncCopy::Start { .. }) => [Space::Shared, Space::Global],
            Self::Copy(AsyncCopy::Bulk(copy)) => [copy.to, copy.from],
            Self::Opaque(effects) => effects.spaces,
            _ => [Space::Generic; 2],
        }
    }

    pub fn is_load(self) -> bool {
        matches!(self, Self::Memory(Memory { operation: MemoryOp::Load, .. }))
    }

    pub fn is_store(self) -> bool {
        matches!(self, Self::Memory(Memory { operation: MemoryOp::Store, .. }))
    }

    pub fn is_move(self) -> bool {
        matches!(self, Self::Move(_))
    }
}

impl Effects {
    fn of(spelling: &str) -> Self {
        let (opcode, mut words) = Words::of(spelling);
        let writers = ["st", "atom", "red", "cp", "stmatrix", "wmma", "mbarrier", "multimem", "tensormap", "tcgen05"];
        Self {
            writes_memory: writers.contains(&opcode),
            meets_warp: ["mma", "wmma", "ldmatrix", "stmatrix", "movmatrix", "wgmma"].contains(&opcode),
            spaces: [words.space().0, words.space().0],
        }
    }
}
