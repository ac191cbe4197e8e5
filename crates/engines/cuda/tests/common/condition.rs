//! The plan that the debugger would have an engine run for a breakpoint's condition.

use std::sync::{Arc, OnceLock};

use lanewise_debugger::{BreakpointRequest, Debugger, Error, Recorder, Recording};
use lanewise_plan::Plan;
use lanewise_testkit::Case;
use lanewise_trace::{Matches, Request};

#[derive(Default)]
struct Catcher(OnceLock<Plan>);

impl Recorder for Catcher {
    fn recording(&self, _: u32) -> Result<Option<Recording>, Error> {
        Ok(None)
    }

    fn traced_blocks(&self) -> Result<Vec<(u32, Vec<u64>)>, Error> {
        Ok(Vec::new())
    }

    fn library_plan(&self) -> Result<Arc<Plan>, Error> {
        Err(Error::NotFound("nothing is recorded here".into()))
    }

    fn record(&self, _: &Request) -> Result<Recording, Error> {
        Err(Error::NotFound("nothing is recorded here".into()))
    }

    fn search(&self, plan: &Plan) -> Result<Matches, Error> {
        self.0.get_or_init(|| plan.clone());
        Ok(Matches::default())
    }
}

pub fn plan_for(case: &Case, line: u32, condition: &str) -> Plan {
    let debugger =
        Debugger::new(case.program.clone(), case.symbols.clone(), case.plan.clone(), case.launch.clone().into());
    let catcher = Catcher::default();
    let counted =
        debugger.count_breakpoint(&catcher, &BreakpointRequest { file: None, line, condition: Some(condition.into()) });
    catcher.0.into_inner().unwrap_or_else(|| panic!("{counted:?}"))
}
