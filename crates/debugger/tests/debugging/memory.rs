//! What a thread can know of memory that other threads and blocks write.

use lanewise_debugger::*;
use serde_json::json;

use crate::kit::Session;

const SOURCE: &str = "__global__ void kernel(int *cells, unsigned char *bytes, int *total) {
    __shared__ int board[64];
    __shared__ int count, winner;
    int t = threadIdx.x;
    if (t == 0) count = 100;
    board[t] = t; //@ unwritten
    __syncwarp();
    bytes[64 * blockIdx.x + t] = t; //@ warp
    __syncthreads();
    atomicAdd(&count, t); //@ barrier
    winner = t;
    board[t] += 1000;
    __syncthreads();
    cells[64 * blockIdx.x + t] += 1; //@ later
    int seen = cells[0]; //@ load
    atomicAdd(total, 1);
    __syncthreads();
    t += seen; //@ last
}";

fn session() -> Session {
    Session::new(
        SOURCE,
        "grid = [2]\nblock = [64]\n[args]\ncells = { len = 128, iota = 10 }\nbytes = { len = 128, fill = 255 }\ntotal = { len = 1, fill = 0 }",
    )
}

#[test]
fn a_read_sees_only_what_happens_before_it() {
    let session = session();
    session.shows("unwritten", &[("board[0]", "not yet written"), ("count", "100")]);
    session.shows("warp", &[("board[31]", "31"), ("board[32]", "not yet written")]);
    session.shows("barrier", &[("board[63]", "63"), ("*(unsigned *)bytes", "50462976")]);
    session.shows(
        "later",
        &[("count", "2116"), ("winner", "written by several threads in no order"), ("board[5]", "1005")],
    );

    let marked = session.column("barrier", 1, "board[1]").unordered;
    assert_eq!(marked, (0..64).filter(|&thread| thread != 1).collect::<Vec<_>>());
    assert!(session.column("later", 1, "board[1]").unordered.is_empty());
}

#[test]
fn another_blocks_writes_come_from_a_load_or_are_named() {
    let session = session();
    let in_second =
        |label, expression| session.table(session.line(label), 1, 1, &[expression]).columns[0].texts[3].clone();
    assert_eq!(in_second("later", "cells[64 + t]"), "77");
    assert_eq!(in_second("later", "cells[0]"), "written by another block");
    assert_eq!(in_second("load", "cells[0]"), "11");
    assert_eq!(in_second("last", "*total"), "written by another block");
}

#[test]
fn buffers_read_before_at_and_after_the_run() {
    let session = session();
    let read = |name: &str, moment: Option<String>, before| {
        let request = BufferRequest { name: name.into(), start: 1, count: Some(2), moment, before, stride: Some(2) };
        session.debugger.buffer(&session, &request).map(|page| json!(page.values)).map_err(|error| error.to_string())
    };
    assert_eq!(read("cells", None, false), Ok(json!([12, 14])));
    assert_eq!(read("cells", None, true), Ok(json!([11, 13])));
    assert_eq!(read("board", Some(session.locate(session.line("later"), 1, 0).moment), false), Ok(json!([1001, 1003])));
    assert_eq!(
        read("board", None, false).unwrap_err(),
        "`board` lasts only while its block runs, so ask for it at a moment"
    );
    assert!(
        read("cell", None, false)
            .unwrap_err()
            .starts_with("this launch has no buffer `cell`; it has cells, bytes, total")
    );

    let request = DifferencesRequest {
        name: "cells".into(),
        expected: vec![json!(11), json!(99), json!(13.0)],
        ..Default::default()
    };
    let found = session.debugger.differences(&session, &request).unwrap();
    assert_eq!((found.total, &*found.differences[0].element, &found.differences[0].value), (1, "cells[1]", &json!(12)));
}
