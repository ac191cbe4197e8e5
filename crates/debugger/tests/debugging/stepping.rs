//! Stepping, stacks, and traces that are cut short.

use lanewise_debugger::StepAction::*;
use lanewise_debugger::*;
use lanewise_testkit::Case;
use serde_json::json;

use crate::kit::Session;

const CALLS: &str = "#include <algorithm>
__device__ inline __attribute__((always_inline)) int square(int x) {
    return x * x; //@ square
}
__device__ int factorial(int n) {
    if (n <= 1) { //@ test
        return 1; //@ base
    }
    int rest = factorial(n - 1); //@ recurse
    return n * rest; //@ product
}
__device__ int sum(int a) {
    int b = square(a); //@ sum
    return b + __shfl_sync(1u << threadIdx.x, a, threadIdx.x); //@ shuffle
}
__global__ void kernel(int *out) {
    int t = threadIdx.x; //@ first
    int both = sum(t) + sum(t + 1); //@ twice

    int f = factorial(t + 2); //@ call
    for (int i = 0; i < 3; ++i) f += square(i); //@ one-line
    while (f > 20) { //@ while
        if (f % 2) { //@ if
            f -= 3; //@ odd
        }
        f /= 2; //@ halve
    }
    out[t] = both + f; //@ store
} //@ end";

fn calls() -> Session {
    Session::new(CALLS, "grid = [2]\nblock = [4]\n[args]\nout = { len = 4 }")
}

#[track_caller]
fn walks(session: &Session, from: (&str, u32, u32), steps: &[(StepAction, &str)]) -> Stop {
    steps.iter().fold(session.locate(session.line(from.0), from.1, from.2), |stop, (action, label)| {
        let next = session.step(&stop, *action, &[]);
        assert_eq!(
            (next.line, next.end),
            (session.line(label), false),
            "{action:?} from line {} should reach {label}",
            stop.line
        );
        next
    })
}

#[test]
fn steps_follow_the_source_both_ways() {
    let session = calls();
    walks(
        &session,
        ("first", 1, 0),
        &[(Over, "twice"), (Over, "call"), (Over, "one-line"), (Over, "while"), (Over, "store"), (Over, "end")],
    );
    // Into passes over the toolchain's shuffle, and over does not enter the second call.
    walks(
        &session,
        ("twice", 1, 0),
        &[(Into, "sum"), (Into, "square"), (Into, "shuffle"), (Into, "sum"), (BackInto, "shuffle"), (Over, "call")],
    );
    walks(&session, ("square", 2, 0), &[(BackOut, "sum"), (BackOver, "twice"), (Into, "sum"), (Out, "call")]);
    walks(&session, ("recurse", 1, 2), &[(Over, "product"), (BackOver, "recurse"), (Into, "test"), (Out, "product")]);
    walks(
        &session,
        ("while", 1, 2),
        &[
            (Over, "if"),
            (Over, "odd"),
            (Over, "halve"),
            (Over, "while"),
            (Over, "store"),
            (First, "first"),
            (Last, "end"),
        ],
    );

    let last = session.locate(session.line("end"), 1, 0);
    let past = session.step(&last, Over, &[]);
    assert_eq!(
        (past.moment, past.end, past.note.as_deref()),
        (last.moment, true, Some("thread (0,0,0) finishes here"))
    );
    assert_eq!(session.locate(session.line("one-line"), 1, 0).hits, 1);
    assert_eq!(session.locate(session.line("square"), 1, 0).hits, 5);
}

#[test]
fn each_frame_of_a_stack_has_its_own_variables() {
    let session = calls();
    let inlined = session.locate(session.line("square"), 1, 1).stack;
    let frames: Vec<_> =
        inlined.iter().map(|frame| (&*frame.function, frame.line.unwrap(), frame.is_inlined)).collect();
    assert_eq!(
        frames,
        [
            ("square", session.line("square"), true),
            ("sum", session.line("sum"), false),
            ("kernel", session.line("twice"), false)
        ]
    );

    let deepest = session.locate(session.line("base"), 1, 2);
    let n_in = |frame| {
        let request =
            EvaluateRequest { moment: Some(deepest.moment.clone()), frame, variables: true, ..Default::default() };
        let table = session.debugger.evaluate(&session, &request).unwrap();
        table
            .columns
            .iter()
            .filter(|column| column.kind != ColumnKind::Global)
            .map(|column| format!("{} = {}", column.expression, column.texts[2]))
            .collect::<Vec<_>>()
            .join(", ")
    };
    assert_eq!([0, 1, 3].map(n_in), ["n = 1", "n = 2, rest = not yet assigned", "n = 4, rest = not yet assigned"]);
    assert_eq!(n_in(4), "out = 0x600000000000, t = 2, both = 18, f = not yet assigned");
    assert_eq!(session.column("product", 2, "n * 100 + rest").texts[2], "302");
}

