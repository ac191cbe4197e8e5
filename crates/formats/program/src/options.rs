//! Reads the options that all C-like compilers share. Each frontend judges the rest against its own allow-list.

const MAX_OPTION_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct BadOption(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    /// `NAME`, `NAME=VALUE` or `NAME(x)=VALUE`.
    Define(String),
    Undefine(String),
    IncludeFolder(String),
    /// One whose files are library code. No compiler is given it.
    LibraryFolder(String),
    /// A header to read before the source.
    Include(String),
    Other(String),
}

impl Word {
    /// As a user would give it.
    pub fn spelled(self) -> Vec<String> {
        match self {
            Self::Define(text) => vec![format!("-D{text}")],
            Self::Undefine(name) => vec![format!("-U{name}")],
            Self::IncludeFolder(folder) if folder.is_empty() => vec!["-I.".into()],
            Self::IncludeFolder(folder) => vec![format!("-I{folder}")],
            Self::LibraryFolder(folder) => vec![format!("--library-folder={folder}")],
            Self::Include(file) => vec!["-include".into(), file],
            Self::Other(text) => vec![text],
        }
    }
}

/// Takes `-DX` and `-D X` alike, in one string or in two. A system folder is both searched and a library.
pub fn words(options: &[String]) -> Result<Vec<Word>, BadOption> {
    if options.iter().map(|option| option.len() + 1).sum::<usize>() > MAX_OPTION_BYTES {
        return Err(BadOption(format!("the options are longer than {} KiB", MAX_OPTION_BYTES >> 10)));
    }
    if let Some(option) = options.iter().find(|option| option.contains(|c: char| c.is_control() && c != '\t')) {
        return Err(BadOption(format!("the option {option:?} holds a control character")));
    }
    type Make = fn(String) -> Word;
    let flags: [(&str, Make); 11] = [
        ("-D", Word::Define),
        ("--define-macro", Word::Define),
        ("-U", Word::Undefine),
        ("--undefine-macro", Word::Undefine),
        ("-I", Word::IncludeFolder),
        ("--include-path", Word::IncludeFolder),
        ("-isystem", Word::IncludeFolder),
        ("--system-include", Word::IncludeFolder),
        ("--library-folder", Word::LibraryFolder),
        ("-include", Word::Include),
        ("--pre-include", Word::Include),
    ];
    let mut options = options.iter().flat_map(|option| split(option.trim()));
    let mut words = Vec::new();
    while let Some(option) = options.next() {
        let Some((flag, make)) = flags.iter().find(|(flag, _)| option.starts_with(flag)) else {
            words.push(Word::Other(option));
            continue;
        };
        let value = match option[flag.len()..].trim_start_matches(['=', ' ']) {
            "" => options.next().ok_or_else(|| BadOption(format!("the option `{flag}` needs a value")))?,
            joined => joined.to_owned(),
        };
        if matches!(*flag, "-isystem" | "--system-include") {
            words.push(Word::LibraryFolder(value.clone()));
        }
        let word = make(value);
        if let Word::Define(text) | Word::Undefine(text) = &word
            && !text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        {
            return Err(BadOption(format!("`{flag} {text}` does not begin with a macro's name")));
        }
        words.push(word);
    }
    Ok(words)
}

/// People write a whole command line in one string, but a space may also be part of a macro's value or a path.
fn split(option: &str) -> Vec<String> {
    let has_several = option
        .match_indices(" -")
        .any(|(at, _)| option[at + 2..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '-'));
    let has_own_spaces =
        ["-D", "-I", "--library-folder="].iter().any(|flag| option.starts_with(flag)) || !option.starts_with('-');
    match shlex::split(option) {
        Some(words) if has_several || !has_own_spaces || option.is_empty() => words,
        _ => vec![option.to_owned()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_read_the_same_however_they_are_grouped() {
        let read = |options: &[&str]| words(&options.iter().map(|&option| option.into()).collect::<Vec<_>>()).unwrap();
        let expected = [Word::Define("N=4".into()), Word::IncludeFolder("inc".into()), Word::Other("-O3".into())];
        assert_eq!(read(&["-DN=4", "-Iinc", "-O3"]), expected);
        assert_eq!(read(&["-D", "N=4", "-I inc", "-O3", ""]), expected);
        assert_eq!(read(&["-D N=4 -I inc -O3"]), expected);
        assert_eq!(read(&["-DT=unsigned int"]), [Word::Define("T=unsigned int".into())]);
    }
}
