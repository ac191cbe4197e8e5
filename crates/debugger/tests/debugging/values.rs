//! Values show as the source has them, or say why they cannot.

use lanewise_debugger::StepAction;
use serde_json::json;

use crate::kit::Session;

const TYPES: &str = r#"
#include <cuda_fp16.h>
#define EDGE 4
constexpr int BINS = EDGE * 2;
enum Colour { RED, CRIMSON = RED, GREEN = 5, BELOW = -2 };
enum class Mode : unsigned char { Fast = 1, Safe = 2, Loud = 4 };
namespace physics { __constant__ float gravity = 9.5f; }
__device__ int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
struct Base { int id; };
struct Cell : Base { float mass; union { int whole; unsigned char parts[4]; }; };
struct Packed { int low : 3; unsigned middle : 9; long long wide : 40; bool flag : 1; };
struct Counter {
    int total;
    __device__ int add(int amount) {
        auto twice = [this, amount]() {
            return total + 2 * amount; //@ lambda
        };
        total = twice();
        return total; //@ method
    }
};
__device__ void bump(int &target, const Cell &cell) {
    target += cell.id; //@ reference
}
__global__ void kernel(const float *in, Cell given, long long big, int *out) {
    int t = threadIdx.x;
    Colour colour = t ? BELOW : RED;
    Mode mode = Mode(5);
    Cell cell;
    cell.id = 7;
    cell.whole = 0x01020304;
    Packed packed = {-3, 300, -(1LL << 35), true};
    char letter = 'a';
    __half half = __float2half(0.1f);
    float4 quad = make_float4(1, 2, 3, in[t]);
    int grid[2][2] = {{t, 1}, {2, 3}};
    int *inside = &grid[t & 1][1];
    const float *nothing = nullptr;
    unsigned long long huge = ~0ull;
    Counter counter{10};
    bump(grid[0][0], cell);
    out[t] = counter.add(4) + table[1][t]; //@ all
    int later = 1;
    {
        out[t] += t; //@ unshadowed
        int t = 50;
        out[0] += t + later; //@ shadowed
    }
}"#;

fn types() -> Session {
    Session::new(
        TYPES,
        "block = [2]\ngrid = [1]\n[args]\nin = { values = [0.25, nan] }\nbig = \"-9007199254740993\"\nout = { len = 2 }\ngiven = { id = 3, mass = 1.5, whole = 9 }",
    )
}

#[test]
fn every_kind_of_type_shows_as_in_the_source() {
    let session = types();
    session.shows(
        "all",
        &[
            ("colour", "RED = CRIMSON (0)"),
            ("mode", "Fast | Loud (5)"),
            ("cell", "{id = 7, mass = <not yet assigned>, whole = 16909060, parts = [4, 3, 2, 1]}"),
            ("packed", "{low = -3, middle = 300, wide = -34359738368, flag = true}"),
            ("given.mass + given.id", "4.5"),
            ("letter", "97 'a'"),
            ("half", "0.099975586"),
            ("quad", "{x = 1.0, y = 2.0, z = 3.0, w = 0.25}"),
            ("grid", "[[7, 1], [2, 3]]"),
            ("inside[1]", "2"),
            ("inside - &grid[0][0]", "1"),
            ("table[1]", "[4, 5, 6]"),
            ("physics::gravity", "9.5"),
            ("gravity", "9.5"),
            ("threadIdx", "{x = 0, y = 0, z = 0}"),
        ],
    );
    assert_eq!(session.values("all", "colour"), json!([0, -2]));
    assert_eq!(session.values("all", "in[t]"), json!([0.25, "nan"]));
    assert_eq!(session.values("all", "huge")[0], "18446744073709551615");
    assert_eq!(session.values("all", "big")[0], "-9007199254740993");
    assert_eq!(session.values("all", "nothing")[0], "0x0");
    assert_eq!(session.column("all", 1, "grid").ty, "int[2][2]");
    session.shows("reference", &[("target", "0"), ("cell.id", "7"), ("&target == &target", "true")]);
    session.shows("lambda", &[("total", "10"), ("amount", "4"), ("this->total", "10")]);
    session.shows("method", &[("total", "18"), ("*this", "{total = 18}")]);
}