#[test]
fn continue_stops_where_a_condition_holds() {
    let session = calls();
    let breakpoints =
        [BreakpointRequest { file: None, line: session.line("test"), condition: Some("n % 2 == 1".into()) }];
    let mut stop = session.locate(session.line("first"), 1, 3);
    let mut hits = Vec::new();
    for action in [Continue, Continue, Continue, Continue, BackContinue] {
        stop = session.step(&stop, action, &breakpoints);
        hits.push((stop.hit, stop.end));
    }
    assert_eq!(hits, [(1, false), (3, false), (5, false), (5, true), (3, false)]);
}

#[test]
fn a_place_that_is_not_there_is_explained() {
    let session = calls();
    let locate = |line, hit, thread| {
        session.debugger.locate(&session, &LocateRequest { line, hit: Some(hit), thread, ..Default::default() })
    };
    let moved = locate(session.line("twice") + 1, 1, None).unwrap();
    assert_eq!(
        (moved.line, moved.note.unwrap()),
        (20, "line 19 has no code in this kernel, so this is line 20".into())
    );
    assert_eq!(locate(session.line("odd"), 1, None).unwrap().thread, 2);
    assert_eq!(
        locate(session.line("odd"), 1, Some(0)).unwrap_err().to_string(),
        "thread (0,0,0) of block (0,0,0) never reaches line 24"
    );
    assert_eq!(
        locate(99, 1, None).unwrap_err().to_string(),
        "this kernel has no code at or after line 99 of kernel.cu"
    );
    for moment in ["", "r1.b0.t9.0", "r1.b0.t0.99999", "r7.b0.t0.1", "r1.f3.0", "r1.b1.t0.1.s999999", "r1.p0"] {
        assert!(
            session
                .debugger
                .focus(&session, &FocusRequest { moment: Some(moment.into()), ..Default::default() })
                .is_err(),
            "{moment}"
        );
    }

    let odd = locate(session.line("odd"), 1, None).unwrap();
    let table = session
        .debugger
        .evaluate(&session, &EvaluateRequest { moment: Some(odd.moment.clone()), ..Default::default() })
        .unwrap();
    assert_eq!(table.lines, [Some(session.line("store")), Some(session.line("store")), Some(odd.line), Some(odd.line)]);
    let of_threads = |threads: Vec<u32>| {
        let moment = Some(odd.moment.clone());
        let expressions = vec!["threadIdx.x".to_owned()];
        let request = EvaluateRequest { moment, expressions, threads: Some(threads), ..Default::default() };
        session.debugger.evaluate(&session, &request)
    };
    let some = of_threads(vec![3, 0]).unwrap();
    assert_eq!((json!(some.columns[0].values), some.states), (json!([3, null]), table.states));
    assert!(of_threads(vec![4]).is_err() && of_threads(vec![0; 5]).is_err());
    let other = session
        .debugger
        .focus(
            &session,
            &FocusRequest { moment: Some(odd.moment), block: Some(vec![1]), thread: Some(3), ..Default::default() },
        )
        .unwrap();
    assert_eq!((other.block, other.thread, other.line), ([1, 0, 0], 3, odd.line));
}

#[test]
fn a_cut_trace_says_so_and_a_recursive_kernel_reaches_further() {
    let source = "__device__ int depth(int n) { return n ? depth(n - 1) + 1 : 0; }
    __global__ void kernel(int *out) {
        __shared__ int board[128];
        for (int i = depth(0); i < 60; ++i) {
            board[threadIdx.x] = i;
            __syncthreads();
            out[threadIdx.x] = board[127 - threadIdx.x]; //@ read
            __syncthreads();
        }
    }";
    let session =
        Session::with_budget(Case::new(source, "grid = [1]\nblock = [128]\n[args]\nout = { len = 128 }"), 128 * 500);
    assert_eq!(session.column("read", 50, "i").texts[31..33], ["49", "49"]);
    assert!(session.debugger.overview(&session).unwrap().caveats[0].contains("cut short"));

    let moment = Some(session.locate(session.line("read"), 50, 40).moment);
    let expressions = ["i", "board[127 - threadIdx.x]", "board[0]"].map(String::from).to_vec();
    let table =
        session.debugger.evaluate(&session, &EvaluateRequest { moment, expressions, ..Default::default() }).unwrap();
    let row = |thread: usize| json!(table.columns.iter().map(|column| &column.texts[thread]).collect::<Vec<_>>());
    assert_eq!(row(40), json!(["49", "49", "not recorded"]));
    assert_eq!(row(0), json!(["49", "49", "not recorded"]));

    let short = Session::with_budget(Case::new(source, "grid = 1\nblock = 1\nargs.out = { len = 1 }"), 200);
    let last = short.step(&short.locate(short.line("read"), 1, 0), StepAction::Last, &[]);
    assert_eq!((last.line, last.note), (short.line("read") + 3, None));
}

