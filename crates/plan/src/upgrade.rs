//! The released shape of a plan. Its steps, segments and slots stay as they were, so its traces keep their meaning.

use lanewise_program::Language;
use lanewise_ptx::{Type, Variable};
use serde::Deserialize;

use crate::{Function, Home, Plan, Segment, SiteInfo, SlotInfo, Step, Stop};

#[derive(Deserialize)]
pub struct Plan1 {
    language: Language,
    ptx_version: String,
    ptx_target: String,
    functions: Vec<Function1>,
    variables: Vec<Variable>,
    externals: Vec<String>,
    sites: Vec<SiteInfo>,
    segments: Vec<Segment>,
    slots: Vec<SlotInfo>,
    stops: Vec<Stop>,
}

#[derive(Deserialize)]
struct Function1 {
    name: String,
    parameters: Vec<Variable>,
    result: Option<Variable>,
    directives: Vec<(String, Vec<u64>)>,
    registers: Vec<Type>,
    locals: Vec<Variable>,
    steps: Vec<Step>,
    n_labels: u32,
    is_address_taken: bool,
    is_recursive: bool,
    homes: Vec<Home>,
}

impl From<Function1> for Function {
    fn from(old: Function1) -> Self {
        Self {
            name: old.name,
            parameters: old.parameters,
            result: old.result,
            directives: old.directives,
            registers: old.registers,
            locals: old.locals,
            steps: old.steps,
            n_labels: old.n_labels,
            is_address_taken: old.is_address_taken,
            is_recursive: old.is_recursive,
            homes: old.homes,
            // Each local then counts as one object, which is slower and no less right.
            objects: Vec::new(),
        }
    }
}

impl From<Plan1> for Plan {
    fn from(old: Plan1) -> Self {
        Self {
            language: old.language,
            ptx_version: old.ptx_version,
            ptx_target: old.ptx_target,
            functions: old.functions.into_iter().map(Function::from).collect(),
            variables: old.variables,
            externals: old.externals,
            sites: old.sites,
            segments: old.segments,
            slots: old.slots,
            stops: old.stops,
            restricted: Vec::new(),
            reaches_peers: false,
        }
    }
}
