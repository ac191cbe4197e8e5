//! What a kernel may ask of the graph that it runs in. A replay is in none, so such a call does nothing there.

use std::sync::LazyLock;

use regex::Regex;

static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.extern( \.func cudaGraphSetConditional\s*\([^)]*\))\s*;").expect("a valid pattern")
});

pub(crate) fn defined(ptx: String) -> String {
    if DECLARATION.is_match(&ptx) { DECLARATION.replace(&ptx, ".weak$1\n{\n\tret;\n}").into_owned() } else { ptx }
}
