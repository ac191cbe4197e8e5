//! Writes a random race-free kernel twice, line for line: as CUDA, and as host C++ that logs every arrival at a line.
//! Its threads exchange values through every kind of sync, and all its functions use the same few names.

use rand::prelude::*;

pub const N_THREADS: u32 = 64;
pub const N_BLOCKS: u32 = 2;

/// Each orders the whole block. On the host they are all one barrier.
const BARRIERS: &[&str] = &[
    "__syncthreads();",
    "__syncthreads_count(t & 1);",
    r#"asm volatile("bar.sync 2, 64;" ::: "memory");"#,
    "__threadfence_block(); atomicAdd(&passed, 1); for (++n_passes; atomicAdd(&passed, 0) < 64 * n_passes;) {} __threadfence_block();",
    "gate.arrive_and_wait();",
];

#[derive(Default)]
pub struct Line {
    pub cuda: String,
    pub host: String,
    /// For a plain assignment, what it assigns and the variables that it reads.
    pub assigns: Option<(String, Vec<String>)>,
}

pub struct Generator {
    random: StdRng,
    pub lines: Vec<Line>,
    function: &'static str,
    assignable: Vec<&'static str>,
    /// Also with a value, but not to be assigned.
    readable: Vec<&'static str>,
    /// Calls that may be made here, with `$` for an argument.
    calls: Vec<&'static str>,
}

impl Generator {
    pub fn program(seed: u64) -> Vec<Line> {
        let random = StdRng::seed_from_u64(seed);
        let mut generator = Self {
            random,
            lines: Vec::new(),
            function: "",
            assignable: Vec::new(),
            readable: Vec::new(),
            calls: Vec::new(),
        };
        // Its header takes seconds to compile, so only some kernels have a `cuda::barrier`.
        let barriers = &BARRIERS[..BARRIERS.len() - usize::from(seed % 4 != 3)];
        generator.helpers(barriers.len() == BARRIERS.len());
        generator.kernel(barriers);
        generator.lines
    }

    fn log(&self) -> String {
        let mut names: Vec<_> = self.assignable.iter().chain(&self.readable).collect();
        names.sort();
        names.dedup();
        let values: String = names.iter().map(|name| format!(", {{\"{name}\", {name}}}")).collect();
        format!("arrive({}, \"{}\", {{{}}})", self.lines.len() + 1, self.function, &values[2..])
    }

    fn both(&mut self, cuda: &str, host: &str) {
        self.lines.push(Line { cuda: cuda.into(), host: host.into(), assigns: None });
    }

    fn plain(&mut self, text: &str) {
        self.both(text, text);
    }

    fn statement(&mut self, text: &str) {
        self.both(text, &format!("{}; {text}", self.log()));
    }

    fn leaf(&mut self) -> String {
        self.assignable.iter().chain(&self.readable).choose(&mut self.random).unwrap().to_string()
    }

    fn open(&mut self, function: &'static str, header: &str) {
        self.function = function;
        self.both(header, &format!("{header} Frame frame;"));
    }

    fn assign(&mut self) {
        let target = self.assignable.choose(&mut self.random).unwrap().to_string();
        let first = self.leaf();
        let second = self.leaf();
        let factor = self.random.random_range(1..40) * 2 + 1;
        let value = match self.random.random_range(0..3) {
            0 => format!("MIX({first}, {second})"),
            _ => format!("{first} * {factor}u + {second}"),
        };
        self.statement(&format!("{target} = {value};"));
        self.lines.last_mut().unwrap().assigns = Some((target, vec![first, second]));
    }

    fn block(&mut self, depth: u32) {
        for _ in 0..self.random.random_range(1..4) {
            let leaf = self.leaf();
            let target = *self.assignable.choose(&mut self.random).unwrap();
            match self.random.random_range(0..if depth == 0 { 4 } else { 8 }) {
                2 | 3 if !self.calls.is_empty() => {
                    let call = self.calls.choose(&mut self.random).unwrap().replace('$', &leaf);
                    self.statement(&format!("{target} = {call};"));
                }
                0..4 => self.assign(),
                4..7 => {
                    self.statement(&format!("if ({leaf} / 2 % 3 == 0) {{"));
                    self.block(depth - 1);
                    self.plain("} else {");
                    self.block(depth - 1);
                    self.plain("}");
                }
                _ => {
                    // An inner loop's counter hides an outer one's.
                    let bound = if leaf == "k" { "2".to_owned() } else { format!("{leaf} % 3") };
                    let first = self.readable.contains(&"k").then(|| self.log().replace(", {\"k\", k}", ""));
                    let first = first.unwrap_or(self.log());
                    self.readable.push("k");
                    let header =
                        |before: &str, again: &str| format!("{before}for (unsigned k = 0; k < {bound}; {again}++k) {{");
                    self.both(&header("", ""), &header(&format!("{first}; "), &format!("{}, ", self.log())));
                    self.block(depth - 1);
                    self.readable.pop();
                    self.plain("}");
                }
            }
        }
    }