#[test]
fn expressions_follow_the_rules_of_c() {
    types().shows(
        "all",
        &[
            ("-1 < 1u", "false"),
            ("-7 / 2 * 10 + -7 % 2", "-31"),
            ("1 << 4 | 3 & 1 ^ 2", "19"),
            ("(unsigned char)300 + (short)70000", "4508"),
            ("0xffffffff + 1", "0"),
            ("4294967295 + 1", "4294967296"),
            ("(int)-2.7f", "-2"),
            ("1.0f / 3", "0.33333334"),
            ("t ? 1 : 2.5", "2.5"),
            ("t != 0 && 10 / t > 1", "false"),
            ("sizeof(Cell) + sizeof grid", "28"),
            ("static_cast<float>(letter)", "97.0"),
            ("*(unsigned *)&quad.x", "1065353216"),
            ("((Base *)&cell)->id", "7"),
            ("colour == CRIMSON && mode != Mode::Fast", "true"),
            ("isnan(in[1]) + isinf(-INFINITY) + isfinite(NAN)", "2"),
            ("max(t, 3) + fabsf(-0.5f) + sqrtf(16)", "7.5"),
            ("BINS + EDGE + blockDim.x", "14"),
        ],
    );
}

#[test]
fn a_cell_with_no_value_says_why() {
    let session = types();
    session.shows(
        "all",
        &[
            ("later", "not yet assigned"),
            ("amount", "out of scope"),
            ("*nothing", "unreadable address 0x0"),
            ("in[2]", "unreadable address 0x600000000008"),
            ("grid[2][0]", "outside the variable"),
            ("1 / t", "division by zero"),
            ("&t", "kept in a register, so it has no address"),
            ("colur", "nothing is called `colur` here; did you mean `colour`?"),
            ("cell.mas", "`Cell` has no member `mas`; it has id, mass, whole, parts"),
            ("t = 3", "an expression cannot assign; `==` compares"),
            ("(t + 1", "expected `)` at the end"),
            (&"(".repeat(100), "an expression may nest at most 64 deep"),
        ],
    );
    assert_eq!(session.values("unshadowed", "t"), json!([0, 1]));
    assert_eq!(session.values("shadowed", "t"), json!([50, 50]));
}

#[test]
fn dead_stores_show_and_a_loop_body_forgets_its_last_pass() {
    let source = "__global__ void kernel(int n) {
        int dead = 1;
        dead = n * 2;
        n = n + 5; //@ dead
        for (int i = 0; i < 2; ++i) { //@ header
            int fresh;
            if (i == 0) fresh = 9;
            dead = i; //@ body
        }
    }";
    let session = Session::new(source, "grid = [1]\nblock = [1]\n[args]\nn = 4");
    session.shows("dead", &[("dead", "8")]);
    session.shows("body", &[("n", "9"), ("fresh", "9")]);
    assert_eq!(session.column("body", 2, "fresh").texts, ["not yet assigned"]);
    assert_eq!(session.column("header", 3, "i").texts, ["1"]);
    assert_eq!(session.column("header", 4, "i").texts, ["thread did not get here"]);
}

