//! Loads, stores, atomics and `mbarrier` objects, each with the order and scope that the memory model gives it.

use super::Words;
use crate::{Space, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Weak,
    Volatile,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

/// The threads among which an operation is atomic, or gives order. A wider scope is the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    /// A weak access has no other.
    #[default]
    Thread,
    Block,
    Cluster,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Exchange,
    CompareAndSwap,
    Add,
    Increment,
    Decrement,
    Min,
    Max,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOp {
    Load,
    Store,
    Atomic(AtomicOp),
    /// `red`, an atomic with no result.
    Reduce(AtomicOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub operation: MemoryOp,
    /// Of each element.
    pub ty: Type,
    pub space: Space,
    /// The shared memory may be any block's of the cluster.
    pub is_cluster: bool,
    pub order: Order,
    pub scope: Scope,
    pub is_vector: bool,
    /// It has advice for the caches, which not every space takes.
    pub has_hints: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MbarrierOp {
    Init,
    Invalidate,
    /// Where it `expects`, its operand is a count of bytes, and else of arrivals.
    Arrive {
        drops: bool,
        expects: bool,
    },
    ExpectBytes,
    CompleteBytes,
    /// `test_wait`, or `try_wait`, which may sleep.
    Wait {
        by_parity: bool,
        may_sleep: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mbarrier {
    pub operation: MbarrierOp,
    pub space: Space,
    pub is_cluster: bool,
    pub order: Order,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressOp {
    /// `cvta`
    ToGeneric(Space, Type),
    /// `cvta.to`
    FromGeneric(Space, Type),
    /// `isspacep`
    IsIn(Space),
    /// `isspacep.shared::cluster`
    IsInCluster,
    /// `mapa`: the same shared address in another block of the cluster.
    InBlock(Space, Type),
    /// `getctarank`
    BlockOf(Space, Type),
}

impl Order {
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcquireRelease | Self::Sequential)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcquireRelease | Self::Sequential)
    }

    pub(super) fn take(words: &mut Words) -> Option<Self> {
        words.choose(&[
            ("weak", Self::Weak),
            ("volatile", Self::Volatile),
            ("relaxed", Self::Relaxed),
            ("acquire", Self::Acquire),
            ("release", Self::Release),
            ("acq_rel", Self::AcquireRelease),
            ("sc", Self::Sequential),
        ])
    }
}

impl Scope {
    pub(super) fn take(words: &mut Words) -> Option<Self> {
        words.choose(&[("cta", Self::Block), ("cluster", Self::Cluster), ("gpu", Self::Device), ("sys", Self::System)])
    }
}

const ATOMICS: [(&str, AtomicOp); 10] = [
    ("exch", AtomicOp::Exchange),
    ("cas", AtomicOp::CompareAndSwap),
    ("add", AtomicOp::Add),
    ("inc", AtomicOp::Increment),
    ("dec", AtomicOp::Decrement),
    ("min", AtomicOp::Min),
    ("max", AtomicOp::Max),
    ("and", AtomicOp::And),
    ("or", AtomicOp::Or),
    ("xor", AtomicOp::Xor),
];

impl AtomicOp {
    pub fn name(self) -> &'static str {
        ATOMICS.iter().find(|(_, op)| *op == self).map_or("", |(name, _)| name)
    }

    pub(super) fn take(words: &mut Words) -> Option<Self> {
        // Halves must say that they keep subnormals, and have no other form.
        words.take("noftz");
        words.choose(&ATOMICS)
    }
}

pub(super) fn is_cache_hint(word: &str) -> bool {
    ["ca", "cg", "cs", "lu", "wb", "wt", "nc", "mmio"].contains(&word)
        || word.starts_with("L1::")
        || word.starts_with("L2::")
}

pub(super) fn access(opcode: &str, words: &mut Words) -> Option<Memory> {
    let (operation, usual_order) = match opcode {
        "st" => (MemoryOp::Store, Order::Weak),
        "atom" => (MemoryOp::Atomic(AtomicOp::take(words)?), Order::Relaxed),
        "red" => (MemoryOp::Reduce(AtomicOp::take(words)?), Order::Relaxed),
        _ => (MemoryOp::Load, Order::Weak),
    };
    // `ld.cv` fetches anew each time, as a volatile load does.
    let refetches = words.take("cv");
    let order = Order::take(words).unwrap_or(if refetches { Order::Volatile } else { usual_order });
    let usual_scope = match order {
        Order::Weak => Scope::Thread,
        Order::Volatile => Scope::System,
        _ => Scope::Device,
    };
    let (space, is_cluster) = words.space();
    Some(Memory {
        operation,
        ty: words.ty()?,
        space,
        is_cluster,
        order,
        scope: Scope::take(words).unwrap_or(usual_scope),
        is_vector: words.take_all(|word| matches!(word, "v2" | "v4" | "v8")),
        has_hints: words.take_all(is_cache_hint) || refetches || opcode == "ldu",
    })
}

pub(super) fn mbarrier(words: &mut Words) -> Option<Mbarrier> {
    let (operation, usual_order) = if let Some(drops) = words.choose(&[("arrive", false), ("arrive_drop", true)]) {
        // It only promises that this arrival does not end the phase.
        words.take("noComplete");
        (MbarrierOp::Arrive { drops, expects: words.take("expect_tx") }, Order::Release)
    } else if let Some(may_sleep) = words.choose(&[("test_wait", false), ("try_wait", true)]) {
        (MbarrierOp::Wait { by_parity: words.take("parity"), may_sleep }, Order::Acquire)
    } else {
        let others = [
            ("init", MbarrierOp::Init),
            ("inval", MbarrierOp::Invalidate),
            ("expect_tx", MbarrierOp::ExpectBytes),
            ("complete_tx", MbarrierOp::CompleteBytes),
        ];
        (words.choose(&others)?, Order::Relaxed)
    };
    words.require("b64")?;
    let (space, is_cluster) = words.space();
    let order = Order::take(words).unwrap_or(usual_order);
    Some(Mbarrier { operation, space, is_cluster, order, scope: Scope::take(words).unwrap_or(Scope::Block) })
}

pub(super) fn address(opcode: &str, words: &mut Words) -> Option<AddressOp> {
    let (space, is_cluster) = words.space();
    Some(match opcode {
        "isspacep" if is_cluster => AddressOp::IsInCluster,
        "isspacep" => AddressOp::IsIn(space),
        "mapa" => AddressOp::InBlock(space, words.ty()?),
        "getctarank" => AddressOp::BlockOf(space, words.ty()?),
        _ if words.take("to") => AddressOp::FromGeneric(space, words.ty()?),
        _ => AddressOp::ToGeneric(space, words.ty()?),
    })
}
