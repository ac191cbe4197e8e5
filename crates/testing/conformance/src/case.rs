//! Reads a test file: a `[config]` section and `[test]` sections of `key: value` lines, alone or in a `/*! !*/` comment.

/// A section's keys and values in order. A test's begin with the config's, so the last of a key is the one that holds.
#[derive(Clone, Debug, Default)]
pub struct Section(Vec<(String, String)>);

impl Section {
    pub fn all(&self, key: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter(move |(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next_back()
    }

    pub fn numbers(&self, key: &str) -> Option<Vec<u64>> {
        self.get(key)?.split_whitespace().map(|word| word.parse().ok()).collect()
    }
}

/// The config, and the tests.
pub fn read(text: &str) -> (Section, Vec<Section>) {
    let text = text.split_once("/*!").and_then(|(_, rest)| rest.split_once("!*/")).map_or(text, |(inside, _)| inside);
    let lines: Vec<&str> = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).collect();
    let mut config = Section::default();
    let mut tests = Vec::new();
    for line in lines.join("\n").replace("\\\n", " ").lines().map(str::trim) {
        if line == "[test]" {
            tests.push(config.clone());
        } else if let Some((key, value)) = line.split_once(':') {
            tests.last_mut().unwrap_or(&mut config).0.push((key.trim().into(), value.trim().into()));
        }
    }
    (config, tests)
}
