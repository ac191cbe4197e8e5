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
use crate::rows::{Registers, Row, RowId, any_lane, join, lanes_where, split};

#[inline(always)]
fn suits(access: &Access, target: &Target) -> bool {
    let is_in_space = match access.space {
        Space::Shared | Space::Local => access.space == target.space,
        Space::Global | Space::Const => matches!(target.store, Store::Global(_)),
        Space::Generic | Space::Param => true,
    };
    is_in_space && (target.space != Space::Const || matches!(access.motion, Motion::Load))
}

/// Where in its store each lane's access begins, if the running lanes are all aligned and inside the target.
/// They nearly always are, and then share the high word of their address.
#[inline(always)]
fn admit_all(access: &Access, target: &Target, registers: &Registers, low: &Row, high: &Row) -> Option<Row> {
    let [start, start_high] = split(target.start.wrapping_sub(access.offset));
    let last = target.bytes.checked_sub(access.bytes).filter(|&last| start.checked_add(last).is_some())?;
    let first = low[first_lane(registers.lanes)];
    let mask = &registers.mask;
    let alignment = access.bytes - 1;
    let offsets = Row::from_fn(|lane| (low[lane] & mask[lane] | first & !mask[lane]).wrapping_sub(start));
    let is_refused = any_lane(|lane| {
        let misalignment = offsets[lane].wrapping_add(target.start as u32) & alignment;
        (high[lane] ^ start_high) & mask[lane] | misalignment | offsets[lane].min(last) ^ offsets[lane]
    });
    (!is_refused).then(
        #[inline(always)]
        || Row::from_fn(|lane| offsets[lane].wrapping_add(target.at)),
    )
}

/// Which of some lanes are aligned and inside the target, and where in its store each begins.
fn admit_some(access: &Access, target: &Target, lanes: Lanes, address: impl Fn(usize) -> u64) -> (Lanes, Row) {
    let offset = |lane: usize| address(lane).wrapping_sub(target.start);
    let fits = |lane: usize| offset(lane).saturating_add(access.bytes.into()) <= target.bytes.into();
    let lanes = lanes & lanes_where(|lane| fits(lane) && address(lane) as u32 & (access.bytes - 1) == 0);
    let own = |lane: usize| if lanes >> lane & 1 == 1 { lane } else { first_lane(lanes) };
    (lanes, Row::from_fn(|lane| (offset(own(lane)) as u32).wrapping_add(target.at)))
}

#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"))]
fn carry_out(
    block: &mut Block<'_, '_>,
    (warp, group): (&mut Warp, &Group),
    step: (&Node<RowId>, &Access),
    target: &Target,
    span: &Span<'_>,
) -> Result<(), Halt> {
    if let Some(manner) = step.1.manner {
        block.observe_access((warp, group), step, manner, target, span)?;
    }
    block.transfer(warp, step.0, step.1, span)
}

#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"))]
pub fn perform(
    block: &mut Block<'_, '_>,
    warp: &mut Warp,
    group: &Group,
    node: &Node<RowId>,
    access: &Access,
) -> Result<(), Halt> {
    warp.has_polled |= access.is_poll;
    let low = warp.registers.get(node.ins[0]);
    let high = warp.registers.get(node.ins[1]);
    let first = first_lane(group.lanes);
    if warp.tracing & group.lanes == 0
        && let Some(target) =
            block.target_of((node, access), (warp, group), join(low[first], high[first]).wrapping_add(access.offset))
        && let Some(offsets) = admit_all(access, &target, &warp.registers, low, high)
    {
        carry_out(
            block,
            (warp, group),
            (node, access),
            &target,
            &Span { store: target.store, lanes: group.lanes, offsets: &offsets },
        )?;
        if let Some(&could) = node.outs.last().filter(|_| access.is_quiet) {
            warp.registers.set(could, &Row::splat(1));
        }
        return Ok(());
    }
    block.access_in_parts(warp, group, node, access)
}

impl Block<'_, '_> {
    /// The only run of bytes that can hold an address, given where the thread's local frames end.
    #[inline(always)]
    fn target_at(&self, address: u64, local_end: u32) -> Option<Target> {
        if space_of(address) == Space::Local {
            return Some(Target::local(0..local_end));
        }
        if let Some((rank, in_peer)) = self.world.map.layout.peer_of(self.world.job.launch, address) {
            // A block has its own memory under one address only.
            let is_there = self.cluster.shared.get(rank as usize).is_some_and(|bytes| !bytes.is_empty());
            let target =
                self.world.map.candidate(in_peer).filter(|target| is_there && target.store == Store::Shared)?;
            return Some(Target { store: Store::Peer(rank), start: target.start + (address - in_peer), ..target });
        }
        let target = self.world.map.candidate(address)?;
        if self.world.map.heap.is_none_or(|heap| heap.store != target.store) {
            return Some(target);
        }
        let (start, bytes) = self.out.heap.candidate((address - target.start).try_into().ok()?)?;
        Some(target.part(start, bytes))
    }

    /// What an access at an address must stay inside, if it may go there at all.
    #[inline(always)]
    fn target_of(
        &self,
        (node, access): (&Node<RowId>, &Access),
        (warp, group): (&Warp, &Group),
        address: u64,
    ) -> Option<Target> {
        let local = group.frame.local;
        let target = match &access.within {
            Within::Target(target) => *target,
            Within::Frame(bytes) => Target::local(local + bytes.start..local + bytes.end),
            Within::Anywhere { frame_end } => self.target_at(address, local + frame_end)?,
            // The lanes of a group came through the same calls.
            Within::Lent => {
                let [low, bytes] = node.ins.last_chunk()?.map(|id| warp.registers.get(id)[first_lane(group.lanes)]);
                Target::lent(low, bytes)
            }
        };
        suits(access, &target).then_some(target)
    }

    /// For lanes that go to different targets, are refused, or are traced.
    #[inline(never)]
    fn access_in_parts(
        &mut self,
        warp: &mut Warp,
        group: &Group,
        node: &Node<RowId>,
        access: &Access,
    ) -> Result<(), Halt> {
        let low = *warp.registers.get(node.ins[0]);
        let high = *warp.registers.get(node.ins[1]);
        let address = |lane: usize| join(low[lane], high[lane]).wrapping_add(access.offset);
        let mut left = group.lanes;
        let mut refused = 0;
        while left != 0 {
            let mut lanes = 0;
            if let Some(target) = self.target_of((node, access), (warp, group), address(first_lane(left))) {
                let offsets;
                (lanes, offsets) = admit_some(access, &target, left, address);
                if lanes != 0 {
                    carry_out(
                        self,
                        (warp, group),
                        (node, access),
                        &target,
                        &Span { store: target.store, lanes, offsets: &offsets },
                    )?;
                }
            }
            let tried = if matches!(access.within, Within::Anywhere { .. }) { 1 << first_lane(left) } else { left };
            (left, refused) = (left & !(lanes | tried), refused | tried & !lanes);
        }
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
            (0..2)
                .for_each(|half| self.scratch.streams.log(warp, group.lanes, &Row::from_fn(|lane| logged(lane)[half])));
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