#[test]
fn a_recursion_with_no_room_says_where_its_trace_ends() {
    let source = "__device__ int depth(int n) { return n ? depth(n - 1) + depth(n - 1) : 1; } //@ tree
    __global__ void kernel(int *out) { *out = depth(10); }";
    let short = Session::with_budget(Case::new(source, "grid = 1\nblock = 1\nargs.out = { len = 1 }"), 200);
    let request = LocateRequest { line: short.line("tree"), hit: Some(2000), ..Default::default() };
    let refusal = short.debugger.locate(&short, &request).map(|stop| stop.hit).unwrap_err().to_string();
    assert!(refusal.ends_with("is full, so hit 2000 is not recorded"), "{refusal}");
}

#[test]
fn every_question_records_as_far_as_it_needs() {
    let source = "__global__ void kernel(int *out) {
        int sum = threadIdx.x, late = 0; //@ first
        for (int i = 0; i < 1000; ++i) {
            sum += i; //@ add
        }
        late = threadIdx.x;
        out[threadIdx.x] = sum; //@ store
    }";
    let case = || Case::new(source, "grid = [1]\nblock = [64]\n[args]\nout = { len = 64 }");
    let session = Session::with_budget(case(), 64 * 1000);
    let debugger = &session.debugger;
    let first = session.locate(session.line("first"), 1, 40);
    assert!(first.is_cut);
    let last = session.step(&first, StepAction::Last, &[]);
    assert_eq!((last.line, last.is_cut, last.note), (session.line("store") + 1, false, None));
    let written = debugger.writer(&session, &WriterRequest { name: "out".into(), index: 40, moment: None }).unwrap();
    assert_eq!((&*written.text, written.at.unwrap().thread), ("499540", 40));
    let moment = session.locate(session.line("add"), 1, 40).moment;
    let request = WatchRequest { moment, expression: "late".into(), ..Default::default() };
    assert_eq!(debugger.watch(&session, &request).unwrap().stop.line, session.line("store"));
    let request = HitsRequest { line: session.line("add"), thread: Some(40), start: 990, ..Default::default() };
    let hits = debugger.hits(&session, &request).unwrap();
    assert_eq!((hits.rows.len(), hits.is_complete), (10, true));

    let moment = session.locate(session.line("add"), 1, 40).moment;
    let request = WritesRequest { moment, expression: "sum".into(), start: 995, ..Default::default() };
    let writes = debugger.writes(&session, &request).unwrap();
    assert_eq!((writes.total, writes.is_complete, &*writes.writes[5].text), (1001, true, "499540"));
    let request = CompareThreadsRequest { moment: first.moment, other: 3, block: None, variables: vec!["late".into()] };
    let parting = debugger.compare_threads(&session, &request).unwrap().parting.unwrap();
    assert_eq!(parting.message, "line 6 gives late = 40 here, and late = 3 in the other");

    let short = Session::with_budget(case(), 64 * 50);
    let last = short.step(&short.locate(short.line("first"), 1, 0), StepAction::Last, &[]);
    assert_eq!((last.line, last.note), (short.line("store") + 1, None));
}

#[test]
fn all_hits_pages_through_a_line_and_the_timeline_lines_barriers_up() {
    let session = Session::of(Case::named("cu-atomic-histogram"));
    let request = HitsRequest {
        line: 14,
        condition: Some("i % 100 == 0".into()),
        expressions: vec!["i".into()],
        count: Some(1),
        ..Default::default()
    };
    let first = session.debugger.hits(&session, &request).unwrap();
    let second = session.debugger.hits(&session, &HitsRequest { start: first.next.unwrap_or(999), ..request }).unwrap();
    assert_eq!((first.total, &first.columns[0].values, second.rows.len()), (172, &vec![Value::Integer(0)], 0));

    let hits = session.debugger.line_hits(&session).unwrap();
    let of_line = |number| hits[0].lines.iter().find(|line| line.line == number).unwrap();
    assert_eq!((of_line(14).hits, of_line(8).hits, of_line(8).active), (Some(300), Some(16), Some(0.25)));

    let stop = session.locate(8, 1, 0);
    let timeline =
        session.debugger.timeline(&session, &TimelineRequest { moment: stop.moment, ..Default::default() }).unwrap();
    let sample = timeline.times.iter().position(|&time| time >= stop.time).unwrap();
    assert_eq!((timeline.barriers.len(), timeline.tracks.len()), (2, 2));
    assert_eq!((timeline.tracks[0].lines[sample], timeline.tracks[0].active[sample]), (Some(8), 8));
}

