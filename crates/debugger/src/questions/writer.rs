//! Who wrote an element, in whichever block and however late in the run.

use std::convert::Infallible;
use std::sync::Arc;

use lanewise_plan::{AccessKind, Action, Plan, Site};
use lanewise_ptx::{Base, Operand, Space, Type};
use lanewise_trace::{Match, Matches, Owner, ThreadId, Window};
use serde::{Deserialize, Serialize};

use super::origin::{Lead, Origin};
use crate::block::{Block, Point};
use crate::cursor::Cursor;
use crate::provenance::slice::{From, source_of};
use crate::subject::arrays::Array;
use crate::values::view::View;
use crate::{Debugger, Error, Recorder};

/// Of the blocks that write an element, or of a long thread's stores, this many are tried in search of the write that lasted.
const MAX_CANDIDATES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct WriterRequest {
    /// The buffer or array.
    pub name: String,
    /// Flat, whatever the shape.
    pub index: u64,
    /// The write that this moment's thread sees, rather than the last of the run.
    pub moment: Option<String>,
}

/// The plan in which a thread matches when it writes any of so many bytes at an offset in an array, by one step or any.
fn plan_watching(plan: &Plan, array: &Array, offset: u64, bytes: u64, only: Option<Site>) -> Plan {
    let address = array.start + offset;
    let size = bytes as i64;
    let watched = plan.with_condition(|_, step, code| {
        let Action::Access(access) = &step.action else { return Ok::<(), Infallible>(()) };
        let mut address_of = |name: &String| {
            let in_space = code.compute(Type::B64, "mov.u64", [Operand::Symbol(name.clone(), 0)]);
            Operand::from(code.compute(Type::B64, "cvta.global.u64", [in_space.into()]))
        };
        let base = match (&access.base, access.space, access.kind) {
            (_, _, AccessKind::Load | AccessKind::Barrier) => return Ok(()),
            _ if only.is_some_and(|only| only != step.site) => return Ok(()),
            (Base::Register(register), Space::Generic | Space::Global, _) => (*register).into(),
            (Base::Symbol(name), Space::Global, _) => address_of(name),
            _ => return Ok(()),
        };
        // A variable may be somewhere else in the next run; an allocation never is.
        let (start, offset) = match &array.region.owner {
            Owner::Variable(name) => (address_of(name), address.offset_in(&array.region.addresses) as i64),
            _ => (Operand::Int(address.0 as i64), 0),
        };
        let distance = code.compute(Type::B64, "sub.s64", [base, start]);
        let reach = i64::from(access.bytes) - 1;
        let last_byte = code.compute(Type::B64, "add.s64", [distance.into(), (access.offset + reach - offset).into()]);
        let overlaps = code.compute(Type::Pred, "setp.lt.u64", [last_byte.into(), (size + reach).into()]);
        code.test(overlaps);
        Ok(())
    });
    let Ok(plan) = watched;
    plan
}

/// The block's write that left some bytes as they were after the run, or else its last one, and whether it did.
fn last_write(block: &Block, array_name: &str, offset: u64, bytes: u64) -> Option<(From, bool)> {
    let array = block.subject.array_named(&block.recording.run.layout, array_name).ok()?;
    let address = array.start + offset;
    let launch = &block.subject.launch;
    let after = array.region.bytes_after(launch)?;
    let bytes = address.bytes(bytes.min(256)).filter(|byte| byte.byte_in_word() == 0 || *byte == address);
    let writes =
        bytes.flat_map(|byte| block.writes_to(ThreadId::FIRST, byte).iter().filter(move |write| write.covers(byte)));
    let lasted = |write: &crate::block::Touch| {
        let written = block.logged_bytes(write.thread, write.point, &block.access_of(write).written);
        let kept = after.get(write.address().offset_in(&array.region.addresses) as usize..);
        written.zip(kept).is_some_and(|(written, kept)| kept.starts_with(&written))
    };
    let best = writes.max_by_key(|write| (lasted(write), block.time(write.thread, write.point), write.point.site))?;
    Some((From::write(best, address), lasted(best)))
}

impl Debugger {
    /// The store that made an element, in whichever block that was.
    pub fn writer(&self, recorder: &dyn Recorder, request: &WriterRequest) -> Result<Origin, Error> {
        self.writer_lead(recorder, request)?.origin()
    }

    pub(super) fn writer_lead(&self, recorder: &dyn Recorder, request: &WriterRequest) -> Result<Lead, Error> {
        let subject = &*self.subject;
        let index = request.index;
        let (cursor, run) = self.run_at(recorder, request.moment.as_deref())?;
        let array = subject.array_named(&run.layout, &request.name)?;
        if index >= array.len() {
            return Err(Error::Invalid(format!(
                "`{}` has {} elements, so there is no element {index}",
                array.name,
                array.len()
            )));
        }
        if let Some(Cursor { block, thread, position }) = &cursor {
            let name = array.name_at(&subject.symbols, array.address_of(index), array.element.bytes());
            let thread = *thread;
            let point = Point::start_of(*position);
            let shown = View::of_thread(block, thread, point).element(subject, &array, index);
            let from = source_of(block, thread, point, array.address_of(index));
            return self.lead(recorder, block, name, shown, from);
        }
        self.last_writer(recorder, &array, index * array.element.bytes(), array.element.bytes())
    }

