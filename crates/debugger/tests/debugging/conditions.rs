//! A condition compiled into the kernel counts exactly the threads whose tables say that it holds.

use rand::prelude::*;

use crate::kit::Session;

const SOURCE: &str = "#include <cuda_fp16.h>
struct Bits { int low : 5; unsigned high : 13; };
struct Pair { short first; float second; };
__constant__ double scale[3] = {0.5, -3.0, 1e300};
__global__ void kernel(const float *in, const long long *wide, Pair given) {
    __shared__ unsigned char board[40];
    int t = threadIdx.x;
    board[t] = t * 37;
    __syncthreads();
    unsigned u = t * 2654435761u;
    float f = in[t % 8];
    __half h = __float2half(t - 7.25f);
    signed char c = t * 11;
    Bits bits = {t - 20, u};
    int fixed[3] = {t, -t, 5};
    int picked[4] = {1, 2, 3, 4};
    picked[t & 3] = t;
    Pair pair = {short(t * 3000), f};
    int sometimes;
    if (t % 3 == 0) sometimes = t;
    for (int i = 0; i < t % 4; ++i) {
        int fresh;
        if (i == 0) fresh = t;
        u += i; //@ here
    }
}";

const LEAVES: &[&str] = &[
    "t",
    "u",
    "f",
    "h",
    "c",
    "i",
    "bits.low",
    "bits.high",
    "fixed[i]",
    "fixed[t % 5]",
    "picked[t % 6]",
    "pair.first",
    "pair.second",
    "given.first",
    "given.second",
    "board[39 - t]",
    "scale[t % 4]",
    "in[t]",
    "wide[t % 4]",
    "sometimes",
    "fresh",
    "threadIdx.x",
    "blockIdx.x",
    "3",
    "-1",
    "0",
    "2.5f",
    "1e10",
    "33",
    "(in + 3)[-i]",
    "(&picked[1] - picked)",
];

fn expression(random: &mut StdRng, depth: u32) -> String {
    let pick = |random: &mut StdRng, choices: &[&str]| choices.choose(random).unwrap().to_string();
    if depth == 0 {
        return pick(random, LEAVES);
    }
    let [first, second, third] = [depth - 1, random.random_range(0..depth), 0].map(|depth| expression(random, depth));
    match random.random_range(0..8) {
        0 => format!(
            "({})({first})",
            pick(
                random,
                &["char", "unsigned short", "int", "unsigned", "long", "size_t", "float", "double", "__half", "bool"]
            )
        ),
        1 => format!("{}({first})", pick(random, &["-", "!", "isnan", "isinf", "signbit", "abs", "sqrtf", "floor"])),
        2 => format!("({first} ? {second} : {third})"),
        3 => format!("{}({first}, {second})", pick(random, &["min", "max"])),
        4 => format!("((int)({first}) {} (long)({second}))", pick(random, &["%", "&", "|", "^", "<<", ">>"])),
        _ => format!("({first} {} {second})", pick(random, &["+", "-", "*", "/", "<", ">=", "==", "!=", "&&", "||"])),
    }
}

fn session() -> Session {
    let launch = "grid = [2]\nblock = [40]\n[args]\nin = { values = [0.0, -0.0, 1.5, -2.5, nan, inf, 3e9, -1e-40] }\n\
                  wide = { values = [-1, 4294967296, \"-9223372036854775808\", 7] }\ngiven = { first = -2, second = 0.75 }";
    Session::new(SOURCE, launch)
}

#[test]
fn generated_conditions_agree_with_tables() {
    let session = session();
    let mut random = StdRng::seed_from_u64(7);
    let line = session.line("here");
    let mut n_discerning = 0;
    for round in 0..300 {
        let body = expression(&mut random, round % 4);
        let condition = format!("{body} {}", ["> 2", "< 0", "!= 1", "* 0 == 0"].choose(&mut random).unwrap());
        let mut matched = std::collections::BTreeMap::new();
        for (block, hit) in (0..2).flat_map(|block| (1..=3).map(move |hit| (block, hit))) {
            let column = session.table(line, hit, block, &[&condition]).columns.remove(0);
            assert_eq!(column.error, None, "{condition}");
            for (thread, _) in
                (0..).zip(&column.values).filter(|(_, value)| **value == lanewise_debugger::Value::Bool(true))
            {
                matched.entry((block, thread)).or_insert(hit);
            }
        }
        let counted = session.count(line, &condition).unwrap();
        let first = counted.first.map(|first| ((first.block[0], first.thread), first.hit));
        assert_eq!((counted.threads, first), (matched.len() as u64, matched.pop_first()), "{condition}");
        n_discerning += usize::from((1..60).contains(&counted.threads));
    }
    assert!(n_discerning > 100, "only {n_discerning} conditions told threads apart");
}

#[test]
fn a_breakpoint_says_why_it_is_refused_or_never_hit() {
    let session = session();
    let refusal = |condition| session.count(session.line("here"), condition).unwrap_err().to_string();
    assert_eq!(refusal("pair"), "at line 24, a condition must be a number or a comparison, and this is a `Pair`");
    assert_eq!(refusal("zebra > 1"), "at line 24, nothing is called `zebra` here");
    assert_eq!(
        session.count(session.line("here"), "t > 99").unwrap().note.unwrap(),
        "the line runs, but the condition never holds there"
    );
}
