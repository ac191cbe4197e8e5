//! The whole text of each kind of finding, and the moment that it links to.

use lanewise_debugger::*;
use lanewise_testkit::Case;

use crate::kit::Session;

fn told(session: &Session) -> Vec<String> {
    let tell = |finding: &Finding| {
        let places = finding.places.iter().map(|place| {
            let stop = session
                .debugger
                .focus(session, &FocusRequest { moment: Some(place.moment.clone()), ..Default::default() })
                .unwrap();
            assert_eq!(
                (stop.line, stop.thread, stop.block),
                (place.line, place.thread, place.block),
                "{}",
                finding.message
            );
            format!("; {} at {}#{}", place.label, place.line, stop.hit)
        });
        format!("{} x{}: {}{}", finding.kind, finding.count, finding.message, places.collect::<String>())
    };
    session.findings().iter().map(tell).collect()
}

#[test]
fn the_cases_read_like_compiler_errors() {
    let expected = [
        (
            "bug-cu-guard-off-by-one",
            "out-of-bounds x1: out-of-bounds read of pixels[37], one past the end of its 37 elements, by thread (5,0,0) of block (1,0,0); read at 6#1",
        ),
        (
            "bug-cu-assert",
            "assert x1: assertion `pick < colours` fails in thread (9,0,0) of block (1,0,0); fails at 8#1",
        ),
        ("bug-cu-shared-race", "race x64: race on board[32] in block (0,0,0); write at 10#1; read at 12#1"),
        (
            "bug-cu-global-race",
            "race x1: race on total[0] between block (0,0,0) and block (1,0,0); write at 9#1; write at 9#1",
        ),
        (
            "bug-cu-shuffle-team-mask",
            "bad-warp-mask x72: thread (8,0,0) of block (0,0,0) is lane 8, and passes the mask 0x000000ff, which leaves it out; warp operation at 8#1",
        ),
        (
            "bug-cu-unwritten-shared-slot",
            "uninitialized x1: thread (0,0,0) of block (0,0,0) uses per_warp[3], which nothing has written; used at 18#4; read at 18#4",
        ),
        (
            "bug-cl-break-skips-barrier",
            "divergent-barrier x1: work-item (0,0,0) of work-group (0,0,0) waits at a barrier that work-item (7,0,0) does not reach; waits at 12#3; finishes instead at 18#1",
        ),
        (
            "bug-cl-missing-loop-barrier",
            "race x128: race on board[31] in work-group (0,0,0); read at 10#1; write at 8#2",
        ),
        (
            "bug-cl-uninitialized-local",
            "uninitialized x2: work-item (15,0,0) of work-group (0,0,0) uses strip[16], which nothing has written; used at 12#1; read at 12#1",
        ),
        (
            "cu-softmax-masked-nan",
            "nan x2: a subtraction makes a NaN from operands that are not NaN, in thread (2,0,0) of block (1,0,0); first NaN at 13#1",
        ),
    ];
    for (case, text) in expected {
        assert_eq!(told(&Session::of(Case::named(case)))[0], text);
    }
}

#[test]
fn an_unwritten_number_in_the_output_is_a_warning_and_padding_is_none() {
    let source = "struct Padded { int id; double mass; int spare; };
    __global__ void kernel(int *out, Padded *records) {
        __shared__ int tile[2];
        int best;
        Padded own;
        own.id = tile[0] = 1;
        records[0] = own;
        for (int i = 0; i < 2; ++i)
            out[i] = tile[i];
        out[2] = best;
    }";
    let session = Session::new(source, "grid = 1\nblock = 1\nargs = { out = { len = 3 }, records = { len = 1 } }");
    let told: Vec<_> = told(&session).iter().map(|text| text.replace("thread (0,0,0) of block (0,0,0)", "T")).collect();
    assert_eq!(
        told,
        [
            "unwritten-output x1: T stores `tile[1]`, which nothing has written, in out[1]; stored at 9#2; read at 9#2",
            "unwritten-output x1: T stores `best`, which nothing has written, in out[2]; stored at 10#1",
        ]
    );
    assert!(session.findings().iter().all(|finding| finding.severity == Severity::Warning));
}

#[test]
fn a_callee_that_overruns_a_local_names_it() {
    let source = "__device__ float total(const float *terms, int n) {
        float sum = 0;
        for (int i = 0; i < n; ++i) sum += terms[i];
        return sum;
    }
    __global__ void kernel(float *out) {
        float wide[4] = {1, 2, 3, 4}, narrow[3] = {1, 2, 3}, unset[2];
        out[0] = total(wide, 4) + total(narrow + 1, 3);
        out[1] = total(unset, 2);
    }";
    let session = Session::new(source, "grid = [1]\nblock = [1]\n[args]\nout = { len = 2 }");
    let told: Vec<_> = told(&session).iter().map(|text| text.replace("thread (0,0,0) of block (0,0,0)", "T")).collect();
    assert_eq!(
        told[0],
        "out-of-bounds x1: out-of-bounds read of narrow[3], outside the local `float[3]`, by T; read at 3#2"
    );
    assert!(told[1].contains("T uses unset[0], which nothing has written"), "{told:?}");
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
        *nothing = *(const double *)(in + 1);
        if (never) own[0] = 1;
    }";
    let session = Session::new(
        source,
        "grid = [1]\nblock = [1]\n[args]\ncells = { len = 2 }\nin = { len = 8, fill = 1 }\nnothing = \"null\"\nn = 4",
    );
    let told: Vec<_> = told(&session).iter().map(|text| text.replace("thread (0,0,0) of block (0,0,0)", "T")).collect();
    assert_eq!(
        told,
        [
            "out-of-bounds x3: out-of-bounds read of in[777000], 776993 past the end of its 8 elements, by T; read at 7#1",
            "out-of-bounds x1: out-of-bounds write of cells[2].mass[1], one past the end of its 2 elements, by T; write at 7#3",
            "out-of-bounds x1: out-of-bounds read of own[5], outside the local `int[4]`, by T; read at 9#1",
            "out-of-bounds x1: out-of-bounds read of in[-2], 2 elements before the start, by T; read at 9#1",
            "out-of-bounds x1: out-of-bounds write of tile[4][1], 2 past the end of its 32 elements, by T; write at 9#1",
            "misaligned x1: misaligned 8-byte read at in[1], 4 bytes past a multiple of 8, by T; read at 10#1",
            "out-of-bounds x1: out-of-bounds write of address 0x0, through a null pointer, by T; write at 10#1",
            "uninitialized x1: T uses `never` before it is assigned; used at 11#1",
        ]
    );
}

