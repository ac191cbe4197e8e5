//! The one reader of nvcc's options. It says what each is for, and leaves to its callers which of them to pass on.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};
use std::process::Command;

use lanewise_program::options::{Word, words};

use super::compiler::{calls_header, nvcc_debug_flags};
use crate::{Error, Tool};

/// PTX for this runs on every later GPU, and the simulator behaves as it does.
const DEFAULT_ARCHITECTURE: u32 = 90;
const OLDEST_ARCHITECTURE: u32 = 75;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// A source, an object or a library.
    File,
    Preprocessor,
    Standard,
    Architecture,
    /// It changes how floats are computed.
    Arithmetic,
    /// It lets more sources compile.
    Leniency,
    /// It says what is written, and where.
    Output,
    /// It chooses how the device's code is optimised, packed or linked, which lanewise decides for its own builds.
    Tuning,
    /// It is for the host's code, or for nvcc itself.
    Host,
    Other,
}

/// nvcc's options, each by its short name and then any other. A `=` ends those that take a value.
const KNOWN: [(Role, &str); 9] = [
    (
        Role::Preprocessor,
        "D,define-macro= U,undefine-macro= I,include-path= isystem,system-include= include,pre-include= library-folder=",
    ),
    (Role::Standard, "std="),
    (Role::Architecture, "arch,gpu-architecture= gencode,generate-code="),
    (Role::Arithmetic, "use_fast_math ftz= prec-div= prec-sqrt= fmad="),
    (Role::Leniency, "expt-relaxed-constexpr extended-lambda,expt-extended-lambda restrict w,disable-warnings"),
    (
        Role::Output,
        "c,compile o,output-file= run ptx cubin keep MD,generate-dependencies-with-compile MP \
         MMD,generate-nonsystem-dependencies-with-compile MF,dependency-output= MT,dependency-target-name=",
    ),
    (
        Role::Tuning,
        "G,device-debug lineinfo,generate-line-info dlto dc,device-c rdc,relocatable-device-code= code,gpu-code= cudart= \
         cudadevrt= dopt= Xfatbin,fatbin-options= no-compress compress-mode= Werror= Xptxas,ptxas-options= maxrregcount= \
         split-compile= Ofc,Ofast-compile= lcudart lcudart_static lcudadevrt lcuda lnvToolsExt",
    ),
    (
        Role::Host,
        "Xcompiler,compiler-options= Xlinker,linker-options= Xcudafe= x= l,library= L,library-path= O,optimize= g,debug \
         m64 shared Wall Wextra fPIC pthread t,threads= default-stream= diag-suppress= res-usage,resource-usage \
         forward-unknown-to-host-compiler Wno-deprecated-gpu-targets allow-unsupported-compiler extra-device-vectorization",
    ),
    (Role::Other, "ccbin,compiler-bindir= optf,options-file="),
];
/// Their values may follow with nothing between.
const JOINED: [&str; 8] = ["isystem", "include", "D", "U", "I", "L", "l", "O"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct NvccOption {
    pub role: Role,
    /// The short name. Empty for a file, and for an option that is not known.
    pub name: &'static str,
    /// `None` too where the command ends before it.
    pub value: Option<String>,
    pub takes_value: bool,
    /// As it was given.
    pub words: Vec<String>,
}

/// `90a`
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Architecture {
    pub number: u32,
    suffix: &'static str,
}

/// The arguments of one nvcc command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NvccOptions(pub(super) Vec<NvccOption>);

impl Display for Architecture {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", self.number, self.suffix)
    }
}

impl Architecture {
    /// The first of `sm_90a` or `compute_80` in an option's value. `native` and `all` name none.
    fn named_in(value: &str) -> Option<Self> {
        let rest = value.split_once('_')?.1;
        let (digits, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len()));
        let suffix = ["a", "f"].into_iter().find(|suffix| rest.starts_with(suffix)).unwrap_or("");
        Some(Self { number: digits.parse().ok()?, suffix })
    }
}

impl NvccOption {
    fn unknown(role: Role, word: &str) -> Self {
        Self { role, name: "", value: None, takes_value: false, words: vec![word.to_owned()] }
    }

    fn known(spelling: &str, value: Option<&str>, word: &str) -> Option<Self> {
        let mut entries = KNOWN.iter().flat_map(|&(role, list)| list.split(' ').map(move |entry| (role, entry)));
        let names = |entry: &'static str| entry.trim_end_matches('=').split(',');
        let (role, entry) = entries.find(|&(_, entry)| names(entry).any(|name| name == spelling))?;
        Some(Self {
            name: names(entry).next()?,
            value: value.map(str::to_owned),
            takes_value: entry.ends_with('='),
            ..Self::unknown(role, word)
        })
    }

