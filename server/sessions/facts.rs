//! Gets a session's program the facts that it lacks from a compiler in a worker, and keeps them with the program.

use std::sync::{Arc, Mutex, Weak};

use lanewise_compile::{Inquiry, take_facts};
use lanewise_debugger::Compiler;
use lanewise_program::{Answer, Program, Question};
use lanewise_stored::Stored;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use crate::app::{App, Shared};
use crate::problem::{Problem, Result};
use crate::store::SessionRow;

/// Whether it is from an earlier release, and may yet be given facts.
pub(super) fn lacks_facts(program: &Program) -> bool {
    program.facts.is_none() && program.target.is_some()
}

async fn keep(app: &App, session: i64, program: Program) -> Result<()> {
    let _writing = app.store.writing_blobs().await;
    let blobs = app.store.blobs.clone();
    let blob = spawn_blocking(move || blobs.put(&program.to_bytes())).await??;
    app.store.set_program(session, &blob).await
}

/// A session opens whatever comes of this. With no compiler here, the next opening tries again.
pub(super) async fn with_facts(app: &App, session: &SessionRow, mut program: Program) -> Program {
    if !lacks_facts(&program) {
        return program;
    }
    let refresh = async {
        let Some(fresh) = app.runner.compile_again(session.owner, &program).await? else { return Ok(()) };
        take_facts(&mut program, fresh);
        if program.facts.is_some() { keep(app, session.id, program.clone()).await } else { Ok(()) }
    };
    if let Err(problem) = refresh.await {
        tracing::warn!(session = session.id, %problem, "cannot compile a program of an earlier release again");
        program.target = None;
    }
    program
}

pub(super) struct SessionCompiler {
    /// The app's own cache holds this.
    app: Weak<Shared>,
    session: i64,
    owner: i64,
    runtime: Handle,
    /// Those had since the program was read.
    answers: Mutex<Vec<(Question, Answer)>>,
}

impl SessionCompiler {
    pub fn new(app: &App, session: &SessionRow, runtime: Handle) -> Self {
        Self { app: Arc::downgrade(app), session: session.id, owner: session.owner, runtime, answers: Mutex::default() }
    }

    fn ask(&self, program: &Program, question: &Question) -> Result<Answer> {
        let app = self.app.upgrade().ok_or_else(|| Problem::unavailable("the daemon is stopping"))?;
        let inquiry = Inquiry::new(program, question.clone())?;
        let answer = self.runtime.block_on(app.runner.inquire(self.owner, inquiry))?;
        if !answer.instances.is_empty() {
            let mut answers = self.answers.lock().expect("no holder panics");
            answers.push((question.clone(), answer.clone()));
            let mut program = program.clone();
            program.facts.iter_mut().for_each(|facts| facts.answers.extend(answers.iter().cloned()));
            self.runtime.block_on(keep(&app, self.session, program))?;
        }
        Ok(answer)
    }
}

impl Compiler for SessionCompiler {
    fn answer(&self, program: &Program, question: &Question) -> Result<Answer, String> {
        self.ask(program, question).map_err(|problem| problem.detail)
    }
}
