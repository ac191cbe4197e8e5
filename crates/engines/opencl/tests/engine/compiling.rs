//! Sources and options as people have them, and a device's own macros.

use lanewise_compile::{Target, Unit, compile};
use lanewise_testkit::Case;

use crate::{check, clean_runs, devices};

fn ptx(source: &str, options: &str, target: &Target) -> Result<String, String> {
    let unit = Unit::single("kernel.cl", source, vec![options.into()]).unwrap();
    compile(&unit, target, &|_| {}).map(|program| program.ptx).map_err(|error| error.to_string())
}

#[test]
fn vendors_options_and_plain_inline_functions() {
    let source = "inline int twice(int x) { return 2 * x; }
        kernel void k(global int *out) { out[0] = twice(GAIN) + __FAST_RELAXED_MATH__ + sizeof(1.0); }";
    let options =
        "-g -s m:/k.cl -D GAIN=3 -cl-fast-relaxed-math -cl-single-precision-constant -cl-nv-verbose -Werror -O3";
    check(source, &format!("options = '{options}'\nglobal = [1]\nargs = {{ out = [0] }}"), &[11]);
}

#[test]
fn other_options_never_reach_clang() {
    for option in ["-fplugin=x.so", "-Xclang -load", "-o /tmp/x", "-cl-std=CLC++"] {
        let error = ptx("kernel void k() {}", option, &Target::default()).unwrap_err();
        assert!(error.contains("is not allowed") || error.contains("is not one of"), "{error}");
    }
}

#[test]
fn a_device_changes_only_the_sources_that_ask_about_it() {
    let extensions = Some(vec!["cl_khr_fp64".into(), "cl_acme_gears".into()]);
    let device = Target {
        opencl_extensions: extensions,
        opencl_macros: vec!["__ACME__=7".into(), "FP_ILOGBNAN=-5".into()],
        ..Target::default()
    };
    let plain = Unit::single("kernel.cl", "kernel void k(global int *out) { *out = 1; }", Vec::new()).unwrap();
    compile(&plain, &Target::default(), &|_| {}).unwrap();
    assert!(lanewise_compile::Compilation::new(plain, &device).unwrap().cached().is_some());

    let asking =
        "#if __ACME__ != 7 || FP_ILOGBNAN != -5 || !defined cl_acme_gears || defined cl_khr_fp16 || defined __NVPTX__ || __IMAGE_SUPPORT__
        #error another device
        #endif";
    for version in ["-cl-std=CL1.2", "-cl-std=CL2.0", "-cl-std=CL3.0"] {
        ptx(asking, version, &device).unwrap();
        assert!(ptx(asking, version, &Target::default()).unwrap_err().contains("another device"));
    }
}

#[test]
fn printf_takes_floats_where_there_are_no_doubles() {
    let source = "kernel void k(float x) { printf(\"%.1f %d %lu\", x, 3, sizeof(1.0)); }";
    let mut case = Case::new(source, "global = [1]\nargs = { x = 2.5 }");
    let target = Target { opencl_extensions: Some(Vec::new()), ..Target::default() };
    case.program = compile(&Unit::of(&case.program), &target, &|_| {}).unwrap().into();
    for run in clean_runs(&case.with_launch("global = [1]\nargs = { x = 2.5 }")) {
        assert_eq!(run.printed[0].text, "2.5 3 4");
    }
}

#[test]
fn a_device_tells_its_dialect() {
    for device in devices() {
        let dialect = lanewise_opencl_engine::dialect(&device).unwrap();
        let version = device.version["OpenCL ".len()..][..3].replace('.', "");
        assert!(dialect.macros.contains(&format!("__OPENCL_VERSION__={version}0")), "{dialect:?}");
        assert!(dialect.extensions.iter().any(|name| name == "cl_khr_byte_addressable_store"), "{dialect:?}");
    }
}
