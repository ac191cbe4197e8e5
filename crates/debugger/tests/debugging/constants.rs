//! Constants come from the source's text, so each is held to the value that the compiler gave it.

use crate::kit::Session;

const SOURCE: &str = r#"
#define WIDE 64
constexpr int N = 1, TWO = N << 1, HALF = WIDE >> 1;
constexpr long BRACED{5};
__device__ int shadowed = 900;
enum { FIRST, SECOND, TENTH = 10, ELEVENTH, TOP = 0x80000000 };
namespace app { constexpr float GAIN = 1.5f; const int N = 2; namespace detail { const int DEEP = N * 10; } }
namespace { constexpr char BRACE = '{'; constexpr int HIDDEN = 8; }
struct Config { static constexpr int N = 3; static const unsigned HALO = N + 1; enum class Kind { Low = 4, High }; };
using Chosen = Config;
template <int Rows, int N> struct Shape { static constexpr int AREA = Rows * N; enum { PAD = AREA % 5 }; };
template <typename T> struct Traits { static constexpr int BITS = 1; };
template <> struct Traits<float> { static constexpr int BITS = 32; };
#ifdef __CUDA_ARCH__
constexpr int SIDE = 1;
#else
constexpr int SIDE = 2;
#endif
struct Tile { static constexpr int N = 4, shadowed = 5; __device__ void fill(int *out); };
__device__ void Tile::fill(int *out) {
    CHECK(N) CHECK(shadowed) CHECK(::N) CHECK(::shadowed) CHECK(TWO) CHECK(Config::N)
}
struct Heir : Tile {
    __device__ void more(int *out) {
        DOUBT(N) DOUBT(shadowed) CHECK(HALF)
    }
};
template <typename T, int M> struct Partial;
template <int N> struct Partial<float, N> {
    __device__ void run(int *out) {
        DOUBT(N)
    }
};
namespace app {
__device__ void inner(int *out) {
    CHECK(N) CHECK(detail::DEEP) CHECK(GAIN * 2)
}
}
__device__ void locals(int *out) {
    CHECK(N)
    {
        enum { N = 6, NEXT };
        using Config = Tile;
        static constexpr int TWO = 7;
        constexpr int HALF = NEXT + TWO;
        const int WIDTH = 16;
        auto lambda = [out] {
            CHECK(HALF) CHECK(WIDTH)
        };
        CHECK(N) CHECK(NEXT) CHECK(TWO) CHECK(Config::N)
        lambda();
    }
    using app::N;
    CHECK(N) CHECK(TWO)
}
template <typename S, typename T> __global__ void look(T *out) {
    CHECK(N) CHECK(HALF) CHECK(BRACED) CHECK(SECOND) CHECK(ELEVENTH) CHECK(TOP > 0) CHECK(HIDDEN) CHECK(app::N)
    CHECK(Config::HALO) CHECK(Chosen::N) CHECK((int)Config::Kind::High) CHECK(S::AREA) CHECK(S::PAD) DOUBT(SIDE)
    using Mine = Traits<float>;
    DOUBT(Mine::BITS)
    Tile().fill(out), Heir().more(out), Partial<float, 9>().run(out), app::inner(out), locals(out);
}
template __global__ void look<Shape<3, 4>, int>(int *);
"#;

/// `CHECK` must show what the kernel stores, and `DOUBT` that or no value.
#[test]
fn a_constant_has_the_compilers_value_or_none() {
    let (mut source, mut probes) = (String::new(), Vec::new());
    for line in SOURCE.lines() {
        let marked = line.trim().split_inclusive(") ").filter(|_| line.contains("CHECK(") || line.contains("DOUBT("));
        let before = probes.len();
        for (mark, expression) in marked.map(|part| part.trim().split_at(5)) {
            source += &format!("out[{0}] = {expression}; //@ p{0}.\n", probes.len());
            probes.push((mark == "CHECK", expression));
        }
        if probes.len() == before {
            source += &format!("{line}\n");
        }
    }
    let session = Session::new(&source, "grid = 1\nblock = 1\n[args]\nout = { len = 64, fill = -1 }");
    let request = lanewise_debugger::BufferRequest { name: "out".into(), count: Some(64), ..Default::default() };
    let stored = session.debugger.buffer(&session, &request).unwrap().values;
    let mut wrong = Vec::new();
    for (index, (is_required, expression)) in probes.into_iter().enumerate() {
        let column = session.column(&format!("p{index}."), 1, &format!("(int){expression}"));
        if column.values[0] != stored[index] && (is_required || !column.values[0].is_null()) {
            wrong.push(format!("{index}, {expression}: {} for {}", column.texts[0], stored[index]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn constants_that_each_use_the_last_two_are_worked_out_once() {
    let chain = (2..15).map(|n| format!("constexpr int F{n} = F{} + F{};\n", n - 1, n - 2)).collect::<String>();
    let source =
        format!("constexpr int F0 = 0, F1 = 1;\n{chain}__global__ void look(int *out) {{\n*out = 1; //@ here\n}}");
    let session = Session::new(&source, "grid = 1\nblock = 2\n[args]\nout = [0]");
    session.shows("here", &[("F14", "377")]);
    assert_eq!(session.count(session.line("here"), "threadIdx.x == F14 - 376").unwrap().threads, 1);
}
