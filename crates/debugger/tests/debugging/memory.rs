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

/// Thread `t` writes `tile[t]` twice. After `sync`, it reads what its mirror image wrote.
fn mirrored(declarations: &str, sync: &str) -> Session {
    let source = format!(
        "#include <cuda/barrier>
        __global__ void kernel(int *out) {{
            __shared__ int tile[64];
            int t = threadIdx.x;
            {declarations}
            tile[t] = -1;
            __syncthreads();
            tile[t] = 100 + t;
            {sync}
            int idle = t; //@ idle
            int got = tile[63 - t]; //@ load
            out[t] = got + idle; //@ after
        }}"
    );
    Session::new(&source, "grid = [1]\nblock = [64]\noptions = ['-arch=sm_90']\n[args]\nout = { len = 64 }")
}

#[test]
fn every_kind_of_barrier_orders_what_a_table_shows() {
    let barrier = "__shared__ cuda::barrier<cuda::thread_scope_block> bar; if (t == 0) init(&bar, 64);";
    let device_barrier = barrier.replace("scope_block", "scope_device");
    let flags = "__shared__ volatile int ready[64]; ready[t] = 0;";
    let counter = "__shared__ int count; if (t == 0) count = 0;";
    for (declarations, sync) in [
        (barrier, "bar.arrive_and_wait();"),
        (&device_barrier, "bar.arrive_and_wait();"),
        (flags, "__threadfence_block(); ready[t] = 1; while (!ready[63 - t]) {} __threadfence_block();"),
        (counter, "__threadfence(); atomicAdd(&count, 1); while (atomicAdd(&count, 0) < 64) {} __threadfence();"),
        ("", r#"asm volatile("bar.sync 3, 64;");"#),
    ] {
        let column = mirrored(declarations, sync).column("idle", 1, "tile[63 - t]");
        assert_eq!(json!(column.values), json!((100..164).rev().collect::<Vec<_>>()), "{sync}");
        assert_eq!(column.unordered, [0; 0], "{sync}");
    }
}

#[test]
fn a_racing_read_shows_what_it_got() {
    let session = mirrored("", "");
    let column = session.column("load", 1, "tile[63 - t]");
    assert_eq!(json!(column.values), session.values("after", "got"));
    assert!(column.values.contains(&Value::Integer(-1)) && column.values.contains(&Value::Integer(100)));
    assert_eq!(column.unordered.len(), 64);
}

#[test]
fn a_lock_gives_no_value_that_rests_on_a_guessed_order() {
    let session = Session::new(
        "__global__ void kernel(int *out) {
            __shared__ int lock, total;
            if (threadIdx.x == 0) lock = total = 0;
            __syncthreads();
            if (threadIdx.x % 32 != 0) return;
            while (atomicCAS(&lock, 0, 1)) {}
            __threadfence_block();
            int mine = threadIdx.x + 1; //@ inside
            int before = total;
            total = before + mine; //@ loaded
            __threadfence_block();
            atomicExch(&lock, 0);
        }",
        "grid = [1]\nblock = [128]\n[args]\nout = { len = 1 }",
    );
    let inside = session.column("inside", 1, "total");
    let loaded = session.column("loaded", 1, "before");
    for thread in [0, 32, 64, 96] {
        assert!(inside.unordered.contains(&(thread as u32)) || inside.values[thread] == loaded.values[thread]);
    }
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
        expected: vec![Value::Integer(11), Value::Integer(99), Value::Float(13.0)],
        ..Default::default()
    };
    let found = session.debugger.differences(&session, &request).unwrap();
    assert_eq!(
        (found.total, &*found.differences[0].element, &found.differences[0].value),
        (1, "cells[1]", &Value::Integer(12))
    );
}

#[test]
fn a_condition_on_memory_with_no_value_counts_only_what_all_hits_finds() {
    let session = session();
    let line = session.line("unwritten");
    let found = session.count(line, "board[t] == 0").unwrap();
    assert_eq!((found.threads, found.first), (0, None));
    assert_eq!(session.count(session.line("later"), "board[t] > 1059").unwrap().threads, 8);
}

#[test]
fn a_picture_loses_no_element_and_keeps_its_rows() {
    let source =
        "__global__ void kernel(float *image) { image[299 * 301 + 300] = 0.0f / 0.0f; image[301 * 7 + 5] = -1; }";
    let session = Session::new(source, "grid = 1\nblock = 1\n[args]\nimage = { shape = [300, 301], fill = 2 }");
    let request = PictureRequest { name: "image".into(), ..Default::default() };
    let picture = session.debugger.picture(&session, &request).unwrap();
    assert_eq!((picture.tile_height, picture.tile_width, picture.n_columns, picture.tiles.len()), (3, 2, 151, 15100));
    assert_eq!(picture.tiles[2 * 151 + 2].range.map(|[low, _, high]| (low, high)), Some((-1.0, 2.0)));
    let marked: Vec<_> = picture.tiles.iter().filter(|tile| tile.mark != TileMark::Plain).collect();
    assert_eq!((marked.len(), marked[0].index, &*marked[0].text), (1, 300 * 301 - 1, "NaN"));
}

#[test]
fn only_a_float_has_a_relative_tolerance() {
    let matches = |value, expected| values_match(&value, &expected, 0.0, 1e-5);
    assert!(matches(Value::Float(1_000_001.0), Value::Integer(1_000_000)));
    assert!(!matches(Value::Integer(1_000_001), Value::Integer(1_000_000)));
    assert!(!matches(Value::Integer(1_000_001), Value::Float(1e6)));
    assert!(!matches(Value::Integer((1 << 60) + 1), Value::Integer(1 << 60)));
}