#[test]
fn opencl_has_its_vectors_ids_and_address_spaces() {
    let source = "__constant int weights[2] = {3, 4};
    __kernel void blend(__global const float4 *in, __local int *board, __constant int *table) {
        __local short own[4];
        int l = get_local_id(0);
        float4 quad = in[l];
        uchar3 small = (uchar3)(250, 2, 3);
        board[l] = l + 10;
        own[l] = weights[l];
        barrier(CLK_LOCAL_MEM_FENCE);
        __local int *mine = board + l;
        l += table[0]; //@ here
    }";
    let launch = "global = [2]\nlocal = [2]\noffset = [100]\n[args]\nin = { values = [[1, 2, 3, 4], [5, 6, 7, 8]] }\nboard = { local_len = 2 }\ntable = { values = [6] }";
    let session = Session::new(source, launch);
    session.shows(
        "here",
        &[
            ("quad", "(1.0, 2.0, 3.0, 4.0)"),
            ("quad.wzyx.lo * 2.0f", "(8.0, 6.0)"),
            ("in[1].odd", "(6.0, 8.0)"),
            ("small + small", "(244, 4, 6)"),
            ("mine[1] + own[1] + weights[0] + *table", "24"),
            ("mine == &board[0]", "true"),
            ("get_global_id(0) + get_local_size(1)", "101"),
            ("as_uint(quad.x)", "1065353216"),
        ],
    );
    assert_eq!(session.values("here", "quad")[1], json!([5.0, 6.0, 7.0, 8.0]));
    assert_eq!(session.column("here", 1, "mine").ty, "__local int *");
    assert_eq!(session.column("here", 1, "in").ty, "__global const float4 *");
    assert_eq!(
        session
            .count(session.line("here"), "mine[0] == 11 && table[0] == 6 && get_global_id(0) == 101")
            .unwrap()
            .threads,
        1
    );
}

#[test]
fn images_samplers_and_textures_show_in_a_launch_files_words() {
    let source = "kernel void look(read_only image2d_t photo, sampler_t smooth, write_only image2d_t result) {
        sampler_t plain = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        write_imagef(result, (int2)(1, 0), read_imagef(photo, plain, (int2)(9, 0)) + read_imagef(photo, smooth, (float2)(0.5f))); //@ here
    }";
    let launch = "global = [1]\n[args]\nphoto = { width = 4, height = 1, order = 'bgra', format = 'unorm_int8', fill = 255 }
        smooth = { normalized = true, addressing = 'repeat', filter = 'linear' }\nresult = { width = 2, height = 2, order = 'r' }";
    let session = Session::new(source, launch);
    let expected = [
        ("photo", "4 × 1 bgra unorm_int8"),
        ("smooth", "normalized, repeat, linear"),
        ("plain", "unnormalized, clamp_to_edge, nearest"),
    ];
    session.shows("here", &expected);
    assert_eq!(
        ["photo", "smooth"].map(|name| session.column("here", 1, name).ty),
        ["read_only image2d_t", "sampler_t"]
    );
    let request = lanewise_debugger::BufferRequest { name: "result".into(), ..Default::default() };
    assert_eq!(json!(session.debugger.buffer(&session, &request).unwrap().values), json!([0.0, 2.0, 0.0, 0.0]));

    let source =
        "__global__ void look(cudaTextureObject_t field, float *out) {\n*out = tex2D<float>(field, 0, 0); //@ here\n}";
    let launch = "grid = 1\nblock = 1\n[args]\nout = [0]\nfield = { width = 3, height = 2, fill = 1, addressing = ['clamp', 'border'] }";
    Session::new(source, launch).shows("here", &[("field", "3 × 2 r float, unnormalized, clamp and border, nearest")]);
}

