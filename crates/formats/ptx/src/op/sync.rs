//! Barriers, fences, and the instructions by which a warp's lanes exchange values.

use super::{AtomicOp, Op, Order, Scope, Words};
use crate::{Type, UNFENCED};

/// `bar` and `barrier`, among threads of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Barrier {
    /// False for an arrive.
    pub waits: bool,
    pub reduction: Option<Reduction>,
    /// It promises that every thread of a warp executes this very instruction.
    pub is_aligned: bool,
    /// Whether it makes earlier writes seen. Only OpenCL's can leave either out.
    pub orders_shared: bool,
    pub orders_global: bool,
}

/// What `bar.red` makes of its predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fence {
    Memory(Order, Scope),
    /// Between a thread's ordinary accesses and those of the copy engine or the tensor cores.
    AsyncProxy,
    /// For aliased addresses, tensor maps or new `mbarrier` objects. It orders no ordinary access.
    Other,
}

/// lanewise's own, for what OpenCL has and PTX lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkGroupOp {
    /// A barrier for a sub-group of several warps.
    SubGroupBarrier,
    /// The work-item begins its share of a copy. The operand sums up the arguments, which all must give alike.
    BeginCopy,
    /// The operand of these two is the event.
    EndCopy,
    CopyDone,
}

/// The last operand of each is the mask of the lanes that take part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpOp {
    /// `bar.warp.sync`, the only one that orders memory.
    Sync,
    Shuffle(Shuffle),
    Vote(Vote),
    Match {
        wants_all: bool,
        ty: Type,
    },
    Reduce(AtomicOp, Type),
    Elect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vote {
    Ballot,
    Any,
    All,
    Uniform,
}

impl Shuffle {
    /// The lane that one reads from, given the instruction's operands `b` and `c`.
    /// `None` when that is out of range, and the lane keeps its own value.
    #[inline]
    pub fn source(self, lane: usize, b: u32, c: u32) -> Option<usize> {
        let lane = lane as i32;
        let b = b as i32 & 31;
        let segment_mask = c as i32 >> 8 & 31;
        let limit = lane & segment_mask | c as i32 & 31 & !segment_mask;
        let source = match self {
            Self::Up => lane - b,
            Self::Down => lane + b,
            Self::Butterfly => lane ^ b,
            Self::Index => lane & segment_mask | b & !segment_mask,
        };
        (if self == Self::Up { source >= limit } else { source <= limit }).then_some(source as usize & 31)
    }
}

impl Reduction {
    pub fn result(self, n_true: u32, n_threads: u32) -> u32 {
        match self {
            Self::Count => n_true,
            Self::All => (n_true == n_threads).into(),
            Self::Any => (n_true != 0).into(),
        }
    }
}

/// `bar` is short for `barrier.aligned`.
pub(super) fn barrier(is_bar: bool, words: &mut Words) -> Option<Op> {
    if words.take("warp") {
        return words.require("sync").map(|()| Op::Warp(WarpOp::Sync));
    }
    let is_aligned = words.take("aligned") || is_bar;
    if words.take("cluster") {
        let (arrives, usual) =
            words.choose(&[("arrive", (true, Order::Release)), ("wait", (false, Order::Acquire))])?;
        return Some(Op::ClusterBarrier { arrives, order: Order::take(words).unwrap_or(usual) });
    }
    words.take("cta");
    let (waits, reduces) =
        words.choose(&[("sync", (true, false)), ("arrive", (false, false)), ("red", (true, true))])?;
    let reductions = [("popc", Reduction::Count), ("and", Reduction::All), ("or", Reduction::Any)];
    let reduction = if reduces { Some(words.ty().and(words.choose(&reductions))?) } else { None };
    let [orders_shared, orders_global] = UNFENCED.map(|modifier| !words.take(modifier));
    Some(Op::Barrier(Barrier { waits, reduction, is_aligned, orders_shared, orders_global }))
}

pub(super) fn exchange(opcode: &str, words: &mut Words) -> Option<WarpOp> {
    let shuffles =
        [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
    let votes = [("ballot", Vote::Ballot), ("any", Vote::Any), ("all", Vote::All), ("uni", Vote::Uniform)];
    words.require("sync")?;
    let ty = words.ty();
    Some(match opcode {
        "shfl" => WarpOp::Shuffle(words.choose(&shuffles)?),
        "vote" => WarpOp::Vote(words.choose(&votes)?),
        "match" => WarpOp::Match { wants_all: words.choose(&[("all", true), ("any", false)])?, ty: ty? },
        "redux" => WarpOp::Reduce(AtomicOp::take(words)?, ty?),
        _ => WarpOp::Elect,
    })
}

/// `membar` is the older name of a sequential fence.
pub(super) fn fence(is_membar: bool, words: &mut Words) -> Option<Fence> {
    let is_restricted = words.take_all(|word| word == "mbarrier_init" || word.starts_with("sync_restrict"));
    if words.take("proxy") || is_restricted {
        let is_async = words.take("async");
        words.clear();
        return Some(if is_async { Fence::AsyncProxy } else { Fence::Other });
    }
    let order = Order::take(words).unwrap_or(if is_membar { Order::Sequential } else { Order::AcquireRelease });
    let scope = if words.take("gl") { Scope::Device } else { Scope::take(words)? };
    Some(Fence::Memory(order, scope))
}

pub(super) fn of_work_group(words: &mut Words) -> Option<WorkGroupOp> {
    words.choose(&[
        ("sub_group_barrier", WorkGroupOp::SubGroupBarrier),
        ("begin_copy", WorkGroupOp::BeginCopy),
        ("end_copy", WorkGroupOp::EndCopy),
        ("copy_done", WorkGroupOp::CopyDone),
    ])
}
