//! Guards an access, a whole warp at a time. No lane touches memory outside the target that its guard found.

use lanewise_checks::{Lanes, each_lane, first_lane};
use lanewise_plan::REFUSED;
use lanewise_ptx::Space;
use lanewise_trace::FaultKind;

use super::transfer::Span;
use super::warp::{Group, Warp};
use super::{Block, Halt};
use crate::code::{Access, Motion, Node, Within};
use crate::memory::{Store, Target, space_of};
use crate::rows::{Row, RowId, join, lanes_where, split};

fn suits(access: &Access, target: &Target) -> bool {
    let is_in_space = match access.space {
        Space::Shared | Space::Local => access.space == target.space,
        Space::Global | Space::Const => matches!(target.store, Store::Global(_)),
        Space::Generic | Space::Param => true,
    };
    is_in_space && (target.space != Space::Const || matches!(access.motion, Motion::Load))
}

/// The lanes whose access is aligned and inside the target, and where in its store each begins.
#[inline(always)]
fn admit(access: &Access, target: &Target, low: &Row, high: &Row) -> (Lanes, Row) {
    let Some(last) = target.bytes.checked_sub(access.bytes) else { return (0, Row::ZERO) };
    let [add_low, add_high] = split(access.offset.wrapping_sub(target.start));
    let offsets = Row::from_fn(|lane| low[lane].wrapping_add(add_low));
    let lanes = lanes_where(|lane| {
        let above = high[lane].wrapping_add(add_high).wrapping_add((offsets[lane] < add_low).into());
        let misalignment = low[lane].wrapping_add(access.offset as u32) & access.bytes.wrapping_sub(1);
        (above | misalignment == 0) & (offsets[lane] <= last)
    });
    (lanes, Row::from_fn(|lane| offsets[lane].wrapping_add(target.at)))
}

impl Block<'_, '_> {
    /// The only run of bytes that can hold an address, given where the thread's local frames end.
    #[inline(always)]
    fn target_at(&self, address: u64, local_end: u32) -> Option<Target> {
        if space_of(address) == Space::Local {
            return Some(Target::local(0..local_end));
        }
        let target = self.world.map.candidate(address)?;
        if self.world.map.heap.is_none_or(|heap| heap.store != target.store) {
            return Some(target);
        }
        let (start, bytes) = self.out.heap.candidate((address - target.start).try_into().ok()?)?;
        Some(target.part(start, bytes))
    }

    #[inline(always)]
    pub(super) fn access(
        &mut self,
        warp: &mut Warp,
        group: &Group,
        node: &Node<RowId>,
        access: &Access,
    ) -> Result<(), Halt> {
        let (low, high) = (*warp.registers.get(node.ins[0]), *warp.registers.get(node.ins[1]));
        let address = |lane: usize| join(low[lane], high[lane]).wrapping_add(access.offset);
        let (mut left, mut refused, local) = (group.lanes, 0, group.frame.local);
        // Lanes nearly always share one target, so this nearly always makes one pass.
        while left != 0 {
            let first = left & left.wrapping_neg();
            let target = match &access.within {
                Within::Target(target) => Some(*target),
                Within::Frame(bytes) => Some(Target::local(local + bytes.start..local + bytes.end)),
                Within::Anywhere { frame_end } => self.target_at(address(first_lane(left)), local + frame_end),
            };
            let mut lanes = 0;
            if let Some(target) = target.filter(|target| suits(access, target)) {
                let (admitted, offsets) = admit(access, &target, &low, &high);
                lanes = admitted & left;
                if lanes != 0 {
                    let span = Span { store: target.store, lanes, offsets: &offsets };
                    if let Some(manner) = access.manner {
                        self.observe_access((warp, group), (node, access), manner, &target, &span)?;
                    }
                    self.transfer(warp, node, access, &span)?;
                }
            }
            let lost = if matches!(access.within, Within::Anywhere { .. }) { first } else { left } & !lanes;
            (left, refused) = (left & !(lanes | lost), refused | lost);
        }
        warp.has_polled |= access.is_poll;
        if refused != 0 {
            self.refuse(warp, group, node, access, refused, &address);
        }
        if access.is_quiet {
            if let Some(&could) = node.outs.last() {
                warp.registers.set(could, &Row::from_fn(|lane| !refused >> lane & 1));
            }
        } else if warp.tracing & group.lanes != 0 {
            let logged =
                |lane: usize| split(address(lane) & !REFUSED | if refused >> lane & 1 == 1 { REFUSED } else { 0 });
            (0..2).for_each(|half| self.streams.log(warp, group.lanes, &Row::from_fn(|lane| logged(lane)[half])));
        }
        Ok(())
    }

    #[cold]
    fn refuse(
        &mut self,
        warp: &mut Warp,
        group: &Group,
        node: &Node<RowId>,
        access: &Access,
        lanes: Lanes,
        address: &dyn Fn(usize) -> u64,
    ) {
        node.outs.iter().for_each(|&id| each_lane(lanes).for_each(|lane| warp.registers.get_mut(id)[lane] = 0));
        if access.is_quiet {
            return;
        }
        let party = warp.party(group, self.code);
        for (is_aligned, lanes) in Warp::partition(lanes, |lane| address(lane).is_multiple_of(access.bytes.into())) {
            let address = address(first_lane(lanes));
            self.fault(
                party.only(lanes),
                if is_aligned { FaultKind::OutOfBounds { address } } else { FaultKind::Misaligned { address } },
            );
        }
    }

    /// One byte as a lane sees it, for `printf` and `assert`.
    pub(super) fn byte_at(&mut self, warp: &Warp, lane: usize, address: u64) -> Option<u8> {
        let target = self.target_at(address, 4 * warp.local.len() as u32)?;
        let offset = target.at
            + u32::try_from(address.checked_sub(target.start)?).ok().filter(|&offset| offset < target.bytes)?;
        Some(self.load_one::<1>(&warp.local, target.store, lane, offset) as u8)
    }
}
