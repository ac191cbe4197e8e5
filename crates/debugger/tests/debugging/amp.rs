//! C++ AMP's types and words. The launch is made by hand here; `lanewise run` has tests of its own.

use lanewise_testkit::Case;
use serde_json::json;

use crate::kit::Session;

const SOURCE: &str = "#include <amp.h>
using namespace concurrency;
void fill(array_view<int, 2> grid, int bias) {
    parallel_for_each(grid.extent.tile<2, 2>(), [=](tiled_index<2, 2> at) restrict(amp) {
        tile_static int board[2][2];
        index<2> below = at.global + index<2>(1, 0);
        board[at.local[0]][at.local[1]] = grid[at] + bias; //@ load
        enum Side { LEFT } side = LEFT; at.barrier.wait();
        grid[below] = board[1][1]; //@ store
    });
}";

#[test]
fn indices_are_tuples_and_views_can_be_indexed() {
    let launch = "source = \"app.cpp\"\ngrid = [2]\nblock = [2, 2]\n[args.body]\nbias = 100\n\
                  grid = { __data = { len = 8, iota = 0 }, extent = { __coordinates = [2, 4] }, __strides = [4, 1], __owner = \"null\" }";
    let session = Session::of(Case::new(SOURCE, launch));
    session.shows(
        "store",
        &[("below", "(1, 0)"), ("grid.extent", "(2, 4)"), ("bias", "100"), ("board", "[[100, 101], [104, 105]]")],
    );
    session.shows("store", &[("side - 1", "-1")]);
    assert_eq!(session.values("load", "grid[at]"), json!([0, 1, 4, 5]));
    assert_eq!(session.values("load", "grid(0, at.local[1] + 2) + grid[at.global]"), json!([2, 4, 6, 8]));
    assert_eq!(session.values("load", "grid[1][at.local[1]] + grid.extent.size()"), json!([12, 13, 12, 13]));
    assert_eq!(session.count(session.line("store"), "below[0] == 2 && grid(0, 3) == 3").unwrap().threads, 4);

    let overview = session.debugger.overview(&session).unwrap();
    assert_eq!((&*overview.kernel, &*overview.file), ("parallel_for_each at app.cpp:4", "app.cpp"));
    assert_eq!(
        overview.findings[0].message,
        "out-of-bounds write of grid[8], one past the end of its 8 elements, by thread (0,1,0) of tile (0,0,0)"
    );
    assert_eq!(
        session.step(&session.locate(6, 1, 0), lanewise_debugger::StepAction::Into, &[]).line,
        session.line("load")
    );
}

#[test]
fn a_capture_is_followed_back_in_its_own_type() {
    let source = "#include <amp.h>
    using namespace concurrency;
    void shift(array_view<float, 1> all, float offset, int n) {
        parallel_for_each(all.extent, [=](index<1> i) restrict(amp) {
            all[i] = offset * n;
        });
    }";
    let launch = "source = 'app.cpp'\ngrid = [1]\nblock = [1]\nargs.domain.__coordinates = [1]\n[args.body]\noffset = -5.0\nn = 3\n\
                  all = { __data = { len = 1 }, extent = { __coordinates = [1] }, __strides = [1], __owner = 'null' }";
    let session = Session::of(Case::new(source, launch));
    let request = lanewise_debugger::FollowRequest { expression: Some("all[0]".into()), ..Default::default() };
    let chain = session.debugger.follow(&session, &request).unwrap().links;
    let operands = chain[0].origin.operands.iter().filter(|operand| !operand.is_index);
    assert_eq!(
        operands.map(|operand| format!("{} = {}", operand.name, operand.text)).collect::<Vec<_>>(),
        ["body = {offset = -5.0, n = 3}"]
    );
}
