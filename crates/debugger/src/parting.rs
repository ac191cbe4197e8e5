//! Finds the first place where two threads part, even when their programs differ by an edit.
//!
//! Lines are matched by their text and variables by their names, and the n-th value of each is compared with the
//! other side's n-th. So a statement that only one side has does not put the rest out of step.

use lanewise_plan::{AccessKind, Action, Probe, REFUSED, Site, Slot};
use lanewise_symbols::Line;
use rustc_hash::FxHashMap;

use crate::arrays::{Array, array_at};
use crate::block::{Block, Point};

/// A write that a segment makes: to one of the user's variables, or else to memory.
struct Written {
    site: Site,
    slot: Slot,
    variable: Option<u32>,
}

/// One side's names, as numbers that both sides share.
pub struct Side<'a> {
    pub block: &'a Block,
    arrays: Vec<Array<'a>>,
    array_keys: FxHashMap<String, u32>,
    line_keys: FxHashMap<Line, u32>,
    writes: Vec<Vec<Written>>,
}

pub enum Parted {
    /// The positions of the first stops that differ. One is absent where that thread has ended.
    Control([Option<u32>; 2]),
    /// The assignments that give different values.
    Value([Point; 2]),
}

impl<'a> Side<'a> {
    fn new(block: &'a Block, is_wanted: &dyn Fn(&str) -> bool, keys: &mut FxHashMap<String, u32>) -> Self {
        let mut key = |name: String| {
            let next = keys.len() as u32;
            *keys.entry(name).or_insert(next)
        };
        let (subject, plan) = (&*block.subject, &*block.subject.plan);
        let mut repeats: FxHashMap<&str, u32> = FxHashMap::default();
        let line_key = |&line: &Line| {
            let text = subject.text_of(line).unwrap_or_default();
            (line, key(format!("line {} {text}", repeats.entry(text).and_modify(|count| *count += 1).or_default())))
        };
        let line_keys =
            subject.stops_by_line.keys().filter(|&&line| subject.symbols.is_user(line)).map(line_key).collect();
        let arrays = subject.arrays(&block.recording.run.layout);
        let wanted =
            arrays.iter().filter(|array| array.is_user && is_wanted(&array.name) && array.element.pointee().is_none());
        let array_keys = wanted.map(|array| (array.name.clone(), key(format!("array {}", array.name)))).collect();

        let mut writes: Vec<Vec<Written>> = plan.segments.iter().map(|_| Vec::new()).collect();
        for step in plan.functions.iter().flat_map(|function| &function.steps) {
            let info = plan[step.site];
            writes[info.segment.index()].extend(match &step.action {
                Action::Access(access) if access.kind == AccessKind::Store => {
                    Some(Written { site: step.site, slot: access.address, variable: None })
                }
                &Action::Probe(Probe::Log { slot, value })
                    if subject.logs(info.function, value).contains(&(step.site, slot)) =>
                {
                    // Addresses differ from engine to engine, and mean nothing.
                    let named = subject
                        .variable_in(info.function, value)
                        .filter(|named| is_wanted(&named.name) && subject.symbols.pointers_in(&named.ty).is_empty());
                    let function = lanewise_symbols::demangle(&plan[info.function].name);
                    named.map(|named| Written {
                        site: plan[slot].site,
                        slot,
                        variable: Some(key(format!("variable {function} {}", named.name))),
                    })
                }
                _ => None,
            });
        }
        Self { block, arrays, array_keys, line_keys, writes }
    }

    /// `is_wanted` picks the variables and arrays whose values count.
    pub fn pair(blocks: [&'a Block; 2], is_wanted: &dyn Fn(&str) -> bool) -> [Self; 2] {
        let mut keys = FxHashMap::default();
        let mut sides = blocks.map(|block| Self::new(block, is_wanted, &mut keys));
        let [left, right] =
            sides.each_ref().map(|side| side.line_keys.values().copied().collect::<rustc_hash::FxHashSet<_>>());
        for side in &mut sides {
            side.line_keys.retain(|_, key| left.contains(key) && right.contains(key));
        }
        sides
    }

    fn lines(&self, thread: u32) -> impl Iterator<Item = (u32, u32)> {
        self.block
            .stops(thread, 0..u32::MAX)
            .filter_map(|(position, stop)| Some((position, *self.line_keys.get(&stop.line)?)))
    }

    /// Each write before a position: its key, its step, and numbers that are equal when what it wrote is.
    fn values(&self, thread: u32, end: u32) -> impl Iterator<Item = (u32, Point, [u64; 2])> {
        let (block, plan) = (self.block, &self.block.subject.plan);
        let passes = (0..end).zip(block.path(thread).segments());
        passes
            .flat_map(|(position, segment)| self.writes[segment.index()].iter().map(move |write| (position, write)))
            .filter_map(move |(position, write)| {
                let logged = block.logged(thread, position, write.slot)?;
                if let Some(key) = write.variable {
                    let is_result = plan[write.site].segment != plan[write.slot].segment;
                    let point = if is_result {
                        block
                            .last_pass(
                                thread,
                                block.activation(thread, position),
                                write.site,
                                Point::start_of(position),
                            )?
                            .0
                    } else {
                        Point { position, site: write.site }
                    };
                    return Some((key, point, [logged, 0]));
                }
                let (array, point) = (
                    array_at(&self.arrays, logged).filter(|_| logged & REFUSED == 0)?,
                    Point { position, site: write.site },
                );
                let bytes = block.logged_bytes(thread, point, &block.subject.access(write.site)?.written)?;
                let digest = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, bytes);
                Some((*self.array_keys.get(&array.name)?, point, [logged.wrapping_sub(array.start), digest]))
            })
    }
}

/// With the position at which the first of the two parts.
pub fn first_parting([left, right]: &[Side; 2], [own, other]: [u32; 2]) -> Option<(u32, Parted)> {
    let (mut ours, mut theirs) = (left.lines(own), right.lines(other));
    let is_whole = |side: &Side, thread| {
        matches!(side.block.trace().ending(thread), lanewise_trace::Ending::Finished | lanewise_trace::Ending::Faulted)
    };
    let control = std::iter::from_fn(|| Some([ours.next(), theirs.next()]).filter(|pair| *pair != [None, None]))
        .find(|[first, second]| first.map(|line| line.1) != second.map(|line| line.1))
        .map(|pair| pair.map(|line| line.map(|(position, _)| position)))
        .filter(|[first, second]| {
            (first.is_some() || is_whole(left, own)) && (second.is_some() || is_whole(right, other))
        });
    let [our_end, their_end] = control.unwrap_or_default().map(|position| position.unwrap_or(u32::MAX));

    let mut expected: FxHashMap<u32, std::collections::VecDeque<_>> = FxHashMap::default();
    right
        .values(other, their_end)
        .for_each(|(key, point, value)| expected.entry(key).or_default().push_back((point, value)));
    let value = left.values(own, our_end).find_map(|(key, point, value)| {
        let (their_point, their_value) = expected.get_mut(&key)?.pop_front().filter(|found| found.1 != value)?;
        // Two NaNs are the same to a reader, whatever their payloads.
        let is_same = || left.block.assignment(own, point) == right.block.assignment(other, their_point);
        (their_value != value && !is_same()).then_some((point.position, Parted::Value([point, their_point])))
    });
    value.or(control
        .map(|positions| (our_end.min(left.block.path(own).len().saturating_sub(1)), Parted::Control(positions))))
}
