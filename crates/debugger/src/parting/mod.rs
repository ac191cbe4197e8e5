//! Finds the first place where two threads part, even when their programs differ by an edit.
//!
//! The two go through the lines that both programs have in step. What they do from one such line to the next is a
//! leg, and values are compared leg by leg, so a statement that only one side has does not put the rest out of step.

mod expressions;
mod writes;

use lanewise_symbols::{FileId, Line};
use lanewise_trace::{Ending, Position, ThreadId};
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::block::{Block, Point};
use crate::subject::Subject;
pub use expressions::first_unequal;
pub use writes::{Subjects, Writes};

/// One side of a difference in value.
#[derive(Clone)]
pub struct Valued {
    /// A step of the statement that gives the value, or of the one that the thread is in while the other side's does.
    pub point: Point,
    /// What has the value, and the value. Absent where this side has written nothing of the kind.
    pub assigned: Option<(String, lanewise_expr::Shown)>,
    /// False where it has the value from before.
    pub is_new: bool,
}

pub enum Parted {
    /// The positions of the first stops that differ. One is absent where that thread has ended.
    Control([Option<Position>; 2]),
    Value(Box<[Valued; 2]>),
}

/// For each line of the user's that both programs have and that has code in both, a number that the two share.
pub struct SharedLines([FxHashMap<Line, u32>; 2]);

impl SharedLines {
    pub fn of(subjects: [&Subject; 2]) -> Self {
        let mut numbers = [FxHashMap::default(), FxHashMap::default()];
        for (index, file) in subjects[0].program.files.iter().enumerate().filter(|(_, file)| file.is_user) {
            let our_file = FileId(index as u32);
            let renamed = || subjects[1].file(None).ok().filter(|_| subjects[0].file(None).ok() == Some(our_file));
            let Some(other) = subjects[1].file(Some(&file.name)).ok().or_else(renamed) else { continue };
            let files = [our_file, other];
            let [ours, theirs] = [0, 1].map(|side| {
                let text = subjects[side].program.files[files[side].0 as usize].text.as_deref();
                text.map(|text| text.lines().map(str::trim).collect::<Vec<_>>())
            });
            let equal: Vec<[usize; 2]> = match ours.zip(theirs) {
                Some((ours, theirs)) => equal_lines(&ours, &theirs),
                None => subjects[0].stops_by_line.keys().map(|line| [line.number as usize; 2]).collect(),
            };
            for pair in equal {
                let lines = [0, 1].map(|side| Line { file: files[side], number: pair[side] as u32 });
                if (0..2).all(|side| subjects[side].stops_by_line.contains_key(&lines[side])) {
                    let next = numbers[0].len() as u32;
                    let number = *numbers[0].entry(lines[0]).or_insert(next);
                    numbers[1].insert(lines[1], number);
                }
            }
        }
        Self(numbers)
    }
}

/// The numbers, in each text, of the lines that an edit has left alone.
fn equal_lines(old: &[&str], new: &[&str]) -> Vec<[usize; 2]> {
    let unchanged = capture_diff_slices(Algorithm::Patience, old, new).into_iter().filter_map(|change| match change {
        DiffOp::Equal { old_index, new_index, len } => Some((1..=len).map(move |at| [old_index + at, new_index + at])),
        _ => None,
    });
    unchanged.flatten().collect()
}

/// Two threads, for as long as they go through the same lines.
pub struct Pair<'a> {
    pub blocks: [&'a Block; 2],
    pub threads: [ThreadId; 2],
    /// Where each leg begins on each side, and then where the last one ends.
    legs: Vec<[Position; 2]>,
    /// Where the ways part, if they do.
    pub fork: Option<[Option<Position>; 2]>,
    /// False where a trace ends before its thread did, with the two still together.
    pub is_complete: bool,
}

impl<'a> Pair<'a> {
    pub fn new(blocks: [&'a Block; 2], threads: [ThreadId; 2], shared: &SharedLines) -> Self {
        let mut stops = [0, 1].map(|side| {
            let stops = blocks[side].stops(threads[side], Position::START..Position::END);
            stops.filter_map(move |(position, stop)| Some((position, *shared.0[side].get(&stop.line)?)))
        });
        let mut legs = vec![[Position::START; 2]];
        let next = loop {
            match stops.each_mut().map(Iterator::next) {
                [Some(ours), Some(theirs)] if ours.1 == theirs.1 => legs.push([ours.0, theirs.0]),
                next => break next.map(|stop| stop.map(|(position, _)| position)),
            }
        };
        let is_complete = (0..2).all(|side| {
            next[side].is_some() || matches!(blocks[side].ending(threads[side]), Ending::Finished | Ending::Faulted)
        });
        if is_complete {
            legs.push([0, 1].map(|side| next[side].unwrap_or(blocks[side].path(threads[side]).end())));
        }
        Self { blocks, threads, legs, fork: Some(next).filter(|next| is_complete && *next != [None; 2]), is_complete }
    }

    /// Where the comparison ends on one side.
    fn end(&self, side: usize) -> Position {
        self.legs.last().map_or(Position::START, |leg| leg[side])
    }

    fn leg_of(&self, side: usize, position: Position) -> usize {
        self.legs.partition_point(|leg| leg[side] <= position) - 1
    }

    /// The first of some differences in value, or else the fork. With its position in the first thread.
    pub fn first_parting(&self, values: impl IntoIterator<Item = [Valued; 2]>) -> Option<(Position, Parted)> {
        let value = values.into_iter().min_by_key(|sides| sides[0].point);
        let fork = self.fork.map(|positions| (self.end(0).back(1), Parted::Control(positions)));
        value.map(|sides| (sides[0].point.position, Parted::Value(sides.into()))).or(fork)
    }
}