    /// Without any value that is a word of its own.
    fn starting_with(word: &str) -> Self {
        let Some(after_dash) = word.strip_prefix('-') else { return Self::unknown(Role::File, word) };
        let bare = after_dash.trim_start_matches('-');
        let whole = match bare.split_once('=') {
            Some((name, value)) => Self::known(name, Some(value), word).filter(|option| option.takes_value),
            None => Self::known(bare, None, word),
        };
        let joined = || JOINED.iter().find_map(|name| Self::known(name, Some(after_dash.strip_prefix(name)?), word));
        whole.or_else(joined).unwrap_or_else(|| Self::unknown(Role::Other, word))
    }

    /// What it tells the preprocessor. That is the host's, so `-Xcompiler` reaches it too.
    pub fn for_preprocessor(&self) -> Result<Vec<Word>, Error> {
        let mut read = match &self.value {
            _ if self.role == Role::Preprocessor => words(&self.words)?,
            Some(list) if self.name == "Xcompiler" => words(&Vec::from_iter(list.split(',').map(str::to_owned)))?,
            _ => Vec::new(),
        };
        read.retain(|word| !matches!(word, Word::Other(_)));
        Ok(read)
    }

    fn file(&self) -> Option<&str> {
        (self.role == Role::File).then(|| self.words[0].as_str())
    }

    fn is_cuda_file(&self) -> bool {
        self.file().is_some_and(|name| name.ends_with(".cu"))
    }
}

impl NvccOptions {
    pub fn read(arguments: &[String]) -> Self {
        let mut arguments = arguments.iter();
        let mut options = Vec::new();
        while let Some(word) = arguments.next() {
            let mut option = NvccOption::starting_with(word);
            if option.takes_value && option.value.is_none() {
                option.value = arguments.next().cloned();
                option.words.extend(option.value.clone());
            }
            options.push(option);
        }
        Self(options)
    }

    pub fn add(&mut self, arguments: &[String]) {
        self.0.extend(Self::read(arguments).0);
    }

    /// With the words of each options file in its place. CMake keeps a target's include folders in one.
    pub fn with_option_files(self, words_in: impl Fn(&str) -> Vec<String>) -> Self {
        let expanded = |option: NvccOption| match &option.value {
            Some(file) if option.name == "optf" => Self::read(&words_in(file)).0,
            _ => vec![option],
        };
        Self(self.0.into_iter().flat_map(expanded).collect())
    }

