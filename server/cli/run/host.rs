//! This machine's engines and this command's terminal, as a capture uses them.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use lanewise_capture::Host;
use lanewise_compile::Target;
use lanewise_kernel::Residence;
use lanewise_program::{Language, Program};
use lanewise_trace::{EngineError, Job, Run};

use crate::device::{Choice, Device, EngineName};

/// The program shares the terminal, so nothing is drawn for a wait that nobody would notice.
const TICK: Duration = Duration::from_millis(250);

pub struct Terminal {
    choice: Choice,
    /// For CUDA and for OpenCL, found at the first need, since that loads a driver.
    devices: [OnceLock<Result<Device, String>>; 2],
    waiting: std::sync::Arc<Mutex<Option<Wait>>>,
}

struct Wait {
    line: String,
    is_old: bool,
    bar: Option<ProgressBar>,
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

impl Wait {
    fn tick(&mut self) {
        if std::mem::replace(&mut self.is_old, true) {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").expect("a valid template");
            let bar = self.bar.get_or_insert_with(|| ProgressBar::new_spinner().with_style(style));
            bar.set_message(self.line.clone());
            bar.tick();
        }
    }
}

impl Terminal {
    pub fn new(choice: &Choice) -> Self {
        let terminal = Self { choice: choice.clone(), devices: Default::default(), waiting: Default::default() };
        let waiting = std::sync::Arc::downgrade(&terminal.waiting);
        std::thread::spawn(move || {
            while let Some(waiting) = waiting.upgrade() {
                waiting.lock().expect("no holder panics").iter_mut().for_each(Wait::tick);
                std::thread::sleep(TICK);
            }
        });
        terminal
    }

    pub fn device(&self, language: Language) -> Result<&Device, EngineError> {
        let find = || self.choice.find_here(language).map_err(|problem| problem.detail);
        let found = self.devices[usize::from(language == Language::OpenCl)].get_or_init(find);
        found.as_ref().map_err(|reason| EngineError::Unavailable(reason.clone()))
    }
}

impl Host for Terminal {
    fn target(&self, language: Language, device: Option<&str>) -> Result<Target> {
        let named =
            device.and_then(|name| Device::list(EngineName::Opencl).into_iter().find(|device| device.name == name));
        Ok(named.as_ref().map_or_else(|| self.device(language), Ok)?.target()?)
    }

    fn run(&self, program: &Program, job: Job) -> Result<Run, EngineError> {
        self.device(program.language)?.run(program, job)
    }

    fn residence(&self) -> Option<Result<Residence, EngineError>> {
        self.device(Language::Cuda).and_then(Device::open).ok()?.residence()
    }

    fn progress(&self, line: Option<&str>) {
        let mut waiting = self.waiting.lock().expect("no holder panics");
        match (line, &mut *waiting) {
            (Some(line), Some(wait)) => wait.line = line.to_owned(),
            _ => *waiting = line.map(|line| Wait { line: line.to_owned(), is_old: false, bar: None }),
        }
    }

    fn warn(&self, message: &str) {
        self.progress(None);
        eprintln!("lanewise: {}", message.replace('\n', "\n  "));
    }
}
