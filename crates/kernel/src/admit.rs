//! The one place where a kernel is refused for what it needs, by name and line, before anything runs.

use lanewise_launch::Launch;
use lanewise_plan::{Feature, Plan, Site};
use lanewise_program::{Language, Program};
use lanewise_ptx::Space;
use lanewise_ptx::op::Special;
use lanewise_symbols::{Line, demangle};
use lanewise_trace::EngineError;

use crate::at_line;

/// NVIDIA's assembler takes no more, unless the code is for one architecture alone.
const MAX_STATIC_SHARED_BYTES: u64 = 48 << 10;

/// `engine` is its name in a sentence, and `features` are all that it has.
pub fn admit(program: &Program, plan: &Plan, engine: &str, features: &[Feature]) -> Result<(), EngineError> {
    if let Some(need) = plan.needs().find(|need| !features.contains(&need.feature)) {
        return Err(refusal(program, plan, need.site, format!("{} is not supported on {engine}", need.what)));
    }
    check_static_shared(program, plan)
}

/// A sub-group is a run of threads, so those that a work-group lacks must all be at its end.
pub fn admit_launch(program: &Program, plan: &Plan, launch: &Launch) -> Result<(), EngineError> {
    let has_gaps =
        (0..2).any(|axis| launch.shortfall[axis] > 0 && launch.block.0[axis + 1..].iter().any(|&size| size > 1));
    let mut steps = plan.functions.iter().flat_map(|function| &function.steps).filter(|_| has_gaps);
    let group_function = steps.find(|step| {
        let mut operands = step.action.instruction().into_iter().flat_map(|instruction| &instruction.operands);
        operands.any(|operand| operand.special() == Some(Special::SubGroupSize))
    });
    let reason =
        "sub-group and work-group functions need work-groups that divide the range, in all but their last dimension";
    group_function.map_or(Ok(()), |step| Err(refusal(program, plan, step.site, reason.into())))
}

pub fn refusal(program: &Program, plan: &Plan, site: Site, reason: String) -> EngineError {
    EngineError::Refused(at_line(program, nearest_line(plan, site), reason))
}

/// A step of the toolchain's own has no line of the user's, so it takes that of a call that leads to it.
fn nearest_line(plan: &Plan, site: Site) -> Option<Line> {
    let mut pending = std::collections::VecDeque::from([*plan.sites.get(site.index())?]);
    let mut is_searched = vec![false; plan.functions.len()];
    while let Some(step) = pending.pop_front() {
        if step.user_line.is_some() {
            return step.user_line;
        }
        if !std::mem::replace(&mut is_searched[step.function.index()], true) {
            pending.extend(plan.calls_of(step.function).map(|call| plan[call]));
        }
    }
    plan.sites.iter().find_map(|step| step.user_line)
}

fn check_static_shared(program: &Program, plan: &Plan) -> Result<(), EngineError> {
    let fixed = plan.variables.iter().filter(|variable| variable.space == Space::Shared);
    let bytes: u64 = fixed.clone().map(|variable| variable.bytes()).sum();
    let has_limit = plan.language != Language::OpenCl && !plan.ptx_target.ends_with('a');
    let Some(largest) = fixed.max_by_key(|variable| variable.bytes()) else { return Ok(()) };
    if !has_limit || bytes <= MAX_STATIC_SHARED_BYTES {
        return Ok(());
    }
    let steps = plan.functions.iter().flat_map(|function| &function.steps);
    let mut uses = steps.filter(|step| {
        let mut operands = step.action.instruction().into_iter().flat_map(|instruction| &instruction.operands);
        operands.any(|operand| operand.symbol() == Some(&largest.name))
    });
    let whole_name = demangle(&largest.name);
    let reason = format!(
        "the kernel has {bytes} bytes of static shared memory, {} of them in `{}`, and CUDA allows \
         {MAX_STATIC_SHARED_BYTES}\nhelp: declare it `extern __shared__`, and give its size in the launch",
        largest.bytes(),
        whole_name.rsplit("::").next().unwrap_or_default(),
    );
    Err(refusal(program, plan, uses.next().map(|step| step.site).unwrap_or_default(), reason))
}
