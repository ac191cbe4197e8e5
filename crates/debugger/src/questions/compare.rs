//! Compares two threads, or two runs, and lands on the first place where they part.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::findings::Finding;
use super::memory::View;
use super::origin::WriterRequest;
use super::stepping::Stop;
use crate::arrays::Array;
use crate::block::{Block, Point};
use crate::debugger::Cursor;
use crate::parting::{Parted, Side, first_parting};
use crate::subject::Subject;
use crate::{Debugger, Error, Recorder};

#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct CompareThreadsRequest {
    /// Any moment of the first thread.
    pub moment: String,
    pub other: u32,
    /// The other thread's block. The same one by default.
    pub block: Option<Vec<u32>>,
    /// Variables whose values should also be the same. By default only the way through the code is compared.
    #[serde(default)]
    pub variables: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct CompareRunsRequest {
    /// By default the block that writes the first element that differs, or else the first block.
    pub block: Option<Vec<u32>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct PartingSide {
    /// The statement that gives the different value, or the first that only this side runs.
    pub stop: Stop,
    /// What the statement assigns, where it is values that differ.
    pub name: Option<String>,
    pub value: Option<Value>,
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct Parting {
    pub message: String,
    pub own: PartingSide,
    pub other: PartingSide,
    /// Where the ways part, the last line that both ran, in the first thread.
    pub decided_at: Option<Stop>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct ThreadComparison {
    /// Null where the traces agree for as long as both go on.
    pub parting: Option<Parting>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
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

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct RunComparison {
    /// The buffers that both launches have.
    pub buffers: Vec<BufferChange>,
    /// The findings of this run that the other does not have, and the reverse.
    pub only_own: Vec<Finding>,
    pub only_other: Vec<Finding>,
    /// The block whose traces were compared. Null where the two launches have different shapes.
    pub block: Option<[u32; 3]>,
    pub parting: Option<Parting>,
}

fn parting(blocks: [&Arc<Block>; 2], threads: [u32; 2], parted: &Parted) -> Result<Parting, Error> {
    let side = |side: usize| {
        let (block, thread) = (blocks[side], threads[side]);
        let (cursor, assigned) = match parted {
            Parted::Value(points) => {
                (Cursor::of_step(block.clone(), thread, points[side])?, block.assignment(thread, points[side]))
            }
            Parted::Control(positions) => {
                let last = || block.stops(thread, 0..u32::MAX).next_back().map(|(position, _)| position);
                let position = positions[side]
                    .or_else(last)
                    .ok_or_else(|| Error::NotFound("one of the threads reached no line".to_owned()))?;
                (Cursor { block: block.clone(), thread, position }, None)
            }
        };
        let (name, shown) = assigned.unzip();
        let (value, text) = shown.map(|shown| (shown.value, shown.text)).unzip();
        Ok::<_, Error>(PartingSide { stop: cursor.answer(None), name, value, text })
    };
    let (own, other) = (side(0)?, side(1)?);
    let (message, decided_at) = match parted {
        Parted::Value(_) => {
            let [own_text, other_text] = [&own, &other].map(|side| {
                format!("{} = {}", side.name.as_deref().unwrap_or("?"), side.text.as_deref().unwrap_or("?"))
            });
            (format!("line {} gives {own_text} here, and {other_text} in the other", own.stop.line), None)
        }
        Parted::Control(positions) => {
            let way = |side: &PartingSide, position: Option<u32>| {
                position.map_or("ends".to_owned(), |_| format!("goes to line {}", side.stop.line))
            };
            let before = blocks[0].user_stops(threads[0], 0..positions[0].unwrap_or(u32::MAX)).next_back();
            let decided_at = before
                .map(|(position, _)| Cursor { block: blocks[0].clone(), thread: threads[0], position }.answer(None));
            (format!("this one {}, and the other {}", way(&own, positions[0]), way(&other, positions[1])), decided_at)
        }
    };
    Ok(Parting { message, own, other, decided_at })
}

fn buffer_change(subjects: [&Subject; 2], arrays: [&Array; 2]) -> Option<BufferChange> {
    let views = [View::of_run(subjects[0], arrays[0], false).ok()?, View::of_run(subjects[1], arrays[1], false).ok()?];
    let bytes = |side: usize, index: u64| {
        let (array, all) = (arrays[side], arrays[side].region.bytes_after(&subjects[side].launch)?);
        all.get((array.address_of(index) - array.region.addresses.start) as usize..)?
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

impl Debugger {
    pub fn compare_threads(
        &self,
        recorder: &dyn Recorder,
        request: &CompareThreadsRequest,
    ) -> Result<ThreadComparison, Error> {
        let Cursor { block, thread, .. } = self.cursor(recorder, &request.moment)?;
        let index = if request.block.is_some() { self.block_index(request.block.as_deref())? } else { block.index() };
        let (other, threads) =
            (self.block(recorder, index, Some(block.recording.number))?, [thread, self.check_thread(request.other)?]);
        let is_wanted = |name: &str| {
            request.variables.iter().any(|wanted| {
                name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
            })
        };
        let found = first_parting(&Side::pair([&block, &other], &is_wanted), threads);
        Ok(ThreadComparison {
            parting: found.map(|(_, parted)| parting([&block, &other], threads, &parted)).transpose()?,
        })
    }

    /// The other is the same launch on another engine, or after an edit.
    pub fn compare_runs(
        &self,
        recorder: &dyn Recorder,
        other: &Self,
        other_recorder: &dyn Recorder,
        request: &CompareRunsRequest,
    ) -> Result<RunComparison, Error> {
        let (subjects, firsts) =
            ([&*self.subject, &*other.subject], [self.recording(recorder, 1)?, other.recording(other_recorder, 1)?]);
        let [ours, theirs] = [0, 1].map(|side| subjects[side].arrays(&firsts[side].run.layout));
        let change = |own: &Array| buffer_change(subjects, [own, theirs.iter().find(|their| their.name == own.name)?]);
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
            let is_shared =
                |own: &Finding| findings[1 - side].iter().any(|their| identity(side, own) == identity(1 - side, their));
            findings[side].iter().filter(|own| !is_shared(own)).cloned().collect()
        };
        let mut comparison =
            RunComparison { only_own: only(0), only_other: only(1), buffers, block: None, parting: None };
        if subjects.map(|subject| (subject.launch.grid, subject.launch.block)).windows(2).any(|pair| pair[0] != pair[1])
        {
            return Ok(comparison);
        }

        let element = comparison
            .buffers
            .iter()
            .find_map(|own| Some(WriterRequest { name: own.name.clone(), index: own.first_index?, moment: None }));
        let coordinates = match (&request.block, element) {
            (None, Some(element)) => match self.writer(recorder, &element)?.at {
                Some(stop) => Some(stop.block.to_vec()),
                None => other.writer(other_recorder, &element)?.at.map(|stop| stop.block.to_vec()),
            },
            (given, _) => given.clone(),
        };
        let index = self.block_index(coordinates.as_deref())?;
        let blocks = [self.block(recorder, index, None)?, other.block(other_recorder, index, None)?];
        let sides = Side::pair([&blocks[0], &blocks[1]], &|_| true);
        let partings = blocks[0].threads().filter_map(|thread| {
            first_parting(&sides, [thread; 2]).map(|(position, parted)| (thread, position, parted))
        });
        let first = partings.min_by_key(|&(thread, position, _)| blocks[0].time(thread, Point::start_of(position)));
        comparison.block = Some(self.subject.launch.grid.coordinates(index));
        comparison.parting =
            first.map(|(thread, _, parted)| parting(blocks.each_ref(), [thread; 2], &parted)).transpose()?;
        Ok(comparison)
    }
}
