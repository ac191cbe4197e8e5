//! Every question about generated kernels whose threads work together, against the same source run as host C++.
//! `LANEWISE_ORACLE_SEEDS=200` tries more kernels than the usual few.

mod generate;
mod host;

use std::collections::{BTreeMap, BTreeSet};

use lanewise_debugger::*;
use rand::prelude::*;
use rayon::prelude::*;

use crate::kit::Session;
use generate::{Generator, Line, N_BLOCKS, N_THREADS};
use host::{Arrival, Thread};

/// Each check gives how many answers it has compared.
struct Trial {
    session: Session,
    lines: Vec<Line>,
    /// The whole grid's. Most questions are about the first block.
    threads: Vec<Thread>,
    random: StdRng,
}

impl Trial {
    fn block(&self) -> &[Thread] {
        &self.threads[..N_THREADS as usize]
    }

    fn moment(&self, thread: usize, arrival: &Arrival) -> String {
        self.session.locate(arrival.line, arrival.hit, thread as u32).moment
    }

    fn any_arrival(&mut self) -> (usize, usize) {
        let thread = self.random.random_range(0..N_THREADS as usize);
        (thread, self.random.random_range(0..self.threads[thread].arrivals.len()))
    }

    /// Every cell and every state, in every frame of one thread at each arrival that any has.
    fn tables(&mut self) -> usize {
        let mut cursors = BTreeMap::new();
        for (index, thread) in self.block().iter().enumerate() {
            cursors.extend(thread.arrivals.iter().map(|arrival| ((arrival.line, arrival.hit), index)));
        }
        let mut n_answers = 0;
        for ((line, hit), focus) in cursors {
            let arrival = self.threads[focus].at(line, hit).unwrap();
            let stack: Vec<_> = self.threads[focus].frames(arrival).collect();
            for (frame, wanted) in stack.iter().enumerate() {
                let expressions = wanted.values.keys().cloned().collect();
                let moment = Some(self.moment(focus, arrival));
                let request = EvaluateRequest { moment, frame, expressions, ..Default::default() };
                let table = self.session.debugger.evaluate(&self.session, &request).unwrap();
                let n_inner = stack[..frame].iter().filter(|inner| inner.function == wanted.function).count();
                for (index, thread) in self.block().iter().enumerate() {
                    let place = format!("line {line}, hit {hit}, frame {frame} of thread {focus}, thread {index}");
                    let frames = thread.at(line, hit).into_iter().flat_map(|arrival| thread.frames(arrival));
                    let Some(same) = frames.filter(|other| other.function == wanted.function).nth(n_inner) else {
                        assert_eq!(table.states[index], ThreadState::Diverged, "{place}");
                        assert!(table.columns.iter().all(|column| column.values[index].is_missing()), "{place}");
                        n_answers += 1;
                        continue;
                    };
                    assert_eq!(table.states[index], ThreadState::Here, "{place}");
                    for column in &table.columns {
                        let Some(value) = same.values.get(&column.expression) else { continue };
                        assert_eq!(&column.texts[index], value, "{} at {place}", column.expression);
                        assert!(!column.unordered.contains(&(index as u32)), "{} at {place}", column.expression);
                        n_answers += 1;
                    }
                }
            }
        }
        n_answers
    }

    fn origin(&self, moment: String, expression: Option<String>) -> Origin {
        self.session
            .debugger
            .origin(&self.session, &OriginRequest { moment, expression, ..Default::default() })
            .unwrap()
    }

    /// What an operand is called once its index is known.
    fn element(name: &str, thread: usize) -> String {
        name.replace("63-t", &(63 - thread).to_string()).replace("t^9", &(thread ^ 9).to_string())
    }

    /// Each plain assignment of a few threads: where it is, each of its operands, and where those came from.
    fn origins(&mut self) -> usize {
        let mut n_answers = 0;
        for _ in 0..4 {
            let (thread, _) = self.any_arrival();
            for pair in self.threads[thread].arrivals.windows(2) {
                let [before, after] = pair else { unreachable!() };
                let Some((target, reads)) = &self.lines[before.line as usize - 1].assigns else { continue };
                let place = format!("line {}, hit {}, thread {thread}", before.line, before.hit);
                let origin = self.origin(self.moment(thread, after), Some(target.clone()));
                let at = origin.at.as_ref().expect(&place);
                assert_eq!(
                    (at.line, at.hit, &origin.text),
                    (before.line, before.hit, &after.values[target]),
                    "{place}"
                );
                // A member goes by the name of the object that it is in.
                let named = |name: &String| match &**name {
                    "first" | "this->second" => format!("pair.{}", name.trim_start_matches("this->")),
                    "t" if before.function == "mixer" => "mixer.t".to_owned(),
                    _ => Self::element(name, thread),
                };
                let expected: BTreeSet<_> = reads.iter().map(|name| (named(name), &before.values[name])).collect();
                let operands = origin.operands.iter().filter(|operand| !operand.is_index);
                let found: BTreeSet<_> = operands.map(|operand| (operand.name.clone(), &operand.text)).collect();
                assert_eq!(found, expected, "{place}");
                for operand in &origin.operands {
                    let source = self.origin(operand.step.clone().expect(&place), None);
                    assert!(source.text == operand.text || source.name != operand.name, "{source:?} at {place}");
                    if let Some(index) = ["board[", "lanes["].iter().find_map(|array| operand.name.strip_prefix(array))
                    {
                        assert_eq!(
                            (&source.name, format!("{}]", source.at.unwrap().thread)),
                            (&operand.name, index.into())
                        );
                    }
                }
                n_answers += 1 + 2 * origin.operands.len();
            }
        }
        n_answers
    }

