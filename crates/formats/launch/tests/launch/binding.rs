//! Binds launch files to real kernels.

use lanewise_launch::{Argument, Dim3, Error, Launch, Signature, Spec, launch_file_for};
use lanewise_testkit::{Case, compiled, kernel_cases};

const CUDA: &str = r#"
enum class Mode { Fast = 1, Exact = 4 };
struct Base { short id; };
struct Tune : Base { unsigned low : 3; int high : 5; union { float gain; int bits; }; Mode mode; float taps[2]; };
struct Span { const float *from; unsigned long long n; };
__constant__ int table[4];
__global__ void tuned(Tune tune, Span span, float2 *points, void *raw) { *(int *)raw = table[tune.id] + tune.low; }
namespace ops { template <class T, unsigned N> __global__ void scale(const T *in, T *out, T by) { *out = *in * by; } }
template __global__ void ops::scale<float, 16>(const float *, float *, float);
template __global__ void ops::scale<int, 16>(const int *, int *, int);
"#;

/// A 2 by 3 array of big-endian floats in Fortran order, whose rows are 1 2 3 and 4 5 6.
fn npy() -> Vec<u8> {
    let header = b"{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3), }\n";
    let numbers = [1f32, 4., 2., 5., 3., 6.].map(f32::to_be_bytes).concat();
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header, &numbers].concat()
}

fn bind(name: &str, source: &str, launch: &str) -> Result<Launch, Error> {
    compiled(name, source).bind(&Spec::parse(launch)?, &|_| Ok(npy()), 1 << 20)
}

