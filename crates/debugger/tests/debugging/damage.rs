//! Seeded fuzzing of what lanewise parses itself. Damaged input may be refused, but must never panic.
//! `LANEWISE_FUZZ_ROUNDS=100000` tries more than the usual few hundred.

use lanewise_plan::Plan;
use lanewise_symbols::Symbols;
use lanewise_testkit::Case;
use rand::prelude::*;

use crate::kit::Session;

pub fn n_rounds() -> usize {
    std::env::var("LANEWISE_FUZZ_ROUNDS").map_or(300, |count| count.parse().unwrap())
}

/// Swaps, drops or repeats a few of the pieces, or puts an extreme number in their place.
fn damaged(pieces: &[&str], random: &mut StdRng) -> String {
    let mut pieces = pieces.to_vec();
    for _ in 0..random.random_range(1..4) {
        let at = random.random_range(0..pieces.len());
        let other = *pieces.choose(random).unwrap();
        let numbers = ["0\n", "1\n", "19\n", "255\n", "-1\n", "4294967295\n", "9223372036854775807\n"];
        match random.random_range(0..6) {
            _ if pieces[at].trim().parse::<i64>().is_ok() => pieces[at] = numbers.choose(random).unwrap(),
            0 => pieces[at] = "",
            1 => pieces.insert(at, other),
            _ => pieces[at] = other,
        }
    }
    pieces.concat()
}

#[test]
fn damaged_ptx_and_dwarf_never_panic() {
    let mut random = StdRng::seed_from_u64(3);
    for name in ["cu-lambda-captures", "cl-struct-through-pointer"] {
        let case = Case::named(name);
        let words: Vec<&str> = case.program.ptx.split_inclusive(char::is_whitespace).collect();
        let lines: Vec<&str> = case.program.ptx.split_inclusive('\n').collect();
        let mut n_planned = 0;
        for round in 0..n_rounds() {
            let Ok(module) = lanewise_ptx::parse(&damaged([&words, &lines][round % 2], &mut random)) else { continue };
            let Ok(symbols) = Symbols::read(&case.program, &module) else { continue };
            n_planned += usize::from(Plan::new(case.program.language, &module, &symbols, &case.launch.kernel).is_ok());
        }
        assert!(n_planned > n_rounds() / 10, "only {n_planned} damaged programs got as far as a plan");
    }
}

#[test]
fn damaged_expressions_never_panic() {
    let session = Session::of(Case::named("cl-struct-through-pointer"));
    let mut random = StdRng::seed_from_u64(5);
    let originals = [
        "( * mine ) . extent [ g % 2 ] << 31 / - tune . shift",
        "( ( __global float4 * ) words ) [ 1 ] . wzyx . lo * ( half ) 2 ",
        "& views [ 1 ] - mine > sizeof ( View ) ? min ( column , 3 ) : get_global_id ( 0 )",
        "* ( long * ) & tune + ( & g ) [ 1 ] + 'a' + 1.5e3f + é",
    ];
    let mut n_values = 0;
    for round in 0..4 * n_rounds() {
        let text = damaged(&originals[round % 4].split_inclusive(' ').collect::<Vec<_>>(), &mut random);
        n_values += usize::from(!session.table(25, 1, 0, &[&text]).columns[0].values[0].is_missing());
        if round % 8 < 4 {
            session.count(25, &text).ok();
        }
    }
    assert!(n_values > n_rounds() / 20, "only {n_values} damaged expressions had a value");
}
