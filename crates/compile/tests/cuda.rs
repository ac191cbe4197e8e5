//! Compiles real sources with nvcc.

use std::fs;

use lanewise_compile::{Compilation, DiagnosticLevel, Error, Target, Unit, compile, require_tool};
use lanewise_program::{Language, Program};

fn afresh(unit: Unit) -> Result<Program, Error> {
    Compilation::new(unit, &Target::default())?.run(&require_tool(Language::Cuda, &|_| {})?)
}

#[test]
fn a_file_on_disk_brings_its_headers_and_leaves_its_path_behind() {
    let root = tempfile::tempdir().unwrap();
    let sources = root.path().join("mes noyaux");
    let common = root.path().join("common");
    [&sources, &common].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    fs::write(common.join("twice.h"), b"// caf\xe9\n__device__ int twice(int x) { return SUM(x, x); }\n").unwrap();
    let text =
        "\u{feff}#include <twice.h>\r\n__global__ void k(int *out) { *out = __shfl_sync(1, twice(*out), 0); }\r\n";
    fs::write(sources.join("é.cu"), text).unwrap();
    let options =
        ["-I../common", "-DSUM(a,b)=(a + b + sizeof \"$(false)`\")", "-O3", "-Xcompiler", "-Wall"].map(String::from);

    let unit = Unit::read(&sources.join("é.cu"), &options, &sources).unwrap();
    let program = afresh(unit.clone()).unwrap();
    let users: Vec<_> = program.files.iter().filter(|file| file.is_user).map(|file| file.name.as_str()).collect();
    assert_eq!(users, ["mes noyaux/é.cu", "common/twice.h"]);
    assert!(program.files[0].text.as_ref().unwrap().starts_with("#include <twice.h>\n__global__"));
    assert!(
        program.files.iter().any(|file| !file.is_user && file.name == "sm_30_intrinsics.hpp" && file.text.is_some())
    );
    assert!(users.iter().all(|name| program.ptx.contains(&format!("\"{name}\""))));

    let compilation = Compilation::new(unit.clone(), &Target::default()).unwrap();
    compilation.keep(&program);
    assert_eq!(compile(&unit, &Target::default(), &|line| panic!("not from the cache: {line}")).unwrap(), program);
}

#[test]
fn errors_have_a_file_a_line_and_the_compilers_words() {
    for (text, line, words) in [
        ("__global__ void k() {\n  missing = 1;\n}", 2, "identifier \"missing\" is undefined"),
        ("\n\n#include \"absent.h\"\n", 3, "absent.h: No such file or directory"),
    ] {
        let Err(Error::Rejected { diagnostics, .. }) = afresh(Unit::single("k.cu", text, Vec::new()).unwrap()) else {
            panic!("{text} compiled")
        };
        let first = &diagnostics[0];
        assert_eq!(
            (first.severity, &*first.file, first.line, &*first.message),
            (DiagnosticLevel::Error, "k.cu", line, words)
        );
    }
}

#[test]
fn options_that_reach_outside_the_job_are_refused() {
    for option in ["-ccbin=/bin/sh", "--options-file=x", "-o", "other.cu", "-include/etc/passwd", "-D@file", "--ftz=;"]
    {
        let unit = Unit::single("k.cu", "", vec![option.into()]).unwrap();
        assert!(matches!(Compilation::new(unit, &Target::default()), Err(Error::Invalid(_))), "{option}");
    }
}

#[test]
fn a_dead_store_stays_in_memory() {
    let text = "__global__ void k(int *out) { int dead = *out + 12345; dead = 2; *out = dead; }";
    let ptx = afresh(Unit::single("k.cu", text, Vec::new()).unwrap()).unwrap().ptx;
    assert!(ptx.contains("__local_depot") && ptx.contains("12345"), "{ptx}");
}

const BESIDE_HOST_CODE: &str = "#include <cublas_v2.h>
#include <torch/extension.h>
namespace ops {
cublasHandle_t handle;
struct Options { torch::Device device; };
__device__ float round_off(double x) { return 1; }
__device__ float round_off(float x) { return at::Half(x); }
__global__ void plain(__half *out) { *out = round_off(2.0); }
__global__ void needs_torch(float *out) { *out = round_off(2.0f); }
__global__ void takes_torch(at::Half *out) {}
void launch(torch::Tensor out, Options options)
{
    plain<<<1, 1>>>(out.data_ptr<__half>());
}
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def(\"launch\", &ops::launch); }
";

#[test]
fn host_code_for_an_absent_library_is_left_out() {
    let for_kernel = |text: &str, name| afresh(Unit::single("k.cu", text, Vec::new()).unwrap().for_kernel(Some(name)));
    let without_its_user = BESIDE_HOST_CODE.replace("round_off(2.0f)", "0");
    let program = for_kernel(&without_its_user, "plain").unwrap();
    assert!(program.ptx.contains(".entry _ZN3ops5plain"));
    assert_eq!(program.files[0].text.as_ref(), Some(&without_its_user));

    // Neither gets another overload, nor goes missing without a word.
    for (kernel, line) in [("needs_torch", 7), ("takes_torch", 10)] {
        let Err(Error::Rejected { diagnostics, log }) = for_kernel(BESIDE_HOST_CODE, kernel) else {
            panic!("{kernel}")
        };
        assert!(diagnostics.iter().any(|diagnostic| diagnostic.line == line), "{log}");
        assert!(log.ends_with("left out cublas_v2.h, torch/extension.h, and the code that needs them"), "{log}");
    }
    assert!(for_kernel(BESIDE_HOST_CODE, "plain").is_ok());
}

#[test]
fn library_code_is_what_lies_outside_the_project_or_is_named_so() {
    let root = tempfile::tempdir().unwrap();
    let folders = ["project/common", "project/system", "project/third_party/x", "project/named", "elsewhere"];
    let mut text = String::new();
    for (index, folder) in folders.iter().chain(&["project/.git", "project/src"]).enumerate() {
        fs::create_dir_all(root.path().join(folder)).unwrap();
        fs::write(root.path().join(folder).join(format!("{index}.h")), "").unwrap();
        text += &format!("#if __has_include(<{index}.h>)\n#include <{index}.h>\n#endif\n");
    }
    let sources = root.path().join("project/src");
    fs::write(sources.join("k.cu"), text).unwrap();
    let options =
        "-I../common -isystem ../system -I../third_party/x -I../named --library-folder=../named -I../../elsewhere";
    let program = afresh(Unit::read(&sources.join("k.cu"), &[options.into()], &sources).unwrap()).unwrap();
    let users = |program: &Program| {
        Vec::from_iter(program.files.iter().filter(|file| file.is_user).map(|file| file.name.clone()))
    };
    assert_eq!(users(&program), ["project/src/k.cu", "project/common/0.h"]);
    assert_eq!(Unit::of(&program).files.len(), 6);
    assert_eq!(users(&afresh(Unit::of(&program)).unwrap()), users(&program));
}

#[test]
fn a_long_function_is_broken_up_and_keeps_its_lines() {
    let text = format!("__global__ void k(int *out) {{\n{}}}", "*out += __LINE__; // more\n".repeat(1200));
    let ptx = afresh(Unit::single("k.cu", &text, Vec::new()).unwrap()).unwrap().ptx;
    let lines = ptx.lines().filter_map(|line| line.strip_prefix("\t.loc\t1 ")?.split(' ').next()?.parse().ok());
    assert_eq!(lines.collect::<std::collections::BTreeSet<u32>>(), (0..=1202).collect());
    assert!(ptx.contains(", 1201;") && ptx.contains("bra"));
}