#[test]
fn over_passes_inlined_calls_that_begin_with_another() {
    let source = "template <int N> __device__ inline __attribute__((always_inline)) int factorial() {
        if constexpr (N < 2) return 1;
        else return N * factorial<N - 1>();
    }
    __global__ void call(int *out) {
        if (*out) ++*out; //@ before
        int product = factorial<3>(); //@ call
        *out = product; //@ after
    }";
    let session = Session::new(source, "grid = 1\nblock = 1\nargs.out = [1]");
    let call = session.step(&session.locate(session.line("before"), 1, 0), Over, &[]);
    assert_eq!([call.line, session.step(&call, Over, &[]).line], ["call", "after"].map(|label| session.line(label)));
}

#[test]
fn a_default_argument_is_part_of_its_call() {
    let source = "__device__ inline __attribute__((always_inline)) int lane() { return threadIdx.x; }
    __device__ int plus(int first, int second = 2 + lane()) { return first + second; }
    __global__ void call(int *out) {
        int kept = 5; //@ before
        *out = plus(kept); //@ call
        *out += kept; //@ after
    }";
    let session = Session::new(source, "grid = 1\nblock = 1\nargs.out = [1]");
    let call = session.step(&session.locate(session.line("before"), 1, 0), Over, &[]);
    assert_eq!([call.line, session.step(&call, Over, &[]).line], ["call", "after"].map(|label| session.line(label)));
    session.shows("call", &[("kept", "5")]);
    session.shows("after", &[("kept", "5"), ("*out", "7")]);
}

#[test]
fn only_a_lambda_arrives_at_the_lines_of_its_body() {
    let source = "__global__ void call(int *out) {
        int scale = *out, bias = 1; //@ before
        auto affine = [=](int x) { //@ make
            int product = x * scale; //@ body
            return product + bias;
        };
        *out = affine(7); //@ call
    }";
    let session = Session::new(source, "grid = 1\nblock = 1\nargs.out = [3]");
    let made = session.step(&session.locate(session.line("before"), 1, 0), Over, &[]);
    assert_eq!([made.line, session.step(&made, Over, &[]).line], ["make", "call"].map(|label| session.line(label)));
    session.shows("body", &[("x * scale + bias", "22")]);
}

#[test]
fn code_that_the_compiler_adds_is_no_arrival_at_a_line_that_was_skipped() {
    let source = "#define BOTH(first, second) case first: out[1] += 1; break; case second: out[1] += 2; break;
    struct Guard { int state; __device__ ~Guard() { state = 0; } };
    struct Light { int state; __device__ inline __attribute__((always_inline)) ~Light() {
        state = 0; //@ destructor
    } };
    __device__ void guarded(int *out) { Guard one, two[2]; SKIPPED }
    __device__ inline __attribute__((always_inline)) void inlined(int *out) { Guard one; Light other; SKIPPED }
    __global__ void kernel(int *out) {
        int three[3] = {1, 2, 3};
        for (int each : three) { SKIPPED }
        for (int outer : three) for (int inner : three) { if (inner == 2) continue; SKIPPED }
        [&] { SKIPPED }();
        guarded(out), inlined(out);
        out[1] = out[0] == 0 ||
            out[1] > 7; // never
        for (int turn = 1; turn < 3; turn++) switch (turn) {
            BOTH(1, 2) //@ cases
        }
        Guard last; SKIPPED
    }";
    for opening in ["if (*out == 9) {", "if (*out != 9) { out[1]++; } else {", "while (*out == 9) {"] {
        let source = source.replace("SKIPPED", &format!("\n{opening}\n*out += 1; // never\n}}\n"));
        let session = Session::new(&source, "grid = 1\nblock = 1\n[args]\nout = [0, 0]");
        for (number, _) in (1..).zip(source.lines()).filter(|(_, text)| text.ends_with("// never")) {
            assert_eq!(session.count(number, "true").unwrap().threads, 0, "line {number} after `{opening}`");
        }
        assert_eq!(["destructor", "cases"].map(|label| session.locate(session.line(label), 1, 0).hits), [1, 2]);
        let mut stop = session.locate(session.line("destructor"), 1, 0);
        while !stop.end {
            stop = session.step(&stop, Over, &[]);
            assert!(!source.lines().nth(stop.line as usize - 1).unwrap().ends_with("// never"), "{}", stop.line);
        }
    }
}
