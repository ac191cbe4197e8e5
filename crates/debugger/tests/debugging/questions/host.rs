//! What each thread of a generated kernel does when it runs as host C++.

use std::collections::{BTreeMap, HashMap};
use std::process::Command;

use super::generate::{Line, N_BLOCKS, N_THREADS};

pub struct Arrival {
    pub line: u32,
    pub hit: u32,
    pub function: String,
    pub values: BTreeMap<String, String>,
    /// The index of the arrival that each frame is at, from this one out to the kernel's.
    pub stack: Vec<usize>,
}

pub struct Thread {
    pub arrivals: Vec<Arrival>,
    by_hit: HashMap<(u32, u32), usize>,
}

impl Thread {
    fn read(log: &str) -> Self {
        let mut arrivals = Vec::new();
        let mut hits = HashMap::<u32, u32>::new();
        let mut stack = Vec::new();
        for (index, text) in log.lines().enumerate() {
            let words: Vec<&str> = text.split(' ').collect();
            let line = words[0].parse().unwrap();
            stack.truncate(words[1].parse::<usize>().unwrap() - 1);
            stack.push(index);
            let values = words[3..].iter().map(|pair| pair.split_once('=').unwrap());
            arrivals.push(Arrival {
                line,
                hit: *hits.entry(line).and_modify(|hit| *hit += 1).or_insert(1),
                function: words[2].into(),
                values: values.map(|(name, value)| (name.into(), value.into())).collect(),
                stack: stack.iter().rev().copied().collect(),
            });
        }
        let by_hit = arrivals.iter().enumerate().map(|(index, arrival)| ((arrival.line, arrival.hit), index)).collect();
        Self { arrivals, by_hit }
    }

    pub fn at(&self, line: u32, hit: u32) -> Option<&Arrival> {
        self.by_hit.get(&(line, hit)).map(|&index| &self.arrivals[index])
    }

    pub fn frames<'a>(&'a self, arrival: &'a Arrival) -> impl Iterator<Item = &'a Arrival> {
        arrival.stack.iter().map(|&index| &self.arrivals[index])
    }
}

/// The threads of the whole grid, in order.
pub fn run(lines: &[Line]) -> Vec<Thread> {
    let body: Vec<&str> = lines.iter().map(|line| line.host.as_str()).collect();
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("host.cpp");
    let binary = folder.path().join("host");
    std::fs::write(&source, format!("{}\n{}", include_str!("host.hpp"), body.join("\n"))).unwrap();
    let sizes = [format!("-DN_THREADS={N_THREADS}"), format!("-DN_BLOCKS={N_BLOCKS}")];
    let mut compiler = Command::new("g++");
    compiler.args(["-w", "-std=c++17", "-pthread"]).args(sizes).arg("-o").args([&binary, &source]);
    assert!(compiler.status().unwrap().success());
    let printed = String::from_utf8(Command::new(binary).output().unwrap().stdout).unwrap();
    printed.split_terminator("\n\n").map(Thread::read).collect()
}