    fn values_of(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |option| option.name == name).filter_map(|option| option.value.as_deref())
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|option| option.name == name)
    }

    fn words_of(&self, is_wanted: impl Fn(&NvccOption) -> bool) -> Vec<String> {
        self.0.iter().filter(|option| is_wanted(option)).flat_map(|option| option.words.clone()).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(NvccOption::file)
    }

    /// The `.cu` files.
    pub fn sources(&self) -> Vec<PathBuf> {
        self.words_of(NvccOption::is_cuda_file).into_iter().map(PathBuf::from).collect()
    }

    /// With those of other endings, where `-x cu` makes them CUDA.
    pub fn cuda_sources(&self) -> Vec<PathBuf> {
        let is_all_cuda = self.values_of("x").any(|language| language == "cu");
        let is_cuda = |name: &&str| name.ends_with(".cu") || is_all_cuda && !name.ends_with(".o");
        self.files().filter(is_cuda).map(PathBuf::from).collect()
    }

    pub fn output(&self) -> Option<&Path> {
        self.values_of("o").last().map(Path::new)
    }

    /// The names that follow `-l`.
    pub fn libraries(&self) -> impl Iterator<Item = &str> {
        self.values_of("l")
    }

    pub fn is_linking(&self) -> bool {
        !self.has("c") && !self.has("dc")
    }

    /// Whether device code may call into other files.
    pub fn is_relocatable(&self) -> bool {
        self.has("dc") || self.values_of("rdc").last() == Some("true")
    }

    pub fn without_libraries(mut self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        self.0.retain(|option| option.name != "l" || !option.value.as_deref().is_some_and(&is_unwanted));
        self
    }

    /// For compiling one file of a command that has several, and may link them.
    pub fn without_files(mut self) -> Self {
        // A word that is none of these may be the value of an option that is not known.
        const ENDINGS: [&str; 8] = [".cu", ".cpp", ".cc", ".cxx", ".c", ".o", ".a", ".so"];
        self.0.retain(|option| !option.file().is_some_and(|name| ENDINGS.iter().any(|ending| name.ends_with(ending))));
        self
    }

    fn architectures(&self) -> impl Iterator<Item = Architecture> {
        let naming = self.0.iter().filter(|option| option.role == Role::Architecture);
        naming.filter_map(|option| Architecture::named_in(option.value.as_deref()?))
    }

    pub fn has_architecture(&self) -> bool {
        self.0.iter().any(|option| option.role == Role::Architecture)
    }

    pub fn newest_architecture(&self) -> Option<Architecture> {
        self.architectures().max()
    }

    /// The newest that it names and the device has, as the driver would choose.
    pub fn architecture_for(&self, capability: Option<u32>) -> Architecture {
        let newest = capability.unwrap_or(u32::MAX);
        let plain = |number| Architecture { number, suffix: "" };
        let named = self.architectures().filter(|named| named.number <= newest).max();
        named.unwrap_or(plain(newest.min(DEFAULT_ARCHITECTURE))).max(plain(OLDEST_ARCHITECTURE))
    }

    /// Those that say what its kernels compute.
    pub fn shaping(&self) -> Result<Vec<String>, Error> {
        let mut shaping = Vec::new();
        for option in &self.0 {
            match (option.role, &option.value) {
                (Role::Standard | Role::Arithmetic, Some(value)) => shaping.push(format!("--{}={value}", option.name)),
                (Role::Arithmetic, None) => shaping.extend(option.words.clone()),
                _ => shaping.extend(option.for_preprocessor()?.into_iter().flat_map(Word::spelled)),
            }
        }
        Ok(shaping)
    }

    /// All that nvcc knows, but for those that say what is written where.
    pub fn without_output(&self) -> Vec<String> {
        self.words_of(|option| option.role != Role::Output && option.name != "library-folder")
    }

    /// What a debuggable build passes on, besides the `.cu` files.
    pub fn passed_on(&self) -> Vec<String> {
        self.words_of(|option| {
            !matches!(option.role, Role::Output | Role::Tuning | Role::Architecture)
                && !option.is_cuda_file()
                && option.name != "library-folder"
        })
    }

    /// The same build with debug information and for one architecture. It has no `.cu` files or output yet.
    pub fn debug_command(&self, nvcc: &Tool, capability: Option<u32>, folder: &Path) -> Command {
        let mut command = Command::new(&nvcc.path);
        command.current_dir(folder).env("PWD", folder.canonicalize().unwrap_or(folder.into()));
        command.args(nvcc_debug_flags(nvcc)).arg(format!("-arch=compute_{}", self.architecture_for(capability)));
        if let Some(header) = calls_header() {
            command.arg("-include").arg(header);
        }
        command.args(self.passed_on());
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> NvccOptions {
        NvccOptions::read(&Vec::from_iter(line.split_whitespace().map(String::from)))
    }

    #[test]
    fn a_release_build_keeps_only_what_shapes_the_code() {
        let options = read(
            "-forward-unknown-to-host-compiler -DN=4 -I inc -O3 --generate-code=arch=compute_80,code=[compute_80,sm_80] \
             -gencode arch=compute_90a,code=sm_90a -Xcompiler -c -Xcompiler=-fPIC -MD -MT k.o -MF k.o.d -x cu -c k.cu -o k.o",
        );
        let passed = "-forward-unknown-to-host-compiler -DN=4 -I inc -O3 -Xcompiler -c -Xcompiler=-fPIC -x cu";
        assert_eq!(options.passed_on().join(" "), passed);
        assert_eq!(options.cuda_sources(), [Path::new("k.cu")]);
        assert_eq!(options.output(), Some(Path::new("k.o")));
        let chosen = [Some(86), None, Some(75)].map(|capability| options.architecture_for(capability).to_string());
        assert_eq!(chosen, ["80", "90a", "75"]);
    }

    #[test]
    fn an_option_means_the_same_in_each_of_its_spellings() {
        let shaping = ["--std=c++20", "--fmad=false", "-DN=4", "-include", "k.cu"];
        for line in [
            "-std=c++20 -fmad=false -DN=4 -include k.cu -lcublas -lineinfo",
            "--std c++20 --fmad false --define-macro N=4 --pre-include=k.cu -l cublas",
            "-std c++20 --fmad=false -Xcompiler -Wall,-DN=4 -include k.cu --library=cublas",
        ] {
            let options = read(line);
            assert_eq!(options.shaping().unwrap(), shaping, "{line}");
            assert_eq!(Vec::from_iter(options.libraries()), ["cublas"], "{line}");
            assert!(options.sources().is_empty(), "{line}");
        }
    }
}
