//! Asks the compiler what its debug information leaves out.

mod defaults;
mod enums;
mod inquiry;
pub(crate) mod macros;
mod probe;
mod restrict;
mod routines;

use std::sync::LazyLock;

pub use inquiry::{Inquiry, answer};
use lanewise_program::{Facts, Macros, Program};
use regex::Regex;

use self::probe::{Prober, symbols_of};
use crate::Tool;

/// Gives a program the facts that its types and launches depend on. Most programs need no further compile for them.
/// What the compiler does not answer stays unknown, and spoils nothing else.
pub(crate) fn add(program: &mut Program, macros: Macros, tool: &Tool) {
    let mut facts = Facts { macros, ..Facts::default() };
    if let (Some(symbols), Some(prober)) = (symbols_of(program), Prober::of(program)) {
        facts.restricted_parameters = restrict::parameters(program, &symbols, &facts.macros);
        let signs = enums::probes(program, &symbols);
        let arguments = defaults::probes(program, &symbols);
        let all = signs.iter().chain(arguments.iter().map(|argument| &argument.probe));
        let replies = prober.run(&all.cloned().collect::<Vec<_>>(), tool).unwrap_or_default();
        for reply in replies {
            match reply.probe.checked_sub(signs.len()) {
                None => facts.unsigned_enums.extend(enums::sign_in(&reply)),
                Some(index) => facts.default_arguments.extend(arguments[index].value_in(&reply)),
            }
        }
    }
    program.facts = Some(facts);
}

/// Gives a program of an earlier release the facts of a fresh compile of its sources, if that made the same code.
/// Otherwise the guess at how it was compiled was wrong, and nothing more is asked.
pub fn take_facts(program: &mut Program, fresh: Program) {
    let names = |program: &Program| program.files.iter().map(|file| file.name.clone()).collect::<Vec<_>>();
    let n_sources = fresh.files.iter().filter(|file| file.is_source).count();
    let has_same_sources = names(program).starts_with(&names(&fresh)[..n_sources]);
    if has_same_sources && instructions(&program.ptx).eq(instructions(&fresh.ptx)) {
        program.facts = fresh.facts;
        let stretches = program.facts.iter_mut().map(|facts| &mut facts.macros.stretches);
        stretches.for_each(|stretches| stretches.retain(|stretch| (stretch.file as usize) < n_sources));
    } else {
        program.target = None;
    }
}

/// Without the names that nvcc makes up afresh for each compile.
fn instructions(ptx: &str) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    static INVENTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\w*(?:_INTERNAL_|_GLOBAL__N_)\w*").expect("a valid pattern"));
    let is_instruction = |line: &&str| !line.starts_with(['.', '/']) && line.ends_with(';');
    ptx.lines().map(str::trim).filter(is_instruction).map(|line| INVENTED.replace_all(line, ""))
}