#[test]
fn every_block_with_an_error_is_named() {
    let source = "__global__ void kernel(int *out) {
        __shared__ int winner;
        if (blockIdx.x == 1 || blockIdx.x == 2) winner = threadIdx.x;
        if (blockIdx.x >= 5 && threadIdx.x == 0) *out = blockIdx.x;
    }";
    let session = Session::new(source, "grid = 9\nblock = 2\n[args]\nout = { len = 1 }");
    assert_eq!(session.debugger.overview(&session).unwrap().error_blocks, Some(vec![[1, 3], [5, 9]]));
}

#[test]
fn the_help_fits_the_race() {
    for (case, words) in [
        ("bug-cu-sync-block-scope-atomic", "use device scope"),
        ("bug-cu-sync-shuffle-is-no-fence", "shuffles and votes order no memory"),
        ("bug-cu-async-missing-wait", "no cp.async.wait_group"),
        ("bug-cu-hopper-bulk-copy-no-wait", "no wait on the copy's mbarrier"),
    ] {
        let findings = Session::of(Case::named(case)).findings();
        let [finding] = &findings[..] else { panic!("{case}: {findings:?}") };
        assert!(finding.help.contains(words), "{case}: {}", finding.help);
    }
}

#[test]
fn a_finding_opens_on_the_pass_that_broke_the_rule() {
    for (case, text) in [
        (
            "bug-cu-math-remainder-by-zero",
            "division-by-zero x1: thread (1,0,0) of block (0,0,0) divides an integer by zero; division at 8#1",
        ),
        (
            "bug-cl-memory-member-overrun",
            "member-overrun x4: work-item (0,0,0) of work-group (0,0,0) indexes p.words with 4, outside its 4 elements; index at 15#5",
        ),
        (
            "bug-cu-math-half-overflows",
            "infinity x32: an addition makes an infinity from finite operands, in thread (0,0,0) of block (0,0,0); first infinity at 14#4",
        ),
        (
            "bug-cu-async-missing-wait",
            "race x32: race on tile[31], which is still being copied, in block (0,0,0); read at 10#1; copy at 6#1",
        ),
    ] {
        assert_eq!(told(&Session::of(Case::named(case))), [text]);
    }
}

#[test]
fn a_tile_has_no_value_until_its_copy_has_landed() {
    let session = Session::of(Case::named("bug-cu-async-missing-wait"));
    assert_eq!(session.table(10, 1, 0, &["tile[3]"]).columns[0].texts[0], "still being copied");
}

const SUMS: &str = "struct Colour { float r, g; };
    __global__ void kernel(float *out) {
        __shared__ Colour sums[32];
        int t = threadIdx.x;
        sums[t] = {1, 2};
        __syncwarp();
        sums[t].r += sums[t ^ 1].r;
        sums[t].g += sums[t ^ 1].g;
        out[t] = 1 / t;
    }";

fn lines_found(source: &str, suppressions: &str) -> Vec<(String, Vec<u32>)> {
    let session = Session::new(source, "grid = 1\nblock = 32\nargs.out = { len = 32 }");
    session.debugger.suppress(&Suppressions::parse(suppressions).unwrap());
    let lines = |finding: Finding| (finding.kind, finding.places.iter().map(|place| place.line).collect());
    session.findings().into_iter().map(lines).collect()
}

#[test]
fn one_missing_barrier_is_one_finding_with_all_its_lines() {
    assert_eq!(lines_found(SUMS, ""), [("race".into(), vec![7, 7, 8]), ("division-by-zero".into(), vec![9])]);
}

#[test]
fn a_comment_or_a_file_suppresses_only_what_it_names() {
    let commented = SUMS.replace("^ 1].r;", "^ 1].r; // lanewise: allow nan, race: both sides agree");
    assert_eq!(lines_found(&commented, "")[0], ("race".into(), vec![8, 8]));
    let above = SUMS.replace("out[t] =", "// lanewise: allow division-by-zero\nout[t] =");
    assert_eq!(lines_found(&above, "\u{feff}# known\r\n\r\nrace kernel.cu\r\n"), []);
    assert_eq!(lines_found(SUMS, "race other.cu\ndivision-by-zero kernel.cu:8").len(), 2);
    assert!(Suppressions::parse("\nrase kernel.cu").unwrap_err().starts_with("line 2: there is no finding `rase`"));
}

#[test]
fn an_ordinary_launch_cannot_sync_its_grid() {
    let source = "#include <cooperative_groups.h>
    __global__ void kernel() { cooperative_groups::this_grid().sync(); }";
    let told = told(&Session::new(source, "grid = 2\nblock = 32\ncooperative = false"));
    assert!(told[0].contains("traps in grid.sync(), since the launch is not cooperative"), "{told:?}");
}
