//! Runs the planner's passes, in order.

use lanewise_program::Language;
use lanewise_ptx::op::{AddressOp, AsyncCopy, BulkCopy};
use lanewise_ptx::{Module, Op, Pc};
use lanewise_symbols::{KERNEL_BODY_PREFIX, Location, ScopeId, Symbols};
use rustc_hash::FxHashMap;

use crate::draft::{Described, Draft};
use crate::reach::Reach;
use crate::{
    Action, Call, Callee, Plan, arrivals, bounds, demand, flow, frame, members, nan, optimise, probes, translate,
};

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("the program has no kernel named {0}")]
    NoSuchKernel(String),
    #[error("the operands of `{spelling}` are not in a form that lanewise knows")]
    Malformed { spelling: String, pc: Pc },
}

fn describe(described: &mut Described, location: &Location, bytes: u64) {
    match location {
        Location::Register(name) | Location::Indirect(name, _) if !described.registers.contains(name) => {
            described.registers.push(name.clone());
        }
        Location::Symbol(name, offset) if bytes > 0 => {
            described.objects.entry(name.clone()).or_default().push(*offset..offset.saturating_add_unsigned(bytes));
        }
        Location::Tensor(assignments) => {
            let spreads = assignments.iter().flat_map(|assigned| assigned.mask.iter().chain([&assigned.values]));
            let names: Vec<&String> = spreads.flat_map(|spread| &spread.registers).collect();
            if names.first().is_some_and(|first| !described.registers.contains(first)) {
                described.registers.extend(names.into_iter().cloned());
            }
        }
        Location::Pieces(pieces) => {
            for (part, bytes) in pieces {
                part.iter().for_each(|part| describe(described, part, *bytes));
            }
        }
        _ => {}
    }
}

/// What the debug information names in each function, by the function's scope.
fn described_by_function(symbols: &Symbols) -> FxHashMap<ScopeId, Described> {
    let mut all: FxHashMap<ScopeId, Described> = FxHashMap::default();
    for (id, scope) in (0..).map(ScopeId).zip(&symbols.scopes) {
        let function = std::iter::successors(Some(id), |&id| symbols.scope(id).parent).last().unwrap_or(id);
        for variable in &scope.variables {
            for (_, location) in &variable.locations {
                describe(all.entry(function).or_default(), location, variable.ty.bytes());
            }
        }
    }
    all
}

fn mark_recursion(drafts: &mut [Draft]) {
    let address_taken: Vec<usize> = (0..drafts.len()).filter(|&id| drafts[id].function.is_address_taken).collect();
    let callees_of = |action: &Action| match action {
        Action::Call(Call { callee: Callee::Function(id), .. }) => vec![id.index()],
        Action::Call(Call { callee: Callee::Pointer(_), .. }) => address_taken.clone(),
        _ => Vec::new(),
    };
    let callees: Vec<Vec<usize>> = drafts.iter().map(|draft| draft.actions().flat_map(callees_of).collect()).collect();
    for (id, draft) in drafts.iter_mut().enumerate() {
        let mut is_reached = vec![false; callees.len()];
        let mut pending = callees[id].clone();
        while let Some(callee) = pending.pop() {
            if !std::mem::replace(&mut is_reached[callee], true) {
                pending.extend(&callees[callee]);
            }
        }
        draft.function.is_recursive = is_reached[id];
    }
}

fn reaches_a_peer(op: Op) -> bool {
    matches!(op, Op::Address(AddressOp::InBlock(..)) | Op::Copy(AsyncCopy::Bulk(BulkCopy { multicasts: true, .. })))
}

impl Plan {
    /// `kernel` is the entry's name in the PTX.
    pub fn new(language: Language, module: &Module, symbols: &Symbols, kernel: &str) -> Result<Self, PlanError> {
        // clang has optimised OpenCL's library already.
        Self::build(language, module, symbols, kernel, language != Language::OpenCl)
    }

    /// Library code keeps its stops and variables.
    pub fn with_open_libraries(
        language: Language,
        module: &Module,
        symbols: &Symbols,
        kernel: &str,
    ) -> Result<Self, PlanError> {
        Self::build(language, module, symbols, kernel, false)
    }

    fn build(
        language: Language,
        module: &Module,
        symbols: &Symbols,
        kernel: &str,
        condenses_libraries: bool,
    ) -> Result<Self, PlanError> {
        let entry = module.function(kernel).filter(|function| function.is_entry && function.body.is_some());
        let reach = Reach::from(module, entry.ok_or_else(|| PlanError::NoSuchKernel(kernel.to_owned()))?);
        let mut described = described_by_function(symbols);
        let typed_variables = members::Variables::of(symbols);
        let mut drafts = Vec::new();
        for function in &reach.functions {
            let scope = function.instructions().next().and_then(|(pc, _)| symbols.scopes_at(pc).last());
            let described = scope.and_then(|scope| described.remove(&scope)).unwrap_or_default();
            let mut draft = translate::translate(function, &reach, symbols, described, language)?;
            flow::join_blocks(&mut draft.items);
            // An OpenCL kernel's stub has the kernel's lines and none of its statements.
            if !(function.is_entry && reach.ids.contains_key(&*format!("{KERNEL_BODY_PREFIX}{kernel}"))) {
                arrivals::insert(&mut draft, symbols, &reach);
            }
            flow::straighten(&mut draft);
            if draft.has_users_lines {
                members::guard(&mut draft, symbols, &typed_variables);
            }
            if draft.has_lines {
                demand::guard_divisions(&mut draft);
            }
            frame::promote(&mut draft);
            drafts.push(draft);
        }
        mark_recursion(&mut drafts);
        let variables = reach.variables(module);
        bounds::assign(&mut drafts, &variables, symbols, symbols.kernel(kernel));
        demand::guard_recursion(&mut drafts);
        let opaque: Vec<_> =
            drafts.iter().map(|draft| (!draft.has_lines).then(|| draft.function.name.clone())).collect();
        for (index, draft) in drafts.iter_mut().enumerate() {
            if draft.has_lines || index == 0 {
                nan::insert(draft, &opaque);
            }
            flow::add_fuel(draft);
        }
        if condenses_libraries {
            optimise::condense_libraries(&mut drafts);
        }

        let parameters = symbols.kernel(kernel).into_iter().flat_map(|kernel| &kernel.parameters);
        let restricted = (0..).zip(parameters).filter(|(_, parameter)| parameter.is_restricted);
        let mut instructions = reach.functions.iter().flat_map(|function| function.instructions());
        let reaches_peers = instructions.any(|(_, instruction)| reaches_a_peer(instruction.op()));
        let mut plan = Self {
            language,
            ptx_version: module.version.clone(),
            ptx_target: module.target.clone(),
            functions: Vec::new(),
            variables,
            externals: reach.externals,
            sites: Vec::new(),
            segments: Vec::new(),
            slots: Vec::new(),
            stops: Vec::new(),
            restricted: restricted.map(|(position, _)| position).collect(),
            reaches_peers,
        };
        for draft in drafts {
            probes::append(&mut plan, symbols, draft);
        }
        Ok(plan)
    }
}
