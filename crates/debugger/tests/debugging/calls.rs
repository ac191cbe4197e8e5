//! Expressions that run the program's own code, and the library types that such code is written with.

use serde_json::json;

use crate::kit::Session;

const CLASSES: &str = r#"
#include <cassert>
__constant__ float gains[2] = {1, 1};
struct Vec { float x, y;
    __device__ Vec operator+(Vec other) const { return {x + other.x, y + other.y}; }
    __device__ float length() const { return sqrtf(x * x + y * y); }
};
template <class T> struct View { T *data; int pitch; char tag;
    __device__ T &operator()(int row, int column) const { assert(row >= 0); return data[row * pitch + column]; }
    __device__ T sum(int count) const {
        T total = 0;
        for (int k = 0; k < count; k++)
            total += (*this)(0, k); //@ member
        return total; } };
__device__ int pick(int) { return 1; }
__device__ int pick(float) { return 2; }
__device__ float gained(float x) { return x * gains[1]; }
__device__ int forever(int n) { while (n) n |= 1; return n; }
__global__ void kernel(float *cells, float *out) {
    __shared__ float tile[4];
    int t = threadIdx.x;
    tile[t] = 10 * t;
    __syncthreads();
    View<float> view{cells, 4}, near{tile, 2};
    Vec v{3.0f * t + Vec{}.x, 4.0f * t}, unset;
    out[4 * blockIdx.x + t] = view.sum(2) + gained(v.x) + near(1, 1); //@ here
}"#;

const LAUNCH: &str =
    "grid = 3\nblock = 4\nargs = { cells = { len = 16, iota = 0 }, out = { len = 12 } }\nvariables.gains = [1, 7]";

#[test]
fn the_compiler_picks_the_overload_and_its_code_gives_the_value() {
    let session = Session::new(CLASSES, LAUNCH);
    assert_eq!(session.values("here", "view(2, t) + view($lane, 3) * 100"), json!([308.0, 709.0, 1110.0, 1511.0]));
    assert_eq!(session.values("here", "(v + v).length()"), json!([0.0, 10.0, 20.0, 30.0]));
    assert_eq!(session.values("here", "v + v")[1], json!({ "x": 6.0, "y": 8.0 }));
    assert_eq!(session.values("here", "near(t / 2, t % 2)"), json!([0.0, 10.0, 20.0, 30.0]));
    assert_eq!(session.values("here", "gained(t)"), json!([0.0, 7.0, 14.0, 21.0]));
    session.shows("here", &[("pick(t) * 10 + pick(v.x)", "12"), ("&view(1, 0) - cells", "4")]);
    // The counter of a loop with no braces, and a member function of `this`.
    assert_eq!(session.column("member", 2, "(*this)(3, k)").texts[0], "13.0");
    assert_eq!(session.count(session.line("here"), "view(2, t) > 9").unwrap().threads, 6);
}

#[test]
fn a_call_that_has_no_value_says_why() {
    Session::new(CLASSES, LAUNCH).shows(
        "here",
        &[
            ("unset.length()", "not yet assigned"),
            ("view(-1, 0)", "the call cannot be evaluated: it fails an assertion"),
            ("forever(1)", "the call cannot be evaluated: it runs over a million instructions"),
            ("atomicAdd(cells, 1.0f)", "the call would change memory or print"),
            ("v.size()", "the compiler refuses this: class \"Vec\" has no member \"size\""),
            ("view(t, colum)", "nothing is called `colum` here; did you mean `column`?"),
        ],
    );
}

#[test]
fn library_types_show_as_what_they_stand_for() {
    let source = "
        #include <cuda/std/array>
        #include <cuda/std/complex>
        #include <cuda/std/mdspan>
        #include <cuda/std/optional>
        #include <cuda/std/span>
        #include <cuda/std/tuple>
        #include <cuda_fp8.h>
        namespace cs = cuda::std;
        namespace mine { template <class T, int N> struct array { T cells[N]; }; }
        __global__ void kernel(const float *in, int two) {
            cs::mdspan<const float, cs::dextents<int, 2>> rows(in, two, 3);
            cs::mdspan<const float, cs::extents<int, 2, cs::dynamic_extent>, cs::layout_left> columns(in, 3);
            cs::span<const float> some(in + 1, two), later;
            cs::span<const float, 3> three(in, 3);
            cs::array<int, 3> steps = {5, 6, 7};
            mine::array<int, 1> own = {{9}};
            cs::tuple<int, cs::array<int, 3>> pair(two, steps);
            cs::optional<float> full = 2.5f, empty;
            cs::complex<float> z(1, -2);
            __nv_fp8x4_e4m3 four(make_float4(1, 2, 3, -4));
            unsigned packed = 0xc0003c00;
            return; //@ here
        }";
    Session::new(source, "grid = 1\nblock = 1\nargs = { in = { len = 6, iota = 0 }, two = 2 }").shows(
        "here",
        &[
            ("rows", "2 x 3 [[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]"),
            ("columns", "2 x 3 [[0.0, 2.0, 4.0], [1.0, 3.0, 5.0]]"),
            ("some", "[1.0, 2.0]"),
            ("later", "[]"),
            ("three", "[0.0, 1.0, 2.0]"),
            ("steps", "[5, 6, 7]"),
            ("own", "{cells = [9]}"),
            ("pair", "(2, [5, 6, 7])"),
            ("pair[1][two] + some[1]", "9.0"),
            ("full", "2.5"),
            ("empty", "nullopt"),
            ("z", "1.0 - 2.0i"),
            ("four", "(1.0, 2.0, 3.0, -4.0)"),
            ("as_half2(packed)", "(1.0, -2.0)"),
            ("as_uchar4(packed + 1)", "(1, 60, 0, 192)"),
            ("as_bfloat162(packed).y", "-2.0"),
        ],
    );
}
