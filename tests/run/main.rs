//! `lanewise run`, from outside, on the programs of `tests/programs`.

mod built;
mod choosing;
mod cuda;
mod gpu;
mod opencl;
mod python;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::rc::Rc;

use lanewise_kernel::{Compiled, Device};
use lanewise_launch::Launch;
use lanewise_program::Program;
use lanewise_stored::Stored;
use lanewise_trace::{Checks, Request, Run};
use tempfile::TempDir;

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
    saved: Rc<TempDir>,
}

fn programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs")
}

fn run_in(folder: &Path, words: &[&str]) -> Ran {
    let saved = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanewise"));
    let engine = if words[0] == "--engine" { &[][..] } else { &["--engine", "sim"] };
    command.current_dir(folder).arg("run").args(engine).arg("--save").arg(saved.path()).args(words);
    Ran::of(command.output().unwrap(), saved.into())
}

fn run(line: &str) -> Ran {
    run_in(&programs(), &line.split(' ').collect::<Vec<_>>())
}

impl Ran {
    fn of(output: Output, saved: Rc<TempDir>) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr, saved }
    }

    /// Runs the command that it suggests, which saves into the same folder.
    fn follow_advice(&self, folder: &Path) -> Self {
        let advice = self.stderr.lines().find_map(|line| line.strip_prefix("help: lanewise ")).expect(&self.stderr);
        let mut command = Command::new(env!("CARGO_BIN_EXE_lanewise"));
        Self::of(command.current_dir(folder).args(shlex::split(advice).unwrap()).output().unwrap(), self.saved.clone())
    }

    /// `kernel-launch`, in order of name.
    fn kept(&self) -> Vec<String> {
        let files = self.saved.path().read_dir().unwrap().map(|file| file.unwrap().path());
        let mut names: Vec<String> = files.map(|path| path.file_stem().unwrap().to_str().unwrap().into()).collect();
        names.sort();
        names
    }

    fn open(&self, name: &str) -> (Program, Launch) {
        let file = std::fs::File::open(self.saved.path().join(format!("{name}.lanewise"))).expect(&self.stderr);
        let mut zip = zip::ZipArchive::new(file).unwrap();
        let mut entry = |name| {
            let mut bytes = Vec::new();
            zip.by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
            bytes
        };
        (Program::from_bytes(&entry("program")).unwrap(), Launch::from_bytes(&entry("launch")).unwrap())
    }

    /// On the simulator, from the saved file alone.
    fn replay(&self, name: &str) -> Run {
        let (program, launch) = self.open(name);
        let kernel = Compiled::read(program).unwrap().kernel(&launch.kernel).unwrap();
        kernel.run(&Device::Simulator, &launch, &Request { checks: Checks::ALL, ..Request::default() }).unwrap()
    }

    /// What an argument points at, after a replay.
    fn word_after(&self, name: &str, argument: usize) -> [u8; 4] {
        let pointer = self.open(name).1.pointer_in(argument, 0).unwrap();
        let run = self.replay(name);
        let region = run.layout.region_at(pointer).unwrap();
        *region.after.as_ref().unwrap()[(pointer - region.addresses.start) as usize..].first_chunk().unwrap()
    }

    /// Every kept launch of a correct program must replay with no finding.
    #[track_caller]
    fn assert_replays_cleanly(&self) {
        for name in self.kept() {
            assert_eq!(self.replay(&name).faults, [], "{name}");
        }
    }

    #[track_caller]
    fn assert_says(&self, words: &str) {
        assert!(self.stderr.contains(words), "no `{words}` in:\n{}", self.stderr);
    }

    #[track_caller]
    fn assert_ok(&self, n_lines: usize) {
        let oks = self.stdout.lines().filter(|line| line.ends_with(" ok")).count();
        let counts = (self.code, oks, self.stdout.lines().count());
        assert_eq!(counts, (Some(0), n_lines, n_lines), "{}{}", self.stdout, self.stderr);
    }
}

#[test]
fn a_command_keeps_its_own_output_and_status() {
    let ran = run_in(&programs(), &["--", "sh", "-c", "echo \"$0\"; exit 3", "--engine"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(3), "--engine\n"));
    ran.assert_says("the program launched no kernel");
    assert_eq!(run_in(&programs(), &["--", "sh", "-c", "kill -TERM $$"]).code, Some(128 + 15));
    run("-- ./absent").assert_says("cannot run ./absent");
    run("absent.cu").assert_says("cannot read absent.cu");
}
