//! Python programs, on a stand-in for NVIDIA's libraries.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::{Ran, programs, run_in};

/// Leaves the stand-in under each library's name, and these Python modules.
fn folder_with(modules: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut cc = Command::new("cc");
    cc.current_dir(&folder).args(["-shared", "-fPIC", "-o", "libcuda.so.1"]).arg(programs().join("mock_gpu.c"));
    assert!(cc.status().unwrap().success());
    fs::copy(folder.path().join("libcuda.so.1"), folder.path().join("libnvrtc.so")).unwrap();
    std::os::unix::fs::symlink("libcuda.so.1", folder.path().join("libcupti.so.13")).unwrap();
    for (name, text) in modules {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn run_python(folder: &TempDir, words: &[&str]) -> Ran {
    run_in(folder.path(), &[&["--", "env", "LD_LIBRARY_PATH=.", "python3"], words].concat())
}

#[test]
fn a_source_that_is_compiled_as_the_program_runs_is_heard_with_its_options() {
    let script = fs::read_to_string(programs().join("python/compiles_as_it_runs.py")).unwrap();
    let pycuda = "def compile_plain(source, options): pass";
    let folder = folder_with(&[("app.py", &script), ("pycuda/__init__.py", ""), ("pycuda/compiler.py", pycuda)]);
    for compiler in ["nvrtc", "pycuda"] {
        let ran = run_python(&folder, &["app.py", compiler]);
        ran.assert_ok(1);
        assert_eq!(ran.word_after("scale-1", 1), 21f32.to_le_bytes(), "{compiler}");
    }
}

#[test]
fn a_library_whose_insides_differ_is_named_and_the_program_goes_on() {
    let folder = folder_with(&[("triton/__init__.py", ""), ("triton/runtime/autotuner.py", "")]);
    let ran = run_python(&folder, &["-c", "import triton.runtime.autotuner; print('imported ok')"]);
    ran.assert_ok(1);
    ran.assert_says("triton.runtime.autotuner is not built as lanewise expects");
}
