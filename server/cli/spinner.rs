//! One line of progress on a terminal. Elsewhere it shows nothing.

use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// It starts its thread only when there is something to say, and goes when it is dropped.
#[derive(Default)]
pub struct Spinner(OnceLock<ProgressBar>);

impl Spinner {
    pub fn say(&self, message: &str) {
        let start = || {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").expect("a valid template");
            let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        };
        self.0.get_or_init(start).set_message(message.to_owned());
    }
}
