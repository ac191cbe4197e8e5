//! A session with little room for traces answers as one with plenty does, or says that it has not recorded a value.

use lanewise_debugger::StepAction::*;
use lanewise_debugger::*;
use lanewise_testkit::{Case, Device};
use lanewise_trace::Engine;
use rand::prelude::*;

use crate::kit::Session;

const SOURCE: &str = "struct Mean { int sum, count; __device__ void add(int x) { sum += x; count++; } };
__device__ int mix(int seed, int rounds) {
    int bits[4] = {1, 2, 3, 4};
    for (int round = 0; round < rounds; round++) {
        bits[(seed + round) & 3] += round; //@ inner
    }
    return bits[seed & 3];
}
__global__ void kernel(int *out, const int *in) {
    __shared__ int board[40];
    int t = threadIdx.x, early = 7 * t, late, recent[3];
    Mean mean = {0, 0};
    for (int i = 0; i < 200; i++) {
        board[t] = i + t; //@ top
        __syncthreads();
        int seen = board[39 - t] + in[i & 7]; //@ read
        __syncthreads();
        if ((i + t) % 3 == 0) {
            int thrice = mix(i, 2) + mix(t, 1); //@ branch
            mean.add(thrice);
        }
        recent[i % 3] = seen;
    }
    late = mix(t, 300 + t); //@ after
    out[blockIdx.x * 40 + t] = late + mean.sum + early + recent[0]; //@ store
}";
const NAMES: &str = "t early late i seen thrice mean.sum mean.count recent[0] recent[2] board[t] board[39-t] in[3] out[t] \
                     seed round bits[0] bits[3] x this->count";

const LAUNCH: &str = "args = { out = { len = 80, fill = -1 }, in = { len = 8, iota = 5 } }";
const ROOM: [u64; 2] = [1 << 24, 40 * 100];

fn in_opencl(source: &str) -> String {
    [
        (
            "struct Mean { int sum, count; __device__ void add(int x) { sum += x; count++; } };",
            "typedef struct { int sum, count; } Mean; void add(Mean *this, int x) { this->sum += x; this->count++; }",
        ),
        ("mean.add(", "add(&mean, "),
        ("__device__ ", ""),
        (
            "__global__ void kernel(int *out, const int *in)",
            "kernel void long_one(global int *out, global const int *in)",
        ),
        ("__shared__", "local"),
        ("__syncthreads()", "barrier(CLK_LOCAL_MEM_FENCE)"),
        ("threadIdx.x", "get_local_id(0)"),
        ("blockIdx.x", "get_group_id(0)"),
    ]
    .iter()
    .fold(source.to_owned(), |source, (cuda, opencl)| source.replace(cuda, opencl))
}

/// For the simulator and each device here: a session with plenty of room, and one with little.
fn sessions() -> impl Iterator<Item = [Session; 2]> {
    let devices = [Engine::Sim, Engine::Cuda, Engine::OpenCl].into_iter().flat_map(Device::list);
    devices.map(|device| {
        let case = || match device {
            Device::OpenCl(_) => Case::new(&in_opencl(SOURCE), &format!("global = 80\nlocal = 40\n{LAUNCH}")),
            _ => Case::new(SOURCE, &format!("grid = 2\nblock = 40\n{LAUNCH}")),
        };
        println!("on {device:?}");
        ROOM.map(|words| Session::on(device.clone(), case(), words))
    })
}

fn place(stop: &Stop) -> (u32, u32, u32, bool, &[Frame]) {
    (stop.line, stop.hit, stop.thread, stop.end, &stop.stack)
}

fn table(session: &Session, stop: &Stop, frame: usize) -> Table {
    let expressions = NAMES.split_whitespace().map(String::from).collect();
    let request = EvaluateRequest { moment: Some(stop.moment.clone()), expressions, frame, ..Default::default() };
    session.debugger.evaluate(session, &request).unwrap()
}

#[test]
fn every_lane_has_its_values_at_the_end_of_a_long_run() {
    sessions().for_each(check_the_end);
}

