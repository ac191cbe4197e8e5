//! From a symptom back to its cause.

use std::collections::BTreeSet;

use lanewise_debugger::*;
use lanewise_testkit::Case;

use crate::kit::Session;

fn told(origin: &Origin) -> String {
    let operand =
        |operand: &Operand| format!("{}{} = {}", if operand.is_index { "@" } else { "" }, operand.name, operand.text);
    let place = origin
        .at
        .as_ref()
        .map_or(format!("{:?}", origin.source), |at| format!("line {} in thread {}", at.line, at.thread));
    format!(
        "{} = {}, {place}: {}",
        origin.name,
        origin.text,
        origin.operands.iter().map(operand).collect::<Vec<_>>().join(", ")
    )
}

fn follow(session: &Session, origin: &Origin, name: &str) -> Origin {
    let operand = origin
        .operands
        .iter()
        .find(|operand| operand.name == name)
        .unwrap_or_else(|| panic!("no {name} in {}", told(origin)));
    session
        .debugger
        .origin(session, &OriginRequest { moment: operand.step.clone().unwrap(), ..Default::default() })
        .unwrap()
}

fn writer(session: &Session, name: &str, index: u64) -> Origin {
    session.debugger.writer(session, &WriterRequest { name: name.into(), index, moment: None }).unwrap()
}

#[test]
fn a_nan_in_the_output_leads_to_its_subtraction() {
    let session = Session::of(Case::named("cu-softmax-masked-nan"));
    let mut origin = writer(&session, "out", 8);
    let mut story = vec![told(&origin)];
    while let Some(nan) = origin.operands.iter().find(|operand| operand.text == "NaN") {
        origin = follow(&session, &origin, &nan.name);
        story.push(told(&origin));
    }
    assert_eq!(
        story,
        [
            "out[8] = NaN, line 22 in thread 0: a = 1.0, row_top = 3.0, total = NaN, @i = 8",
            "total = NaN, line 20 in thread 0: total = NaN, parts[3] = 2.0, tops[3] = -2.0, row_top = 3.0, @k = 3",
            "total = NaN, line 20 in thread 0: total = 1.1353353, parts[2] = NaN, tops[2] = -inf, row_top = 3.0, @k = 2",
            "parts[2] = NaN, line 15 in thread 2: part = NaN, @t = 2",
            "part = NaN, line 13 in thread 2: a = -inf, top = -inf, b = -inf",
        ]
    );
}

const EXCHANGE: &str = "struct Span { int first, last; };
__device__ Span widen(Span span, int by) {
    return Span{span.first - by, span.last + by};
}
__global__ void kernel(const int *in, int *out, int bias) {
    int t = threadIdx.x;
    int own = in[t] + bias; //@ own
    int theirs = __shfl_xor_sync(0xf, own, 1); //@ shuffle
    Span wide = widen(Span{theirs, t}, 3);
    for (int i = 0; i < 3; ++i) {
        own += i; //@ loop
    }
    if (t & 1) { //@ branch
        out[4 * blockIdx.x + t] = wide.first + own; //@ store
    }
}";
const LAUNCH: &str = "grid = [3]\nblock = [4]\n[args]\nin = { len = 4, iota = 10 }\nout = { len = 12 }\nbias = 100";

#[test]
fn a_value_is_followed_through_calls_and_shuffles_to_the_launch() {
    let session = Session::new(EXCHANGE, LAUNCH);
    let mut origin = writer(&session, "out", 9);
    assert_eq!(origin.at.as_ref().unwrap().block, [2, 0, 0]);
    let mut story = vec![told(&origin)];
    for name in ["wide.first", "span.first", "theirs", "own", "bias"] {
        origin = follow(&session, &origin, name);
        story.push(told(&origin));
    }
    assert_eq!(
        story,
        [
            "out[9] = 221, line 14 in thread 1: wide.first = 107, own = 114, @blockIdx.x = 2, @t = 1",
            "wide.first = 107, line 9 in thread 1: span.first = 110, by = 3",
            "span.first = 110, line 9 in thread 1: theirs = 110",
            "theirs = 110, line 8 in thread 1: own = 110",
            "own = 110, line 7 in thread 0: in[0] = 10, bias = 100, @t = 0",
            "bias = 100, Argument: ",
        ]
    );
    assert_eq!(writer(&session, "out", 8).note.unwrap(), "no thread writes it, and nothing did before the launch");
    assert_eq!(writer(&session, "in", 1).source, SourceKind::Launch);

    let moment = session.locate(session.line("branch"), 1, 1).moment;
    let of = |text: &str| {
        session.debugger.origin(
            &session,
            &OriginRequest { moment: moment.clone(), expression: Some(text.into()), ..Default::default() },
        )
    };
    assert_eq!(told(&of("own").unwrap()), "own = 114, line 11 in thread 1: own = 112, i = 2");
    assert_eq!(of("own + 1").unwrap_err().to_string(), "`own + 1` is not a variable, a member or an element");
}

