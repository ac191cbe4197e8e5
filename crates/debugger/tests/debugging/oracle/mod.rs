//! Every stop and every variable of generated kernels, against the same source run as host C++.
//! `LANEWISE_ORACLE_SEEDS=200` tries more kernels than the usual few, and `200..260` tries those.

mod generate;

use std::process::Command;

use lanewise_debugger::*;
use lanewise_testkit::Case;
use rayon::prelude::*;

use crate::kit::Session;

const N_THREADS: u32 = 8;

/// For each thread, a line of text for each arrival.
fn host_arrivals(lines: &[(String, String)]) -> Vec<Vec<String>> {
    let body: Vec<&str> = lines.iter().map(|line| line.1.as_str()).collect();
    let program = format!(
        "#include <stdio.h>\n#define HELPER\n#define INLINED\n#define KERNEL\n#define GLOBAL\nint ID;\n{}\n\
         int main() {{ unsigned out[{N_THREADS}]; for (ID = 0; ID < {N_THREADS}; ++ID) {{ generated(out, 41); puts(\"\"); }} }}",
        body.join("\n")
    );
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("host.cpp");
    let binary = folder.path().join("host");
    std::fs::write(&source, program).unwrap();
    assert!(Command::new("g++").args(["-w", "-fwrapv", "-o"]).args([&binary, &source]).status().unwrap().success());
    let printed = String::from_utf8(Command::new(binary).output().unwrap().stdout).unwrap();
    printed.split_terminator("\n\n").map(|thread| thread.lines().map(str::to_owned).collect()).collect()
}

const CUDA: [&str; 5] =
    ["__device__", "__device__ inline __attribute__((always_inline))", "__global__", "", "threadIdx.x"];

fn generated(seed: u64, definitions: &[&str]) -> (generate::Generator, String, Case) {
    let mut generator = generate::Generator::new(seed, definitions == CUDA);
    generator.program();
    let mut source = generator.lines.iter().map(|line| line.0.as_str()).collect::<Vec<_>>().join("\n");
    for (word, meaning) in ["HELPER", "INLINED", "KERNEL", "GLOBAL", "ID"].into_iter().zip(definitions) {
        source = source.replace(word, meaning);
    }
    let shape = if source.contains("__global__") { "grid = [1]\nblock" } else { "global = [8]\nlocal" };
    let case =
        Case::new(&source, &format!("{shape} = [{N_THREADS}]\n[args]\nout = {{ len = {N_THREADS} }}\nseed = 41"));
    (generator, source, case)
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    let wanted = std::env::var("LANEWISE_ORACLE_SEEDS").unwrap_or(usual.to_string());
    let (first, end) = wanted.split_once("..").unwrap_or(("0", &wanted));
    first.parse().unwrap()..end.parse().unwrap()
}

fn numbered(source: &str) -> String {
    source.lines().zip(1..).map(|(line, number)| format!("{number:3} {line}\n")).collect()
}

fn check(seed: u64, definitions: &[&str]) -> usize {
    let (generator, source, case) = generated(seed, definitions);
    let session = Session::of(case);
    assert_eq!(session.debugger.overview(&session).unwrap().caveats, [""; 0]);
    let numbered = numbered(&source);
    let first_line = source.lines().position(|line| line.starts_with("int t =")).unwrap() as u32 + 1;

    let mut n_values = 0;
    for (thread, expected) in (0..).zip(host_arrivals(&generator.lines)) {
        let mut stop = session.locate(first_line, 1, thread);
        for (index, arrival) in expected.iter().enumerate() {
            let expressions: Vec<String> =
                arrival.split(' ').skip(1).map(|pair| pair.split('=').next().unwrap().to_owned()).collect();
            let request = EvaluateRequest { moment: Some(stop.moment.clone()), expressions, ..Default::default() };
            let columns = session.debugger.evaluate(&session, &request).unwrap().columns;
            let shown: String = columns
                .iter()
                .map(|column| format!(" {}={}", column.expression, column.texts[thread as usize]))
                .collect();
            let before = index.checked_sub(1).map(|index| &expected[index]);
            assert_eq!(
                &format!("{}{shown}", stop.line),
                arrival,
                "seed {seed}, thread {thread}, after {before:?}\n{numbered}"
            );
            n_values += columns.len();
            stop = session.step(&stop, StepAction::Into, &[]);
            // Whether a `return` passes through its function's closing brace is the compiler's choice.
            if generator.lines[stop.line as usize - 1].0 == "} // end" {
                stop = session.step(&stop, StepAction::Into, &[]);
            }
            assert_eq!(
                stop.end,
                index + 1 == expected.len(),
                "seed {seed}, thread {thread}, after {arrival}\n{numbered}"
            );
        }
    }
    n_values
}

fn check_seeds(definitions: &[&str]) {
    let n_seeds = seeds(7).count();
    let n_values: usize = seeds(7).into_par_iter().map(|seed| check(seed, definitions)).sum();
    println!("{n_values} values agree in {n_seeds} kernels");
    assert!(n_values > 100 * n_seeds);
}

#[test]
fn cuda_agrees_with_the_host() {
    check_seeds(&CUDA);
}

#[test]
fn opencl_agrees_with_the_host() {
    check_seeds(&["", "__attribute__((always_inline))", "__kernel", "__global", "get_local_id(0)"]);
}

