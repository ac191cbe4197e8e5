//! OpenCL's group copies, which every work-item must come to alike. They are no barrier, so each work-item keeps a
//! digest of those that it has made, and the digests are compared wherever the whole group meets.

use lanewise_launch::Launch;
use lanewise_trace::FaultKind;

use crate::{Party, Place, Tally, digest, each_lane};

#[derive(Clone, Copy, Default)]
struct Record {
    count: u32,
    digest: u32,
    place: Place,
}

#[derive(Default)]
pub struct Agreement {
    /// One for each thread, once any has made a copy.
    records: Vec<Record>,
    has_failed: bool,
}

impl Agreement {
    pub fn begin(&mut self) {
        self.records.clear();
        self.has_failed = false;
    }

    pub fn note(&mut self, party: Party, n_threads: u32, value: &dyn Fn(usize) -> u64) {
        self.records.resize(n_threads as usize, Record::default());
        let call = party.place.caller.unwrap_or(party.place.site);
        for lane in each_lane(party.lanes) {
            let record = &mut self.records[party.thread(lane) as usize];
            let words = [call.0, value(lane) as u32, (value(lane) >> 32) as u32];
            *record = Record {
                count: record.count + 1,
                digest: words.into_iter().fold(record.digest, digest),
                place: party.place,
            };
        }
    }

    pub fn compare(&mut self, launch: &Launch, block: u64, faults: &mut Tally) {
        if self.records.is_empty() {
            return;
        }
        let outside: Vec<u32> = launch.absent_threads(block).collect();
        let threads = || (0..).zip(&self.records).filter(|(thread, _)| outside.binary_search(thread).is_err());
        let Some((busiest, most)) = threads().min_by_key(|(_, record)| !record.count) else { return };
        let absent = threads().find(|(_, record)| (record.count, record.digest) != (most.count, most.digest));
        // Once they are out of step every later copy is too.
        if let Some((absent, _)) = absent.filter(|_| !self.has_failed) {
            faults.add_one(FaultKind::UnevenCopy { absent }, most.place.witness(block, busiest));
            self.has_failed = true;
        }
        self.records.clear();
    }
}
