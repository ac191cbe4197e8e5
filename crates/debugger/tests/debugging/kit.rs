//! A session, on the simulator unless a test says otherwise. Lines are named by `//@ label` comments in the source.

use std::sync::{Arc, Mutex};

use lanewise_debugger::*;
use lanewise_plan::Plan;
use lanewise_testkit::{Case, Device};
use lanewise_trace::{Checks, Job, Matches, Request, Run};
use serde_json::json;

pub struct Session {
    pub debugger: Debugger,
    pub case: Case,
    device: Device,
    trace_words: u64,
    runs: Mutex<Vec<(Request, Arc<Run>)>>,
}

impl Session {
    pub fn new(source: &str, launch: &str) -> Self {
        Self::of(Case::new(source, launch))
    }

    pub fn of(case: Case) -> Self {
        Self::with_budget(case, Request::default().trace_words)
    }

    pub fn with_budget(case: Case, trace_words: u64) -> Self {
        Self::on(Device::Simulator, case, trace_words)
    }

    pub fn on(device: Device, case: Case, trace_words: u64) -> Self {
        let debugger =
            Debugger::new(case.program.clone(), case.symbols.clone(), case.plan.clone(), case.launch.clone().into());
        debugger.set_compiler(lanewise_compile::answer);
        let session = Self { debugger, case, device, trace_words, runs: Mutex::default() };
        let first = Request {
            traced_blocks: vec![0],
            checks: Checks::ALL,
            count_hits: true,
            trace_first_fault: true,
            ..Request::default()
        };
        session.record(&first).unwrap();
        session
    }

    fn run(&self, plan: &Plan, request: &Request) -> Run {
        let request = &Request { trace_words: self.trace_words, ..request.clone() };
        self.device.run(&self.case.program, Job { plan, ..self.case.job(request) }).unwrap()
    }

    pub fn line(&self, label: &str) -> u32 {
        let text = self.case.program.files[0].text.as_ref().unwrap();
        let found =
            text.lines().position(|line| line.split_once("//@").is_some_and(|(_, marked)| marked.trim() == label));
        found.unwrap_or_else(|| panic!("no line is marked {label}")) as u32 + 1
    }

    pub fn table(&self, line: u32, hit: u32, block: u32, expressions: &[&str]) -> Table {
        let at = At { line: Some(line), hit: Some(hit), block: Some(vec![block]), ..At::default() };
        let expressions = expressions.iter().map(|text| text.to_string()).collect();
        self.debugger.evaluate(self, &EvaluateRequest { at, expressions, ..EvaluateRequest::default() }).unwrap()
    }

    pub fn column(&self, label: &str, hit: u32, expression: &str) -> Column {
        self.table(self.line(label), hit, 0, &[expression]).columns.remove(0)
    }

    pub fn values(&self, label: &str, expression: &str) -> serde_json::Value {
        json!(self.column(label, 1, expression).values)
    }

    /// Checks each expression's text in thread 0, and reports all that are wrong at once.
    #[track_caller]
    pub fn shows(&self, label: &str, expected: &[(&str, &str)]) {
        let shown = expected
            .iter()
            .map(|(expression, wanted)| (expression, wanted, self.column(label, 1, expression).texts.remove(0)));
        let wrong: Vec<_> = shown
            .filter(|(_, wanted, text)| *wanted != text)
            .map(|(expression, wanted, text)| format!("{expression}: {text}\n  expected {wanted}"))
            .collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    pub fn locate(&self, line: u32, hit: u32, thread: u32) -> Stop {
        self.debugger
            .locate(self, &LocateRequest { line, hit: Some(hit), thread: Some(thread), ..LocateRequest::default() })
            .unwrap()
    }

    pub fn step(&self, from: &Stop, action: StepAction, breakpoints: &[BreakpointRequest]) -> Stop {
        let request = StepRequest { moment: from.moment.clone(), thread: None, action, toolchain: false, frame: 0 };
        self.debugger.step(self, &request, breakpoints).unwrap()
    }

    pub fn count(&self, line: u32, condition: &str) -> Result<BreakpointCount, Error> {
        self.debugger
            .count_breakpoint(self, &BreakpointRequest { file: None, line, condition: Some(condition.to_owned()) })
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.debugger.overview(self).unwrap().findings
    }
}

impl Recorder for Session {
    fn recording(&self, number: u32) -> Result<Option<Recording>, Error> {
        let runs = self.runs.lock().unwrap();
        Ok(runs.get((number as usize).wrapping_sub(1)).map(|(request, run)| Recording {
            number,
            run: run.clone(),
            opens_libraries: request.opens_libraries,
        }))
    }

    fn traced_blocks(&self) -> Result<Vec<(u32, Vec<u64>)>, Error> {
        let whole = |(number, (request, run)): (u32, &(Request, Arc<Run>))| {
            request
                .traces_whole_blocks(&self.case.launch)
                .then(|| (number, run.traces.iter().map(|trace| trace.block).collect()))
        };
        Ok((1..).zip(self.runs.lock().unwrap().iter()).filter_map(whole).collect())
    }

    fn library_plan(&self) -> Result<Arc<Plan>, Error> {
        Ok(self.case.library_plan())
    }

    fn record(&self, request: &Request) -> Result<Recording, Error> {
        use lanewise_stored::Stored;
        let kept = self.runs.lock().unwrap().iter().position(|(kept, _)| kept == request);
        if let Some(index) = kept {
            return Ok(self.recording(index as u32 + 1)?.unwrap());
        }
        let plan = if request.opens_libraries { self.library_plan()? } else { self.case.plan.clone() };
        // Through its file form, so that every test also reads what a restart would.
        let run = Arc::new(Run::from_bytes(&self.run(&plan, request).to_bytes()).unwrap());
        let mut runs = self.runs.lock().unwrap();
        runs.push((request.clone(), run.clone()));
        Ok(Recording { number: runs.len() as u32, run, opens_libraries: request.opens_libraries })
    }

    fn search(&self, plan: &Plan) -> Result<Matches, Error> {
        Ok(self.run(plan, &Request::default()).matches)
    }
}
