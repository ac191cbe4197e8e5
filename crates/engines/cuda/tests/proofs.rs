//! A guard that the planner proves, and so a GPU runs without, never fails on the simulator, which keeps them all.

use lanewise_plan::{Action, FunctionId, Proofs};
use lanewise_testkit::Case;
use lanewise_trace::{FaultKind, Request};
use rand::prelude::*;

const TYPES: [&str; 6] = ["int", "unsigned", "long long", "unsigned char", "short", "size_t"];

fn number(random: &mut StdRng, depth: u32) -> String {
    if depth == 0 {
        let leaves =
            ["i", "j", "n", "threadIdx.x", "blockIdx.x", "blockDim.x", "data[0]", "-3", "1", "7", "2147483647"];
        return leaves.choose(random).unwrap().to_string();
    }
    let [a, b] = [depth - 1, random.random_range(0..depth)].map(|depth| number(random, depth));
    match random.random_range(0..10) {
        0..4 => format!("({a} {} {b})", ["+", "-", "*", "&", "|", "^"].choose(random).unwrap()),
        4..7 => format!("({a} {} {})", ["%", "/", ">>", "<<", "&"].choose(random).unwrap(), random.random_range(1..20)),
        7 => format!("({}){a}", TYPES.choose(random).unwrap()),
        8 => format!("{}((int){a}, (int){b})", ["min", "max"].choose(random).unwrap()),
        _ => format!("({a} < 5 ? {a} : {b})"),
    }
}

fn statement(random: &mut StdRng) -> String {
    let ty = TYPES.choose(random).unwrap();
    let relation = ["<", "<=", ">", ">=", "==", "!="].choose(random).unwrap();
    let [bound, index] = [0, random.random_range(0..3)].map(|depth| number(random, depth));
    let element =
        ["data[at]", "tile[at]", "own[at]", "table[at]", "*(int *)((char *)tile + at)"].choose(random).unwrap();
    let passes = ["j = 0; j < 16; j++", "j = 0; j <= 16; j += 4", "j = 15; j >= 0; j--", "j = i; j < n; j += 5"];
    let passes = passes.choose(random).unwrap();
    format!("for (int {passes}) {{ {ty} at = {index}; if (at {relation} {bound}) sum += {element}; }}\n")
}

#[test]
fn no_proven_guard_fails() {
    let mut n_proven = 0;
    let mut n_failed = 0;
    for seed in 0..8 {
        let random = &mut StdRng::seed_from_u64(seed);
        let statements: String = (0..100).map(|_| statement(random)).collect();
        let source = format!(
            "__constant__ int table[16];
             __global__ void k(int *data, int n) {{
               __shared__ int tile[16];
               int own[16] = {{}}, sum = 0;
               for (int i = 0; i < 3; i++) {{\n{statements}}}
               data[1] = sum;
             }}"
        );
        let case = Case::new(&source, "grid = 3\nblock = 16\nargs = { data = { len = 16, fill = -9 }, n = 17 }");
        let request = Request::default();
        let job = case.job(&request);
        let run = lanewise_sim::run(job).unwrap();
        assert!(
            run.faults
                .iter()
                .all(|fault| matches!(fault.kind, FaultKind::OutOfBounds { .. } | FaultKind::Misaligned { .. }))
        );
        n_failed += run.faults.len();
        for code in [false, true].map(|traces| job.runnable(traces)) {
            for index in Proofs::of(&case.plan, &code, &case.launch).guards {
                let task = &code.routine(FunctionId(0)).tasks[index];
                let failure = run.faults.iter().find(|fault| fault.witness.site == task.position.site);
                assert_eq!(failure, None, "seed {seed}:\n{source}");
                n_proven +=
                    usize::from(matches!(task.action(), Some(Action::Access(access)) if !access.read.is_empty()));
            }
        }
    }
    println!("{n_proven} loads were proven, and {n_failed} guards failed");
    assert!(n_proven > 100 && n_failed > 100);
}

#[test]
fn a_tiled_product_needs_no_guard_unless_a_buffer_is_short() {
    let source = std::fs::read_to_string(lanewise_testkit::repository().join("bench/sgemm.cu")).unwrap();
    let n_guards = |length: u32| {
        let buffers = format!("a = {{ len = {length} }}, b = {{ len = 4096 }}, c = {{ len = 4096 }}");
        let case = Case::new(&source, &format!("grid = [4, 4]\nblock = [16, 16]\nargs = {{ {buffers}, n = 64 }}"));
        let code = case.job(&Request::default()).runnable(false);
        let accesses = code.routine(FunctionId(0)).actions().filter(|action| matches!(action, Action::Access(_)));
        accesses.count() - Proofs::of(&case.plan, &code, &case.launch).guards.len()
    };
    assert_eq!([4096, 4095].map(n_guards), [0, 1]);
}
