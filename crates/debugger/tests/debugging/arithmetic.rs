//! An expression means what its language says: each is compiled into a kernel, and held to what that stores.

use crate::kit::Session;

/// `expressions` are parted by semicolons. Each is also tried as a breakpoint's condition.
fn agree(opening: &str, shape: &str, expressions: &str) {
    let expressions: Vec<&str> = expressions.split(';').map(str::trim).collect();
    let stores =
        expressions.iter().enumerate().map(|(index, expression)| format!("out[{index}] = (double)({expression});\n"));
    let source = format!("{opening}\n{}out[199] = 0; //@ here\n}}", stores.collect::<String>());
    let session = Session::new(&source, &format!("{shape}\n[args]\nout = {{ len = 200 }}\nin = [0, 1, 2, 3, 4, 5]"));
    let mut wrong = Vec::new();
    for (index, expression) in expressions.iter().enumerate() {
        let cast = format!("(double)({expression})");
        let stored = format!("out[{index}]");
        let [shown, expected] = [&cast, &stored].map(|text| session.column("here", 1, text).texts.remove(0));
        if shown != expected {
            wrong.push(format!("{expression}: {shown}, and the kernel has {expected}"));
        } else if session.count(session.line("here"), &format!("{cast} == {stored}")).unwrap().threads != 1 {
            wrong.push(format!("{expression} is not {expected} in a condition"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn cuda() {
    let opening = "#include <cstdint>
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    enum Plain { FIVE = 5 }; enum Wide : unsigned { ONE = 1 }; enum class Flags : std::uint8_t { Low = 1 };
    struct Bits { unsigned a : 3; int b : 5; unsigned c : 32; unsigned long long d : 20, e : 32, f : 40; };
    struct First { int a; }; struct Second { int b; }; struct Both : First, Second { int c; };
    __global__ void look(double *out, const int *in) {
        int zero = in[0], one = in[1], m = zero - 7;
        unsigned u = 3 + zero; char c = zero - 2; unsigned char uc = 200 + zero; long long ll = zero - 5; bool t = one;
        float f = 0.1f + zero, minus_zero = -0.0f * one, nan = zero / (float)zero; double d = 0.1 + zero;
        __half h = f, h2 = 33 * f; __nv_bfloat16 bf = 11 * f;
        Plain e = FIVE; Wide wide = ONE; Flags flags = Flags(uc); Bits bits = {5, -3, 7, 9, 11, 13};
        Both both; both.a = 1, both.b = 2, both.c = 3;
        Both *whole = &both, *none = nullptr; Second *part = &both;
        int grid[2][3] = {{1, 2, 3}, {4, 5, 6}}; const int *q = in + 5;";
    let expressions = "m / 2; m % 3; m / u; m < u; m >> 1; u - 4; c * uc; uc << 24; -uc; ~uc; ll * u; t + t; ~t; e - 6; wide - 2; (int)flags;
        f * f + f; f + d; f == 0.1; 1 / minus_zero; nan != nan; !nan; min(nan, f); min(m, u); 1 / fminf(0.0f, minus_zero);
        1 / fmaxf(minus_zero, 0.0f); fminf(d, 1); fmax(m, one) / 2; abs(c); fabsf(d); sqrtf(d); sqrt(2 * one); floorf(d * 1e9);
        (float)(h * h2); (float)(h + h2); (float)(h / h2); (float)(bf * bf); h < h2; (float)-h;
        bits.a - 6; ~bits.a; bits.b * 2; bits.c - 8; bits.d - 10; bits.e - 12; bits.f - 14;
        ((Second *)whole)->b; static_cast<Both *>(part)->c; reinterpret_cast<Second *>(whole)->b; ((Second *)&both)->b;
        (Second *)none == nullptr; part == whole; &both != part; **grid; sizeof grid[0]; sizeof(c + c); in - q; q[-1]; t ? m : u; t ? f : m;
        0x80000000 + m; 2147483648 + m; __popc(m); __popc(ll); __popcll(m); one << 2 + one; threadIdx.x - 1";
    agree(opening, "grid = 1\nblock = 1", expressions);
}

#[test]
fn opencl() {
    let opening = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    constant int TABLE[2] = {6, 7};
    kernel void look(global double *out, global const int *in) {
        int zero = in[0], one = in[1], m = zero - 7, far = 33 + zero;
        uint u = 3 + zero; char c = zero - 2; uchar uc = 200 + zero; long l = zero - 5;
        float f = 0.1f + zero, nan = zero / (float)zero; half h = f, h2 = 33 * f;
        int4 v = (int4)(1, -2, 3, m); float4 g = (float4)(0.5f, -1.5f, 2.5f, nan); double2 wide = (double2)(f, m);
        uchar4 b = (uchar4)(200, 100, 50, zero); char2 pair = (char2)(-128, 5);
        local int shared[4]; int own[4] = {1, 2, 3, 4}; shared[0] = 8, shared[1] = 9;
        local int *near = shared + 1; int *mine = own + 2; constant int *fixed = TABLE + 1; global const int *given = in + 3;";
    let expressions = "one << far; m >> far; uc << far; l << far + 32; (v << far).y; (b << (uchar4)(9)).x;
        (b + b).x; (-pair).x; (~b).y; (!v).x; (!b).w; (v / 2).w; (g * 2).y; ((int4)(m)).z; ((float4)f).w;
        (v > 0).x; (g == g).w; (b > b.yxzw).x; (v && v).x; sizeof(v > 0); sizeof(b > b); sizeof(wide < wide);
        isnan(g).w; isnan(nan); signbit(g).y; isfinite(wide).x; any(v); all(v); any(m); any(one); all(v < 9);
        (v > 0 ? v : -v).y; (v ? v : v * 2).x; abs(m) - 8; abs(pair).x; abs(v).y - 3; sizeof(min(b, b)); clamp(v, 0, 2).z;
        popcount(c); popcount(l); popcount(pair).x; convert_int4(g).y; fabs(g).y; sqrt(g).z;
        h * h2; h + h2; h * 3; h / h2; h * f; get_global_id(0) - 1; get_work_dim() - 2;
        near - shared; near == &shared[1]; near > shared; *(one ? near : shared); mine - own; fixed - TABLE; given - in; near == 0";
    agree(opening, "global = 1", expressions);
}

#[test]
fn what_the_program_means_otherwise_has_its_meaning_or_none() {
    let source = "struct Base { int x; }; struct Left : virtual Base { int y; };
    __device__ int clamp(int low, int high, int x) { return min(max(x, low), high); }
    __global__ void look(int *out) {
        Left left, *part = &left; Base *base = part;
        *out = clamp(0, 1, part == base); //@ here
    }";
    let session = Session::new(source, "grid = 1\nblock = 1\n[args]\nout = [0]");
    let expected =
        [("clamp(1, 5, -7)", "1"), ("((Base *)part)->x", "cannot cast from `Left`, which has a virtual base")];
    session.shows("here", &expected);
}