#[test]
fn wide_and_narrow_numbers_strings_functions_and_virtual_bases() {
    let source = r#"#include <cuda_fp8.h>
    struct Base { int x; };
    struct Left : virtual Base { int y; };
    struct Whole : Left { long long z[2]; };
    __device__ int twice(int n) { return 2 * n; }
    __global__ void look(int *out, const char *bytes) {
        __int128 wide = -((__int128)1 << 100) + *out, small = -3;
        unsigned __int128 most = ~(unsigned __int128)0;
        __nv_fp8_e4m3 fine(-448.0f), tiny(0.001953125f);
        __nv_fp8_e5m2 coarse(1.5f);
        const char *greeting = "hi\n";
        int (*function)(int) = twice;
        Whole whole;
        whole.x = 1, whole.y = 2, whole.z[0] = whole.z[1] = 3;
        Left *part = &whole;
        *out = function(part->x); //@ here
    }"#;
    let session = Session::new(source, "grid = 1\nblock = 1\n[args]\nout = [1]\nbytes = [104, 105]");
    let expected = [
        ("wide", "-1267650600228229401496703205375"),
        ("most", "340282366920938463463374607431768211455"),
        ("fine", "-448.0"),
        ("tiny", "0.001953125"),
        ("coarse", "1.5"),
        ("*part", "{y = 2, Base = <a value of type virtual Base cannot be shown>}"),
    ];
    session.shows("here", &expected);
    assert_eq!(session.values("here", "small"), json!([-3]));
    for (name, rest) in [("greeting", Some(r#""hi\n""#)), ("function", Some("<twice>")), ("bytes", None)] {
        assert_eq!(session.column("here", 1, name).texts[0].split_once(' ').map(|parts| parts.1), rest);
    }
}

#[test]
fn template_parameters_macros_and_grid_constants() {
    let source = "#define AT(row, column) \\\n ((row) * N + (column))
    __device__ int N = 1000;
    enum class Mode { Fast, Exact };
    struct Tune { int shift; float taps[2]; };
    template <typename T, unsigned N, bool Flip, Mode M> __global__ void look(const __grid_constant__ Tune tune, T *out) {
        Mode other = Mode::Fast;
        out[AT(0, 1)] = tune.taps[threadIdx.x] + ::N; //@ here
    }
    template __global__ void look<short, 3, true, Mode::Exact>(const __grid_constant__ Tune, short *);";
    let launch = "grid = 1\nblock = 2\n[args]\ntune = { shift = 4, taps = [5, 6] }\nout = { len = 9, iota = 0 }";
    let session = Session::new(source, launch);
    let expected = [
        ("N", "3"),
        ("::N", "1000"),
        ("Flip and not (N - 4 < 0)", "true"),
        ("M", "Exact (1)"),
        ("sizeof(T) + (T)65537", "3"),
        ("out[AT(1 + 1, min(AT(0, 2), 9))]", "8"),
        ("AT(1)", "the macro is `AT(row, column)`"),
        ("out[4]@3", "[4, 5, 6]"),
        ("clamp(tune.shift, 0, 2)", "2"),
        ("tune", "{shift = 4, taps = [5.0, 6.0]}"),
    ];
    session.shows("here", &expected);
    assert_eq!(session.count(session.line("here"), "tune.taps[threadIdx.x] == AT(2, 0)").unwrap().threads, 1);

    let source = "kernel void look(float4 v, global float4 *out) {\n*out = v; //@ here\n}";
    let session = Session::new(source, "global = 1\n[args]\nv = [1.5, -2.5, 3, 4]\nout = { len = 1 }");
    session.shows(
        "here",
        &[
            ("convert_int4(v)", "(1, -2, 3, 4)"),
            ("any(v < 0)", "1"),
            ("all(v > 0)", "0"),
            ("((global float *)out + 4 == (global float *)(out + 1)) + M_PI_F", "4.141593"),
        ],
    );
}

#[test]
fn structured_bindings_and_classes_passed_by_value() {
    let source = "struct Pair { int q; float r; };
    struct Counted { int v; __device__ Counted(int v) : v(v) {} __device__ Counted(const Counted &o) : v(o.v + 100) {} };
    __device__ int take(Counted copy, Counted *original) {
        return copy.v + original->v; //@ callee
    }
    __global__ void look(Pair *pairs, int q, int left) {
        {
            auto [q, r] = Pair{7, 0.5f};
            const auto &[first, second] = pairs[1];
            int both[2] = {1, 2};
            auto [left, right] = both;
            Counted own(3);
            pairs[0].q = first + take(own, &own) + q + left; //@ here
            pairs[0].r = second + r; //@ next
        }
    }";
    let launch = "grid = 1\nblock = 1\n[args]\nq = 1\nleft = 9\npairs = { len = 2, fill = { q = 4, r = 2.5 } }";
    let session = Session::new(source, launch);
    let expected =
        [("q", "7"), ("r", "0.5"), ("first + second", "6.5"), ("left", "a value of type auto cannot be shown")];
    session.shows("here", &expected);
    session.shows("callee", &[("copy", "{v = 103}"), ("original->v", "3")]);
    let here = session.locate(session.line("here"), 1, 0);
    assert_eq!(session.step(&here, StepAction::Over, &[]).line, session.line("next"));
    assert_eq!(session.count(session.line("next"), "q == 7 && second == 2.5").unwrap().threads, 1);
}
