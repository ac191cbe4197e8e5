//! Formats each `printf` from the pieces of memory that its thread kept.

use bytemuck::pod_read_unaligned;
use lanewise_trace::{EngineError, Printed};
use rustc_hash::FxHashMap;

use super::streams::Streams;
use crate::recorder::Recorder;
use crate::records::{NO_SITE, PIECE_HEAD_BYTES};

pub fn read(recorder: &Recorder, used_bytes: u64, streams: &Streams) -> Result<Vec<Printed>, EngineError> {
    let log: Vec<u8> = recorder.printed.first(used_bytes)?;
    let mut rest = &log[..];
    let mut kept: FxHashMap<u64, Vec<(u64, &[u8])>> = FxHashMap::default();
    let mut calls = Vec::new();
    while let Some((head, after)) = rest.split_at_checked(PIECE_HEAD_BYTES as usize) {
        let [id, address]: [u64; 2] = pod_read_unaligned(&head[..16]);
        let [length, site, caller, at]: [u32; 4] = pod_read_unaligned(&head[16..]);
        // The first piece that did not fit left zeros.
        let (Some(id), Some(bytes)) = (id.checked_sub(1), after.get(..length as usize)) else { break };
        rest = after.get(bytes.len().next_multiple_of(8)..).unwrap_or_default();
        let pieces = kept.entry(id).or_default();
        pieces.push((address, bytes));
        if u64::from(site) != NO_SITE {
            // A string ends where its piece does, unless a longer piece covers its zero too.
            let read = |wanted: u64| {
                pieces.iter().find_map(|(start, bytes)| bytes.get(wanted.wrapping_sub(*start) as usize).copied())
            };
            let text = lanewise_printf::format(address, pieces[0].0, read).text;
            calls.push((Printed { witness: super::witness(id, site, caller), text }, at));
            pieces.clear();
        }
    }
    streams.set_passes(calls.iter_mut().map(|(printed, at)| (&mut printed.witness, Some(*at))));
    calls.sort_by_key(|(printed, _)| printed.witness.block);
    Ok(calls.into_iter().map(|(printed, _)| printed).collect())
}
