//! `lanewise init`: a launch file from a kernel's signature.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lanewise_compile::{Target, python};
use lanewise_kernel::Compiled;
use lanewise_launch::{Spec, find_kernel, launch_file_for};

use super::spinner::Spinner;
use crate::local::{folder_of, unit_of};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanewise init blur.cu
  lanewise init softmax.cu --kernel 'softmax<float, 256>' --output softmax.toml -- -DTILE=16")]
pub struct Init {
    /// The .cu or .cl file
    source: PathBuf,
    /// Which kernel, with its template arguments
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The launch file to write, which must not exist yet
    #[arg(long, short, value_name = "FILE", default_value = "launch.toml")]
    output: PathBuf,
    /// The compiler's options, whose paths start at the launch file's folder
    #[arg(last = true, value_name = "OPTIONS")]
    options: Vec<String>,
}

/// `path` as it is reached from `folder`.
fn relative(path: &Path, folder: &Path) -> Result<PathBuf> {
    let whole = |path: &Path| path.canonicalize().with_context(|| format!("cannot read {}", path.display()));
    let [path, folder] = [whole(path)?, whole(&folder.join("."))?];
    let (n_up, shared) =
        (0..).zip(folder.ancestors()).find(|(_, above)| path.starts_with(above)).context("no common root")?;
    Ok(Path::new(&"../".repeat(n_up)).join(path.strip_prefix(shared)?))
}

impl Init {
    pub fn run(self) -> Result<()> {
        ensure!(
            !python::is_source(&self.source.to_string_lossy()),
            "a Python kernel's parameters have no types, so write its launch file by hand: see docs/reference/python.md"
        );
        let folder = folder_of(&self.output);
        let mut spec = Spec::default();
        spec.source = Some(relative(&self.source, folder)?.to_string_lossy().into_owned());
        spec.kernel = self.kernel;
        spec.options = self.options;
        let spinner = Spinner::default();
        let program =
            lanewise_compile::compile(&unit_of(&spec, folder)?, &Target::default(), &|line| spinner.say(line))?;
        drop(spinner);
        let Compiled { program, module, symbols } = Compiled::read(program)?;
        let kernel = find_kernel(&symbols, spec.kernel.as_deref())?;
        let text = launch_file_for(&spec, kernel, program.language, &module, &symbols);
        let written = File::create_new(&self.output).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}; name another file with --output", self.output.display()))?;
        println!("{}", self.output.display());
        Ok(())
    }
}
