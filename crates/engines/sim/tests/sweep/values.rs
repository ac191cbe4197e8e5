//! Seeded operands: the edges of each type first, then values near one another, then any bits at all.

pub struct Random(pub u64);

impl Random {
    /// SplitMix64, written out so that no update of a library changes the recorded results.
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }
}

pub const N_EDGES: u64 = 32;

pub fn bits_of(ty: &str) -> u32 {
    match ty {
        "pred" => 1,
        "count" | "tf32" => 32,
        "e4m3" | "e5m2" => 8,
        _ => match ty.strip_suffix("x2") {
            Some(element) => 2 * bits_of(element),
            None => ty.trim_start_matches(char::is_alphabetic).parse().unwrap(),
        },
    }
}

/// The bits of a float type's fraction.
pub fn fraction_of(ty: &str) -> Option<u32> {
    let fractions = [("f64", 52), ("f32", 23), ("tf32", 23), ("f16", 10), ("bf16", 7), ("e4m3", 3), ("e5m2", 2)];
    fractions.into_iter().find(|&(float, _)| float == ty).map(|(_, bits)| bits)
}

fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

pub fn edge(ty: &str, index: u64) -> u64 {
    if let Some(element) = ty.strip_suffix("x2") {
        return edge(element, index) | edge(element, (7 * index + 3) % N_EDGES) << bits_of(element);
    }
    let bits = bits_of(ty);
    let at = (index / 2) as usize;
    let sign = 1 << (bits - 1);
    let is_negative = index % 2 == 1;
    let Some(fraction) = fraction_of(ty) else {
        let magnitudes = [0, 1, 2, 7, 15, 16, 31, 32, 33, 63, 64, 255, 256, 0x7fff, 0x5a5a_5a5a_1234_5678, sign - 1];
        return if is_negative { !magnitudes[at] } else { magnitudes[at] } & ones(bits);
    };
    let unit = 1 << fraction;
    let one = sign / 2 - unit;
    let infinity = sign - unit;
    let power = |exponent: u64| (one + exponent * unit).min(infinity - unit);
    let small = [0, 1, unit - 1, unit, one - unit, one - 1, one, one + 1, one + unit / 2, one + unit + unit / 4];
    let large = [power(31), power(63), infinity - 1, infinity, infinity + 1, infinity + unit / 2 + unit / 4];
    [&small[..], &large].concat()[at] | if is_negative { sign } else { 0 }
}

/// A float within `spread` binades of one, or an integer of any length.
pub fn ordinary(ty: &str, spread: u64, random: &mut Random) -> u64 {
    if let Some(element) = ty.strip_suffix("x2") {
        return ordinary(element, spread, random) | ordinary(element, spread, random) << bits_of(element);
    }
    let bits = bits_of(ty);
    match fraction_of(ty) {
        _ if ty == "count" => random.below(34),
        Some(fraction) => {
            let bias = ones(bits - fraction - 2);
            let exponent = bias + random.below(2 * spread.min(bias) + 1) - spread.min(bias);
            // A short fraction makes ties likely.
            let cut = if random.below(3) == 0 { random.below(fraction.into()) } else { 0 };
            random.next() >> cut << cut & (1 << (bits - 1) | ones(fraction)) | exponent << fraction
        }
        None => (random.next() as i64 >> (64 - bits) >> random.below(bits.into())) as u64 & ones(bits),
    }
}

/// The first threads have every pair of edges in their first two operands.
pub fn operand(ty: &str, position: usize, thread: u64, random: &mut Random) -> u64 {
    match (thread / (N_EDGES * N_EDGES / 4), position) {
        (0..4, 0) => edge(ty, thread % N_EDGES),
        (0..4, 1) => edge(ty, thread / N_EDGES),
        (0..4, _) => edge(ty, random.below(N_EDGES)),
        (4, _) => ordinary(ty, 2, random),
        (5 | 6, _) => ordinary(ty, 30, random),
        _ if ty == "count" => random.below(70),
        _ => random.next() & ones(bits_of(ty)),
    }
}

/// Combinations of words, one from each `|`-separated group in braces: `a{|.b}` gives `a` and `a.b`.
pub fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (choices, after) = rest.split_once('}').unwrap();
    choices.split('|').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}
