//! Compares two threads, or two runs, and lands on the first place where they part.

use std::sync::Arc;

use lanewise_expr::Value;
use lanewise_ptx::Space;
use lanewise_trace::{Position, ThreadId};
use serde::{Deserialize, Serialize};

use super::findings::Finding;
use super::origin::Origin;
use super::stepping::Stop;
use super::writer::WriterRequest;
use crate::block::{Block, Point};
use crate::cursor::Cursor;
use crate::parting::{Pair, Parted, SharedLines, Subjects, Valued, Writes, first_unequal};
use crate::subject::Subject;
use crate::subject::arrays::Array;
use crate::values::view::View;
use crate::{Debugger, Error, Recorder};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CompareThreadsRequest {
    /// Any moment of the first thread.
    pub moment: String,
    pub other: u32,
    /// The other thread's block. The same one by default.
    pub block: Option<Vec<u32>>,
    /// Expressions whose values should also be the same after each statement, or buffers in which the two should store
    /// the same values. By default only the way through the code is compared.
    #[serde(default)]
    pub variables: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CompareRunsRequest {
    /// By default the block that writes the first element that differs, or else the first block.
    pub block: Option<Vec<u32>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct PartingSide {
    /// The statement that gives the different value, or the first that only this side runs.
    pub stop: Stop,
    /// What the statement assigns, where it is values that differ.
    pub name: Option<String>,
    pub value: Option<Value>,
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Parting {
    pub message: String,
    pub own: PartingSide,
    pub other: PartingSide,
    /// Where the ways part, the last line that both ran, in the first thread.
    pub decided_at: Option<Stop>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ThreadComparison {
    /// Null where the traces agree for as long as both go on.
    pub parting: Option<Parting>,
    /// What was not compared, where they agree.
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BufferChange {
    pub name: String,
    /// How many elements were compared, and how many of them differ.
    pub compared: u64,
    pub differing: u64,
    pub first_index: Option<u64>,
    /// The first that differs, with its text in this run and in the other.
    pub first_element: Option<String>,
    pub own: Option<String>,
    pub other: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct RunComparison {
    /// The buffers that both launches have.
    pub buffers: Vec<BufferChange>,
    /// The findings of this run that the other does not have, and the reverse.
    pub only_own: Vec<Finding>,
    pub only_other: Vec<Finding>,
    /// The block whose traces were compared. Null where the two launches have different shapes.
    pub block: Option<[u32; 3]>,
    pub parting: Option<Parting>,
    /// What was not compared.
    pub caveats: Vec<String>,
}

const CUT_TRACE: &str = "a trace was cut short, so what came after that was not compared";

fn control_parting(
    blocks: [&Arc<Block>; 2],
    threads: [ThreadId; 2],
    positions: [Option<Position>; 2],
) -> Result<Parting, Error> {
    let side = |side: usize| {
        let block = blocks[side].clone();
        let thread = threads[side];
        let last = || block.stops(thread, Position::START..Position::END).next_back().map(|(position, _)| position);
        let nowhere = || Error::NotFound("one of the threads reached no line".to_owned());
        Ok(Cursor { position: positions[side].or_else(last).ok_or_else(nowhere)?, block, thread })
    };
    let cursors = [side(0)?, side(1)?];
    let [own_way, other_way] = [0, 1].map(|side| {
        let subject = &blocks[side].subject;
        let line = cursors[side].stop().line;
        // Between two programs, or two files, a number alone does not tell the lines apart.
        let is_one_text =
            Arc::ptr_eq(subject, &blocks[1 - side].subject) && line.file == cursors[1 - side].stop().line.file;
        match (positions[side], subject.text_of(line).filter(|_| !is_one_text)) {
            (None, _) => "ends".to_owned(),
            (_, Some(text)) => format!("goes to line {} (`{text}`)", line.number),
            (_, None) => format!("goes to line {}", line.number),
        }
    });
    let before = blocks[0].user_stops(threads[0], Position::START..positions[0].unwrap_or(Position::END)).next_back();
    let decided_at = before.map(|(position, _)| Stop::at(&Cursor { position, ..cursors[0].clone() }, None));
    let [own, other] =
        cursors.map(|cursor| PartingSide { stop: Stop::at(&cursor, None), name: None, value: None, text: None });
    Ok(Parting { message: format!("this one {own_way}, and the other {other_way}"), own, other, decided_at })
}

fn value_parting(blocks: [&Arc<Block>; 2], threads: [ThreadId; 2], sides: [Valued; 2]) -> Result<Parting, Error> {
    let side = |side: usize| {
        let block = blocks[side].clone();
        let thread = threads[side];
        let point = sides[side].point;
        let cursor = match block.stop_at(thread, point.position) {
            Some(stop) if block.subject.symbols.is_user(stop.line) => {
                Cursor { position: point.position, block, thread }
            }
            _ => Cursor::of_step(block, thread, point)?,
        };
        let (name, shown) = sides[side].assigned.clone().unzip();
        let (value, text) = shown.map(|shown| (shown.value, shown.text)).unzip();
        Ok::<_, Error>(PartingSide { stop: Stop::at(&cursor, None), name, value, text })
    };
    let own = side(0)?;
    let other = side(1)?;
    let told =
        |side: &PartingSide| side.name.as_ref().zip(side.text.as_ref()).map(|(name, text)| format!("{name} = {text}"));
    let gives =
        |side: &PartingSide| format!("line {} gives {}", side.stop.line, told(side).unwrap_or("a value".to_owned()));
    let keeps =
        |side: &PartingSide| told(side).map_or("makes no such write".to_owned(), |told| format!("keeps {told}"));
    let message = match sides.map(|side| side.is_new) {
        [true, false] => format!("{} here, and the other {}", gives(&own), keeps(&other)),
        [false, true] => format!("{} in the other, and this one {}", gives(&other), keeps(&own)),
        _ => format!("{} here, and {} in the other", gives(&own), told(&other).unwrap_or("another".to_owned())),
    };
    Ok(Parting { message, own, other, decided_at: None })
}

fn parting(blocks: [&Arc<Block>; 2], threads: [ThreadId; 2], parted: Parted) -> Result<Parting, Error> {
    match parted {
        Parted::Control(positions) => control_parting(blocks, threads, positions),
        Parted::Value(sides) => value_parting(blocks, threads, *sides),
    }
}

/// For when the traces agree and an element does not: the stores that left it so.
fn parting_at_element(writers: [Origin; 2]) -> Option<Parting> {
    let message = format!(
        "the threads of this block agree, and yet {} ends as {} here and as {} in the other",
        writers[0].name, writers[0].text, writers[1].text
    );
    let [own, other] = writers.map(|Origin { at, name, value, text, .. }| {
        Some(PartingSide { stop: at?, name: Some(name), value: Some(value), text: Some(text) })
    });
    Some(Parting { message, own: own?, other: other?, decided_at: None })
}

fn buffer_change(subjects: [&Subject; 2], arrays: [&Array; 2]) -> Option<BufferChange> {
    let views = [View::of_run(subjects[0], arrays[0], false).ok()?, View::of_run(subjects[1], arrays[1], false).ok()?];
    let bytes = |side: usize, index: u64| {
        let array = arrays[side];
        let all = arrays[side].region.bytes_after(&subjects[side].launch)?;
        all.get(array.address_of(index).offset_in(&array.region.addresses) as usize..)?
            .get(..array.element.bytes() as usize)
    };
    let shown = |index| [0, 1].map(|side| views[side].element(subjects[side], arrays[side], index));
    let compared = arrays[0].len().min(arrays[1].len());
    let mut differing = (0..compared)
        .filter(|&index| bytes(0, index) != bytes(1, index) && matches!(shown(index), [own, other] if own != other));
    let first_index = differing.next();
    let (own, other) = first_index.map(|index| shown(index).map(|shown| shown.text).into()).unzip();
    Some(BufferChange {
        name: arrays[0].name.clone(),
        compared,
        differing: (differing.count() + usize::from(first_index.is_some())) as u64,
        first_index,
        first_element: first_index.map(|index| {
            arrays[0].name_at(&subjects[0].symbols, arrays[0].address_of(index), arrays[0].element.bytes())
        }),
        own,
        other,
    })
}

/// Also says whether longer traces would give the same.
fn compare_threads_in(
    blocks: [&Arc<Block>; 2],
    threads: [ThreadId; 2],
    variables: &[String],
) -> Result<(ThreadComparison, bool), Error> {
    let subject = &*blocks[0].subject;
    let arrays = subject.arrays(&blocks[0].recording.run.layout);
    let is_buffer = |text: &String| arrays.iter().any(|array| array.argument.is_some() && array.name == *text);
    let (buffers, expressions): (Vec<String>, Vec<String>) = variables.iter().cloned().partition(is_buffer);
    let pair = Pair::new(blocks.map(Arc::as_ref), threads, &SharedLines::of([subject; 2]));
    let (in_expression, unchecked) = first_unequal(&pair, &expressions)?;
    let in_buffer = Writes::new(pair.blocks, Subjects::Arrays(&buffers)).first_unequal(&pair);
    if let Some((_, parted)) = pair.first_parting(in_expression.into_iter().chain(in_buffer)) {
        return Ok((ThreadComparison { parting: Some(parting(blocks, threads, parted)?), caveats: Vec::new() }, true));
    }
    let unchecked =
        unchecked.iter().map(|text| format!("`{text}` has no value to compare at some or all of their lines"));
    let caveats = unchecked.chain((!pair.is_complete).then(|| CUT_TRACE.to_owned())).collect();
    Ok((ThreadComparison { parting: None, caveats }, pair.is_complete))
}

impl Debugger {
    pub fn compare_threads(
        &self,
        recorder: &dyn Recorder,
        request: &CompareThreadsRequest,
    ) -> Result<ThreadComparison, Error> {
        let Cursor { block, thread, .. } = self.cursor_with_history(recorder, &request.moment)?;
        let index = if request.block.is_some() { self.block_index(request.block.as_deref())? } else { block.index() };
        let threads = [thread, self.check_thread(request.other)?];
        let other = self.block_under(recorder, &block.subject, index, Some(block.recording.number))?;
        let mut blocks = [block, other];
        loop {
            let (comparison, is_decided) = compare_threads_in(blocks.each_ref(), threads, &request.variables)?;
            if is_decided {
                return Ok(comparison);
            }
            let [ours, theirs] = [0, 1].map(|side| self.deeper(recorder, &blocks[side], threads[side]));
            blocks = match [ours?, theirs?] {
                [None, None] => return Ok(comparison),
                mut deeper => [0, 1].map(|side| deeper[side].take().unwrap_or_else(|| blocks[side].clone())),
            };
        }
    }

    /// The other is the same launch on another engine, or after an edit.
    pub fn compare_runs(
        &self,
        recorder: &dyn Recorder,
        other: &Self,
        other_recorder: &dyn Recorder,
        request: &CompareRunsRequest,
    ) -> Result<RunComparison, Error> {
        let subjects = [&*self.subject, &*other.subject];
        let firsts = [self.recording(recorder, 1)?, other.recording(other_recorder, 1)?];
        let [ours, theirs] = [0, 1].map(|side| subjects[side].arrays(&firsts[side].run.layout));
        let change =
            |array: &Array| buffer_change(subjects, [array, theirs.iter().find(|their| their.name == array.name)?]);
        let buffers: Vec<_> = ours.iter().filter(|array| array.is_user).filter_map(change).collect();

        let findings = [self.overview(recorder)?.findings, other.overview(other_recorder)?.findings];
        let identity = |side: usize, finding: &Finding| {
            let line = |place: &super::findings::FindingPlace| {
                subjects[side].text_of(lanewise_symbols::Line {
                    file: subjects[side].file(Some(&place.file)).ok()?,
                    number: place.line,
                })
            };
            (
                finding.kind.clone(),
                finding.buffer.clone(),
                finding.places.iter().map(line).collect::<std::collections::BTreeSet<_>>(),
            )
        };
        let only = |side: usize| {
            let is_shared = |finding: &Finding| {
                findings[1 - side].iter().any(|their| identity(side, finding) == identity(1 - side, their))
            };
            findings[side].iter().filter(|finding| !is_shared(finding)).cloned().collect()
        };
        let mut comparison = RunComparison {
            only_own: only(0),
            only_other: only(1),
            buffers,
            block: None,
            parting: None,
            caveats: Vec::new(),
        };
        for (side, place) in [(0, "this run"), (1, "the other")] {
            let [arrays, others] = if side == 0 { [&ours, &theirs] } else { [&theirs, &ours] };
            for array in arrays.iter().filter(|array| array.is_user && array.region.space == Space::Global) {
                let other_length = others.iter().find(|other| other.name == array.name).map_or(0, Array::len);
                let extra = array.len().checked_sub(other_length).filter(|&extra| extra > 0);
                comparison
                    .caveats
                    .extend(extra.map(|extra| format!("{extra} elements of `{}` are only in {place}", array.name)));
            }
        }
        if subjects.map(|subject| (subject.launch.grid, subject.launch.block)).windows(2).any(|pair| pair[0] != pair[1])
        {
            comparison
                .caveats
                .push("the launches have different shapes, so their threads were not compared".to_owned());
            return Ok(comparison);
        }

        let element = comparison.buffers.iter().find_map(|change| {
            Some(WriterRequest { name: change.name.clone(), index: change.first_index?, moment: None })
        });
        let writers = match element.filter(|_| request.block.is_none()) {
            Some(element) => Some([self.writer(recorder, &element)?, other.writer(other_recorder, &element)?]),
            None => None,
        };
        let writing_block = || writers.iter().flatten().find_map(|writer| Some(writer.at.as_ref()?.block.to_vec()));
        let coordinates = request.block.clone().or_else(writing_block);
        let index = self.block_index(coordinates.as_deref())?;
        let blocks = [self.block(recorder, index, None)?, other.block(other_recorder, index, None)?];
        let shared_lines = SharedLines::of(subjects);
        let mut writes = Writes::new([&blocks[0], &blocks[1]], Subjects::All);
        let mut is_complete = true;
        let partings = blocks[0].threads().filter_map(|thread| {
            let pair = Pair::new([&blocks[0], &blocks[1]], [thread; 2], &shared_lines);
            is_complete &= pair.is_complete;
            pair.first_parting(writes.first_unequal(&pair)).map(|(position, parted)| (thread, position, parted))
        });
        let first = partings.min_by_key(|&(thread, position, _)| blocks[0].time(thread, Point::start_of(position)));
        comparison.block = Some(self.subject.launch.grid.coordinates(index));
        comparison.parting = match first {
            Some((thread, _, parted)) => Some(parting(blocks.each_ref(), [thread; 2], parted)?),
            None => writers.filter(|_| is_complete).and_then(parting_at_element),
        };
        comparison.caveats.extend((!is_complete).then(|| CUT_TRACE.to_owned()));
        Ok(comparison)
    }
}
