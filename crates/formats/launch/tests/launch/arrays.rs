//! Arrays from files, as buffers' contents and as what they are expected to hold.

use lanewise_launch::{Allocation, Array, Spec};
use lanewise_testkit::compiled;
use serde_json::{Value, json};

const CUDA: &str = "
#include <cuda_bf16.h>
struct Body { int id; double x; };
__global__ void bodies(Body *in) { in->x = in->id; }
__global__ void floats(float *in) { *in = 0; }
__global__ void pairs(float2 *in) { in->x = 0; }
__global__ void brains(__nv_bfloat16 *in) { in[0] = in[1]; }
__global__ void letters(char *in) { *in = 0; }";
const OPENCL: &str = "kernel void triples(global float3 *in) { *in = 0; }";

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn floats(numbers: &[f32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn source_of(kernel: &str) -> (&'static str, &'static str) {
    if kernel == "triples" { ("kernel.cl", OPENCL) } else { ("kernel.cu", CUDA) }
}

fn buffer(kernel: &str, name: &str, file: &[u8]) -> Result<Allocation, String> {
    let spec = Spec::parse(&format!("kernel = '{kernel}'\ngrid = 1\nblock = 1\nargs.in.file = '{name}'")).unwrap();
    let (source, text) = source_of(kernel);
    let launch = compiled(source, text).bind(&spec, &|_| Ok(file.to_vec()), 1 << 20);
    launch.map(|mut launch| launch.allocations.remove(0)).map_err(|error| error.0)
}

fn expected(kernel: &str, shape: &[u64], file: &[u8]) -> Result<Value, String> {
    let (source, text) = source_of(kernel);
    let symbols = compiled(source, text).symbols;
    let pointer = &symbols.kernels.iter().find(|found| found.name == kernel).unwrap().parameters[0].ty;
    let values = Array::from_npy(file)?.expected(&symbols, pointer.pointee().unwrap(), shape);
    values.map(Value::from).map_err(|error| error.0)
}

#[test]
fn records_are_read_field_by_field() {
    let laid_out = [&7i32.to_le_bytes()[..], &[0; 4], &2.5f64.to_le_bytes()].concat().repeat(4);
    for (descr, record) in [
        ("[('id', '<i4'), ('x', '<f8')]", [&7i32.to_le_bytes()[..], &2.5f64.to_le_bytes()].concat()),
        (
            "[('a', '>i4'), ('', '|V4'), ('b', '>f8')]",
            [&7i32.to_be_bytes()[..], &[9; 4], &2.5f64.to_be_bytes()].concat(),
        ),
        ("[('x', '<f8'), ('id', '<i4')]", [&2.5f64.to_le_bytes()[..], &7i32.to_le_bytes()].concat()),
    ] {
        let file = npy(descr, "(4,)", &record.repeat(4));
        assert_eq!(buffer("bodies", "a.npy", &file).unwrap().bytes, laid_out, "{descr}");
        assert_eq!(expected("bodies", &[4], &file).unwrap()[3], json!({ "id": 7, "x": 2.5 }), "{descr}");
    }
    let narrow = npy("[('id', '<i4'), ('x', '<f4')]", "(2,)", &[0; 16]);
    assert!(buffer("bodies", "a.npy", &narrow).unwrap_err().contains("has float32 for `x`; save that as float64"));
}

#[test]
fn three_lanes_take_the_room_of_four() {
    let counted: Vec<f32> = (0..12u8).map(f32::from).collect();
    let packed = buffer("triples", "a.npy", &npy("'<f4'", "(4, 3)", &floats(&counted))).unwrap();
    assert_eq!((packed.bytes.len(), &packed.bytes[16..32]), (64, &floats(&[3., 4., 5., 0.])[..]));
    let padded = npy("'<f4'", "(3, 4)", &floats(&counted));
    assert_eq!(buffer("triples", "a.npy", &padded).unwrap().bytes, floats(&counted));
    assert_eq!(expected("triples", &[3], &padded).unwrap()[1], json!([4.0, 5.0, 6.0]));
}

#[test]
fn text_is_read_as_numbers_unless_the_buffer_holds_letters() {
    for (name, text) in [
        ("a.csv", "\u{feff}left,right\r\n1.5,2\r\n\"3\",-4e0\r\n"),
        ("a.CSV", "1,5;2\n3;-4"),
        ("a.txt", "# saved\n1.5 2\n\n3\t-4"),
    ] {
        let read = buffer("floats", name, text.as_bytes()).unwrap();
        assert_eq!((read.bytes, read.shape), (floats(&[1.5, 2., 3., -4.]), vec![2, 2]), "{text}");
    }
    assert_eq!(buffer("letters", "a.txt", b"12 ab").unwrap().bytes, b"12 ab");
    assert!(buffer("floats", "a.csv", b"1,2\n3,,4").unwrap_err().contains("in row 2, `` is not a number"));
    assert!(buffer("bodies", "a.csv", b"1.5,2").unwrap_err().contains("`in[0]` has type int"));
}

#[test]
fn an_expected_array_takes_the_form_of_the_elements() {
    let pairs = json!([{ "x": 1.0, "y": 2.0 }, { "x": 3.0, "y": 4.0 }]);
    for (descr, shape) in [("'<f4'", "(2, 2)"), ("'<f4'", "(4,)"), ("'<c8'", "(2,)")] {
        assert_eq!(expected("pairs", &[2], &npy(descr, shape, &floats(&[1., 2., 3., 4.]))).unwrap(), pairs);
    }
    assert_eq!(expected("brains", &[1], &npy("'<u2'", "(1,)", &[0xc0, 0x3f])).unwrap(), json!([1.5]));
    assert_eq!(expected("brains", &[1], &npy("'<f4'", "(1,)", &floats(&[1.501]))).unwrap(), json!([1.5]));
}

#[test]
fn an_expected_array_must_number_its_elements_as_the_buffer_does() {
    let against = |shape: &[u64], saved| expected("floats", shape, &npy("'<f4'", saved, &[0; 48]));
    for (shape, saved) in [(&[2, 6][..], "(12,)"), (&[12], "(6, 2)"), (&[2, 6], "(2, 3, 2)"), (&[2, 6], "(1, 2, 6)")] {
        against(shape, saved).unwrap();
    }
    assert!(against(&[2, 6], "(6, 2)").unwrap_err().ends_with("the buffer's is [2, 6]; it may be transposed"));
    assert!(against(&[13], "(12,)").unwrap_err().ends_with("the buffer has 13 elements"));
}
