//! Runs in which a value is changed at a moment.

use lanewise_debugger::*;
use lanewise_testkit::Case;
use serde_json::json;

use crate::kit::Session;

const SOURCE: &str = "struct Pair { short low, high; };
__constant__ int table[2];
__device__ int twice(int x) {
    return 2 * x; //@ callee
}
__global__ void kernel(int *out, int *other) {
    __shared__ int tile[4];
    const int fixed = 4;
    int t = threadIdx.x, total = 0, cells[3] = {1, 2, 3};
    Pair pair = {0, 0};
    tile[t] = 0;
    for (int k = 0; k < 3; k++) {
        total += twice(k); //@ add
    }
    __syncthreads();
    out[blockIdx.x * fixed + t] = total + tile[3 - t] + 100 * cells[t % 3] + pair.low + 10 * pair.high; //@ store
}";

const UNCHANGED: [i32; 8] = [106, 206, 306, 106, 106, 206, 306, 106];

fn session() -> Session {
    Session::new(SOURCE, "grid = 2\nblock = 4\nargs = { out = { len = 8 }, other = [0] }")
}

fn change(session: &Session, (label, hit): (&str, u32), expression: &str, value: &str) -> WhatIf {
    let moment = session.locate(session.line(label), hit, 1).moment;
    WhatIf { moment, expression: expression.into(), value: Value::Text(value.into()), all_threads: false }
}

fn fork(session: &Session, changes: &[WhatIf]) -> Session {
    let Case { program, module, symbols, launch, .. } = &session.case;
    let plan = session.debugger.what_if(session, changes).unwrap();
    plan.check(symbols, program.files.len()).unwrap();
    let program = program.clone();
    let module = module.clone();
    let symbols = symbols.clone();
    let launch = launch.clone();
    let fork = Session::of(Case { program, module, symbols, plan, launch });
    assert_eq!(fork.findings(), []);
    fork
}

/// How much each element has grown.
fn growth(session: &Session) -> Vec<i32> {
    let page = session.debugger.buffer(session, &BufferRequest { name: "out".into(), ..Default::default() }).unwrap();
    page.texts.iter().zip(UNCHANGED).map(|(text, before)| text.parse::<i32>().unwrap() - before).collect()
}

#[test]
fn a_change_is_made_once_in_its_threads_and_the_run_goes_on_from_it() {
    let session = session();
    for (at, expression, value, one, all) in [
        (("add", 2), "total", "50", [0, 50, 0, 0], [50; 4]),
        (("add", 3), "k", "t + 2", [0, 2, 0, 0], [0, 2, 4, 6]),
        (("callee", 2), "x", "-4", [0, -10, 0, 0], [-10; 4]),
        (("add", 1), "tile[t]", "7 + t", [0, 0, 8, 0], [10, 9, 8, 7]),
        (("store", 1), "cells[t % 3]", "4", [0, 200, 0, 0], [300, 200, 100, 300]),
        (("store", 1), "pair.high", "3", [0, 30, 0, 0], [30; 4]),
    ] {
        let change = change(&session, at, expression, value);
        assert_eq!(growth(&fork(&session, std::slice::from_ref(&change))), [one, [0; 4]].concat(), "{expression}");
        let everywhere = WhatIf { all_threads: true, ..change };
        assert_eq!(growth(&fork(&session, &[everywhere])), [all, all].concat(), "{expression}");
    }
}

#[test]
fn a_fork_shows_its_change_and_says_where_it_came_from() {
    let session = session();
    let first = fork(&session, &[change(&session, ("add", 2), "total", "50")]);
    assert_eq!(json!(first.column("add", 2, "total").values), json!([0, 50, 0, 0]));
    let moment = first.locate(first.line("add"), 2, 1).moment;
    let request = OriginRequest { moment, expression: Some("total".into()), ..Default::default() };
    let origin = first.debugger.origin(&first, &request).unwrap();
    assert_eq!((origin.source, &*origin.text, origin.statement), (SourceKind::WhatIf, "50", None));
    assert_eq!(
        first.debugger.overview(&first).unwrap().caveats,
        ["This run is a what-if, with `total = 50` in thread (1,0,0) of block (0,0,0), before pass 2 of kernel.cu:13."]
    );
    let changes =
        [change(&first, ("store", 1), "pair.low", "1"), change(&first, ("store", 1), "total", "total + pair.low")];
    assert_eq!(growth(&fork(&first, &changes))[1], 52);
}

#[test]
fn a_change_that_would_not_hold_is_refused() {
    let session = session();
    for (expression, value, reason) in [
        ("fixed", "5", "cannot change `fixed`"),
        ("t + 1", "5", "it is not a variable"),
        ("pair", "5", "only a number"),
        ("out", "other", "a pointer cannot be changed"),
        ("table[1]", "5", "constant memory"),
        ("cells[3]", "5", "outside the variable"),
        ("out[99]", "5", "unreadable address"),
        ("total", "k", "out of scope"),
    ] {
        let refusal = session.debugger.what_if(&session, &[change(&session, ("store", 1), expression, value)]);
        let refusal = refusal.map(drop).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{expression}: {refusal}");
    }
}