fn cuda(kernel: &str, rest: &str) -> Result<Launch, Error> {
    bind("kernel.cu", CUDA, &format!("\u{feff}kernel = '{kernel}'\r\ngrid = 1\r\nblock = [4]\r\n{rest}"))
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

#[test]
fn every_case_binds() {
    for name in kernel_cases() {
        let case = Case::named(&name);
        assert_eq!(case.launch.arguments.len(), case.plan.entry().parameters.len(), "{name}");
    }
}

#[test]
fn values_take_the_layout_of_their_types() {
    let launch = cuda(
        "tuned",
        r#"[args]
        tune = { id = 7, low = 5, high = -2, gain = -inf, mode = "Mode::Exact", taps = [0.5] }
        span = { from = { file = "rows.npy" }, n = "18446744073709551615" }
        points = { len = 2, iota = 1 }
        raw = { values = [[1, 2]], type = "uint16_t" }
        [variables]
        table = { iota = 3, step = -1 }"#,
    )
    .unwrap();
    let tune = [[7, 0, 5 | 30 << 3, 0], f32::NEG_INFINITY.to_le_bytes(), [4, 0, 0, 0], 0.5f32.to_le_bytes(), [0; 4]];
    assert_eq!(launch.arguments[0], Argument::Bytes(tune.concat()));
    let [from, points, raw] = &launch.allocations[..] else { panic!("{:?}", launch.allocations) };
    assert_eq!((launch.pointer_in(1, 0), launch.pointer_in(1, 8)), (Some(from.address), Some(u64::MAX)));
    assert_eq!(
        (&*from.name, floats(&from.bytes), &from.shape[..]),
        ("span.from", vec![1., 2., 3., 4., 5., 6.], &[2, 3][..])
    );
    assert_eq!(floats(&points.bytes), [1., 2., 3., 4.]);
    assert_eq!((&raw.bytes[..], raw.element.as_deref()), (&[1, 0, 2, 0][..], Some("unsigned short")));
    assert_eq!(launch.variables["table"], [3i32, 2, 1, 0].map(i32::to_le_bytes).concat());
}

#[test]
fn random_numbers_repeat_and_an_alias_shares_a_buffer() {
    let rest =
        "args = { in = { alias = 'out', offset = 2 }, out = { len = 99, random = 7, min = -2, max = -1 }, by = 2 }";
    let launch = cuda("scale<float, 16>", rest).unwrap();
    assert_eq!(launch, cuda("ops::scale<float,16u>", rest).unwrap());
    assert_eq!(launch.pointer_in(0, 0), Some(launch.allocations[0].address + 8));
    let numbers = floats(&launch.allocations[0].bytes);
    assert!(numbers.iter().all(|number| (-2.0..=-1.0).contains(number)) && numbers[0] != numbers[1]);
}

#[test]
fn mistakes_are_answered_with_what_the_kernel_expects() {
    let with = |input: &str, by: &str| format!("args = {{ in = {input}, out = 'null', {by} }}");
    for (kernel, rest, words) in [
        ("scale", String::new(), "`scale` fits several kernels"),
        ("tunde", String::new(), "has no kernel `tunde`; did you mean `tuned`?"),
        ("tuned", "sharedbytes = 4".into(), "did you mean `shared_bytes`?"),
        ("scale<int,16>", with("'null'", "bye = 1"), "no parameter `bye`; did you mean `by`?"),
        ("scale<int,16>", with("'null'", ""), "no value for `by`\nhelp: the kernel is ops::scale<int"),
        ("scale<int,16>", with("'null'", "by = 0.5"), "whole number from -2147483648 to 2147483647, not 0.5"),
        ("scale<int,16>", with("3", "by = 1"), "`in` is a const int *, so give a buffer"),
        ("scale<int,16>", with("{ lenn = 3 }", "by = 1"), "did you mean `len`?"),
        ("scale<int,16>", with("{ len = 3, values = [1] }", "by = 1"), "has 3 elements of type const int, but 1 are"),
        ("scale<int,16>", with("{ len = 1e15 }", "by = 1"), "may take 1 MiB in all"),
        (
            "scale<int,16>",
            with("{ file = 'a.npy' }", "by = 1"),
            "its file holds float32; save it with `.astype(\"int32\")`",
        ),
    ] {
        let error = cuda(kernel, &rest).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn an_opencl_range_becomes_a_grid() {
    let source = "kernel void k(global float3 *v, local int *tile, uchar4 mask) { tile[0] = v[0].x + mask.w; }";
    let args = "args = { v = [[1, 2, 3]], tile = { local_len = 8 }, mask = 9 }";
    let launch = bind("kernel.cl", source, &format!("global = [100, 6]\noffset = [5]\n{args}")).unwrap();
    assert_eq!((launch.grid, launch.block), (Dim3([1, 3, 1]), Dim3([100, 2, 1])));
    assert_eq!((launch.dimensions, launch.global_offset), (2, [5, 0, 0]));
    assert_eq!(floats(&launch.allocations[0].bytes), [1., 2., 3., 0.]);
    assert_eq!(launch.arguments[1..], [Argument::Local { bytes: 32 }, Argument::Bytes(vec![9; 4])]);
}

#[test]
fn a_signatures_examples_make_a_launch() {
    let symbols = compiled("kernel.cu", CUDA).symbols;
    for kernel in &symbols.kernels {
        let signature = Signature::of(kernel, &symbols);
        let args: serde_json::Value =
            signature.parameters.into_iter().map(|parameter| (parameter.name, parameter.example)).collect();
        let launch = serde_json::json!({ "kernel": signature.symbol, "grid": 1, "block": 1, "args": args });
        assert_eq!(bind("kernel.cu", CUDA, &launch.to_string()).unwrap().kernel, kernel.symbol);
    }
}

#[test]
fn a_librarys_kernel_does_not_count_as_a_second_one() {
    let case =
        lanewise_testkit::Case::new("#include <cub/util_device.cuh>\n__global__ void own() {}", "grid = 1\nblock = 1");
    assert!(case.program.ptx.matches(".entry").count() > 1);
    assert_eq!(case.launch.kernel, "_Z3ownv");
}

#[test]
fn a_template_is_instantiated_and_defaults_hold() {
    let source = "#define WIDE 4
        constexpr float HALF = 0.5f;
        template <int N, bool Flip = false> __global__ void k(int *out, float by = -HALF * N, int *bias = nullptr, long n = 1 << 3) {}
        template __global__ void k<4, true>(int *, float, int *, long);";
    let case = Case::new(source, "kernel = 'k<WIDE>'\ngrid = 1\nblock = 1\nargs.out = 'null'");
    assert_eq!(case.symbols.kernel(&case.launch.kernel).unwrap().name, "k<4, false>");
    let defaults = [(-2f32).to_le_bytes().to_vec(), vec![0; 8], 8i64.to_le_bytes().to_vec()];
    assert_eq!(case.launch.arguments[1..], defaults.map(Argument::Bytes));
}

#[test]
fn a_drafted_launch_file_binds() {
    let opencl = "__attribute__((reqd_work_group_size(8, 2, 1))) kernel void k(global int *out, local int *tile) {}";
    for (name, source) in [("kernel.cu", CUDA), ("kernel.cl", opencl)] {
        let compiled = compiled(name, source);
        let spec = Spec::parse(&format!("source = '{name}'")).unwrap();
        for kernel in &compiled.symbols.kernels {
            let text = launch_file_for(&spec, kernel, compiled.program.language, &compiled.module, &compiled.symbols);
            let launch = bind(name, source, &text).unwrap();
            assert_eq!(launch.kernel, kernel.symbol);
            assert_eq!(launch.block, Dim3(if name == "kernel.cl" { [8, 2, 1] } else { [256, 1, 1] }));
        }
    }
}
