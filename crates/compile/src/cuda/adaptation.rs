//! Makes a kernel compile from its file as it stands. It instantiates the template that a launch names, and leaves out
//! the declarations that need a library for the host. Every line stays where it is, and the kernel is never touched.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use lanewise_program::{Language, Program};
use lanewise_ptx::Operand;
use lanewise_symbols::{INSTANTIATED_KERNEL, demangle, plain_name};

use crate::sources::files::as_shown;
use crate::sources::host_libraries::{STAND_IN_NAME, is_in_library};
use crate::sources::includes::included;
use crate::sources::unit::SUPPORT_FOLDER;
use crate::text::outline::{BraceKind, Outline};
use crate::text::tokens::Token;
use crate::{Diagnostic, Error, Unit, diagnostic};

/// Leaving out one declaration can spoil another that uses it.
const MAX_ROUNDS: usize = 12;

pub(crate) struct Adaptation<'a> {
    original: &'a Unit,
    /// The texts that have changed, by name.
    edited: BTreeMap<String, String>,
    is_instantiating: bool,
    /// The headers that have been replaced.
    left_out: BTreeSet<String>,
    /// The errors in device code that has been left out, one of which is to blame if the kernel then fails.
    suspects: Vec<Diagnostic>,
    n_rounds: usize,
}

/// What to leave out of a declaration.
struct Cut {
    tokens: Range<usize>,
    /// Then a `;` takes its place, so that a use fails rather than finds another overload.
    is_body: bool,
}

/// The includes of libraries for the host that are not among the sources, each with its place in `text`.
fn library_includes<'t>(unit: &'t Unit, text: &'t [u8]) -> impl Iterator<Item = (String, Range<usize>)> + 't {
    let is_given = |name: &str| unit.files.keys().any(|path| std::path::Path::new(path).ends_with(name));
    included(text)
        .filter(move |include| is_in_library(&include.name) && !is_given(&include.name))
        .map(|include| (include.name, include.place))
}

/// Whether what is compiled depends on which kernel is wanted.
fn depends_on_kernel(unit: &Unit, kernel: &str) -> bool {
    let has_libraries = || unit.files.values().any(|text| library_includes(unit, text).next().is_some());
    unit.language == Language::Cuda && (kernel.contains('<') || has_libraries())
}

impl Unit {
    /// Has a template instantiated for the kernel, and lets other kernels fail for want of a library.
    pub fn for_kernel(self, name: Option<&str>) -> Self {
        let kernel = name.map(str::trim).filter(|name| depends_on_kernel(&self, name)).map(str::to_owned);
        Self { kernel, ..self }
    }
}

