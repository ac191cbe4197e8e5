//! Formats a kernel's `printf` as the host's C library would, so that every engine prints the same text.
//! Reads the kernel's memory only through the caller, and never trusts the format.

use std::ffi::CString;

/// A format or a `%s` string is cut after this many bytes, and a width or precision is capped at it.
pub const MAX_TEXT_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Formatted {
    pub text: String,
    /// How many conversions took a value, which is what CUDA's `printf` returns.
    pub conversions: u32,
}

/// Takes the two arguments of `vprintf`. `read` gives the byte at a generic address, or `None` where there is none.
pub fn format(format: u64, arguments: u64, read: impl FnMut(u64) -> Option<u8>) -> Formatted {
    let mut memory = Memory { read, arguments, used: 0 };
    let format = memory.string(format);
    let mut rest = &format[..];
    let mut text = Vec::new();
    let mut conversions = 0;
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        text.extend_from_slice(&rest[..percent]);
        let mut after = &rest[percent + 1..];
        if eat(&mut after, "%") {
            text.push(b'%');
        } else if let Some(conversion) = Conversion::parse(&mut after, &mut memory) {
            text.extend(conversion.apply(&mut memory));
            conversions += 1;
        } else {
            text.extend_from_slice(&rest[percent..rest.len() - after.len()]);
        }
        rest = after;
    }
    text.extend_from_slice(rest);
    Formatted { text: String::from_utf8_lossy(&text).into_owned(), conversions }
}

struct Memory<R> {
    read: R,
    arguments: u64,
    used: u64,
}

impl<R: FnMut(u64) -> Option<u8>> Memory<R> {
    fn string(&mut self, address: u64) -> Vec<u8> {
        if address == 0 {
            return b"(null)".to_vec();
        }
        let byte = |index| (self.read)(address.wrapping_add(index)).filter(|&byte| byte != 0);
        (0..MAX_TEXT_BYTES as u64).map_while(byte).collect()
    }

    /// Each argument is aligned to its own size. Bytes that cannot be read are zero.
    fn next(&mut self, bytes: u64) -> u64 {
        self.used = self.used.next_multiple_of(bytes) + bytes;
        let start = self.arguments.wrapping_add(self.used - bytes);
        (0..bytes).rev().fold(0, |bits, at| bits << 8 | u64::from((self.read)(start.wrapping_add(at)).unwrap_or(0)))
    }

    /// A width or precision: digits, or `*` for the next argument.
    fn amount(&mut self, text: &mut &[u8]) -> Option<i64> {
        let amount = if eat(text, "*") { Some(i64::from(self.next(4) as i32)) } else { number(text) };
        amount.map(|amount| amount.clamp(-(MAX_TEXT_BYTES as i64), MAX_TEXT_BYTES as i64))
    }
}

fn eat(text: &mut &[u8], prefix: &str) -> bool {
    text.strip_prefix(prefix.as_bytes()).map(|rest| *text = rest).is_some()
}

fn take_while<'a>(text: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    taken
}

fn number(text: &mut &[u8]) -> Option<i64> {
    let digits = take_while(text, u8::is_ascii_digit);
    let push = |number: i64, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
    (!digits.is_empty()).then(|| digits.iter().fold(0, push))
}

struct Conversion {
    /// From the `%` to the precision, with each `*` filled in.
    prefix: String,
    /// The length of an OpenCL vector.
    lanes: Option<u64>,
    /// What the length modifier says.
    bytes: u64,
    letter: char,
}

impl Conversion {
    fn parse(text: &mut &[u8], memory: &mut Memory<impl FnMut(u64) -> Option<u8>>) -> Option<Self> {
        let mut prefix = format!("%{}", take_while(text, |byte| b"-+ #0".contains(byte)).escape_ascii());
        if let Some(width) = memory.amount(text).filter(|&width| width != 0) {
            prefix += &width.to_string();
        }
        if eat(text, ".")
            && let precision @ 0.. = memory.amount(text).unwrap_or(0)
        {
            prefix += &format!(".{precision}");
        }
        let lanes =
            if eat(text, "v") { Some(number(text).filter(|lanes| (2..=16).contains(lanes))? as u64) } else { None };
        let lengths = [("hh", 1), ("hl", 4), ("h", 2), ("ll", 8), ("l", 8), ("L", 8), ("z", 8), ("j", 8), ("t", 8)];
        let bytes = lengths.into_iter().find(|(length, _)| eat(text, length)).map_or(4, |(_, bytes)| bytes);
        let letter = char::from(*text.split_off_first()?);
        "diouxXcpsfFeEgGaA".contains(letter).then_some(Self { prefix, lanes, bytes, letter })
    }

