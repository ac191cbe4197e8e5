//! Frames and values as the numbered trees that an editor expands. The numbers last until the next stop.

use anyhow::{Context, Result, bail};
use lanewise_debugger::{Column, EvaluateRequest, Value as Held};
use serde_json::{Value, json};

use crate::Target;

/// The most columns that one table takes.
const MAX_CHILDREN: usize = 256;

#[derive(Clone)]
pub struct Frame {
    pub moment: String,
    pub thread: u32,
    pub depth: usize,
}

#[derive(Clone)]
enum Node {
    /// The frame's variables: in its own thread, or each opening into every thread's value.
    Scope {
        is_across_lanes: bool,
    },
    /// Members or elements, each with its name and its expression.
    Parts(Vec<(String, String)>),
    Lanes(String),
}

#[derive(Default)]
pub struct Handles {
    frames: Vec<Frame>,
    nodes: Vec<(Frame, Node)>,
}

fn columns(target: &dyn Target, frame: &Frame, expressions: Vec<String>) -> Result<Vec<Column>> {
    let (moment, variables) = (Some(frame.moment.clone()), expressions.is_empty());
    let request = EvaluateRequest {
        moment,
        expressions,
        variables,
        frame: frame.depth,
        max_scalars: Some(MAX_CHILDREN),
        ..Default::default()
    };
    Ok(target.debugger().evaluate(target.recorder(), &request)?.columns)
}

/// Zero means none, so numbers start at one.
fn numbered<'a, T>(items: &'a [T], number: &Value) -> Result<&'a T> {
    number
        .as_u64()
        .and_then(|number| items.get((number as usize).checked_sub(1)?))
        .context("that belongs to an earlier stop")
}

impl Handles {
    pub fn add_frame(&mut self, frame: Frame) -> usize {
        self.frames.push(frame);
        self.frames.len()
    }

    pub fn frame(&self, id: &Value) -> Result<Frame> {
        numbered(&self.frames, id).cloned()
    }

    fn add(&mut self, frame: &Frame, node: Node) -> usize {
        self.nodes.push((frame.clone(), node));
        self.nodes.len()
    }

    pub fn scopes(&mut self, frame: &Frame) -> Value {
        let scope = |(name, is_across_lanes)| json!({ "name": name, "variablesReference": self.add(frame, Node::Scope { is_across_lanes }), "expensive": is_across_lanes });
        let scopes = [("Variables", false), ("Across lanes", true)].map(scope);
        json!({ "scopes": scopes })
    }

    fn variable(&mut self, frame: &Frame, name: &str, column: &Column) -> Value {
        let whole = &column.expression;
        let parts: Vec<_> = match &column.values[frame.thread as usize] {
            Held::Record(members) => {
                members.iter().map(|(member, _)| (member.clone(), format!("({whole}).{member}"))).collect()
            }
            Held::List(elements) => {
                (0..elements.len()).map(|index| (format!("[{index}]"), format!("({whole})[{index}]"))).collect()
            }
            Held::Address(_) if !column.ty.contains("void") => {
                vec![("[0]".to_owned(), format!("({whole})[0]"))]
            }
            _ => Vec::new(),
        };
        let reference = if parts.is_empty() { 0 } else { self.add(frame, Node::Parts(parts)) };
        let value = &column.texts[frame.thread as usize];
        json!({ "name": name, "value": value, "type": column.ty, "evaluateName": whole, "variablesReference": reference })
    }

    fn across_lanes(&mut self, frame: &Frame, column: &Column) -> Value {
        let n_distinct = column.texts.iter().collect::<std::collections::BTreeSet<_>>().len();
        let value =
            if n_distinct == 1 { format!("all {}", column.texts[0]) } else { format!("{n_distinct} different") };
        let reference = self.add(frame, Node::Lanes(column.expression.clone()));
        json!({ "name": column.expression, "value": value, "type": column.ty, "variablesReference": reference })
    }

    pub fn variables(&mut self, target: &dyn Target, reference: &Value) -> Result<Value> {
        let (frame, node) = &numbered(&self.nodes, reference)?.clone();
        let variables: Vec<Value> = match node {
            Node::Scope { is_across_lanes } => {
                let show = |own: &Column| {
                    if *is_across_lanes {
                        self.across_lanes(frame, own)
                    } else {
                        self.variable(frame, &own.expression, own)
                    }
                };
                columns(target, frame, Vec::new())?.iter().map(show).collect()
            }
            Node::Parts(parts) => {
                let found =
                    columns(target, frame, parts.iter().take(MAX_CHILDREN).map(|part| part.1.clone()).collect())?;
                parts.iter().zip(&found).map(|((name, _), column)| self.variable(frame, name, column)).collect()
            }
            Node::Lanes(expression) => {
                let column = columns(target, frame, vec![expression.clone()])?.remove(0);
                let lane =
                    |thread| self.variable(&Frame { thread, ..frame.clone() }, &format!("thread {thread}"), &column);
                (0..column.texts.len() as u32).map(lane).collect()
            }
        };
        Ok(json!({ "variables": variables }))
    }

    /// The frame and the expression of a child that `variables` has listed.
    pub fn child(&self, reference: &Value, name: &str) -> Result<(Frame, String)> {
        let (frame, node) = numbered(&self.nodes, reference)?;
        let child = match node {
            Node::Scope { .. } => Some((frame.clone(), name.to_owned())),
            Node::Parts(parts) => parts.iter().find(|part| part.0 == name).map(|part| (frame.clone(), part.1.clone())),
            Node::Lanes(expression) => {
                let thread = name.strip_prefix("thread ").and_then(|number| number.parse().ok());
                thread.map(|thread| (Frame { thread, ..frame.clone() }, expression.clone()))
            }
        };
        child.with_context(|| format!("there is no `{name}` here"))
    }

    /// Whether a reference lists variables as every thread has them.
    pub fn is_across_lanes(&self, reference: &Value) -> bool {
        matches!(numbered(&self.nodes, reference), Ok((_, Node::Scope { is_across_lanes: true })))
    }

    pub fn evaluate(&mut self, target: &dyn Target, frame: &Frame, expression: &str) -> Result<Value> {
        let column = columns(target, frame, vec![expression.to_owned()])?.remove(0);
        if let Some(error) = column.error {
            bail!(error);
        }
        let found = self.variable(frame, expression, &column);
        Ok(
            json!({ "result": found["value"], "type": found["type"], "variablesReference": found["variablesReference"] }),
        )
    }
}