fn check_the_end([whole, short]: [Session; 2]) {
    for (label, hit, names) in [
        ("read", 200, &["i", "early", "late", "board[39 - t]", "in[3]"][..]),
        ("inner", 420, &["round", "seed"]),
        ("store", 1, &["late", "early", "i"]),
    ] {
        let [expected, found] = [&whole, &short].map(|session| session.table(session.line(label), hit, 0, names));
        assert_eq!(found.columns, expected.columns, "{label}");
        assert!(expected.columns[0].texts[39].parse::<i32>().is_ok());
    }
    let request = LocateRequest { line: short.line("top"), hit: Some(201), thread: Some(3), ..Default::default() };
    let refusal = short.debugger.locate(&short, &request).unwrap_err().to_string();
    assert!(refusal.ends_with("reaches line 14 200 times, so there is no hit 201"), "{refusal}");
}

#[test]
fn lanes_that_work_longer_than_the_others_have_their_rows() {
    let source = "__global__ void kernel(int *out) {
        int t = threadIdx.x, sum = t;
        for (int i = 0; i < 4; i++) {
            for (int j = 0; j < (t % 2 ? 1000 : 1); j++) {
                sum += j;
            }
            sum *= 3; //@ outer
        }
        if (t % 4 != 3) {
            out[t] = sum; //@ store
        }
    }";
    let case = || Case::new(source, "grid = 1\nblock = 40\nargs = { out = { len = 40 } }");
    for device in [Engine::Sim, Engine::Cuda].into_iter().flat_map(Device::list) {
        let [whole, short] = [1 << 24, 40 * 400].map(|words| Session::on(device.clone(), case(), words));
        for (label, hit) in [("outer", 3), ("store", 1)] {
            let [expected, found] = [&whole, &short].map(|it| it.table(it.line(label), hit, 0, &["t", "sum"]));
            assert_eq!(found.columns, expected.columns, "{label}");
            assert_eq!(found.states[..3], [ThreadState::Here; 3]);
            assert_eq!(found.note, None);
        }
    }
}

#[test]
fn a_walk_through_windows_is_the_walk_through_a_whole_trace() {
    sessions().for_each(check_a_walk);
}

fn check_a_walk(sessions: [Session; 2]) {
    let [whole, short] = &sessions;
    let random = &mut StdRng::seed_from_u64(0);
    let mut n_values = 0;
    let mut n_withheld = 0;
    for (label, hit) in [("top", 60), ("top", 199), ("branch", 50), ("inner", 150), ("inner", 480), ("after", 1)] {
        let thread = random.random_range(0..40);
        let mut stops = sessions.each_ref().map(|session| session.locate(session.line(label), hit, thread));
        for _ in 0..25 {
            assert_eq!(place(&stops[1]), place(&stops[0]));
            let frame = random.random_range(0..stops[0].n_frames);
            let [expected, found] =
                [(whole, &stops[0]), (short, &stops[1])].map(|(session, stop)| table(session, stop, frame));
            for (expected, found) in expected.columns.iter().zip(&found.columns) {
                for (truth, text) in expected.texts.iter().zip(&found.texts) {
                    assert!(
                        text == truth || text == "not recorded",
                        "{} is {text}, not {truth}, at {:?}",
                        found.expression,
                        stops[1]
                    );
                    n_values += usize::from(text.parse::<i64>().is_ok());
                    n_withheld += usize::from(text != truth);
                }
            }
            let actions = [Over, Into, Into, Out, Continue, BackOver, BackInto, BackInto, BackOut, BackContinue, Last];
            let action = *actions.choose(random).unwrap();
            let line = whole.line(["top", "branch", "inner", "store"].choose(random).unwrap());
            let breakpoints = [BreakpointRequest { line, ..Default::default() }];
            stops = [0, 1].map(|side| sessions[side].step(&stops[side], action, &breakpoints));
        }
        assert_eq!(place(&short.step(&stops[1], First, &[])), place(&whole.step(&stops[0], First, &[])));
    }
    assert!(n_values > n_withheld, "{n_values} values, and {n_withheld} withheld");
}

