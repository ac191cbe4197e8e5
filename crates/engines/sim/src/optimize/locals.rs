//! Turns accesses at fixed places in the entry's frame, which inlining makes common, into moves of whole rows.

use smallvec::smallvec;

use crate::code::{Kind, Motion, Node, Within, Word};
use crate::memory::Target;
use crate::rows::join;
use lanewise_ptx::Space;

/// One node for each word of an access that is sure to pass its guard.
pub fn fixed(node: &Node) -> Option<Vec<Node>> {
    let (Kind::Access(access), [Word::Constant(low), Word::Constant(high), values @ ..]) =
        (&node.kind, node.ins.as_slice())
    else {
        return None;
    };
    let target = match &access.within {
        Within::Frame(bytes) => Target::local(bytes.clone()),
        Within::Anywhere { frame_end } => Target::local(0..*frame_end),
        Within::Target(_) => return None,
        Within::Lent => {
            let &[Word::Constant(low), Word::Constant(bytes)] = values.last_chunk()? else { return None };
            Target::lent(low, bytes)
        }
    };
    let address = join(*low, *high).wrapping_add(access.offset);
    let offset = address
        .checked_sub(target.start)
        .filter(|offset| offset.saturating_add(access.bytes.into()) <= target.bytes.into())?;
    let is_plain = access.piece_bytes == 4
        && !access.is_quiet
        && !access.is_poll
        && matches!(access.space, Space::Local | Space::Generic);
    if !is_plain || !address.is_multiple_of(access.bytes.into()) {
        return None;
    }
    let words = (target.at + offset as u32) / 4..;
    let origin = node.origin;
    let load = |(word, &out)| Node { kind: Kind::LoadLocal(word), origin, outs: smallvec![out], ins: smallvec![] };
    let store =
        |(word, &value)| Node { kind: Kind::StoreLocal(word), origin, outs: smallvec![], ins: smallvec![value] };
    match access.motion {
        Motion::Load => Some(words.zip(&node.outs).map(load).collect()),
        Motion::Store => Some(words.zip(values).take(access.bytes as usize / 4).map(store).collect()),
        Motion::Update(_) => None,
    }
}

/// Whether it may change words of local memory that it does not name.
pub fn clobbers(kind: &Kind) -> bool {
    match kind {
        Kind::Access(access) => {
            let is_elsewhere =
                matches!(access.within, Within::Target(_)) || matches!(access.space, Space::Global | Space::Shared);
            !is_elsewhere && !matches!(access.motion, Motion::Load)
        }
        Kind::Call { .. } => true,
        _ => false,
    }
}