    fn apply(&self, memory: &mut Memory<impl FnMut(u64) -> Option<u8>>) -> Vec<u8> {
        let Some(lanes) = self.lanes else {
            // C passes a float as a double, and anything narrower than an int as an int.
            let bytes = if "diouxXc".contains(self.letter) { self.bytes.max(4) } else { 8 };
            return self.element(bytes, memory);
        };
        let vector_bytes = lanes.next_power_of_two() * self.bytes;
        memory.used = memory.used.next_multiple_of(vector_bytes);
        let elements: Vec<_> = (0..lanes).map(|_| self.element(self.bytes, memory)).collect();
        memory.used = memory.used.next_multiple_of(vector_bytes);
        elements.join(&b',')
    }

    fn element(&self, stored_bytes: u64, memory: &mut Memory<impl FnMut(u64) -> Option<u8>>) -> Vec<u8> {
        let bits = memory.next(stored_bytes);
        let spare_bits = 64 - 8 * self.bytes;
        let length = if "diouxX".contains(self.letter) { "ll" } else { "" };
        let spec = CString::new(format!("{}{length}{}", self.prefix, self.letter)).expect("no part holds a zero byte");
        // Room for the widest field, or the longest precision after a double's 309 digits.
        let mut text = vec![0u8; MAX_TEXT_BYTES + 512];
        let into = text.as_mut_ptr().cast();
        let room = text.len();
        let spec = spec.as_ptr();
        // SAFETY: `spec` has one conversion and no `*`, and each arm passes the type that its letter takes.
        let written = unsafe {
            match self.letter {
                'd' | 'i' => libc::snprintf(into, room, spec, (bits << spare_bits) as i64 >> spare_bits),
                'o' | 'u' | 'x' | 'X' => libc::snprintf(into, room, spec, bits << spare_bits >> spare_bits),
                'c' => libc::snprintf(into, room, spec, bits as libc::c_int),
                'p' => libc::snprintf(into, room, spec, bits as *const u8),
                's' => {
                    let string = CString::new(memory.string(bits)).expect("a string stops before its zero byte");
                    libc::snprintf(into, room, spec, string.as_ptr())
                }
                _ => libc::snprintf(into, room, spec, float(bits, stored_bytes)),
            }
        };
        text.truncate(usize::try_from(written).unwrap_or(0).min(room - 1));
        text
    }
}

fn float(bits: u64, bytes: u64) -> f64 {
    match bytes {
        2 => half::f16::from_bits(bits as u16).into(),
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

#[cfg(test)]
mod tests {
    const WORD: u64 = 0x3000;

    /// Each argument is its size and its bits.
    fn printed(format: &str, arguments: &[(usize, u64)]) -> String {
        let mut packed = Vec::new();
        for &(bytes, bits) in arguments {
            packed.resize(packed.len().next_multiple_of(bytes), 0);
            packed.extend_from_slice(&bits.to_le_bytes()[..bytes]);
        }
        let pages = [&[], format.as_bytes(), &packed, "café".as_bytes()];
        super::format(0x1000, 0x2000, |at| pages.get(at as usize >> 12)?.get(at as usize & 0xfff).copied()).text
    }

    #[test]
    fn scalars_follow_c() {
        let arguments = [(4, -7i32 as u64), (8, 2.5f64.to_bits()), (4, 0x1ff), (8, u64::MAX), (8, WORD), (4, 33)];
        assert_eq!(printed("%4d|%-6.2f|%#hhx|%lld|%s%c 100%%\n", &arguments), "  -7|2.50  |0xff|-1|café! 100%\n");
        assert_eq!(printed("%*.*e|%p", &[(4, 9), (4, 1), (8, 1250f64.to_bits()), (8, WORD)]), "  1.2e+03|0x3000");
    }

    #[test]
    fn vectors_are_aligned_to_their_whole_size() {
        let float = |value: f32| (4, value.to_bits().into());
        let arguments = [(4, 1), (4, 0), (8, 0), float(0.5), float(1.5), float(2.5), (4, 0), (4, 2)];
        assert_eq!(printed("%d %.1v3hlf %d", &arguments), "1 0.5,1.5,2.5 2");
    }

    #[test]
    fn a_bad_format_is_only_text() {
        assert_eq!(printed("%n %q %s %s %d %", &[(8, 0), (8, 0x9000)]), "%n %q (null)  0 %");
        assert_eq!(printed("%99999999999999999999d", &[(4, 1)]).len(), super::MAX_TEXT_BYTES);
    }
}
