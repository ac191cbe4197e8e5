//! nvcc's back end takes quadratic time over straight code whose variables are in memory: a minute for 10,000
//! statements. So a long run of statements is broken up with empty loops, which belong to no line.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::sources::files::as_shown;
use crate::text::outline::Outline;

/// No source has this many lines.
pub(crate) const NO_LINE: u32 = (1 << 24) - 1;
/// A shorter block costs nothing that anyone would notice.
const MIN_STATEMENTS: usize = 1000;
const STATEMENTS_BETWEEN_BREAKS: usize = 200;

pub(super) fn broken_up(source: &[u8]) -> Cow<'_, [u8]> {
    // Line numbers could not be put back in a file that sets its own.
    if memchr::memchr_iter(b';', source).count() < MIN_STATEMENTS || memchr::memmem::find(source, b"#line").is_some() {
        return source.into();
    }
    let text = as_shown(source);
    let outline = Outline::of(&text);
    let gaps = outline.gaps();
    let mut sizes: HashMap<usize, usize> = HashMap::new();
    gaps.iter().for_each(|gap| *sizes.entry(gap.block).or_default() += 1);

    let mut broken = String::new();
    let mut copied_to = 0;
    let mut since_break: HashMap<usize, usize> = HashMap::new();
    for gap in gaps.iter().filter(|gap| sizes[&gap.block] >= MIN_STATEMENTS) {
        let count = since_break.entry(gap.block).or_default();
        *count += 1;
        let [last, next] = [gap.next - 1, gap.next].map(|at| outline.tokens[at]);
        if *count > STATEMENTS_BETWEEN_BREAKS && !last.is_directive && last.line < next.line {
            broken += &text[std::mem::replace(&mut copied_to, last.end())..last.end()];
            broken += &format!("\n#line {NO_LINE}\ndo {{}} while (0);\n#line {}\n", last.line);
            *count = 0;
        }
    }
    if broken.is_empty() { source.into() } else { (broken + &text[copied_to..]).into_bytes().into() }
}

/// Gives the breaks line 0, as compilers do their own code.
pub(super) fn without_their_line(ptx: String) -> String {
    let line = format!(" {NO_LINE} ");
    let is_break = |text: &str| text.trim_start().starts_with(".loc") && text.contains(&line);
    if !ptx.lines().any(is_break) {
        return ptx;
    }
    ptx.split_inclusive('\n')
        .map(|text| if is_break(text) { text.replace(&line, " 0 ") } else { text.into() })
        .collect()
}
