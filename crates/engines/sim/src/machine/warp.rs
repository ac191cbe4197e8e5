//! A warp's state, and which of its lanes run next.
//!
//! Lanes at the same operation with the same calls form a group. The group that is earliest in the code runs first,
//! so lanes that have diverged meet again where their paths join.

use std::cmp::Ordering;

use lanewise_checks::{Lanes, Party, Place, WARP, each_lane};
use lanewise_launch::Launch;
use smallvec::SmallVec;

use crate::code::{Code, Kind, Routine, Special};
use crate::rows::{Registers, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// It has had its share of the warp's turn.
    Yielded,
    AtBarrier,
    AtExchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Where the call's rows begin and end.
    pub rows: (u32, u32),
    /// Where its local memory begins.
    pub local: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub pc: u32,
    pub lanes: Lanes,
    pub state: State,
    pub frame: Frame,
    /// Each call in progress, outermost first, and the frame that it was made from.
    pub calls: SmallVec<[(u32, Frame); 2]>,
}

impl Group {
    #[inline]
    fn order(&self, other: &Self) -> Ordering {
        if self.calls.is_empty() && other.calls.is_empty() {
            return self.pc.cmp(&other.pc);
        }
        let [own, others] = [self, other].map(|group| group.calls.iter().map(|call| call.0).chain([group.pc]));
        own.cmp(others)
    }

    /// Takes some of its lanes into a group of their own.
    #[inline]
    pub fn split(&mut self, lanes: Lanes) -> Self {
        self.lanes &= !lanes;
        let calls = if self.calls.is_empty() { SmallVec::new() } else { SmallVec::from_slice(&self.calls) };
        Self { lanes, calls, ..*self }
    }

    #[inline]
    pub fn place(&self, code: &Code) -> Place {
        let origin = code.origins[self.pc as usize];
        let user_call = |&(pc, _): &(u32, Frame)| {
            let call = code.origins[pc as usize];
            if call.is_user { Some(call.place.site) } else { call.place.caller }
        };
        let outer = || self.calls.iter().rev().find_map(user_call);
        Place { caller: if origin.is_user { None } else { origin.place.caller.or_else(outer) }, ..origin.place }
    }
}

#[derive(Default)]
pub struct Warp {
    pub index: usize,
    pub registers: Registers,
    /// Each row is the same word of every lane's local memory.
    pub local: Vec<Row>,
    /// All but the one that is running.
    pub groups: Vec<Group>,
    pub fuel: Row,
    /// Whether it has looked, since it last burnt fuel, at memory that another thread may be about to change.
    pub has_polled: bool,
    /// Whether it did so in its last turn.
    pub is_polling: bool,
    /// Whether a group used up its share of that turn.
    pub has_yielded: bool,
    pub clock: u64,
    /// The lanes whose streams still have room.
    pub tracing: Lanes,
    /// How many times each lane has tried the plan's condition, and which have matched.
    pub tries: Row,
    pub matched: Lanes,
}

impl Warp {
    pub fn new(index: usize, code: &Code, launch: &Launch) -> Self {
        let mut warp = Self { index, ..Self::default() };
        let constants = code.constants.iter().map(|&value| Row::splat(value));
        warp.registers.rows = std::iter::repeat_n(Row::ZERO, Special::COUNT as usize).chain(constants).collect();
        for axis in 0..3 {
            let coordinate = |lane| launch.block.coordinates((index * WARP + lane) as u64)[usize::from(axis)];
            *warp.registers.get_mut(Special::Thread(axis).row()) = Row::from_fn(coordinate);
        }
        *warp.registers.get_mut(Special::Lane.row()) = Row::from_fn(|lane| lane as u32);
        *warp.registers.get_mut(Special::Warp.row()) = Row::splat(index as u32);
        warp
    }

    pub fn start(&mut self, code: &Code, block: [u32; 3], lanes: Lanes, fuel: u32) {
        let entry = code.routines[0].unwrap_or_default();
        (self.fuel, self.tries) = (Row::splat(fuel), Row::ZERO);
        (self.has_polled, self.is_polling, self.clock, self.tracing, self.matched) = Default::default();
        self.local.clear();
        let frame = self.make_room(code.fixed_rows(), 0, entry);
        self.registers.select(frame.rows.0, lanes, lanes);
        (0..).zip(block).for_each(|(axis, at)| self.registers.set(Special::Block(axis).row(), &Row::splat(at)));
        code.node(entry.start).outs.iter().for_each(|&id| self.registers.set(id, &Row::ZERO));
        self.groups.clear();
        if lanes != 0 {
            self.groups.push(Group { pc: entry.start + 1, lanes, state: State::Ready, frame, calls: SmallVec::new() });
        }
    }

