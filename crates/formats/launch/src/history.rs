//! What a whole program did on its device, in the order of its calls. It travels and is kept as JSON.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct History {
    /// The words after `lanewise run`, without those that choose launches.
    pub command: Vec<String>,
    /// In order. Of a long run only the latest and the kept ones are here, so their numbers may have gaps.
    pub steps: Vec<ProgramStep>,
    pub races: Vec<StreamRace>,
    /// Whether each launch and copy is listed. Those in a built program's graphs are not, nor OpenCL's copies.
    pub sees_all: bool,
    /// Steps that nothing ordered after an earlier one, and that were not compared with it.
    pub n_unchecked: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ProgramStep {
    /// From 1.
    pub number: u64,
    pub work: StepWork,
    /// 0 is the default stream, and the others count up as lanewise met them.
    pub stream: Option<u32>,
    /// Absent where lanewise did not see what it could reach.
    pub uses: Option<Vec<BufferUse>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum StepWork {
    Launch {
        kernel: String,
        /// Among its kernel's launches, from 1.
        launch: u64,
        /// How many launches of any kernel came before it.
        n_earlier: u64,
    },
    /// A side that is plain host memory has no use.
    Copy,
    Set,
    Allocate,
    Free,
    /// The launch of a built program's graph. Those of its kernels that were kept are listed before it.
    Graph,
}

/// What one step did with one allocation. A stretch is its first address and the one after its last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BufferUse {
    pub address: u64,
    pub bytes: u64,
    /// As a launch knows it.
    pub name: Option<String>,
    /// What a copy read.
    pub read: Option<[u64; 2]>,
    /// From the first byte that it wrote to the last. For a launch, those that it was seen to change.
    pub written: Option<[u64; 2]>,
    /// Whether the bytes of those stretches may not all have been touched.
    pub has_gaps: bool,
}

/// Two steps that nothing orders touch the same byte, and one of them writes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct StreamRace {
    /// ``byte 12 of `data` ``
    pub what: String,
    /// In the order of the program's calls.
    pub sides: [RaceSide; 2],
    /// How many pairs of steps of these kinds raced. The sides are those of the first.
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct RaceSide {
    pub step: u64,
    /// `launch 1 of produce in stream 2`
    pub title: String,
    /// `read`, `write` or `free`
    pub verb: String,
    /// For a launch.
    pub place: Option<RacePlace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct RacePlace {
    pub file: String,
    pub line: u32,
    pub block: [u32; 3],
    pub thread: u32,
}

impl ProgramStep {
    /// `launch 1 of produce`, or `the copy at step 4`.
    pub fn title(&self) -> String {
        let noun = match &self.work {
            StepWork::Launch { kernel, launch, .. } => return format!("launch {launch} of {kernel}"),
            StepWork::Copy => "copy",
            StepWork::Set => "memset",
            StepWork::Allocate => "allocation",
            StepWork::Free => "free",
            StepWork::Graph => "graph",
        };
        format!("the {noun} at step {}", self.number)
    }
}

impl BufferUse {
    /// It only had the allocation within reach.
    pub fn of(address: u64, bytes: u64) -> Self {
        Self { address, bytes, name: None, read: None, written: None, has_gaps: false }
    }

    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.bytes
    }

    pub fn may_have_written(&self, address: u64) -> bool {
        self.written.is_some_and(|[start, end]| (start..end).contains(&address))
    }
}

impl RaceSide {
    fn described(&self) -> String {
        let line = self.place.as_ref().map(|place| format!(" at {}:{}", place.file, place.line)).unwrap_or_default();
        if self.verb == "free" { self.title.clone() } else { format!("a {}{line} by {}", self.verb, self.title) }
    }
}

impl StreamRace {
    pub const HELP: &str =
        "record an event in the first one's stream, and make the second one's wait for it with `cudaStreamWaitEvent`";

    pub fn message(&self) -> String {
        let [earlier, later] = &self.sides;
        format!("race on {}: nothing orders {}, and {}", self.what, earlier.described(), later.described())
    }
}
