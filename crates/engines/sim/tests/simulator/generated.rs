//! Seeded kernels that branch, loop, call and write through pointers to their locals give what a direct reading of
//! their source gives. A block's code is optimised differently with a trace and without, so both are tried.

use lanewise_testkit::Case;
use lanewise_trace::{Checks, Request};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::{buffer, launch, try_run};

const N_KERNELS: usize = 16;
/// Three scalars that never escape, then two that do, then an array.
const CELLS: [&str; 9] = ["a", "b", "c", "d", "e", "v[0]", "v[1]", "v[2]", "v[3]"];
const FIRST_ESCAPING: usize = 3;

struct State {
    cells: [u32; CELLS.len()],
    pointer: usize,
}

/// Some source text, and what it means.
type Code<T> = (String, Box<dyn Fn(&mut State) -> T>);

fn place(random: &mut StdRng, first: usize) -> Code<usize> {
    let cell = random.random_range(first..CELLS.len());
    let index = random.random_range(0..3);
    match random.random_range(0..6) {
        0 => ("*p".into(), Box::new(|state| state.pointer)),
        1 => (format!("v[{} % 4]", CELLS[index]), Box::new(move |state| 5 + state.cells[index] as usize % 4)),
        _ => (CELLS[cell].into(), Box::new(move |_| cell)),
    }
}

fn wide(word: u32) -> u64 {
    u64::from(word) << 32 | u64::from(!word)
}

fn condition(random: &mut StdRng) -> Code<bool> {
    let ((left, a), (right, b)) = (value(random, 2), value(random, 0));
    let (text, holds): (_, fn(u32, u32) -> bool) = match random.random_range(0..6) {
        0 => (format!("{left} & 1"), |a, _| a & 1 == 1),
        1 => (format!("!(wide({left}) & 2)"), |a, _| wide(a) & 2 == 0),
        2 => (format!("wide({left} % 3) != wide({right} % 3)"), |a, b| a % 3 != b % 3),
        3 => (format!("{left} % 2 == {right} % 2"), |a, b| a % 2 == b % 2),
        4 => (format!("(int){left} > (int){right}"), |a, b| a as i32 > b as i32),
        _ => (format!("{left} <= {right}"), |a, b| a <= b),
    };
    (text, Box::new(move |state| holds(a(state), b(state))))
}

fn value(random: &mut StdRng, depth: u32) -> Code<u32> {
    if depth == 0 || random.random_ratio(1, 3) {
        let ((text, cell), constant) = (place(random, 0), random.random_range(0..9));
        return match random.random_ratio(1, 5) {
            true => (format!("{constant}u"), Box::new(move |_| constant)),
            false => (text, Box::new(move |state| state.cells[cell(state)])),
        };
    }
    let ((left, a), (right, b)) = (value(random, depth - 1), value(random, depth - 1));
    let (text, apply): (_, fn(u32, u32) -> u32) = match random.random_range(0..6) {
        0 => (format!("({left} + {right})"), u32::wrapping_add),
        1 => (format!("({left} * 3 ^ {right})"), |a, b| a.wrapping_mul(3) ^ b),
        2 => (format!("unsigned(((long)(int){left} * 8 + {right}) >> 5)"), |a, b| {
            ((i64::from(a as i32) * 8 + i64::from(b)) >> 5) as u32
        }),
        3 => (format!("unsigned((wide({left}) * 4000000007ul + wide({right})) >> 29)"), |a, b| {
            (wide(a).wrapping_mul(4_000_000_007).wrapping_add(wide(b)) >> 29) as u32
        }),
        4 => (format!("unsigned((wide({left}) & 0xfff0ul) + (wide({right}) >> 31))"), |a, b| {
            ((wide(a) & 0xfff0) + (wide(b) >> 31)) as u32
        }),
        _ => (format!("larger(Pair{{{left}, {right}}})"), u32::max),
    };
    (text, Box::new(move |state| apply(a(state), b(state))))
}