#[test]
fn a_condition_is_searched_forwards_through_windows_and_history_is_refused() {
    sessions().for_each(|[_, short]| check_a_search(&short));
}

fn check_a_search(short: &Session) {
    let line = short.line("read");
    let breakpoints = [BreakpointRequest { line, condition: Some("i == 190".into()), file: None }];
    let found = short.step(&short.locate(line, 1, 9), Continue, &breakpoints);
    assert_eq!((found.line, found.hit), (line, 191));
    let request = WritesRequest { moment: found.moment, expression: "i".into(), ..Default::default() };
    assert!(short.debugger.writes(short, &request).unwrap_err().to_string().contains("too far into the run"));
}

/// All but the moments, which name their runs.
fn story(origin: &Origin) -> impl PartialEq + std::fmt::Debug {
    let operands = origin.operands.iter().map(|operand| (&operand.name, &operand.text, operand.is_index));
    (&origin.name, &origin.text, origin.source, origin.at.as_ref().map(place), operands.collect::<Vec<_>>())
}

#[test]
fn a_threads_own_values_lead_back_through_windows() {
    for sessions in sessions() {
        let origin = |side: usize, moment: &str, expression: Option<&str>| {
            let request =
                OriginRequest { moment: moment.into(), expression: expression.map(String::from), ..Default::default() };
            sessions[side].debugger.origin(&sessions[side], &request).unwrap()
        };
        let mut n_compared = 0;
        for (label, hit, names) in
            [("top", 150, "i early mean.sum"), ("inner", 480, "round seed"), ("store", 1, "late t")]
        {
            let stops = sessions.each_ref().map(|session| session.locate(session.line(label), hit, 7));
            for name in names.split(' ') {
                let mut origins = [0, 1].map(|side| origin(side, &stops[side].moment, Some(name)));
                for _ in 0..3 {
                    if origins[1].source == SourceKind::Unknown || origins[1].note.is_some() {
                        break;
                    }
                    assert_eq!(story(&origins[1]), story(&origins[0]), "{name} at {label}");
                    n_compared += 1;
                    let Some(index) = origins[1].operands.iter().position(|operand| operand.step.is_some()) else {
                        break;
                    };
                    origins =
                        [0, 1].map(|side| origin(side, origins[side].operands[index].step.as_ref().unwrap(), None));
                }
            }
        }
        assert!(n_compared > 10, "{n_compared}");
    }
}

#[test]
fn a_watch_goes_to_a_write_that_no_trace_from_the_start_has() {
    for sessions in sessions() {
        for (label, hit, expression, backwards) in [
            ("top", 1, "late", false),
            ("store", 1, "early", true),
            ("top", 180, "i", true),
            ("top", 3, "early", false),
        ] {
            let [expected, found] = sessions.each_ref().map(|session| {
                let moment = session.locate(session.line(label), hit, 7).moment;
                let request = WatchRequest { moment, expression: expression.into(), backwards, frame: 0 };
                session.debugger.watch(session, &request).unwrap()
            });
            assert_eq!((place(&found.stop), &found.stop.note), (place(&expected.stop), &expected.stop.note));
            assert_eq!(found.write.map(|write| write.text), expected.write.map(|write| write.text));
        }
    }
}

#[test]
fn the_writer_of_an_element_is_found_on_any_pass() {
    let source = "__global__ void fill(int *out, int *lock) {
        *lock = 1;
        for (int i = 0; i < 900; i++) {
            int square = i * i;
            out[i] = square + 1; //@ store
        }
        *lock = 0;
    }";
    let launch = "grid = 1\nblock = 1\nargs = { out = { len = 900 }, lock = [0] }";
    let short = Session::with_budget(Case::new(source, launch), 300);
    for index in [700, 899] {
        let origin = short.debugger.writer(&short, &WriterRequest { name: "out".into(), index, moment: None }).unwrap();
        let at = origin.at.unwrap();
        assert_eq!((at.line, u64::from(at.hit), origin.note), (short.line("store"), index + 1, None));
        assert_eq!((&*origin.operands[0].name, &origin.operands[0].text), ("square", &(index * index).to_string()));
    }
    // It ends as it began, and is 1 in between.
    assert_eq!(short.column("store", 800, "*lock").texts, ["not recorded"]);
}