fn blanked(text: &str, tokens: &[Token], cuts: &[Cut]) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for cut in cuts {
        for token in tokens[cut.tokens.clone()].iter().filter(|token| !token.is_directive) {
            bytes[token.start..token.end()].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        if cut.is_body {
            bytes[tokens[cut.tokens.start].start] = b';';
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl<'a> Adaptation<'a> {
    pub fn new(original: &'a Unit) -> Self {
        let is_template = |name: &String| name.ends_with('>') && !name.contains([';', '#', '"', '\n', '{', '}']);
        Self {
            original,
            edited: BTreeMap::new(),
            is_instantiating: original.kernel.as_ref().is_some_and(is_template),
            left_out: BTreeSet::new(),
            suspects: Vec::new(),
            n_rounds: 0,
        }
    }

    fn text_of(&self, name: &str) -> Option<String> {
        let original = || Some(as_shown(self.original.files.get(name)?));
        self.edited.get(name).cloned().or_else(original)
    }

    fn texts(&self) -> BTreeMap<String, String> {
        let mut texts = self.edited.clone();
        let main = &self.original.main;
        if let (true, Some(kernel), Some(text)) = (self.is_instantiating, &self.original.kernel, self.text_of(main)) {
            texts.insert(main.clone(), format!("{text}\n__device__ auto *{INSTANTIATED_KERNEL} = &{kernel};\n"));
        }
        texts
    }

    /// What to compile next.
    pub fn unit(&self) -> Unit {
        let mut unit = self.original.clone();
        unit.files.extend(self.texts().into_iter().map(|(name, text)| (name, text.into_bytes())));
        unit
    }

    pub fn record_in(&self, program: &mut Program) {
        let mut texts = self.texts();
        program.files.iter_mut().for_each(|file| file.edited = texts.remove(&file.name));
    }

    /// Answers a compile that failed. The error is for when nothing more can be done.
    pub fn mend(&mut self, log: &str) -> Result<(), Error> {
        self.n_rounds += 1;
        let errors: Vec<Diagnostic> = diagnostic::errors(log).collect();
        let is_worth_more = self.original.language == Language::Cuda && self.n_rounds < MAX_ROUNDS;
        if is_worth_more && (self.replace_libraries() || self.cut(&errors) || self.stop_instantiating(&errors)) {
            return Ok(());
        }
        Err(self.rejection(log))
    }

    fn rejection(&self, log: &str) -> Error {
        if self.left_out.is_empty() {
            return Error::rejected(log.to_owned());
        }
        let suspects =
            self.suspects.iter().map(|error| format!("{}({}): error: {}\n", error.file, error.line, error.message));
        let headers = Vec::from_iter(self.left_out.iter().map(String::as_str)).join(", ");
        Error::rejected(format!(
            "{}{}\nnote: lanewise left out {headers}, and the code that needs them",
            suspects.collect::<String>(),
            log.trim_end()
        ))
    }

    /// Refuses PTX in which the kernel calls a function that has lost its body, since nvcc does not.
    pub fn check(&self, ptx: &str) -> Result<(), Error> {
        let Some(module) = (!self.suspects.is_empty()).then(|| lanewise_ptx::parse(ptx).ok()).flatten() else {
            return Ok(());
        };
        let is_wanted = |symbol: &str| self.wanted().is_none_or(|name| name == plain_name(&demangle(symbol)));
        let mut pending: Vec<_> =
            module.functions.iter().filter(|function| function.is_entry && is_wanted(&function.name)).collect();
        let mut seen = BTreeSet::new();
        while let Some(function) = pending.pop() {
            if function.body.is_none() && function.name.starts_with("_Z") {
                return Err(self.rejection(&format!("the kernel needs `{}`", demangle(&function.name))));
            }
            let symbols =
                function.instructions().flat_map(|(_, instruction)| &instruction.operands).filter_map(Operand::symbol);
            pending.extend(symbols.filter(|&name| seen.insert(name)).filter_map(|name| module.function(name)));
        }
        Ok(())
    }

    fn wanted(&self) -> Option<&str> {
        self.original.kernel.as_deref().map(plain_name)
    }

    /// The name may still fit a kernel that the source instantiates, such as one in a namespace.
    fn stop_instantiating(&mut self, errors: &[Diagnostic]) -> bool {
        let main = &self.original.main;
        let n_lines = self.text_of(main).map_or(0, |text| text.split('\n').count());
        let is_refused = errors.iter().any(|error| error.file == *main && error.line as usize > n_lines);
        is_refused && std::mem::take(&mut self.is_instantiating)
    }

    fn replace_libraries(&mut self) -> bool {
        if !self.left_out.is_empty() {
            return false;
        }
        for (file, bytes) in &self.original.files {
            let mut text = as_shown(bytes);
            let includes: Vec<_> = library_includes(self.original, text.as_bytes()).collect();
            for (name, place) in includes.iter().rev() {
                text.replace_range(place.clone(), &format!("<{SUPPORT_FOLDER}/{STAND_IN_NAME}>"));
                self.left_out.insert(name.clone());
            }
            self.edited.extend((!includes.is_empty()).then(|| (file.clone(), text)));
        }
        !self.left_out.is_empty()
    }

    /// Says whether anything was left out, and the kernel itself had no error.
    fn cut(&mut self, errors: &[Diagnostic]) -> bool {
        // That is said of a function whose body is gone and is needed after all.
        let is_needed = |error: &Diagnostic| error.message.contains("referenced but not defined");
        if self.left_out.is_empty() || errors.iter().any(is_needed) {
            return false;
        }
        let mut edits = BTreeMap::new();
        let mut suspects = Vec::new();
        for file in errors.iter().map(|error| &error.file).collect::<BTreeSet<_>>() {
            let Some(text) = self.text_of(file) else { continue };
            let outline = Outline::of(&text);
            let mut cuts = Vec::new();
            for declaration in outline.declarations() {
                let tokens = &outline.tokens[declaration.tokens.clone()];
                let lines = tokens[0].line..=tokens[tokens.len() - 1].line;
                for error in errors.iter().filter(|error| error.file == *file && lines.contains(&error.line)) {
                    if self.is_the_kernel(tokens) {
                        return false;
                    }
                    suspects.extend(tokens.iter().any(|token| token.text == "__device__").then(|| error.clone()));
                    cuts.push(cut_for(&outline, &declaration.tokens, error.line));
                }
            }
            // Where all of a declaration goes, no `;` stays for its body.
            cuts.sort_by_key(|cut| !cut.is_body);
            edits.extend((!cuts.is_empty()).then(|| (file.clone(), blanked(&text, &outline.tokens, &cuts))));
        }
        let has_changed = !edits.is_empty();
        self.edited.extend(edits);
        self.suspects.extend(suspects);
        has_changed
    }

    fn is_the_kernel(&self, declaration: &[Token]) -> bool {
        let mut heading = declaration.iter().map(|token| token.text).take_while(|&text| text != "{");
        heading.any(|text| text == "__global__") && self.wanted().is_none_or(|name| heading.any(|text| text == name))
    }
}

/// The function's body that the line is in, or else the class's, or else the whole declaration.
fn cut_for(outline: &Outline, declaration: &Range<usize>, line: u32) -> Cut {
    let body_of = |kind| {
        let mut braces = outline.braces_in(declaration).filter(|brace| brace.kind == kind);
        braces.find(|brace| (outline.tokens[brace.open].line..=outline.tokens[brace.close].line).contains(&line))
    };
    match body_of(BraceKind::Block).or_else(|| body_of(BraceKind::Class)) {
        Some(body) => Cut { tokens: body.open..body.close + 1, is_body: true },
        None => Cut { tokens: declaration.clone(), is_body: false },
    }
}
