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
    let (sources, common) = (root.path().join("mes noyaux"), root.path().join("common"));
    [&sources, &common].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    fs::write(common.join("twice.h"), b"// caf\xe9\n__device__ int twice(int x) { return SUM(x, x); }\n").unwrap();
    let text =
        "\u{feff}#include <twice.h>\r\n__global__ void k(int *out) { *out = __shfl_sync(1, twice(*out), 0); }\r\n";
    fs::write(sources.join("é.cu"), text).unwrap();
    let options =
        ["-I../common", "-DSUM(a,b)=(a + b + sizeof \"$(false)`\")", "-O3", "-Xcompiler", "-Wall"].map(String::from);

    let unit = Unit::read(&sources.join("é.cu"), &options, &sources).unwrap();
    let program = afresh(unit.clone()).unwrap();
    let own: Vec<_> = program.files.iter().filter(|file| file.is_user).map(|file| file.name.as_str()).collect();
    assert_eq!(own, ["mes noyaux/é.cu", "common/twice.h"]);
    assert!(program.files[0].text.as_ref().unwrap().starts_with("#include <twice.h>\n__global__"));
    assert!(
        program.files.iter().any(|file| !file.is_user && file.name == "sm_30_intrinsics.hpp" && file.text.is_some())
    );
    assert!(own.iter().all(|name| program.ptx.contains(&format!("\"{name}\""))));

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