    /// The last store of the run to so many bytes at an offset in an array, which lie in one element.
    pub(super) fn last_writer(
        &self,
        recorder: &dyn Recorder,
        array: &Array,
        offset: u64,
        bytes: u64,
    ) -> Result<Lead, Error> {
        let subject = &*self.subject;
        let address = array.start + offset;
        let index = array.index_of(address) as u64;
        let name = array.name_at(&subject.symbols, array.address_of(index), array.element.bytes());
        let shown = View::of_run(subject, array, false)?.element(subject, array, index);
        let needs_search = subject.launch.grid.count() > 1 || self.block(recorder, 0, None)?.has_partial_threads;
        let matches = match array.region.space {
            Space::Global if needs_search => {
                recorder.search(&plan_watching(&subject.plan, array, offset, bytes, None))?
            }
            _ => Matches { first: None, blocks: vec![(0, 1)] },
        };
        let write_in = |block: &Block| last_write(block, &array.name, offset, bytes);
        let mut best = None;
        let mut outrunner = None;
        for &(candidate, _) in matches.blocks.iter().rev().take(MAX_CANDIDATES) {
            let mut block = self.block(recorder, candidate, None)?;
            if let Some(first) = matches.first.filter(|first| first.block == candidate) {
                block = self.reaching(recorder, block, ThreadId(first.thread), |block| {
                    matches!(write_in(block), Some((.., true)))
                })?;
                outrunner = block.is_cut(ThreadId(first.thread)).then_some(first);
            }
            if let Some((from, lasted)) = write_in(&block)
                && (lasted || best.is_none())
            {
                best = Some((block, from, lasted));
            }
            if matches!(best, Some((.., true))) {
                break;
            }
        }
        if let Some(first) = outrunner.filter(|_| !matches!(best, Some((.., true))))
            && let Some(far) = self.far_write(recorder, first, array, offset, bytes)?
            && (far.2 || best.is_none())
        {
            best = Some(far);
        }
        let (thread_word, block_word) = subject.words();
        let Some((block, from, lasted)) = best else {
            let was_written = !matches!(array.region.owner, Owner::Allocation(at) if !subject.launch.allocations[at as usize].is_written);
            let is_unchanged = shown == View::of_run(subject, array, true)?.element(subject, array, index);
            let (from, note) = match (is_unchanged && matches.first.is_none(), was_written) {
                (true, true) => (From::Launch(address), format!("no {thread_word} writes it")),
                (true, false) => {
                    (From::Nowhere, format!("no {thread_word} writes it, and nothing did before the launch"))
                }
                (false, _) => (From::Unknown, self.too_far(matches.first)),
            };
            return Ok(Lead { notes: vec![note], ..Lead::new(self.any_block(recorder)?, name, shown, from) });
        };
        let n_blocks = matches.blocks.len();
        let others = (n_blocks > 1).then(|| format!("{n_blocks} {block_word}s write it"));
        let later = (!lasted).then(|| format!("a write that is not in this trace came later, and left {}", shown.text));
        let mut lead = self.lead(recorder, &block, name, shown, from)?;
        lead.notes.extend([others, later].into_iter().flatten());
        Ok(lead)
    }

    /// A write by the first thread to make one, past the end of its longest trace, and whether it lasted. It may be the
    /// last pass of a store. Else each store into the array is searched alone, which tells the pass to open a window at.
    fn far_write(
        &self,
        recorder: &dyn Recorder,
        first: Match,
        array: &Array,
        offset: u64,
        bytes: u64,
    ) -> Result<Option<(Arc<Block>, From, bool)>, Error> {
        let plan = &self.subject.plan;
        let thread = ThreadId(first.thread);
        if !self.has_windows(recorder)? {
            return Ok(None);
        }
        let block = self.block(recorder, first.block, None)?;
        let write_in = |block: Arc<Block>| {
            let (from, lasted) = last_write(&block, &array.name, offset, bytes)?;
            Some((block, from, lasted))
        };
        let passes = self.last_passes(recorder, &block, thread)?;
        let mut best = write_in(passes.clone());
        let has_run = |site: &&Site| passes.n_entries(thread, plan[**site].segment) > 0;
        let may_write = |site: &&Site| {
            self.subject
                .access(**site)
                .is_some_and(|access| array.region.owner.may_be_written_by(access, &self.subject.launch))
        };
        for &site in self.subject.accesses.iter().rev().filter(has_run).filter(may_write).take(MAX_CANDIDATES) {
            if matches!(best, Some((.., true))) {
                break;
            }
            let found = recorder.search(&plan_watching(plan, array, offset, bytes, Some(site)))?.first;
            if let Some(found) = found.filter(|found| (found.block, found.thread) == (first.block, first.thread)) {
                let window = Window { segments: vec![plan[site].segment], entry: found.hit };
                let write = write_in(self.short_window(recorder, &block, thread, window)?);
                best = write.filter(|(.., lasted)| *lasted || best.is_none()).or(best);
            }
        }
        Ok(best)
    }

    fn too_far(&self, first: Option<Match>) -> String {
        let who = first.map(|first| {
            let thread = self.subject.thread_name(ThreadId(first.thread));
            format!("; {thread} of {} writes it", self.subject.block_name(first.block))
        });
        format!("it is written past the end of the longest trace that can be had{}", who.unwrap_or_default())
    }

    /// One that is recorded already, if there is one.
    pub(super) fn any_block(&self, recorder: &dyn Recorder) -> Result<Arc<Block>, Error> {
        let recorded = recorder.traced_blocks()?.into_iter().flat_map(|(_, blocks)| blocks).next();
        self.block(recorder, recorded.unwrap_or(0), None)
    }
}
