//! The compiler's answers about constants, types and calls: those that the program has, and those asked for since.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use lanewise_expr::Library;
use lanewise_program::{Answer, Program, Question};
use rustc_hash::FxHashSet;

/// How the debugger gets an answer that the program lacks. It may block.
pub trait Compiler: Send + Sync {
    /// The error says why there is none.
    fn answer(&self, program: &Program, question: &Question) -> Result<Answer, String>;
}

impl<F: Fn(&Program, &Question) -> Result<Answer, String> + Send + Sync> Compiler for F {
    fn answer(&self, program: &Program, question: &Question) -> Result<Answer, String> {
        self(program, question)
    }
}

type Slot = Mutex<Option<Arc<Answer>>>;

#[derive(Default)]
pub struct Facts {
    pub compiler: OnceLock<Box<dyn Compiler>>,
    /// Each has a lock of its own, so that people who ask the same thing at once share one compile.
    answers: Mutex<BTreeMap<Question, Arc<Slot>>>,
    libraries: Mutex<BTreeMap<Question, Arc<Library>>>,
    /// Every word in the sources and the options.
    words: OnceLock<FxHashSet<Box<str>>>,
}

pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with(|letter: char| !letter.is_ascii_digit()))
}

impl Facts {
    /// A failure is not remembered, since a compiler may be there the next time.
    pub fn answer(&self, program: &Program, question: Question) -> Result<Arc<Answer>, String> {
        let slot = self.answers.lock().expect("no holder panics").entry(question.clone()).or_default().clone();
        let mut slot = slot.lock().expect("no holder panics");
        if let Some(known) = &*slot {
            return Ok(known.clone());
        }
        let answer = match program.facts.as_ref().and_then(|facts| facts.answers.get(&question)) {
            Some(stored) => stored.clone(),
            None => self.compiler.get().ok_or("no compiler can be asked here")?.answer(program, &question)?,
        };
        Ok(slot.insert(Arc::new(answer)).clone())
    }

    /// The code of a question's answer, read once.
    pub fn library(&self, question: Question, answer: &Answer) -> Result<Arc<Library>, String> {
        let mut libraries = self.libraries.lock().expect("no holder panics");
        if let Some(known) = libraries.get(&question) {
            return Ok(known.clone());
        }
        let library = Library::parse(&answer.code).map_err(|error| format!("its code cannot be read: {error}"))?;
        Ok(libraries.entry(question).or_insert(library.into()).clone())
    }

    /// Spares a slip of the keyboard a compile.
    pub fn has_word(&self, program: &Program, word: &str) -> bool {
        let all = || {
            let texts = program.files.iter().filter_map(|file| file.text.as_deref());
            let options = program.options.iter().map(|option| option.trim_start_matches("-D"));
            let distinct: FxHashSet<&str> = texts.chain(options).flat_map(words_in).collect();
            distinct.into_iter().map(Box::from).collect()
        };
        self.words.get_or_init(all).contains(word)
    }
}
