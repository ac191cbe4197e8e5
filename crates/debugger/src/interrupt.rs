//! Lets whoever asks a question stop it part way. It unwinds, so the loops in between need know nothing of it.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::Error;

type Check = Box<dyn Fn() -> Result<(), Error>>;

thread_local! {
    static CHECK: RefCell<Option<Check>> = const { RefCell::new(None) };
}

/// Calls `check` often while this thread answers `question`, which ends with the first error that it gives.
pub fn interruptible<T>(
    check: impl Fn() -> Result<(), Error> + 'static,
    question: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let outer = CHECK.replace(Some(Box::new(check)));
    let outcome = catch_unwind(AssertUnwindSafe(question));
    CHECK.set(outer);
    outcome.unwrap_or_else(|payload| Err(*payload.downcast().unwrap_or_else(|panic| resume_unwind(panic))))
}

/// Belongs in any loop whose length the asker chooses. It may block, so no lock may be held over it.
pub(crate) fn checkpoint() {
    if let Some(Err(error)) = CHECK.with_borrow(|check| check.as_ref().map(|check| check())) {
        resume_unwind(Box::new(error));
    }
}
