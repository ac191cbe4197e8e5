//! A plan's functions, and the tables that give meaning to the numbers in a trace.

use std::ops::Range;

use lanewise_program::Language;
use lanewise_ptx::{Pc, Register, Type, Variable};
use lanewise_stored::Stored;
use lanewise_symbols::{Line, ScopeId};
use serde::{Deserialize, Serialize};

use crate::{Action, Callee, Label, Probe, Step};

/// Keeps sums of frames in range. Every engine refuses one long before it is this large.
const MAX_FRAME_BYTES: u64 = 1 << 24;

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident indexes $table:ident of $item:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $id(pub u32);

        impl $id {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::ops::Index<$id> for Plan {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.index()]
            }
        }
    )*};
}

ids! {
    FunctionId indexes functions of Function;
    /// Names one step. The steps that a condition adds borrow the site of the step before them.
    Site indexes sites of SiteInfo;
    SegmentId indexes segments of Segment;
    /// Names one logged value of one segment.
    Slot indexes slots of SlotInfo;
    StopId indexes stops of Stop;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub language: Language,
    pub ptx_version: String,
    pub ptx_target: String,
    /// The kernel's entry first, then all that it can reach.
    pub functions: Vec<Function>,
    /// Every global and constant variable of the module, and each shared one that the functions use,
    /// wherever it was declared.
    pub variables: Vec<Variable>,
    /// The names of the functions that are called and have no body.
    pub externals: Vec<String>,
    pub sites: Vec<SiteInfo>,
    pub segments: Vec<Segment>,
    pub slots: Vec<SlotInfo>,
    pub stops: Vec<Stop>,
    /// The positions of the kernel's `restrict` parameters.
    pub restricted: Vec<u32>,
    /// Whether it makes addresses in other blocks' shared memory.
    pub reaches_peers: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Variable>,
    pub result: Option<Variable>,
    /// The entry's tuning directives, as in the PTX.
    pub directives: Vec<(String, Vec<u64>)>,
    pub registers: Vec<Type>,
    /// Each call has its own copy of these.
    pub locals: Vec<Variable>,
    pub steps: Vec<Step>,
    pub n_labels: u32,
    pub is_address_taken: bool,
    /// Whether it can be on the stack more than once.
    pub is_recursive: bool,
    /// Where the debugger finds what the debug information names.
    pub homes: Vec<Home>,
    /// In order, and none overlaps another.
    pub objects: Vec<Object>,
}

/// Bytes of a local variable whose address is taken. Correct code reaches no other bytes through that address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub local: String,
    pub bytes: Range<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Home {
    /// A register of the PTX that holds a variable. Every write to it is logged.
    Register { name: String, register: Register },
    /// A local frame, or the local copy of a parameter, with the register that holds its generic address. It is logged.
    Memory { symbol: String, address: Register },
    /// A scalar of a local frame that the plan keeps in a register instead. Every write to it is logged.
    Promoted { symbol: String, offset: i64, bytes: u8, register: Register },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SiteInfo {
    pub function: FunctionId,
    /// The step's index in its function, in a plan with no condition.
    pub step: u32,
    pub segment: SegmentId,
    /// The instruction that the step comes from or stands before.
    pub pc: Pc,
    /// The innermost line of the user's own code, inlined callers included. Absent in the toolchain's functions.
    pub user_line: Option<Line>,
}

/// Steps that run straight through. A call, a jump or a sync is the last in its segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub function: FunctionId,
    /// Indices of the function's steps, from the `Enter` on, in a plan with no condition.
    pub steps: Range<u32>,
    /// The numbers of its slots, in the order in which they are appended.
    pub slots: Range<u32>,
    /// How many words one pass appends, the id included.
    pub words: u32,
    /// Entering it is an arrival at this stop.
    pub stop: Option<StopId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotInfo {
    pub segment: SegmentId,
    /// The step whose address, operand or result it holds.
    pub site: Site,
    /// 1 or 2.
    pub words: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub line: Line,
    pub segment: SegmentId,
    /// Variables are where the debug information has them at this instruction.
    pub pc: Pc,
    /// The function or inlined call whose line it is.
    pub frame: ScopeId,
}

impl Function {
    /// All that its callers and its registers need, with no code and no memory.
    pub(crate) fn signature(&self) -> Self {
        Self {
            name: self.name.clone(),
            parameters: self.parameters.clone(),
            result: self.result.clone(),
            directives: self.directives.clone(),
            registers: self.registers.clone(),
            locals: Vec::new(),
            steps: Vec::new(),
            homes: Vec::new(),
            objects: Vec::new(),
            ..*self
        }
    }

    /// The bytes of its frame that each local has.
    pub(crate) fn local_bytes(&self) -> impl Iterator<Item = Range<u32>> {
        self.locals.iter().scan(0u64, |end, local| {
            let start = end.next_multiple_of(local.align.max(1).into()).min(MAX_FRAME_BYTES);
            *end = start.saturating_add(local.bytes()).min(MAX_FRAME_BYTES);
            Some(start as u32..*end as u32)
        })
    }

    /// `alignment` is the plan's.
    pub fn frame_bytes(&self, alignment: u32) -> u32 {
        self.local_bytes().last().map_or(0, |last| last.end).next_multiple_of(alignment)
    }

    pub(crate) fn new_register(&mut self, ty: Type) -> Register {
        self.registers.push(ty);
        Register(self.registers.len() as u32 - 1)
    }

    pub(crate) fn new_label(&mut self) -> Label {
        self.n_labels += 1;
        Label(self.n_labels - 1)
    }
}

pub(crate) fn frame_alignment(functions: &[Function]) -> u32 {
    functions.iter().flat_map(|function| &function.locals).map(|local| local.align).fold(16, u32::max)
}

impl Plan {
    pub fn entry(&self) -> &Function {
        &self.functions[0]
    }

    /// The sites that call a function by its name.
    pub fn calls_of(&self, function: FunctionId) -> impl Iterator<Item = Site> + '_ {
        let steps = self.functions.iter().flat_map(|caller| &caller.steps);
        let calls =
            move |step: &&Step| matches!(&step.action, Action::Call(call) if call.callee == Callee::Function(function));
        steps.filter(calls).map(|step| step.site)
    }

    /// Only for a plan with no condition.
    pub fn step(&self, site: Site) -> &Step {
        let info = self[site];
        &self[info.function].steps[info.step as usize]
    }

    /// Where the plan logs a register for the step at a site. Only for a plan with no condition.
    pub fn logged_at(&self, site: Site, register: Register) -> Option<Slot> {
        self.steps_of(self[site].segment).iter().find_map(|step| match step.action {
            Action::Probe(Probe::Log { slot, value }) if value == register && self[slot].site == site => Some(slot),
            _ => None,
        })
    }

    /// Only for a plan with no condition.
    pub fn steps_of(&self, segment: SegmentId) -> &[Step] {
        let Segment { function, steps, .. } = &self[segment];
        &self[*function].steps[steps.start as usize..steps.end as usize]
    }
}

impl Stored for Plan {
    const NAME: &'static str = "plan";
    const VERSION: u32 = 2;

    fn upgrade(version: u32, plain: &[u8]) -> Option<Result<Self, lanewise_stored::Error>> {
        (version == 1).then(|| lanewise_stored::decode::<crate::upgrade::Plan1>(Self::NAME, plain).map(Self::from))
    }
}
