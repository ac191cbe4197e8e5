//! `lanewise run`. Standard output and the exit status are the program's own.

mod delivery;
mod host;
mod program;
mod summary;
mod tested;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Mutex, mpsc};

use anyhow::{Context, Result};
use clap::{Args, FromArgMatches};
use lanewise_capture::{App, Captured, Choosing, DEFAULT_MAX_MIB, Options, is_source};

use self::delivery::{AT_ONCE, Delivery};
use self::host::Terminal;
pub use self::tested::first_launch;
use super::exit_code_of;
use crate::device::Choice;

#[derive(clap::Args)]
#[command(
    override_usage = "lanewise run [OPTIONS] FILE.cu|FILE.cpp [FILES AND COMPILER FLAGS] [-- ARGUMENTS]
       lanewise run [OPTIONS] -- PROGRAM [ARGUMENTS]",
    after_help = "Keeps the first launch of each kernel, and any that faults.

Examples:
  lanewise run app.cu -DTILE=16 -- input.txt     Build and run a CUDA program, with or without a GPU
  lanewise run -- ./build/app                    Capture a CUDA or OpenCL program as it is
  lanewise run --kernel softmax --when nan -- python train.py"
)]
pub struct Run {
    #[command(flatten)]
    choice: Choice,
    /// Keep only launches of this kernel; * stands for any text
    #[arg(long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// Pass over this many of their launches first
    #[arg(long, value_name = "N", default_value_t = 0)]
    launch_skip: u64,
    /// Keep this many launches [default: one of each kernel]
    #[arg(long, value_name = "N")]
    launch_count: Option<u64>,
    /// Check every launch, and keep those in which this is found
    #[arg(long, value_enum)]
    when: Option<When>,
    /// End the program once the chosen launches are kept, and exit with 0
    #[arg(long)]
    stop: bool,
    /// A kernel's .cu file, or the folder or compile_commands.json of its build
    #[arg(long = "source", value_name = "PATH")]
    sources: Vec<PathBuf>,
    /// nvcc's flags for a --source file
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    source_flags: String,
    /// The most memory to keep, for one launch and for all of them compressed
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT_MAX_MIB, value_parser = clap::value_parser!(u64).range(..1 << 30))]
    max_mib: u64,
    /// How many loop passes and calls a thread may make before it counts as hung
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    fuel: Option<u32>,
    /// Write the launches as files for `lanewise import`, and use no daemon
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        hide = true,
        value_name = "FILE or -- PROGRAM"
    )]
    words: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum When {
    /// A NaN made from operands that were not
    Nan,
    /// A bad access, a failed assertion or a hang
    Fault,
    /// Any error, races and unwritten values included
    Error,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let is_build = |word: &OsString| word.to_str().is_some_and(|word| is_source(word) || word.starts_with('-'));
        if !is_build(&self.words[0]) {
            let mut app = App::of_command(&self.words[0]);
            app.command.args(&self.words[1..]);
            return self.capture(app, &Terminal::new(&self.choice));
        }
        let this = Self::with_own_options_first()?;
        let mut parts = this.words.splitn(2, |word| word == "--");
        let text = |word: &OsString| word.to_str().map(str::to_owned).with_context(|| format!("{word:?} is not UTF-8"));
        let words: Vec<String> = parts.next().unwrap_or_default().iter().map(text).collect::<Result<_>>()?;
        let host = Terminal::new(&this.choice);
        let mut app = App::build(&words, Path::new("."), &host)?;
        app.command.args(parts.next().unwrap_or_default());
        this.capture(app, &host)
    }

    /// Reads the command line again, since people put lanewise's options among the compiler's flags too.
    fn with_own_options_first() -> Result<Self> {
        let command = Self::augment_args(clap::Command::new("lanewise run")).no_binary_name(true);
        let mut given = std::env::args_os().skip(2).peekable();
        let mut ours = Vec::new();
        let mut others = Vec::new();
        while let Some(word) = given.next_if(|word| word != "--") {
            let text = word.to_string_lossy().into_owned();
            let name = text.split('=').next().and_then(|name| name.strip_prefix("--"));
            match command.get_arguments().find(|option| name.is_some() && option.get_long() == name) {
                Some(option) => {
                    let has_value_next = option.get_action().takes_values() && !text.contains('=');
                    ours.extend([word].into_iter().chain(given.next_if(|_| has_value_next)));
                }
                None => others.push(word),
            }
        }
        let mut this = Self::from_arg_matches(&command.get_matches_from(ours.into_iter().chain(["FILE".into()])))?;
        this.words = others.iter().cloned().chain(given.skip(usize::from(others.is_empty()))).collect();
        Ok(this)
    }

    /// For a built program, the words after `run`, without those that choose launches.
    fn words_to_run_again(&self) -> Vec<String> {
        let mut given: Vec<String> = std::env::args_os().skip(2).map(|word| word.to_string_lossy().into()).collect();
        let program = given.split_off(given.len().saturating_sub(self.words.len()));
        let mut given = given.into_iter();
        let mut kept = Vec::new();
        while let Some(word) = given.next() {
            let (name, value) = word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            match (["--kernel", "--launch-skip", "--launch-count", "--when"].contains(&name), value) {
                (true, None) => drop(given.next()),
                (true, Some(_)) => {}
                (false, _) => kept.push(word),
            }
        }
        [kept, program].concat()
    }

    fn capture(&self, app: App, host: &Terminal) -> Result<ExitCode> {
        let when = self.when.map(|when| match when {
            When::Nan => lanewise_capture::When::Nan,
            When::Fault => lanewise_capture::When::Fault,
            When::Error => lanewise_capture::When::Error,
        });
        for source in &self.sources {
            source.metadata().with_context(|| format!("cannot read {}", source.display()))?;
        }
        let options = Options {
            choosing: Choosing {
                kernels: self.kernels.clone(),
                skip: self.launch_skip,
                count: self.launch_count,
                when,
            },
            sources: self.sources.clone(),
            source_flags: shlex::split(&self.source_flags).context("--source-flags has a quote that is not closed")?,
            max_bytes: self.max_mib << 20,
            fuel: self.fuel,
            stops: self.stop,
        };
        let delivery = Delivery::new(host, &self.choice, self.save.as_deref());
        let (sender, queue) = mpsc::channel();
        let queue = Mutex::new(queue);
        let captured = std::thread::scope(|scope| {
            scope.spawn(|| delivery.get_ready());
            for _ in 0..AT_ONCE {
                scope.spawn(|| delivery.work_through(&queue));
            }
            let deliver = move |kept| sender.send(kept).expect("the queue outlives the capture");
            let captured = lanewise_capture::capture(app, &options, host, &deliver);
            delivery.hear_of_end();
            captured
        });
        let (mut delivered, client) = delivery.finish();
        let Captured { status, ledger } = captured?;
        match status {
            Some(status) if status.signal().is_some() => eprintln!("lanewise: the program ended with {status}"),
            Some(_) => {}
            None => eprintln!("lanewise: the program was stopped, since the chosen launches are kept"),
        }
        let history = ledger.chronicle.history(self.words_to_run_again());
        let joined = client.as_ref().map(|client| program::join(client, &history, &mut delivered)).transpose();
        let link = joined.inspect_err(|error| eprintln!("lanewise: the program has no page, since {error:#}"));
        summary::print(&ledger, delivered, &history.command)?;
        eprint!("{}", program::summary(&history, link.ok().flatten().flatten().as_deref()));
        // A deadlocked kernel holds the GPU until this process ends.
        if let Some(client) = client.filter(|_| !lanewise_kernel::Device::is_process_spent()) {
            client.finish()?;
        }
        Ok(status.map_or(ExitCode::SUCCESS, exit_code_of))
    }
}