#[test]
fn a_watchpoint_stops_after_a_write_and_goes_back_to_its_statement() {
    let session = Session::new(EXCHANGE, LAUNCH);
    let mut moment = session.locate(session.line("shuffle"), 1, 1).moment;
    let mut watch = |expression: &str, backwards| {
        let found = session
            .debugger
            .watch(
                &session,
                &WatchRequest { moment: moment.clone(), expression: expression.into(), frame: 0, backwards },
            )
            .unwrap();
        moment = found.stop.moment;
        (found.stop.line, found.stop.thread, found.write.map(|write| write.text))
    };
    let header = session.line("loop") - 1;
    let body = session.line("loop");
    assert_eq!(watch("own", false), (header, 1, Some("111".into())));
    assert_eq!(watch("own", false), (header, 1, Some("112".into())));
    assert_eq!(watch("own", true), (body, 1, Some("112".into())));
    assert_eq!(watch("out[3]", true), (body, 1, None));
    assert_eq!(watch("out[3]", false), (session.line("store") + 2, 3, Some("225".into())));
}

#[test]
fn threads_and_runs_are_compared_up_to_where_they_part() {
    let session = Session::new(EXCHANGE, LAUNCH);
    let threads = |other, variables: &[&str]| {
        let variables = variables.iter().map(|name| name.to_string()).collect();
        let request = CompareThreadsRequest {
            moment: session.locate(session.line("own"), 1, 1).moment,
            other,
            block: None,
            variables,
        };
        session
            .debugger
            .compare_threads(&session, &request)
            .unwrap()
            .parting
            .map(|parting| (parting.message, parting.decided_at.map(|stop| stop.line)))
    };
    assert_eq!(threads(3, &["i"]), None);
    assert_eq!(
        threads(2, &[]),
        Some(("this one goes to line 14, and the other goes to line 16".into(), Some(session.line("branch"))))
    );
    assert_eq!(
        threads(3, &["wide"]).unwrap().0,
        "line 9 gives wide.first = 107 here, and wide.first = 109 in the other"
    );

    let edited = EXCHANGE.replace("own += i;", "int extra = 1;\n        own += blockIdx.x == 1 ? 2 * i : i;");
    let edited = Session::new(&edited, LAUNCH);
    let compare =
        |other: &Session| session.debugger.compare_runs(&session, &other.debugger, other, &Default::default()).unwrap();
    let changes = compare(&edited);
    let out = changes.buffers.iter().find(|buffer| buffer.name == "out").unwrap();
    assert_eq!((out.differing, out.first_element.as_deref(), changes.block), (2, Some("out[5]"), Some([1, 0, 0])));
    let parting = changes.parting.unwrap();
    assert_eq!(
        (&*parting.message, parting.other.stop.line),
        ("line 11 gives own = 111 here, and own = 112 in the other", 12)
    );
    assert_eq!(compare(&Session::new(EXCHANGE, LAUNCH)).parting, None);
}

#[test]
fn a_failed_assertion_offers_what_it_tested() {
    let source = "#include <cassert>
    __global__ void test(int limit) {
        int twice = 2 * threadIdx.x;
        assert(twice < limit);
    }";
    let session = Session::new(source, "grid = 1\nblock = 4\nargs.limit = 5");
    let moment = session.findings()[0].places[0].moment.clone();
    let origin = session.debugger.origin(&session, &OriginRequest { moment, ..Default::default() }).unwrap();
    let operands: Vec<_> = origin.operands.iter().map(|operand| (&*operand.name, &*operand.text)).collect();
    assert_eq!(operands, [("twice", "6"), ("limit", "5")]);
}

