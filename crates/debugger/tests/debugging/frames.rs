//! Which variable a name means, which frame a row shows, and what the other threads are doing.

use lanewise_debugger::*;
use serde_json::json;

use crate::kit::Session;

const CALLS: &str = "__device__ int clamp_up(int v) {
    return v < 0 ? 0 : v; //@ clamp
}
__device__ int left(int base) {
    int v = base + 1000; //@ left
    return clamp_up(v); //@ left-call
}
__device__ int right(int base) {
    int v = base - 1000; //@ right
    return clamp_up(v); //@ right-call
}
__device__ int fact(int n) {
    if (n <= 1)
        return 1; //@ bottom
    return n * fact(n - 1);
}
__global__ void kernel(int *out) { //@ kernel
    int t = threadIdx.x;
    int z = t % 2 ? left(t) : right(t);
    int x = 1; //@ outer
    {
        int x = 2;
        z += x; //@ inner
    }
    out[t] = z + x + fact(t + 1); //@ last
}";

fn calls() -> Session {
    Session::new(CALLS, "grid = [1]\nblock = [4]\n[args]\nout = { len = 4 }")
}

fn in_frame(session: &Session, label: &str, thread: u32, frame: usize, expression: &str) -> Table {
    let moment = Some(session.locate(session.line(label), 1, thread).moment);
    let request = EvaluateRequest { moment, frame, expressions: vec![expression.into()], ..Default::default() };
    session.debugger.evaluate(session, &request).unwrap()
}

#[test]
fn a_row_is_the_same_functions_frame_or_says_that_it_is_not() {
    let session = calls();
    let table = in_frame(&session, "clamp", 1, 1, "v");
    assert_eq!(table.columns[0].texts, ["thread is not in this call", "1001", "thread is not in this call", "1003"]);
    assert_eq!(table.states, [ThreadState::Diverged, ThreadState::Here, ThreadState::Diverged, ThreadState::Here]);
    assert_eq!(table.lines[0], Some(session.line("right-call")));
    assert_eq!(json!(in_frame(&session, "bottom", 3, 2, "n").columns[0].values), json!([null, null, 3, 3]));
    assert_eq!(json!(in_frame(&session, "bottom", 3, 4, "t").columns[0].values), json!([0, 1, 2, 3]));

    let moment = session.locate(session.line("bottom"), 1, 3).moment;
    let request = OriginRequest { moment, expression: Some("z".into()), frame: 4, thread: Some(1), written_at: None };
    assert_eq!(session.debugger.origin(&session, &request).unwrap().text, "1003");
}

#[test]
fn step_out_leaves_the_selected_frame() {
    let session = calls();
    let moment = session.locate(session.line("bottom"), 1, 3).moment;
    let depth_after = |frame| {
        let request =
            StepRequest { moment: moment.clone(), thread: None, action: StepAction::BackOut, toolchain: false, frame };
        session.debugger.step(&session, &request, &[]).map(|stop| (stop.n_frames, stop.end)).unwrap()
    };
    assert_eq!([0, 2, 3, 4].map(depth_after), [(4, false), (2, false), (1, false), (5, true)]);
}

#[test]
fn a_name_on_another_line_means_what_it_does_there() {
    let session = calls();
    let hover = |stopped_at: &str, written_at: &str, name: &str| {
        let request = EvaluateRequest {
            moment: Some(session.locate(session.line(stopped_at), 1, 1).moment),
            written_at: Some(SourceLine { file: None, line: session.line(written_at) }),
            expressions: vec![name.into()],
            ..Default::default()
        };
        session.debugger.evaluate(&session, &request).unwrap().columns[0].texts[1].clone()
    };
    assert_eq!(hover("inner", "inner", "x"), "2");
    assert_eq!(hover("inner", "last", "x"), "1");
    assert_eq!(hover("inner", "outer", "x"), "1");
    assert_eq!(hover("last", "inner", "x"), "out of scope");
    assert_eq!(hover("left-call", "right", "v"), "out of scope");
    assert_eq!(hover("clamp", "left", "base"), "1");
    assert_eq!(hover("clamp", "kernel", "out[7]"), hover("last", "last", "out[7]"));
}

