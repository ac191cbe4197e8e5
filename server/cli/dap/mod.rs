//! `lanewise dap`: a debug adapter on standard input and output.

mod attached;
mod launched;

use lanewise_dap::Openers;

pub fn run() -> anyhow::Result<()> {
    let openers = Openers { launch: launched::open, attach: attached::open };
    lanewise_dap::serve(std::io::stdin().lock(), std::io::stdout(), &openers)
}