    fn body(&mut self, readable: &[&'static str], depth: u32) {
        self.assignable = vec!["a"];
        self.readable = readable.to_vec();
        self.statement("unsigned b = a ^ 21;");
        self.assignable.push("b");
        self.block(depth);
    }

    fn close(&mut self, brace: &str) {
        self.statement("return a + b;");
        self.plain(brace);
    }

    fn helpers(&mut self, has_gate: bool) {
        self.both(if has_gate { "#include <cuda/barrier>" } else { "" }, "");
        self.plain("#define MIX(x, y) ((x) * 5u + (y))");
        self.plain("struct Pair { unsigned first, second;");
        self.open("weigh", "__device__ unsigned weigh(unsigned a) const {");
        self.body(&["first", "this->second"], 1);
        self.close("} };");
        self.open("fold", "__device__ unsigned fold(unsigned a, unsigned n) {");
        self.body(&["n"], 0);
        self.statement("if (n > 0) {");
        self.statement("b = fold(a + b, n - 1);");
        self.plain("}");
        self.close("}");
        self.calls.push("fold($, $ % 3)");
        self.open("scale", "template <unsigned N> __device__ __forceinline__ unsigned scale(unsigned a) {");
        self.body(&[], 1);
        self.statement("a *= N;");
        self.close("}");
        self.calls.push("scale<3>($)");
        for (function, call) in [("left", "left($)"), ("right", "right($)")] {
            self.open(function, &format!("__device__ unsigned {function}(unsigned a) {{"));
            self.body(&[], 1);
            self.close("}");
            self.calls.push(call);
        }
    }

    fn exchange(&mut self, barriers: &[&str]) {
        let leaf = self.assignable.choose(&mut self.random).unwrap().to_string();
        let (sync, statements, shared): (_, _, &[_]) = match self.random.random_range(0..4) {
            0 => return self.statement(&format!("b = __shfl_xor_sync(~0u, {leaf}, 5);")),
            1 => (&["__syncwarp();"][..], vec![format!("lanes[t] = {leaf};")], &["lanes[t^9]"]),
            _ => {
                let statements = vec![format!("board[t] = {leaf};"), format!("atomicAdd(&total, {leaf});")];
                (barriers, statements, &["board[63-t]", "board[7]", "total"])
            }
        };
        let meet = |generator: &mut Self| {
            let sync = sync.choose(&mut generator.random).unwrap();
            generator.both(sync, &format!("{}; meet();", generator.log()));
        };
        meet(self);
        self.readable.retain(|name| !shared.contains(name));
        statements.iter().for_each(|statement| self.statement(statement));
        meet(self);
        self.readable.extend(shared);
    }

    fn kernel(&mut self, barriers: &[&str]) {
        self.open("kernel", "__global__ void kernel(unsigned *out, unsigned seed) {");
        self.plain("__shared__ unsigned board[64], lanes[64], total, passed;");
        self.assignable = Vec::new();
        self.readable = vec!["seed"];
        self.statement("unsigned t = threadIdx.x, a = seed + t * (blockIdx.x + 1), b = t / 4, n_passes = 0;");
        self.assignable = vec!["a", "b"];
        self.readable.push("t");
        let gate = "__shared__ cuda::barrier<cuda::thread_scope_block> gate; if (t == 0) init(&gate, 64);";
        let start = "if (t == 0) total = passed = 0; __syncthreads();";
        let gate = if barriers.len() == BARRIERS.len() { gate } else { "" };
        self.both(&format!("{gate} {start}"), &format!("{}; if (t == 0) total = 0; meet();", self.log()));
        self.statement("Pair pair = {a, 3}; unsigned row[2] = {t, b}; row[t & 1] += 1;");
        self.assignable.extend(["pair.first", "pair.second", "row[0]", "row[1]"]);

        let assignable = self.assignable.clone();
        let readable = self.readable.clone();
        let header = "auto mixer = [&, t](unsigned a) {";
        self.both(header, &format!("{header} Frame frame;"));
        self.function = "mixer";
        self.body(&["t", "pair.first"], 1);
        self.statement("a += t + pair.first;");
        self.close("};");
        self.function = "kernel";
        self.assignable = assignable;
        self.readable = readable;
        self.calls.extend(["mixer($)", "pair.weigh($)"]);
        for _ in 0..4 {
            self.block(2);
            self.exchange(barriers);
        }
        self.statement("out[blockIdx.x * 64 + t] = a;");
        self.plain("}");
    }
}
