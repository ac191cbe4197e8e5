//! `cp.async` and its bulk forms, which copy while the thread goes on.

use super::memory::is_cache_hint;
use super::{AtomicOp, Words};
use crate::{Space, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsyncCopy {
    /// 4, 8 or 16 bytes from global to shared memory. With a cache policy, that is the last operand.
    Start {
        has_policy: bool,
    },
    Commit,
    /// Until no more than so many of the latest groups are in flight.
    Wait,
    WaitAll,
    /// An `mbarrier` is told when the thread's copies so far are done. That `counts` as one of the arrivals that it
    /// expects, or else as one more.
    Arrive {
        space: Space,
        counts: bool,
    },
    Bulk(BulkCopy),
    /// `st.async` and `red.async`, which then count their bytes at an `mbarrier`.
    Remote {
        ty: Type,
        reduction: Option<AtomicOp>,
    },
    BulkCommit,
    /// `for_reads` waits only until the sources have been read.
    BulkWait {
        for_reads: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Completion {
    Mbarrier,
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BulkCopy {
    pub to: Space,
    pub from: Space,
    pub completion: Completion,
    /// The dimensions of the tensor map that describes the global end, if one does.
    pub tensor_rank: Option<u8>,
    /// It combines with what is there. A tensor's type is in its map.
    pub reduction: Option<(AtomicOp, Option<Type>)>,
    /// An operand names the blocks of the cluster that each get a copy.
    pub multicasts: bool,
}

pub(super) fn decode(words: &mut Words) -> Option<AsyncCopy> {
    words.require("async")?;
    if words.take("bulk") {
        return bulk(words);
    }
    if words.take("mbarrier") {
        words.require("arrive").and(words.require("b64"))?;
        return Some(AsyncCopy::Arrive { space: words.space().0, counts: words.take("noinc") });
    }
    let groups =
        [("commit_group", AsyncCopy::Commit), ("wait_group", AsyncCopy::Wait), ("wait_all", AsyncCopy::WaitAll)];
    words.choose(&groups).or_else(|| {
        let has_policy = words.take("L2::cache_hint");
        words.take_all(is_cache_hint);
        let spaces = [words.space().0, words.space().0];
        (spaces == [Space::Shared, Space::Global]).then_some(AsyncCopy::Start { has_policy })
    })
}

fn bulk(words: &mut Words) -> Option<AsyncCopy> {
    if words.take("commit_group") {
        return Some(AsyncCopy::BulkCommit);
    }
    if words.take("wait_group") {
        return Some(AsyncCopy::BulkWait { for_reads: words.take("read") });
    }
    let ranks = [("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];
    let tensor_rank = if words.take("tensor") { Some(words.choose(&ranks)?) } else { None };
    let reduction = if words.take("reduce") { Some((AtomicOp::take(words)?, words.ty())) } else { None };
    let completions = [("mbarrier::complete_tx::bytes", Completion::Mbarrier), ("bulk_group", Completion::Group)];
    words.take("tile");
    words.take("L2::cache_hint");
    Some(AsyncCopy::Bulk(BulkCopy {
        to: words.space().0,
        from: words.space().0,
        completion: words.choose(&completions)?,
        tensor_rank,
        reduction,
        multicasts: words.take("multicast::cluster"),
    }))
}

pub(super) fn remote(reduces: bool, words: &mut Words) -> Option<AsyncCopy> {
    words.require("mbarrier::complete_tx::bytes")?;
    words.take_all(|word| matches!(word, "weak" | "relaxed" | "cluster" | "v2" | "v4"));
    words.require("shared::cluster")?;
    let reduction = if reduces { Some(AtomicOp::take(words)?) } else { None };
    Some(AsyncCopy::Remote { ty: words.ty()?, reduction })
}
