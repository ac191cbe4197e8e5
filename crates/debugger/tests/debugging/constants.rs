//! Macros, constants and the signs of enumerations, each held to the value that the kernel itself has.

use lanewise_testkit::Case;
use rayon::prelude::*;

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
constexpr int twice(int x) { return 2 * x; }
struct Tile { static constexpr int N = 4, shadowed = 5; __device__ void fill(int *out); };
__device__ void Tile::fill(int *out) {
    CHECK(N) CHECK(shadowed) CHECK(::N) CHECK(::shadowed) CHECK(TWO) CHECK(Config::N)
}
struct Heir : Tile {
    __device__ void more(int *out) {
        CHECK(N) CHECK(shadowed) CHECK(HALF)
    }
};
template <typename T, int M> struct Partial;
template <int N> struct Partial<float, N> {
    __device__ void run(int *out) {
        CHECK(N)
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
    CHECK(Config::HALO) CHECK(Chosen::N) CHECK((int)Config::Kind::High) CHECK(S::AREA) CHECK(S::PAD) CHECK(SIDE)
    using Mine = Traits<float>;
    CHECK(Mine::BITS) CHECK(Traits<T>::BITS) CHECK(twice(HALF)) CHECK(sizeof(S))
    Tile().fill(out), Heir().more(out), Partial<float, 9>().run(out), app::inner(out), locals(out);
}
template __global__ void look<Shape<3, 4>, int>(int *);
"#;

/// Each `CHECK` must show what the kernel stores.
#[test]
fn a_constant_has_the_compilers_value() {
    let mut source = String::new();
    let mut checked = Vec::new();
    for line in SOURCE.lines() {
        for expression in line.split("CHECK").skip(1).map(str::trim) {
            source += &format!("out[{0}] = {expression}; //@ p{0}.\n", checked.len());
            checked.push(expression);
        }
        if !line.contains("CHECK") {
            source += &format!("{line}\n");
        }
    }
    let session = Session::new(&source, "grid = 1\nblock = 1\n[args]\nout = { len = 64, fill = -1 }");
    let request = lanewise_debugger::BufferRequest { name: "out".into(), count: Some(64), ..Default::default() };
    let stored = session.debugger.buffer(&session, &request).unwrap().values;
    let wrong = checked.par_iter().enumerate().filter_map(|(index, expression)| {
        let column = session.column(&format!("p{index}."), 1, &format!("(int){expression}"));
        (column.values[0] != stored[index])
            .then(|| format!("{index}, {expression}: {} for {}", column.texts[0], stored[index]))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), Vec::<String>::new());
}

const ONE_THREAD: &str = "grid = 1\nblock = 1\n[args]\nout = [0]";

#[test]
fn a_macro_means_what_it_did_on_that_line() {
    let source = "
        #if FAST > 1
        #define STEP 2
        #else
        #define STEP 1
        #endif
        #define TWICE(x) (2 * (x))
        __global__ void look(int *out) {
            *out = STEP; //@ first
        #undef STEP
        #define STEP 5
            *out = TWICE(STEP); //@ second
        }";
    let session = Session::new(source, &format!("options = ['-DFAST=3']\n{ONE_THREAD}"));
    session.shows("first", &[("STEP", "2"), ("FAST", "3"), ("__CUDA_ARCH__", "900")]);
    session.shows("second", &[("TWICE(STEP)", "10")]);
}

#[test]
fn each_instantiation_has_its_own_parameters() {
    let source = "
        template <class T, int N> __device__ __forceinline__ T scaled(T x) { return x * N; } //@ scaled
        __global__ void look(int *out) {
            *out = scaled<float, 2>(1.5f) + scaled<unsigned char, 3>(100);
        }";
    let session = Session::new(source, ONE_THREAD);
    let texts = |expression| [1, 2].map(|hit| session.column("scaled", hit, expression).texts.remove(0));
    assert_eq!(texts("N"), ["2", "3"]);
    assert_eq!(texts("(T)(x * N)"), ["3.0", "44"]);
    assert_eq!(session.count(session.line("scaled"), "N == 3 && x == 100").unwrap().threads, 1);
}

#[test]
fn an_enumeration_has_the_sign_of_its_underlying_type() {
    let source = "
        #include <cuda/std/cstddef>
        typedef unsigned char byte;
        namespace ns { enum class Level : byte { Low }; enum class Shift : decltype(short()) { None }; }
        enum Plain { A, B, C };
        enum Wide : unsigned { Zero };
        enum Access { READ = 1, WRITE = 2, RUN = 4, INPUT = READ };
        struct Cell { ns::Shift shift; };
        __global__ void look(int *out) {
            enum class Local : byte { Only };
            int big = 200 + *out, negative = -3 + *out;
            ns::Level level = (ns::Level)big;
            Cell cell = {(ns::Shift)negative};
            Local local = (Local)big, only = Local::Only;
            Plain plain = (Plain)negative, invalid = (Plain)(B | C);
            Wide wide = (Wide)negative;
            Access access = (Access)(READ | RUN);
            cuda::std::byte raw = (cuda::std::byte)big;
            *out = 1; //@ here
        }";
    let session = Session::new(source, ONE_THREAD);
    let signs = [("level", "200"), ("cell.shift", "-3"), ("local", "200"), ("plain", "-3"), ("wide", "4294967293")];
    session.shows("here", &signs);
    session.shows("here", &[("raw", "200"), ("only", "Only (0)"), ("invalid", "3"), ("access", "READ | RUN (5)")]);

    let mut program = lanewise_program::Program::clone(&session.case.program);
    program.facts = None;
    let older = Session::of(Case { program: program.into(), ..session.case }.with_launch(ONE_THREAD));
    older.shows("here", &[("level", "200 or negative: no compiler has told this enumeration's sign")]);
    let reason = older.column("here", 1, "WRITE").texts.remove(0);
    assert!(reason.starts_with("only the compiler can tell what `WRITE` is, and this session is from"), "{reason}");
}

#[test]
fn opencl_has_its_macros_and_enumerators() {
    let source = "
        #ifdef cl_khr_fp64
        #define WIDTH 8
        #endif
        enum { LOW = 1, HIGH = WIDTH * 2 };
        kernel void look(global int *out) {
            *out = HIGH + M_E_F; //@ outer
            {
                enum { HIGH = -7 };
                *out = HIGH; //@ inner
            }
        }";
    let session = Session::new(source, "global = 1\n[args]\nout = [0]");
    session.shows("outer", &[("WIDTH", "8"), ("HIGH", "16"), ("M_E_F", "2.7182817")]);
    session.shows("inner", &[("HIGH", "-7")]);
}