    fn writers(&mut self) -> usize {
        for _ in 0..4 {
            let index = self.random.random_range(0..N_BLOCKS * N_THREADS);
            let request = WriterRequest { name: "out".into(), index: index.into(), moment: None };
            let origin = self.session.debugger.writer(&self.session, &request).unwrap();
            let at = origin.at.unwrap();
            let last = self.threads[index as usize].arrivals.last().unwrap();
            assert_eq!(
                (at.block[0] * N_THREADS + at.thread, at.line, &origin.text),
                (index, last.line, &last.values["a"])
            );
        }
        4
    }

    /// A breakpoint's count over the grid, and the rows of All hits in the first block.
    fn counts(&mut self) -> usize {
        let mut n_answers = 0;
        for _ in 0..6 {
            let (thread, index) = self.any_arrival();
            let arrival = &self.threads[thread].arrivals[index];
            // A loop's counter has no value at its header's first arrival.
            let name = arrival.values.keys().filter(|name| *name != "k").choose(&mut self.random).unwrap();
            let line = arrival.line;
            let condition = format!("{name} % 3 == 1");
            let holds =
                |arrival: &&Arrival| arrival.line == line && arrival.values[name].parse::<u32>().unwrap() % 3 == 1;
            let expected: Vec<(u32, u32)> = (0..)
                .zip(&self.threads)
                .flat_map(|(index, thread)| {
                    thread.arrivals.iter().filter(holds).map(move |arrival| (index, arrival.hit))
                })
                .collect();
            let count = self.session.count(line, &condition).unwrap();
            let first = count.first.map(|first| (first.block[0] * N_THREADS + first.thread, first.hit));
            let threads: BTreeSet<_> = expected.iter().map(|(thread, _)| thread).collect();
            assert_eq!(
                (count.threads, first),
                (threads.len() as u64, expected.first().copied()),
                "{condition}, line {line}"
            );
            let request = HitsRequest { line, condition: Some(condition), count: Some(4096), ..Default::default() };
            let rows = self.session.debugger.hits(&self.session, &request).unwrap().rows;
            let in_block = expected.iter().copied().filter(|&(thread, _)| thread < N_THREADS);
            assert!(rows.iter().map(|row| (row.thread, row.hit)).eq(in_block), "{name}, line {line}");
            n_answers += 2 + rows.len();
        }
        n_answers
    }

    fn partings(&mut self) -> usize {
        for variables in [vec![], vec!["b".to_owned()], vec!["pair.second".to_owned()]].into_iter().cycle().take(12) {
            let (thread, _) = self.any_arrival();
            let other = thread ^ self.random.random_range(0..4);
            let [ours, theirs] = [thread, other].map(|thread| &self.threads[thread].arrivals);
            let value = |arrival: &Arrival| variables.first().and_then(|name| arrival.values.get(name).cloned());
            let moment = self.moment(thread, &ours[0]);
            let request =
                CompareThreadsRequest { moment, other: other as u32, block: None, variables: variables.clone() };
            let parting = self.session.debugger.compare_threads(&self.session, &request).unwrap().parting;
            let place = format!(
                "threads {thread} and {other}, {variables:?}: {:?}",
                parting.as_ref().map(|found| &found.message)
            );
            let found = parting.map(|Parting { own, other, .. }| match own.text.zip(other.text) {
                Some(texts) => texts,
                None => (own.stop.line.to_string(), other.stop.line.to_string()),
            });
            let expected = ours.iter().zip(theirs).find_map(|(ours, theirs)| match value(ours).zip(value(theirs)) {
                Some((ours, theirs)) if ours != theirs => Some((ours, theirs)),
                _ => (ours.line != theirs.line).then(|| (ours.line.to_string(), theirs.line.to_string())),
            });
            assert_eq!(found, expected, "{place}");
        }
        12
    }
}

fn check(seed: u64) -> usize {
    let lines = Generator::program(seed);
    let source = lines.iter().map(|line| line.cuda.as_str()).collect::<Vec<_>>().join("\n");
    let length = N_BLOCKS * N_THREADS;
    let launch = format!("grid = {N_BLOCKS}\nblock = {N_THREADS}\n[args]\nout = {{ len = {length} }}\nseed = 41");
    let session = Session::new(&source, &launch);
    let mut trial = Trial { session, threads: host::run(&lines), lines, random: StdRng::seed_from_u64(seed) };
    let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        assert_eq!(trial.session.findings(), []);
        [Trial::tables, Trial::origins, Trial::writers, Trial::counts, Trial::partings].map(|check| check(&mut trial))
    }));
    let numbered = || source.lines().zip(1..).map(|(line, number)| format!("{number:3} {line}\n")).collect::<String>();
    checked.unwrap_or_else(|_| panic!("seed {seed}:\n{}", numbered())).into_iter().sum()
}

#[test]
fn every_answer_agrees_with_the_host() {
    let n_seeds = std::env::var("LANEWISE_ORACLE_SEEDS").map_or(4, |count| count.parse().unwrap());
    let n_answers: usize = (0..n_seeds).into_par_iter().map(check).sum();
    println!("{n_answers} answers agree in {n_seeds} kernels");
    assert!(n_answers > 1000 * n_seeds as usize);
}