    /// The frame of a call to a routine.
    #[inline]
    pub fn make_room(&mut self, first_row: u32, local: u32, routine: Routine) -> Frame {
        let frame = Frame { rows: (first_row, first_row + routine.frame_rows), local };
        for (rows, needed) in
            [(&mut self.registers.rows, frame.rows.1), (&mut self.local, (local + routine.local_bytes) / 4)]
        {
            if rows.len() < needed as usize {
                rows.resize(needed as usize, Row::ZERO);
            }
        }
        frame
    }

    pub fn party(&self, group: &Group, code: &Code) -> Party {
        Party { warp: self.index, lanes: group.lanes, place: group.place(code) }
    }

    pub fn can_run(&self) -> bool {
        self.groups.iter().any(|group| matches!(group.state, State::Ready | State::Yielded))
    }

    #[inline]
    fn first_ready(&self) -> Option<usize> {
        let ready = self.groups.iter().enumerate().filter(|(_, group)| group.state == State::Ready);
        ready.min_by(|a, b| a.1.order(b.1)).map(|(index, _)| index)
    }

    /// The group to run, and the operation at which it must stop to let others catch up.
    #[inline]
    pub fn take_next(&mut self) -> Option<(Group, u32)> {
        if let [only] = self.groups.as_slice() {
            return (only.state == State::Ready).then(|| self.groups.pop()).flatten().map(|group| (group, u32::MAX));
        }
        let mut group = self.groups.swap_remove(self.first_ready()?);
        while let Some(index) = self.first_ready() {
            let rival = &self.groups[index];
            if !rival.calls.starts_with(&group.calls) {
                break;
            }
            let limit = rival.calls.get(group.calls.len()).map_or(rival.pc, |call| call.0 + 1);
            if limit > group.pc {
                return Some((group, limit));
            }
            group.lanes |= self.groups.swap_remove(index).lanes;
        }
        Some((group, u32::MAX))
    }

    /// Sends some of the running group's lanes ahead to an operation. Lanes that leave a loop one by one join those
    /// that left before, so that groups stay few.
    #[inline(always)]
    pub fn part(&mut self, group: &mut Group, lanes: Lanes, pc: u32) {
        let is_there = |other: &&mut Group| other.pc == pc && other.state == State::Ready && other.calls == group.calls;
        match self.groups.iter_mut().find(is_there) {
            Some(other) => {
                other.lanes |= lanes;
                group.lanes &= !lanes;
            }
            None => self.groups.push(Group { pc, ..group.split(lanes) }),
        }
    }

    /// A shortcut for a running group that has reached its limit: makes it the group to run next, and gives the new limit.
    /// `None` where groups are in different calls, and must be sorted in full.
    #[inline(always)]
    pub fn give_way(&mut self, group: &mut Group, pc: u32) -> Option<u32> {
        let is_ready = |other: &Group| other.state == State::Ready;
        let is_apart = |other: &Group| {
            other.calls.len() != group.calls.len() || !other.calls.is_empty() && other.calls != group.calls
        };
        if self.groups.iter().any(|other| is_ready(other) && is_apart(other)) {
            return None;
        }
        group.pc = pc;
        for other in self.groups.iter_mut().filter(|other| is_ready(other)) {
            if other.pc < group.pc {
                std::mem::swap(&mut other.pc, &mut group.pc);
                std::mem::swap(&mut other.lanes, &mut group.lanes);
            }
        }
        let mut limit = u32::MAX;
        for index in (0..self.groups.len()).rev() {
            match &self.groups[index] {
                other if !is_ready(other) => {}
                other if other.pc == group.pc => group.lanes |= self.groups.swap_remove(index).lanes,
                other => limit = limit.min(other.pc),
            }
        }
        Some(limit)
    }

    /// Lets waiting lanes go on, each with the results of its own instruction.
    pub fn resume(&mut self, code: &Code, lanes: Lanes, live: Lanes, mut results: impl FnMut(&Kind, usize) -> Row) {
        for index in 0..self.groups.len() {
            let resumed = self.groups[index].lanes & lanes;
            if resumed == 0 {
                continue;
            }
            if resumed != self.groups[index].lanes {
                let rest = self.groups[index].lanes & !lanes;
                let waiting = self.groups[index].split(rest);
                self.groups.push(waiting);
            }
            let group = &mut self.groups[index];
            let node = code.node(group.pc);
            self.registers.select(group.frame.rows.0, resumed, live);
            node.outs.iter().enumerate().for_each(|(at, &id)| self.registers.set(id, &results(&node.kind, at)));
            (group.pc, group.state) = (group.pc + 1, State::Ready);
        }
    }

    /// Sorts a group's lanes by a value.
    pub fn partition<T: PartialEq>(lanes: Lanes, value: impl Fn(usize) -> T) -> SmallVec<[(T, Lanes); 2]> {
        let mut parts: SmallVec<[(T, Lanes); 2]> = SmallVec::new();
        for lane in each_lane(lanes) {
            let own = value(lane);
            match parts.iter_mut().find(|part| part.0 == own) {
                Some(part) => part.1 |= 1 << lane,
                None => parts.push((own, 1 << lane)),
            }
        }
        parts
    }
}
