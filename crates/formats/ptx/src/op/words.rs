//! The modifiers of one spelling, which decoding takes one by one until none is left.

use crate::{Space, Type};

pub struct Words<'a>(Vec<&'a str>);

impl<'a> Words<'a> {
    /// The opcode, and the words after it.
    pub fn of(spelling: &'a str) -> (&'a str, Self) {
        let mut words = spelling.split('.');
        (words.next().unwrap_or_default(), Self(words.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Takes the first word that `read` makes something of.
    pub fn find<T>(&mut self, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) = self.0.iter().enumerate().find_map(|(index, word)| Some((index, read(word)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub fn take(&mut self, name: &str) -> bool {
        self.find(|word| (word == name).then_some(())).is_some()
    }

    /// For a word that the instruction must have.
    pub fn require(&mut self, name: &str) -> Option<()> {
        self.take(name).then_some(())
    }

    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.find(|word| choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    /// Takes every word that passes the test, and says whether there was any.
    pub fn take_all(&mut self, test: impl Fn(&str) -> bool) -> bool {
        let before = self.0.len();
        self.0.retain(|word| !test(word));
        self.0.len() < before
    }

    pub fn ty(&mut self) -> Option<Type> {
        self.find(Type::from_name)
    }

    pub fn first_type(&self) -> Option<Type> {
        self.0.iter().find_map(|word| Type::from_name(word))
    }

    /// The next space, and whether it is the shared memory of the whole cluster.
    pub fn space(&mut self) -> (Space, bool) {
        let read = |word: &str| match word {
            "shared::cluster" => Some((Space::Shared, true)),
            _ => Some((Space::from_name(word)?, false)),
        };
        self.find(read).unwrap_or((Space::Generic, false))
    }
}
