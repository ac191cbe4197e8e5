//! Asks for the values of CUDA kernels' default arguments, of which the debug information has no trace.

use lanewise_program::{Language, Program};
use lanewise_symbols::{Kernel, Symbols, plain_name};

use super::probe::{Asked, Probe, Reply};
use crate::text::outline::Outline;
use crate::text::tokens::Token;

pub(super) struct DefaultArgument {
    pub probe: Probe,
    kernel: Kernel,
    position: usize,
}

/// For each parameter in a list, the text after its `=`. `tokens` begin just inside the list.
fn defaults_in(tokens: &[Token]) -> Vec<Option<String>> {
    let mut defaults: Vec<Option<String>> = vec![None];
    let mut depth = 0;
    // Before a default, angle brackets belong to a type. In one they may as well compare.
    let mut n_angles = 0;
    let mut last_end = 0;
    for token in tokens.iter().filter(|token| !token.is_directive) {
        let Some(current) = defaults.last_mut() else { break };
        let space = if std::mem::replace(&mut last_end, token.end()) == token.start { "" } else { " " };
        depth += i32::from("([{".contains(token.text)) - i32::from(")]}".contains(token.text));
        match (token.text, current) {
            _ if depth < 0 => break,
            (",", _) if depth == 0 && n_angles == 0 => defaults.push(None),
            ("=", current @ None) if depth == 0 => *current = Some(String::new()),
            (_, Some(text)) => text.extend([space, token.text]),
            ("<", None) if depth == 0 => n_angles += 1,
            (">", None) if depth == 0 => n_angles -= 1,
            _ => {}
        }
    }
    defaults
}

/// The defaults may be on the definition or on an earlier declaration. That of an overload has as many parameters only
/// by chance, so a declaration counts only where the name has one definition.
fn defaults_of(kernel: &Kernel, symbols: &Symbols, outlines: &[(usize, Outline)]) -> Option<Vec<Option<String>>> {
    let name = plain_name(&kernel.name);
    let defined = kernel.declared?;
    let mut namesakes = symbols.kernels.iter().filter(|other| plain_name(&other.name) == name);
    let is_overloaded = namesakes.any(|other| other.declared != kernel.declared);
    outlines.iter().find_map(|(file, Outline { tokens, .. })| {
        let is_definition = |token: &Token| *file == defined.file.0 as usize && token.line == defined.number;
        let mut lists = (1..tokens.len()).filter(|&at| {
            let heading = tokens[..at].iter().rev().map(|token| token.text);
            tokens[at].text == "("
                && tokens[at - 1].text == name
                && (is_definition(&tokens[at - 1])
                    || !is_overloaded
                        && heading.take_while(|text| !";{}".contains(text)).any(|text| text == "__global__"))
        });
        lists.find_map(|at| {
            let defaults = defaults_in(&tokens[at + 1..]);
            (defaults.len() == kernel.parameters.len() && defaults.iter().any(Option::is_some)).then_some(defaults)
        })
    })
}

pub(super) fn probes(program: &Program, symbols: &Symbols) -> Vec<DefaultArgument> {
    let files = program.files.iter().enumerate().filter(|(_, file)| file.is_user && program.language == Language::Cuda);
    let texts = files.filter_map(|(index, file)| Some((index, file.text.as_deref()?)));
    let outlines: Vec<_> =
        texts.filter(|(_, text)| text.contains("__global__")).map(|(index, text)| (index, Outline::of(text))).collect();
    let mut arguments = Vec::new();
    for kernel in symbols.own_kernels() {
        let (Some(line), Some(defaults)) = (kernel.declared, defaults_of(kernel, symbols, &outlines)) else { continue };
        for (position, (parameter, default)) in kernel.parameters.iter().zip(defaults).enumerate() {
            let Some(text) = default else { continue };
            let converted = format!("(decltype({}))({text})", parameter.name);
            // Of all pointers, only a null one has a value before the program runs.
            let value = if parameter.ty.pointee().is_some() { format!("{converted} != nullptr") } else { converted };
            let probe = Probe { line, asked: Asked::Value(value) };
            arguments.push(DefaultArgument { probe, kernel: kernel.clone(), position });
        }
    }
    arguments
}

impl DefaultArgument {
    pub fn value_in(&self, reply: &Reply) -> Option<((String, u32), u64)> {
        let is_pointer = self.kernel.parameters[self.position].ty.pointee().is_some();
        let is_number = reply.ty.scalar().is_some() && (!is_pointer || reply.bits == 0);
        (is_number && reply.function == self.kernel.name)
            .then(|| ((self.kernel.symbol.clone(), self.position as u32), reply.bits))
    }
}