#[test]
fn a_thread_on_the_other_side_of_the_last_branch_has_not_finished() {
    let source = "__global__ void kernel(int *out) {
        int t = threadIdx.x;
        if (t == 3) {
            return;
        }
        for (int i = 0; i < (t == 0 ? 2000 : 1); ++i) {
            out[t] += i; //@ loop
        }
        if (t == 0) {
            out[t] = 1; //@ then
        } else {
            out[t] = 2; //@ else
        }
    }";
    use ThreadState::*;
    let session = Session::new(source, "grid = [1]\nblock = [4]\n[args]\nout = { len = 4, fill = 0 }");
    let table = in_frame(&session, "then", 0, 0, "t");
    assert_eq!(
        (&*table.states, table.lines[1]),
        (&[Here, Diverged, Diverged, Finished][..], Some(session.line("else")))
    );
    assert_eq!(session.table(session.line("loop"), 1900, 0, &[]).lines[1], Some(session.line("then") - 1));

    let moment = session.locate(session.line("then"), 1, 0).moment;
    let last = session.locate(session.line("loop"), 2000, 0).time;
    let request = TimelineRequest { moment: moment.clone(), from: Some(last), ..Default::default() };
    let timeline = session.debugger.timeline(&session, &request).unwrap();
    let track = &timeline.tracks[0];
    assert!(track.lines.contains(&Some(session.line("then"))) && track.lines.contains(&Some(session.line("else"))));
    for ((&time, &line), mask) in
        timeline.times.iter().zip(&track.lines).zip(&track.masks).filter(|(_, mask)| **mask != 0)
    {
        let request = FocusRequest {
            moment: Some(moment.clone()),
            thread: Some(mask.trailing_zeros()),
            time: Some(time),
            ..Default::default()
        };
        assert_eq!(Some(session.debugger.focus(&session, &request).unwrap().line), line);
    }
}

#[test]
fn a_hang_counts_every_thread_and_its_links_land_on_their_lines() {
    let source = "__global__ void kernel(int *out) {
        int k = threadIdx.x;
        while (k != 40) {
            k += 2;
            k %= 64;
        }
        __syncthreads();
        out[threadIdx.x] = k;
    }";
    let session = Session::new(source, "grid = [1]\nblock = [64]\n[args]\nout = { len = 64 }");
    let places = session.findings().remove(0).places;
    assert_eq!(
        places.iter().map(|place| place.label.split(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>(),
        64
    );
    for place in places {
        let request = FocusRequest { moment: Some(place.moment), ..Default::default() };
        assert_eq!(session.debugger.focus(&session, &request).unwrap().line, place.line, "{}", place.label);
    }
}

#[test]
fn every_variable_is_listed_and_arrays_of_one_name_are_told_apart() {
    let locals: String = (0..300).map(|index| format!("int v{index} = {index};\n")).collect();
    let source = format!(
        "__device__ int first() {{ __shared__ int tile[1]; return tile[0] = 1; }}
        __device__ int second() {{ __shared__ int tile[2]; return tile[0] = 2; }}
        __global__ void kernel(int *out) {{
            {locals}
            int big[40] = {{first() + second()}};
            out[0] = big[0]; //@ last
        }}"
    );
    let session = Session::new(&source, "grid = [1]\nblock = [1]\n[args]\nout = { len = 1 }");
    let moment = Some(session.locate(session.line("last"), 1, 0).moment);
    let request =
        EvaluateRequest { moment: moment.clone(), variables: true, max_scalars: Some(39), ..Default::default() };
    let columns = session.debugger.evaluate(&session, &request).unwrap().columns;
    assert_eq!((&*columns[300].expression, &columns[300].cut), ("v299", &Some(vec![])));
    assert_eq!((&*columns[301].expression, &columns[301].cut), ("big", &Some(vec![0])));
    for (name, value) in [("first::tile", 1), ("second::tile", 2)] {
        let request = BufferRequest { name: name.into(), moment: moment.clone(), ..Default::default() };
        assert_eq!(json!(session.debugger.buffer(&session, &request).unwrap().values[0]), json!(value));
    }
}
