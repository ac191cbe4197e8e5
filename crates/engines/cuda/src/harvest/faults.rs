//! Reads the fault table, and the places where the threads of a hung block were.

use std::collections::BTreeMap;

use lanewise_trace::{EngineError, Fault, FaultKind, Job, Layout, Match, Witness};

use super::streams::Streams;
use crate::recorder::{Header, Recorder};
use crate::records::*;

struct Entry {
    kind: u64,
    witness: Witness,
    count: u64,
    payload: u64,
    at: u32,
}

impl Entry {
    fn new([key, count, pieces @ ..]: [u64; FAULT_BYTES as usize / 8]) -> Self {
        let join = |pieces: &[u64]| pieces.iter().rev().fold(0, |whole, piece| whole << 16 | !piece & 0xffff);
        let witness = super::witness(!pieces[0] >> 16, (key & NO_SITE) as u32, (key >> SITE_BITS & NO_SITE) as u32);
        Self {
            kind: key >> (2 * SITE_BITS),
            witness,
            count,
            payload: join(&pieces[..4]),
            at: join(&pieces[4..]) as u32,
        }
    }
}

fn places(records: Vec<[u64; PLACE_BYTES as usize / 8]>) -> Vec<Witness> {
    let place = |[id, sites]: [u64; 2]| Some(super::witness(id.checked_sub(1)?, sites as u32, (sites >> 32) as u32));
    records.into_iter().filter_map(place).collect()
}

pub fn is_anyone_waiting(recorder: &Recorder) -> Result<bool, EngineError> {
    Ok(!places(recorder.waiting.all()?).is_empty())
}

/// The lowest thread at each place in one block, and how many are there.
fn crowds(threads: impl IntoIterator<Item = Witness>, block: u64, streams: &Streams) -> Vec<(Witness, u32)> {
    let mut by_place = BTreeMap::new();
    for witness in threads.into_iter().filter(|witness| witness.block == block) {
        let (lowest, total) = by_place.entry((witness.site, witness.caller)).or_insert((witness, 0));
        (*lowest, *total) = (witness.min(*lowest), *total + 1);
    }
    let mut crowds: Vec<_> = by_place.into_values().collect();
    streams.set_passes(crowds.iter_mut().map(|(witness, _)| (witness, None)));
    crowds.sort_unstable();
    crowds
}

fn text_at(job: Job, layout: &Layout, address: u64) -> String {
    let Some(region) = layout.region_at(address) else { return String::new() };
    let bytes = region
        .bytes_after(job.launch)
        .unwrap_or_default()
        .get((address - region.addresses.start) as usize..)
        .unwrap_or_default();
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// A grid has one hang: that of the lowest block. Whatever else waited or ran out did so because of it, or after it.
fn hang(
    recorder: &Recorder,
    header: &Header,
    mut spent: Vec<Entry>,
    streams: &Streams,
) -> Result<Option<Fault>, EngineError> {
    let waiting = places(recorder.waiting.all()?);
    spent.sort_by_key(|entry| entry.witness);
    let Some(&Entry { witness, .. }) = spent.first() else {
        let Some(lowest) = waiting.iter().min() else { return Ok(None) };
        let waiting = crowds(waiting.iter().copied(), lowest.block, streams);
        return Ok(Some(Fault { witness: waiting[0].0, kind: FaultKind::Deadlock { waiting }, count: 1 }));
    };
    let stopped = places(recorder.stopped.first(header.at(HEADER_N_STOPPED))?);
    let others = crowds(stopped.into_iter().chain(waiting), witness.block, streams);
    let beside = others.iter().find(|(other, _)| (other.site, other.caller) == (witness.site, witness.caller));
    let count = beside.map_or(1, |&(_, count)| count.into());
    let has_fuel = recorder.job.launch.fuel.is_some();
    let kind = if has_fuel { FaultKind::StepLimit { others } } else { FaultKind::Stopped { others } };
    Ok(Some(Fault { kind, witness, count }))
}

/// The faults, and the condition's first match.
pub fn read(
    recorder: &Recorder,
    header: &Header,
    layout: &Layout,
    streams: &Streams,
) -> Result<(Vec<Fault>, Option<Match>), EngineError> {
    let table = recorder.faults.all::<[u64; FAULT_BYTES as usize / 8]>()?;
    let mut entries: Vec<_> = table.into_iter().filter(|words| words[0] != 0).map(Entry::new).collect();
    let matched = entries.extract_if(.., |entry| entry.kind == KIND_MATCH).last();
    let first = matched.map(|Entry { witness: Witness { block, thread, .. }, payload, .. }| Match {
        block,
        thread,
        hit: payload as u32,
    });
    streams.set_passes(entries.iter_mut().map(|entry| (&mut entry.witness, Some(entry.at))));
    let spent = entries.extract_if(.., |entry| entry.kind == KIND_STEP_LIMIT).collect();

    let fault = |Entry { kind, witness, count, payload, .. }| {
        let kind = match kind {
            KIND_OUT_OF_BOUNDS => FaultKind::OutOfBounds { address: payload },
            KIND_MISALIGNED => FaultKind::Misaligned { address: payload },
            KIND_ASSERT => FaultKind::Assert { condition: text_at(recorder.job, layout, payload) },
            KIND_STACK_OVERFLOW => FaultKind::StackOverflow,
            KIND_BAD_FREE => FaultKind::BadFree { address: payload },
            KIND_BAD_WARP_MASK => {
                FaultKind::BadWarpMask { mask: payload as u32, present: (payload >> 32) as u32, source: None }
            }
            KIND_BAD_BARRIER => {
                FaultKind::BadBarrier { id: payload as u32, threads: Some((payload >> 32) as u32).filter(|&n| n != 0) }
            }
            KIND_NAN => FaultKind::Nan,
            KIND_INFINITY => FaultKind::Infinity,
            KIND_UNMET => FaultKind::unmet(recorder.job.plan, witness.site, payload),
            _ => FaultKind::Trap,
        };
        Fault { kind, witness, count }
    };
    let mut faults: Vec<_> = entries.into_iter().map(fault).chain(hang(recorder, header, spent, streams)?).collect();
    faults.sort_by_key(|fault| (!fault.kind.is_error(), fault.witness));
    Ok((faults, first))
}
