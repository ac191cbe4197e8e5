//! Times `bench/sgemm.cu` under each kind of probe, beside nvcc's own builds and memcheck, and checks every result.
//!
//!     cargo run -p lanewise-cuda --example sgemm -- 1024 4096

#[path = "../tests/common/condition.rs"]
mod condition;

use std::process::Command;
use std::time::Instant;

use lanewise_cuda::Device;
use lanewise_plan::Plan;
use lanewise_program::Language;
use lanewise_testkit::Case;
use lanewise_trace::{Checks, Job, Request};

const KERNEL: &str = include_str!("../../../bench/sgemm.cu");
const HOST: &str = include_str!("sgemm_host.cu");
const INNER_LINE: u32 = 14;
/// Past this, memcheck takes longer than all the rest together.
const LARGEST_MEMCHECKED: i64 = 1024;

/// The best kernel time of three in milliseconds, and the whole first and last run in seconds.
fn time(case: &Case, plan: &Plan, request: &Request, device: &Device, n: i64) -> (f64, [f64; 2]) {
    let [first, second, third] = [(); 3].map(|()| {
        let job = Job { module: &case.module, plan, launch: &case.launch, request, progress: &|_| () };
        let begun = Instant::now();
        let run = lanewise_cuda::run(job, device).unwrap_or_else(|error| panic!("{error}"));
        let whole = begun.elapsed().as_secs_f64();
        let product = run.layout.regions[2].after.as_ref().expect("the kernel writes c");
        assert!(product.chunks(4).all(|bytes| bytes == (2.0 * n as f32).to_le_bytes()), "the product is wrong");
        assert_eq!(run.faults, []);
        assert_eq!(run.matches.threads(), u64::from(*plan != case.plan));
        assert_eq!(run.traces.len(), request.traced_blocks.len());
        (1e3 * run.kernel_seconds, whole)
    });
    (first.0.min(second.0).min(third.0), [first.1, third.1])
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn main() {
    let Some(device) = lanewise_cuda::devices().into_iter().next() else { return println!("skipped: no NVIDIA GPU") };
    let nvcc = lanewise_compile::require_tool(Language::Cuda, &|line| eprintln!("{line}")).expect("nvcc").path;
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(folder.path().join("sgemm.cu"), [KERNEL, HOST].concat()).expect("a temporary file");
    let [release, debug] = [("release", "-O3"), ("debug", "-G")].map(|(name, flag)| {
        let arch = format!("-arch=sm_{}", device.capability);
        output(Command::new(&nvcc).args([flag, &arch, "sgemm.cu", "-o", name]).current_dir(&folder));
        folder.path().join(name)
    });
    for n in std::env::args().skip(1).map(|size| size.parse::<i64>().expect("a multiple of 16")) {
        let peer = |command: &mut Command| {
            output(command.arg(n.to_string())).lines().find_map(|line| line.parse::<f64>().ok()).expect("a time")
        };
        let base = peer(&mut Command::new(&release));
        let row = |name: &str, time: f64, rest: &str| println!("{name:<28} {time:>9.2} {:>9.1} {rest}", time / base);
        println!("\nn = {n}, {}\n{:<28} kernel ms x release  first s   warm s", device.name, "");
        row("release build", base, "");
        row("-G build", peer(&mut Command::new(&debug)), "");
        if n <= LARGEST_MEMCHECKED {
            row("compute-sanitizer memcheck", peer(Command::new("compute-sanitizer").arg(&release)), "");
        }
        let (blocks, len) = (n / 16, n * n);
        let buffers =
            format!("a = {{ len = {len}, fill = 1 }}\nb = {{ len = {len}, fill = 2 }}\nc = {{ len = {len} }}");
        let case =
            Case::new(KERNEL, &format!("grid = [{blocks}, {blocks}]\nblock = [16, 16]\n[args]\nn = {n}\n{buffers}"));
        let (guards, last) = (Request::default, vec![(blocks * blocks - 1) as u64]);
        let checks = Checks { nan: true, ..Checks::default() };
        let last_product = format!("row == {0} && col == {0} && t == {1} && k == 15", n - 1, n - 16);
        let kinds = [
            ("guards", &case.plan, guards()),
            ("guards, condition", &condition::plan_for(&case, INNER_LINE, &last_product), guards()),
            ("guards, NaN", &case.plan, Request { checks, ..guards() }),
            ("guards, hits", &case.plan, Request { count_hits: true, ..guards() }),
            ("guards, last block traced", &case.plan, Request { traced_blocks: last.clone(), ..guards() }),
            (
                "guards, NaN, hits, traced",
                &case.plan,
                Request { traced_blocks: last, checks, count_hits: true, ..guards() },
            ),
        ];
        for (name, plan, request) in kinds {
            let (kernel, [first, warm]) = time(&case, plan, &request, &device, n);
            row(name, kernel, &format!("{first:>8.2} {warm:>8.2}"));
        }
    }
}