/// Its meaning is whether it left its loop.
fn statement(random: &mut StdRng, depth: u32, is_in_loop: bool) -> Code<bool> {
    let ((text, value), (to, target), (from, source)) =
        (value(random, 2), place(random, FIRST_ESCAPING), place(random, FIRST_ESCAPING));
    let plain = |text: String, run: Box<dyn Fn(&mut State)>| -> Code<bool> {
        (text, Box::new(move |state| (run(state), false).1))
    };
    match random.random_range(0..if depth == 0 { 7 } else { 10 }) {
        0 => plain(format!("p = &{to};"), Box::new(move |state| state.pointer = target(state))),
        1 => plain(
            format!("trade(&{to}, &{from});"),
            Box::new(move |state| {
                let a = target(state);
                let b = source(state);
                state.cells.swap(a, b);
            }),
        ),
        2 if is_in_loop => {
            (format!("if ({text} % 3 == 0) break;"), Box::new(move |state| value(state).is_multiple_of(3)))
        }
        ..7 => {
            let (to, target) = place(random, 0);
            plain(format!("{to} = {text};"), Box::new(move |state| state.cells[target(state)] = value(state)))
        }
        7 => {
            let (body, run) = block(random, depth - 1, true);
            plain(
                format!("for (unsigned n = {text} % 4; n; n--) {body}"),
                Box::new(move |state| _ = (0..value(state) % 4).any(|_| run(state))),
            )
        }
        _ => {
            let [(then, yes), (otherwise, no)] = [(); 2].map(|()| block(random, depth - 1, is_in_loop));
            let (test, holds) = condition(random);
            (
                format!("if ({test}) {then} else {otherwise}"),
                Box::new(move |state| if holds(state) { yes(state) } else { no(state) }),
            )
        }
    }
}

fn block(random: &mut StdRng, depth: u32, is_in_loop: bool) -> Code<bool> {
    let (texts, runs): (Vec<_>, Vec<_>) = (0..3 + 2 * depth).map(|_| statement(random, depth, is_in_loop)).unzip();
    (format!("{{\n{}\n}}", texts.join("\n")), Box::new(move |state| runs.iter().any(|run| run(state))))
}

#[test]
fn generated_kernels_compute_what_their_source_says() {
    let mut random = StdRng::seed_from_u64(7);
    let bodies: Vec<Code<bool>> = (0..N_KERNELS).map(|_| block(&mut random, 2, false)).collect();
    let mut source =
        "struct Pair { unsigned x, y; __device__ unsigned get(bool second) const { return second ? y : x; } };
        __device__ unsigned larger(Pair pair) { return pair.get(pair.y > pair.x); }
        __device__ unsigned long wide(unsigned word) { return (unsigned long)word << 32 | ~word; }
        __device__ void trade(unsigned *x, unsigned *y) { unsigned kept = *x; *x = *y; *y = kept; }\n"
            .to_owned();
    for (index, (body, _)) in bodies.iter().enumerate() {
        let stores: String = CELLS.iter().map(|cell| format!("*own++ = {cell};")).collect();
        source += &format!(
            "__global__ void k{index}(unsigned *out) {{
            unsigned t = threadIdx.x, a = t, b = 1, c = -t, d = 3, e = t * t, v[4] = {{5, t, 7, 8}}, *p = &d, *own = out + 9 * t;
            {body} {stores} }}\n"
        );
    }
    let first = Case::new(&source, &launch("k0", 1, 40));
    let traced = Request { traced_blocks: vec![0], trace_words: 1 << 12, ..Request::default() };
    let requests = [Request::default(), Request { checks: Checks::ALL, ..Request::default() }, traced];
    for (index, (body, meaning)) in bodies.iter().enumerate() {
        let after = |t: u32| {
            let mut state = State { cells: [t, 1, t.wrapping_neg(), 3, t * t, 5, t, 7, 8], pointer: FIRST_ESCAPING };
            meaning(&mut state);
            state.cells
        };
        let case = first.with_launch(&launch(&format!("k{index}"), 1, 40));
        let expected = Vec::from_iter((0..40).flat_map(after));
        for run in requests.iter().map(|request| try_run(&case, request).unwrap()) {
            assert_eq!(run.faults, [], "{body}");
            assert_eq!(buffer::<u32>(&case, &run, "out")[..expected.len()], expected, "{body}");
        }
    }
}

#[test]
fn lanes_that_take_short_arms_in_turn_keep_their_own_values_and_counts() {
    let source = "__global__ void k(unsigned *out) {
        unsigned long value = threadIdx.x + 1;
        unsigned n_odd = 0;
        while (value != 1) {
            if (value & 1)
                value = 3 * value + 1, n_odd++;
            else
                value >>= 1;
        }
        out[threadIdx.x] = n_odd;
    }";
    let next = |&value: &u64| Some(if value % 2 == 1 { 3 * value + 1 } else { value / 2 });
    let n_odd = |start| {
        std::iter::successors(Some(start), next).take_while(|&value| value != 1).filter(|value| value % 2 == 1).count()
    };
    let expected: Vec<u32> = (1..=40).map(|start| n_odd(start) as u32).collect();
    let case = Case::new(source, &launch("k", 1, 40));
    let counting = Request { count_hits: true, ..Request::default() };
    let requests = [Request::default(), counting.clone(), Request { traced_blocks: vec![0], ..counting }];
    let runs = requests.map(|request| try_run(&case, &request).unwrap());
    runs.iter().for_each(|run| assert_eq!(buffer::<u32>(&case, run, "out")[..40], expected));
    assert_eq!(runs[1].hits, runs[2].hits);
}
