//! A launch among the others of its program: the races that it has with them, and the values that it passes on.

use lanewise_launch::{RaceSide, StreamRace};
use lanewise_trace::Address;

use super::findings::{Finding, FindingPlace, Severity};
use super::follow::{Symptom, Trail};
use super::origin::Lead;
use super::stepping::LocateRequest;
use crate::block::Block;
use crate::provenance::slice::From;
use crate::subject::arrays::array_at;
use crate::{Debugger, Error, Recorder};

/// So many bytes tell whether an earlier launch left the value that a later one found.
const COMPARED_BYTES: usize = 8;

/// A value that was in memory when a launch began, and what is being looked for behind it.
#[derive(Clone, Debug)]
pub struct Inflow {
    pub address: u64,
    /// The latest copy that it came by, once the search has passed one.
    pub copied_by: Option<String>,
    bytes: Vec<u8>,
    symptom: Symptom,
}

/// What an earlier launch did with an inflow's bytes.
pub enum Earlier {
    Wrote(Trail),
    Untouched,
    /// So something changed them afterwards.
    LeftOther,
}

impl Inflow {
    pub(super) fn at(block: &Block, address: Address, symptom: Symptom) -> Option<Self> {
        let arrays = block.subject.arrays(&block.recording.run.layout);
        let array = array_at(&arrays, address)?;
        let within = address.past(array.address_of(array.index_of(address) as u64));
        let (_, part, start) = crate::subject::arrays::part_at(&block.subject.symbols, &array.element, within, 1);
        let count = (part.bytes().saturating_sub(within - start) as usize).clamp(1, COMPARED_BYTES);
        let before = array.region.bytes_before(&block.subject.launch)?;
        let bytes = before.get(address.offset_in(&array.region.addresses) as usize..)?.get(..count)?.to_vec();
        Some(Self { address: address.0, copied_by: None, bytes, symptom })
    }
}

impl Debugger {
    /// Goes on with a chain that reached the input of a later launch.
    pub fn follow_inflow(&self, recorder: &dyn Recorder, inflow: &Inflow) -> Result<Earlier, Error> {
        let run = self.recording(recorder, 1)?.run;
        let arrays = self.subject.arrays(&run.layout);
        let address = Address(inflow.address);
        let Some(array) = array_at(&arrays, address) else { return Ok(Earlier::Untouched) };
        let after = array.region.bytes_after(&self.subject.launch).unwrap_or_default();
        let left = after.get(address.offset_in(&array.region.addresses) as usize..).unwrap_or_default();
        if !left.starts_with(&inflow.bytes) {
            return Ok(Earlier::LeftOther);
        }
        let offset = address.past(array.start);
        let mut lead: Lead = self.last_writer(recorder, array, offset, inflow.bytes.len() as u64)?;
        if matches!(lead.from, From::Launch(_) | From::Nowhere) {
            return Ok(Earlier::Untouched);
        }
        lead.add_note(inflow.copied_by.as_ref().map(|copy| format!("it went on by {copy}")).as_deref());
        self.trail(recorder, lead, inflow.symptom).map(Earlier::Wrote)
    }

    fn place_of(&self, recorder: &dyn Recorder, side: &RaceSide, is_here: bool) -> Option<FindingPlace> {
        let place = side.place.as_ref()?;
        let request = LocateRequest {
            file: Some(place.file.clone()),
            line: place.line,
            hit: None,
            block: Some(place.block.into()),
            thread: Some(place.thread),
        };
        let stop = is_here.then(|| self.locate(recorder, &request).ok()).flatten();
        Some(FindingPlace {
            file: place.file.clone(),
            line: place.line,
            label: side.verb.clone(),
            who: side.title.clone(),
            block: place.block,
            thread: place.thread,
            moment: stop.map(|stop| stop.moment).unwrap_or_default(),
        })
    }

    /// Those of a program's races in which this launch, its step of that number, is one side.
    pub fn races_between(&self, recorder: &dyn Recorder, races: &[StreamRace], step: u64) -> Vec<Finding> {
        let finding = |race: &StreamRace| {
            let mut sides = race.sides.each_ref();
            sides.sort_by_key(|side| side.step != step);
            Finding {
                kind: "race".to_owned(),
                severity: Severity::Error,
                message: race.message(),
                help: StreamRace::HELP.to_owned(),
                count: race.count,
                buffer: None,
                places: sides.into_iter().filter_map(|side| self.place_of(recorder, side, side.step == step)).collect(),
                is_between_launches: true,
            }
        };
        let allowed = self.suppressions();
        let findings = races.iter().filter(|race| race.sides.iter().any(|side| side.step == step)).map(finding);
        findings.filter(|finding| !allowed.covers(finding)).collect()
    }
}