/// The same kernel as someone else's build would have it.
fn built_with_plain_g(mut case: Case, source: &str) -> Case {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.cu"), source).unwrap();
    let nvcc = lanewise_compile::require_tool(case.program.language, &|_| {}).unwrap().path;
    assert!(
        Command::new(nvcc).current_dir(&folder).args(["-G", "-w", "-ptx", "kernel.cu"]).status().unwrap().success()
    );
    let ptx = std::fs::read_to_string(folder.path().join("kernel.ptx")).unwrap();
    std::sync::Arc::make_mut(&mut case.program).ptx = ptx.replace(&format!("{}/", folder.path().display()), "");
    case.with_launch(&format!("grid = [1]\nblock = [{N_THREADS}]\n[args]\nout = {{ len = {N_THREADS} }}\nseed = 41"))
}

/// How many values were right, how many were withheld, and what was wrong.
fn check_plain_g(seed: u64) -> (usize, usize, Vec<String>) {
    let mut n_right = 0;
    let mut n_missing = 0;
    let mut wrong = Vec::new();
    let (generator, source, case) = generated(seed, &CUDA);
    let session = Session::of(built_with_plain_g(case, &source));
    assert!(session.debugger.overview(&session).unwrap().caveats[0].contains("own `-G` build"));
    for (thread, arrivals) in (0..).zip(host_arrivals(&generator.lines)) {
        let mut by_line = std::collections::BTreeMap::<u32, Vec<_>>::new();
        for (line, variables) in arrivals.iter().map(|arrival| arrival.split_once(' ').unwrap()) {
            by_line.entry(line.parse().unwrap()).or_default().push(variables);
        }
        for (line, passes) in by_line {
            let first =
                session.debugger.locate(&session, &LocateRequest { line, thread: Some(thread), ..Default::default() });
            // Such a build gives some lines no code, and a loop's header stops where the increment is already done.
            if !first.is_ok_and(|stop| stop.line == line && stop.hits as usize == passes.len()) {
                continue;
            }
            for (hit, variables) in (1..).zip(passes) {
                let (names, values): (Vec<_>, Vec<_>) =
                    variables.split(' ').map(|pair| pair.split_once('=').unwrap()).unzip();
                for (column, value) in session.table(line, hit, 0, &names).columns.iter().zip(values) {
                    match &column.texts[thread as usize] {
                        text if text == value => n_right += 1,
                        _ if column.values[thread as usize].is_missing() => n_missing += 1,
                        text => wrong.push(format!(
                            "seed {seed} line {line} hit {hit} thread {thread}: {} is {text}, not {value}",
                            column.expression
                        )),
                    }
                }
            }
        }
    }
    if !wrong.is_empty() {
        println!("{}\n{}", wrong.join("\n"), numbered(&source));
    }
    (n_right, n_missing, wrong)
}

#[test]
fn a_plain_g_build_shows_the_right_value_or_none() {
    // In each of these, the compiler's lines or locations once misled in another way.
    let misleading = [17, 26, 48, 119, 130, 205, 215];
    let outcomes: Vec<_> = misleading.into_par_iter().chain(seeds(1)).map(check_plain_g).collect();
    let n_right: usize = outcomes.iter().map(|outcome| outcome.0).sum();
    let n_missing: usize = outcomes.iter().map(|outcome| outcome.1).sum();
    let n_wrong: usize = outcomes.iter().map(|outcome| outcome.2.len()).sum();
    println!("{n_right} right, {n_missing} without a value, {n_wrong} wrong");
    assert!(n_wrong == 0 && n_right > n_missing);
}

/// How many values a session with almost no room for traces shows, and how many it withholds.
fn check_windows(seed: u64, is_plain_g: bool) -> [usize; 2] {
    let (_, source, _) = generated(seed, &CUDA);
    let case = || {
        let own = generated(seed, &CUDA).2;
        if is_plain_g { built_with_plain_g(own, &source) } else { own }
    };
    let whole = Session::of(case());
    let short = Session::with_budget(case(), 128 * whole.case.launch.block.count());
    let first_line = source.lines().position(|line| line.starts_with("int t =")).unwrap() as u32 + 1;
    let mut stops = [&whole, &short].map(|session| session.locate(first_line, 1, 1));
    let mut counts = [0; 2];
    while !stops[0].end {
        let place = format!("seed {seed}, at {:?}\n{}", stops[0], numbered(&source));
        assert_eq!((stops[1].hit, &stops[1].stack), (stops[0].hit, &stops[0].stack), "{place}");
        let [expected, found] = [(&whole, &stops[0]), (&short, &stops[1])].map(|(session, stop)| {
            let moment = Some(stop.moment.clone());
            let request = EvaluateRequest { moment, variables: true, frame: stop.n_frames / 2, ..Default::default() };
            session.debugger.evaluate(session, &request).unwrap().columns
        });
        for (expected, found) in expected.iter().zip(&found) {
            for (truth, text) in expected.texts.iter().zip(&found.texts) {
                let is_withheld = text.contains("not recorded");
                assert!(is_withheld || text == truth, "{} is {text}, not {truth}; {place}", found.expression);
                counts[usize::from(is_withheld)] += 1;
            }
        }
        stops = [whole.step(&stops[0], StepAction::Into, &[]), short.step(&stops[1], StepAction::Into, &[])];
    }
    counts
}

#[test]
fn a_window_shows_the_right_value_or_none() {
    let counts =
        seeds(3).into_par_iter().flat_map_iter(|seed| [false, true].map(|is_plain_g| check_windows(seed, is_plain_g)));
    let [n_shown, n_withheld] = counts.reduce(|| [0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
    println!("{n_shown} cells agree, and {n_withheld} are withheld");
    assert!(n_shown > n_withheld);
}
