//! Two threads, or two runs, are said to agree only where they do.

use lanewise_debugger::*;
use lanewise_testkit::repository;

use crate::kit::Session;

#[test]
fn named_values_are_compared_after_every_statement() {
    let source = "struct P { float x, y; };
    __device__ void fill(int *row, int seed) {
        row[2] = seed;
    }
    __global__ void kernel(int *out, int *same) {
        int t = threadIdx.x; //@ first
        P p = {1.0f, (float)t};
        int bonus = 0, row[4] = {};
        if (t == 7) bonus = 100;
        {
            int brief = t;
        }
        fill(row, t);
        same[t] = 5;
        out[t] = bonus;
    }";
    let session = Session::new(source, "grid = 1\nblock = 8\n[args]\nout = { len = 8 }\nsame = { len = 8 }");
    let compare = |name: &str| {
        let moment = session.locate(session.line("first"), 1, 2).moment;
        let request = CompareThreadsRequest { moment, other: 7, block: None, variables: vec![name.into()] };
        match session.debugger.compare_threads(&session, &request) {
            Ok(found) => found.parting.map_or(format!("agree {:?}", found.caveats), |parting| parting.message),
            Err(error) => error.to_string(),
        }
    };
    assert_eq!(compare("bonus"), "line 9 gives bonus = 0 here, and bonus = 100 in the other");
    assert_eq!(compare("p"), "line 7 gives p.y = 2.0 here, and p.y = 7.0 in the other");
    assert_eq!(compare("brief"), "line 11 gives brief = 2 here, and brief = 7 in the other");
    assert_eq!(compare("row[2]"), "line 3 gives row[2] = 2 here, and row[2] = 7 in the other");
    assert_eq!(compare("out"), "line 15 gives out[2] = 0 here, and out[7] = 100 in the other");
    assert_eq!([compare("p.x"), compare("same")], ["agree []"; 2]);
    assert!(compare("bonsu").contains("did you mean `bonus`?"));
}

fn after_fixing(example: &str, file: &str, fix: impl Fn(&str) -> String) -> String {
    let read = |name| std::fs::read_to_string(repository().join("examples").join(example).join(name)).unwrap();
    let source = read(file);
    let launch = read("launch.toml");
    let broken = Session::new(&source, &launch);
    let fixed = Session::new(&fix(&source), &launch);
    fixed
        .debugger
        .compare_runs(&fixed, &broken.debugger, &broken, &Default::default())
        .unwrap()
        .parting
        .map_or("agree".into(), |parting| parting.message)
}

#[test]
fn the_examples_fixes_show_where_they_first_matter() {
    // The added barrier has the text of the one above it. The simulator's order hides the race, so no value differs.
    let barrier = after_fixing("blur", "blur.cu", |source| {
        source.replace("    float sum", "    __syncthreads();\n    float sum")
    });
    assert_eq!(barrier, "agree");
    let clamped = after_fixing("particles", "particles.cl", |source| {
        source.replace("    atomic_inc", "    column = min(column, 15);\n    atomic_inc")
    });
    assert_eq!(clamped, "line 34 gives column = 15 here, and the other keeps column = 16");
    let in_place = after_fixing("particles", "particles.cl", |source| source.replace("[column]", "[min(column, 15)]"));
    assert!(in_place.starts_with("line 34 gives counts[15] = "), "{in_place}");
}
