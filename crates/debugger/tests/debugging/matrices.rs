//! Fragments show as the matrices that were loaded into them, and a product's elements lead to their factors.

use std::collections::BTreeSet;

use lanewise_debugger::*;

use crate::kit::Session;

fn matrices(session: &Session, label: &str, thread: u32, name: &str) -> Matrices {
    let moment = session.locate(session.line(label), 1, thread).moment;
    session
        .debugger
        .matrices(session, &MatricesRequest { moment, name: Some(name.into()), ..Default::default() })
        .unwrap()
}

#[track_caller]
fn holds(found: Matrices, size: (usize, usize), expected: impl Fn(usize, usize) -> usize) -> WarpMatrix {
    let matrix = found.matrix.unwrap();
    let numbers: Vec<Vec<_>> =
        matrix.rows.iter().map(|row| row.iter().map(|element| element.value.number()).collect()).collect();
    let row = |row| (0..size.1).map(|column| Some(expected(row, column) as f64)).collect::<Vec<_>>();
    assert_eq!(numbers, (0..size.0).map(row).collect::<Vec<_>>(), "{}", matrix.name);
    matrix
}

fn origin(session: &Session, element: &MatrixElement) -> Origin {
    let request = OriginRequest { moment: element.step.clone().unwrap(), ..Default::default() };
    session.debugger.origin(session, &request).unwrap()
}

#[test]
fn a_wmma_fragment_is_the_tile_that_was_loaded_or_made() {
    let source = "#include <mma.h>
    using namespace nvcuda;
    __global__ void kernel(const half *left, const half *right, float *out) {
        wmma::fragment<wmma::matrix_a, 32, 8, 16, half, wmma::row_major> a;
        wmma::fragment<wmma::matrix_b, 32, 8, 16, half, wmma::col_major> b;
        wmma::fragment<wmma::accumulator, 32, 8, 16, float> sums[2];
        wmma::fill_fragment(sums[1], 3.0f); //@ fill
        wmma::load_matrix_sync(a, left, 16);
        wmma::load_matrix_sync(b, right, 16);
        wmma::mma_sync(sums[0], a, b, sums[1]); //@ product
        wmma::store_matrix_sync(out + 256 * (threadIdx.x / 32), sums[0], 8, wmma::mem_row_major); //@ store
    }";
    let launch = "grid = 1\nblock = 64\nargs = { left = { len = 512, iota = 0 }, right = { len = 128, iota = 0 }, out = { len = 512 } }";
    let session = Session::new(source, launch);
    let left = |row, k| 16 * row + k;
    let right = |k, column| 16 * column + k;
    let product = |row, column| 3 + (0..16).map(|k| left(row, k) * right(k, column)).sum::<usize>();
    for name in ["a", "factor A"] {
        holds(matrices(&session, "product", 40, name), (32, 16), left);
    }
    for name in ["b", "factor B"] {
        holds(matrices(&session, "product", 40, name), (16, 8), right);
    }
    holds(matrices(&session, "product", 40, "addend C"), (32, 8), |_, _| 3);
    let result = holds(matrices(&session, "product", 40, "result D"), (32, 8), product);
    let made = origin(&session, &result.rows[9][5]);
    assert_eq!((&*made.name, made.value.number()), ("D[9][5]", Some(product(9, 5) as f64)));

    let element = holds(matrices(&session, "store", 40, "sums[0]"), (32, 8), product).rows[9].remove(5);
    let column = session.column("store", 1, element.expression.as_ref().unwrap());
    assert_eq!((element.thread, element.lane, &column.values[38]), (38, 6, &element.value));

    let early = matrices(&session, "fill", 0, "a");
    assert_eq!((early.names, early.product), (["a", "b", "sums[0]", "sums[1]"].map(String::from).to_vec(), None));
    assert!(early.matrix.unwrap().rows.concat().iter().all(|element| element.value.is_missing()));
}

#[test]
fn an_mma_in_assembly_shows_its_matrices_and_their_row_and_column() {
    let source = r#"__global__ void kernel(const signed char *left, const signed char *right, int *out) {
        int line = threadIdx.x / 4, along = threadIdx.x % 4 * 4;
        int top = *(int *)&left[line * 16 + along], bottom = *(int *)&left[(line + 8) * 16 + along];
        int column = *(int *)&right[line * 16 + along];
        int d[4] = {};
        for (int pass = 0; pass < 2; pass++) {
            asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" //@ product
                : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "r"(top), "r"(bottom), "r"(column));
        }
        out[threadIdx.x] = d[3]; //@ store
    }"#;
    let numbers = |count: usize, modulus: usize| (0..count).map(|index| index % modulus).collect::<Vec<_>>();
    let launch = format!(
        "grid = 1\nblock = 32\nargs = {{ left = {:?}, right = {:?}, out = {{ len = 32 }} }}",
        numbers(256, 101),
        numbers(128, 7)
    );
    let session = Session::new(source, &launch);
    let left = |row, k| (16 * row + k) % 101;
    let right = |k, column| (16 * column + k) % 7;
    let product = |row, column| (0..16).map(|k| left(row, k) * right(k, column)).sum::<usize>();
    holds(matrices(&session, "store", 0, "factor A"), (16, 16), left);
    holds(matrices(&session, "store", 0, "factor B"), (16, 8), right);
    holds(matrices(&session, "store", 0, "addend C"), (16, 8), product);
    let last = matrices(&session, "store", 0, "result D");
    assert_eq!(last.product.as_ref().map(|place| (place.number, place.count)), Some((2, 2)));
    let result = holds(last, (16, 8), |row, column| 2 * product(row, column));

    let operands = origin(&session, &result.rows[10][3]).operands;
    let found: BTreeSet<_> = operands.iter().map(|operand| (&*operand.name, operand.thread)).collect();
    let row = (8..12).map(|lane| ("bottom", lane));
    let column = (12..16).map(|lane| ("column", lane));
    assert_eq!(found, row.chain(column).chain([("d[3]", 9)]).collect());
}

#[test]
fn a_wgmma_shows_a_warps_rows_and_leads_to_shared_memory() {
    let session = Session::of(lanewise_testkit::Case::named("cu-hopper-wgmma-tile"));
    let matrix = |name: &str| {
        let request =
            MatricesRequest { moment: session.locate(29, 1, 40).moment, name: Some(name.into()), ..Default::default() };
        session.debugger.matrices(&session, &request).unwrap()
    };
    holds(matrix("factor A"), (16, 16), |row, _| 16 + row);
    holds(matrix("factor B"), (16, 8), |_, column| column + 1);
    holds(matrix("addend C"), (16, 8), |_, _| 0);
    let result = holds(matrix("result D"), (16, 8), |row, column| 16 * (16 + row) * (column + 1));

    let operands = origin(&session, &result.rows[9][5]).operands;
    let starts = |array: &str| {
        let elements =
            operands.iter().filter_map(|operand| operand.name.strip_prefix(array)?.split(']').next()?.parse().ok());
        elements.map(|index: u32| index / 8 * 8).collect::<BTreeSet<_>>()
    };
    assert_eq!([starts("a["), starts("b[")], [[392, 456].into(), [40, 104].into()], "{operands:?}");
}
