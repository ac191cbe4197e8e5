//! Finds the `restrict` parameters of kernels, which nvcc leaves out of the debug information. A probe would cost most
//! real programs a second compile, so this looks for the keyword itself, through the compiler's own macros.
//! One that a typedef hides is missed, which only leaves a check out.

use std::collections::BTreeSet;

use lanewise_program::{Macros, Program};
use lanewise_symbols::{Kernel, Symbols};

use crate::text::tokens::{Token, tokens};

const KEYWORDS: [&str; 3] = ["restrict", "__restrict", "__restrict__"];
const MAX_MACRO_DEPTH: u32 = 8;

/// The parameter's own qualifier stands just before its name.
fn is_restricted(heading: &[Token], name: &str, expands_to_keyword: &dyn Fn(&Token) -> bool) -> bool {
    let ends_declaration = |window: &&[Token]| window[1].text == name && [",", ")", "="].contains(&window[2].text);
    let declarations: Vec<_> = heading.windows(3).filter(ends_declaration).collect();
    !declarations.is_empty() && declarations.iter().all(|window| expands_to_keyword(&window[0]))
}

fn is_keyword(macros: &Macros, file: u32, line: u32, word: &str, depth: u32) -> bool {
    match macros.at(file, line, word) {
        Some(found) if depth < MAX_MACRO_DEPTH => is_keyword(macros, file, line, found.body.trim(), depth + 1),
        _ => KEYWORDS.contains(&word),
    }
}

fn of_kernel(kernel: &Kernel, file: u32, file_tokens: &[Token], macros: &Macros) -> Vec<u32> {
    let first = file_tokens.partition_point(|token| kernel.declared.is_none_or(|line| token.line < line.number));
    let rest = &file_tokens[first..];
    let heading = &rest[..rest.iter().position(|token| token.text == "{").unwrap_or(0)];
    let expands_to_keyword = |token: &Token| is_keyword(macros, file, token.line, token.text, 0);
    let parameters = (0..).zip(&kernel.parameters);
    let restricted = parameters.filter(|(_, parameter)| is_restricted(heading, &parameter.name, &expands_to_keyword));
    restricted.map(|(position, _)| position).collect()
}

pub(super) fn parameters(program: &Program, symbols: &Symbols, macros: &Macros) -> BTreeSet<(String, u32)> {
    let mut found = BTreeSet::new();
    for (index, file) in (0..).zip(&program.files) {
        let mut kernels =
            symbols.own_kernels().filter(|kernel| kernel.declared.is_some_and(|line| line.file.0 == index)).peekable();
        let Some(text) = file.text.as_deref().filter(|_| kernels.peek().is_some()) else { continue };
        let file_tokens = tokens(text);
        for kernel in kernels {
            let positions = of_kernel(kernel, index, &file_tokens, macros);
            found.extend(positions.into_iter().map(|position| (kernel.symbol.clone(), position)));
        }
    }
    found
}