#[test]
fn a_step_that_moves_a_piece_shows_it_in_the_sources_types() {
    let source = "#include <cuda_fp16.h>
    struct Flags { unsigned low : 3, high : 5; int rest; };
    __global__ void kernel(const float *in, int *out, float4 *quads) {
        float f = in[0] * 2.0f;
        int bits;
        memcpy(&bits, &f, sizeof bits);
        out[0] = bits;
        Flags flags = {1, 2, 3};
        flags.high = bits & 15;
        out[1] = flags.high;
        int c = 7;
        auto add = [&](int q) { return q + c; };
        out[2] = add(5); //@ call
        *(long long *)&out[4] = c;
    }";
    let launch = "grid = 1\nblock = 1\n[args]\nin = [0.25]\nout = { len = 6 }\nquads = { len = 1 }";
    let session = Session::new(source, launch);
    let copied = follow(&session, &writer(&session, "out", 0), "bits");
    assert_eq!(told(&copied), "bits = 1056964608, line 6 in thread 0: f = 0.5");
    assert_eq!(told(&writer(&session, "out", 1)), "out[1] = 0, line 10 in thread 0: flags = {low = 1, high = 0}");
    assert_eq!(told(&writer(&session, "out", 2)), "out[2] = 12, line 13 in thread 0: q = 5, c = 7");
    assert_eq!(told(&writer(&session, "out", 5)), "out[4]@2 = [7, 0], line 14 in thread 0: c = 7");
    let moment = session.locate(session.line("call"), 1, 0).moment;
    let request = OriginRequest { moment, expression: Some("add".into()), ..Default::default() };
    assert_eq!(session.debugger.origin(&session, &request).unwrap().text, "7");
}

#[test]
fn a_matrix_element_leads_to_its_lane_and_to_the_row_and_column_that_made_it() {
    let source = "#include <mma.h>
    using namespace nvcuda;
    __global__ void kernel(const half *left, const half *right, float *out) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
        wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
        wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
        wmma::fill_fragment(c, 0.5f);
        wmma::load_matrix_sync(a, left, 16);
        wmma::load_matrix_sync(b, right, 16);
        wmma::mma_sync(c, a, b, c);
        wmma::store_matrix_sync(out, c, 16, wmma::mem_row_major);
    }";
    let matrix = |values| format!("{{ shape = [16, 16], {values} }}");
    let [left, right, out] = ["iota = 0", "iota = 1000", "fill = 0"].map(matrix);
    let session =
        Session::new(source, &format!("grid = 1\nblock = 32\n[args]\nleft = {left}\nright = {right}\nout = {out}"));
    for (row, column) in [(0, 2), (9, 15), (15, 4)] {
        let stored = writer(&session, "out", 16 * row + column);
        let [held] = &stored.operands[..] else { panic!("{}", told(&stored)) };
        assert_eq!((&stored.name, &held.value), (&format!("out[{row}][{column}]"), &stored.value));
        assert_eq!(stored.at.as_ref().unwrap().thread as u64, row % 8 * 4 + column % 8 / 2);
        let product = follow(&session, &stored, &held.name);
        let mut loaded = Vec::new();
        for factor in product.operands.iter().filter(|operand| !operand.name.starts_with('c')) {
            let request = OriginRequest { moment: factor.step.clone().unwrap(), ..Default::default() };
            loaded.extend(session.debugger.origin(&session, &request).unwrap().operands);
        }
        let found: BTreeSet<_> = loaded.iter().map(|element| format!("{} = {}", element.name, element.text)).collect();
        let expected = (0..16).flat_map(|k| {
            [
                format!("left[{row}][{k}] = {}.0", 16 * row + k),
                format!("right[{column}][{k}] = {}.0", 1000 + 16 * column + k),
            ]
        });
        assert_eq!(found, expected.collect(), "{}", told(&product));
    }
}