#[test]
fn a_run_that_is_out_of_fuel_has_windows_up_to_where_it_stopped() {
    let source = "__global__ void spin(int *out) {
        for (unsigned pass = 0; pass != 1; pass += 2)
            *out = pass; //@ store
    }";
    let short = Session::with_budget(Case::new(source, "grid = 1\nblock = 1\nfuel = 3000\nargs.out = [0]"), 500);
    assert_eq!(short.column("store", 2900, "pass").texts, ["5798"]);
    let last = short.step(&short.locate(short.line("store"), 1, 0), Last, &[]);
    assert!(last.hit >= 3000 && !last.is_cut, "{last:?}");
}

#[test]
fn a_tensor_is_whole_in_a_window() {
    let source = "import triton\nimport triton.language as tl\n@triton.jit\ndef add_up(out, n):
    total = tl.zeros([256], tl.int32)
    for step in range(n):
        total += tl.arange(0, 256) * step
        total ^= 1
    tl.store(out + tl.arange(0, 256), total)\n";
    let launch = "grid = 1\nargs = { out = { len = 256, type = \"int\" }, n = 300 }";
    let sessions = [1 << 24, 128 * 200].map(|words| Session::with_budget(Case::of_python(source, launch), words));
    let names = ["total[0]", "total[131]", "total[255]", "step"];
    for (line, hit) in [(7, 100), (8, 300), (9, 1)] {
        let [expected, found] = sessions.each_ref().map(|session| session.table(line, hit, 0, &names).columns);
        assert_eq!(found, expected);
        assert!(expected[1].texts[0].parse::<i32>().is_ok(), "{expected:?}");
    }
}

#[test]
fn a_window_in_a_recursion_has_its_whole_stack() {
    let source = "__device__ int twice(int x) { return 2 * x; }
    __device__ int tree(int depth, int seed) {
        int own = twice(seed) + depth; //@ own
        if (depth == 0)
            return own; //@ leaf
        return tree(depth - 1, seed + 1) - tree(depth - 1, own);
    }
    __global__ void forest(int *out) {
        for (int i = 0; i < 60; i++)
            out[threadIdx.x] += tree(2, i + threadIdx.x); //@ call
    }";
    let case = || Case::new(source, "grid = 1\nblock = 2\nargs.out = { len = 2, fill = 0 }");
    let sessions = [1 << 20, 800].map(|words| Session::with_budget(case(), words));
    let random = &mut StdRng::seed_from_u64(0);
    for (label, hit) in [("leaf", 203), ("own", 300), ("call", 59)] {
        let mut stops = sessions.each_ref().map(|session| session.locate(session.line(label), hit, 1));
        for _ in 0..40 {
            assert_eq!(place(&stops[1]), place(&stops[0]));
            let frame = random.random_range(0..stops[0].n_frames);
            let [expected, found] = [0, 1].map(|side| {
                let expressions = ["depth", "seed", "own", "i"].map(String::from).into();
                let moment = Some(stops[side].moment.clone());
                let request =
                    EvaluateRequest { moment, expressions, frame, threads: Some(vec![1]), ..Default::default() };
                sessions[side].debugger.evaluate(&sessions[side], &request).unwrap().columns
            });
            assert_eq!(found, expected, "{:?}", stops[1]);
            let action =
                *[Over, Into, Into, Out, BackOver, BackInto, BackOut, Continue, BackContinue].choose(random).unwrap();
            let breakpoints = [BreakpointRequest { line: sessions[0].line("leaf"), ..Default::default() }];
            stops = [0, 1].map(|side| sessions[side].step(&stops[side], action, &breakpoints));
        }
    }
    let ends = sessions.each_ref().map(|session| session.step(&session.locate(session.line("call"), 1, 1), Last, &[]));
    assert_eq!(place(&ends[1]), place(&ends[0]));
}
