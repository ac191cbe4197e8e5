//! Library code is one step in a trace, until someone goes into it.

use lanewise_debugger::*;

use crate::kit::Session;

const SOURCE: &str = "#include <cuda_fp16.h>
__global__ void kernel(half *out) {
    for (int pass = 0; pass < 3; pass++) {
        float wide = 10 * pass + threadIdx.x; //@ before
        half narrow = __float2half(wide); //@ call
        out[threadIdx.x] = narrow; //@ after
    }
}";

#[test]
fn a_step_or_a_breakpoint_in_a_library_records_it() {
    let session = Session::new(SOURCE, "grid = 2\nblock = 4\nargs.out = { len = 4 }");
    let step = |from: &Stop, action| {
        let request = StepRequest { moment: from.moment.clone(), thread: None, action, toolchain: true, frame: 0 };
        session.debugger.step(&session, &request, &[]).unwrap()
    };
    let call = step(&session.locate(session.line("before"), 2, 1), StepAction::Into);
    assert_eq!((call.line, session.recording(2).unwrap().is_some()), (session.line("call"), false));

    let inside = step(&call, StepAction::Into);
    let functions: Vec<_> = inside.stack.iter().map(|frame| &*frame.function).collect();
    assert_eq!((functions, inside.hit), (vec!["__float2half", "kernel"], 2));
    let values = |frame, expression: &str| {
        let moment = Some(inside.moment.clone());
        let request = EvaluateRequest { moment, frame, expressions: vec![expression.into()], ..Default::default() };
        session.debugger.evaluate(&session, &request).unwrap().columns.remove(0).texts
    };
    assert_eq!(values(1, "wide"), ["10.0", "11.0", "12.0", "13.0"]);
    let back = step(&session.locate(session.line("after"), 2, 1), StepAction::BackInto);
    assert_eq!(back.stack[0].function, "__float2half");
    let out = step(&back, StepAction::Out);
    assert_eq!((out.line, out.hit), (session.line("after"), 2));

    let breakpoint = BreakpointRequest { file: Some(back.file), line: back.line, condition: Some("a == 22".into()) };
    assert_eq!(session.debugger.count_breakpoint(&session, &breakpoint).unwrap().threads, 2);
    let hit = session.step(&session.locate(session.line("before"), 1, 2), StepAction::Continue, &[breakpoint]);
    assert_eq!((hit.line, hit.hit, hit.end), (back.line, 3, false));
}
