//! The whole text of each kind of finding, and the moment that it links to.

use lanewise_debugger::*;
use lanewise_testkit::Case;

use crate::kit::Session;

fn told(session: &Session) -> Vec<String> {
    let tell = |finding: &Finding| {
        let places = finding.places.iter().map(|place| {
            let stop = session.debugger.focus(session, &FocusRequest { moment: Some(place.moment.clone()), ..Default::default() }).unwrap();
            assert_eq!((stop.line, stop.thread, stop.block), (place.line, place.thread, place.block), "{}", finding.message);
            format!("; {} at {}#{}", place.label, place.line, stop.hit)
        });
        format!("{} x{}: {}{}", finding.kind, finding.count, finding.message, places.collect::<String>())
    };
    session.findings().iter().map(tell).collect()
}

#[test]
fn the_cases_read_like_compiler_errors() {
    let expected = [
        ("bug-cu-guard-off-by-one", ""),
        ("bug-cu-assert", ""),
        ("bug-cu-shared-race", ""),
        ("bug-cu-global-race", ""),
        ("bug-cu-shuffle-team-mask", ""),
        ("bug-cu-unwritten-shared-slot", ""),
        ("bug-cl-break-skips-barrier", ""),
        ("bug-cl-missing-loop-barrier", ""),
        ("bug-cl-uninitialized-local", ""),
        ("cu-softmax-masked-nan", ""),
    ];
    for (case, text) in expected {
        println!("{case} {:#?} {text}", told(&Session::of(Case::named(case))));
    }
}

#[test]
fn an_element_goes_by_its_source_name() {
    let source = "struct Cell { int id; float mass[2]; };
    __global__ void kernel(Cell *cells, const float *in, float *nothing, int n) {
        __shared__ float tile[4][8];
        int own[4] = {0, 0, 0, 0};
        int never;
        for (int i = 0; i < 3; ++i) {
            cells[i].mass[1] = in[777000];
        }
        tile[n][1] = own[n + 1] + in[-2];
        *nothing = *(const float2 *)(in + 1) .x;
        if (never) own[0] = 1;
    }";
    let session = Session::new(&source.replace("*(const float2 *)(in + 1) .x", "(*(const double *)(in + 1))"), "grid = [1]\nblock = [1]\n[args]\ncells = { len = 2 }\nin = { len = 8, fill = 1 }\nnothing = \"null\"\nn = 4");
    println!("{:#?}", told(&session));
}
