//! Checks what lanewise supplies against every overload that clang's own header declares.

use std::collections::BTreeSet;
use std::fs;

use lanewise_builtins::{Signature, Value};
use regex::Regex;

use super::{dialect, flags, inline, install, library, overloads};
use crate::{Target, Unit};

/// Each overload's mangled name and result.
fn declared(version: &str) -> Vec<(String, String)> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("all.cl"), "#include <opencl-c.h>").unwrap();
    let mut clang = install::command(&crate::require_tool(lanewise_program::Language::OpenCl, &|_| {}).unwrap().path);
    clang
        .args(flags::MACHINE.split(' '))
        .args(dialect::choose(&Unit::single("all.cl", "", Vec::new()).unwrap(), &Target::default()).arguments);
    clang
        .args([version, "-cl-no-stdinc", "-fsyntax-only", "-w", "-Xclang", "-ast-dump=json"])
        .arg(folder.path().join("all.cl"));
    let tree = String::from_utf8(clang.output().unwrap().stdout).unwrap();
    let function =
        Regex::new(r#""mangledName": "(_Z\w+)",\s*"type": \{\s*(?:"desugared.*\s*)?"qualType": "([^("]*) ?\("#)
            .unwrap();
    function.captures_iter(&tree).map(|found| (found[1].to_owned(), found[2].trim().to_owned())).collect()
}

fn value_named(name: &str) -> Option<Value> {
    Value::from_name(&name.replace("unsigned ", "u").replace("size_t", "ulong"))
}

#[test]
fn every_overload_is_supplied_with_its_declared_result() {
    let all: BTreeSet<_> = ["-cl-std=CL1.2", "-cl-std=CL3.0"].into_iter().flat_map(declared).collect();
    assert!(all.len() > 10_000, "only {} overloads were read", all.len());
    let mut text = library::TEXT.to_owned();
    let mut missing = BTreeSet::new();
    for (name, result) in &all {
        if let Some(builtin) = lanewise_builtins::find(name) {
            assert_eq!(Some(builtin.result), value_named(result), "{name}");
        } else if let Some(definition) = overloads::definition(name) {
            text += &definition;
            if let Some(Value { scalar, width }) = value_named(result) {
                text += &format!("static_assert(gives<Vector<{}, {width}>>({name}));\n", scalar.name());
            }
        } else if inline::expansion(name, "0", false).is_none() {
            missing.insert(Signature::demangle(name).map_or(name.clone(), |signature| signature.name));
        }
    }
    assert_eq!(missing, BTreeSet::new());

    let source = tempfile::NamedTempFile::new().unwrap();
    let gives =
        "template <class T, class R, class... A> constexpr bool gives(R (*)(A...)) { return __is_same(T, R); }\n";
    fs::write(&source, format!("{gives}{text}")).unwrap();
    let mut clang = install::command(&install::find().unwrap().unwrap().path);
    let output = clang
        .args(flags::MACHINE.split(' '))
        .args(library::FLAGS.split(' '))
        .arg("-fsyntax-only")
        .arg(source.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{:.4000}", String::from_utf8_lossy(&output.stderr));
}
