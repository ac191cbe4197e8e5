//! Frames and values as the numbered trees that an editor expands. The numbers last until the next stop.

use anyhow::{Context, Result, bail};
use dapts::{EvaluateResponse, Scope, ScopesResponse, Variable, VariablesResponse};
use lanewise_debugger::{Column, EvaluateRequest, Stop, Value};

use crate::Target;

/// The most columns that one table takes.
const MAX_CHILDREN: usize = 256;

#[derive(Clone)]
pub struct Frame {
    pub moment: String,
    pub thread: u32,
    pub depth: usize,
}

impl Frame {
    pub fn of(stop: &Stop, depth: usize) -> Self {
        Self { moment: stop.moment.clone(), thread: stop.thread, depth }
    }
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
    let moment = Some(frame.moment.clone());
    let variables = expressions.is_empty();
    let request = EvaluateRequest {
        moment,
        expressions,
        variables,
        frame: frame.depth,
        max_scalars: Some(MAX_CHILDREN),
        ..Default::default()
    };
    Ok(target.evaluate(&request)?.columns)
}

/// Zero means none, so numbers start at one.
fn numbered<T>(items: &[T], number: impl Into<u64>) -> Result<&T> {
    let index = (number.into() as usize).checked_sub(1);
    index.and_then(|index| items.get(index)).context("that belongs to an earlier stop")
}

fn variable_of(column: &Column, name: &str, value: String, variables_reference: u32) -> Variable {
    Variable {
        name: name.to_owned(),
        value,
        ty: Some(column.ty.clone()),
        evaluate_name: Some(column.expression.clone()),
        variables_reference,
        declaration_location_reference: None,
        indexed_variables: None,
        memory_reference: None,
        named_variables: None,
        presentation_hint: None,
        value_location_reference: None,
    }
}

impl Handles {
    pub fn add_frame(&mut self, frame: Frame) -> u64 {
        self.frames.push(frame);
        self.frames.len() as u64
    }

    pub fn frame(&self, id: u64) -> Result<Frame> {
        numbered(&self.frames, id).cloned()
    }

    fn add(&mut self, frame: &Frame, node: Node) -> u32 {
        self.nodes.push((frame.clone(), node));
        self.nodes.len() as u32
    }

    pub fn scopes(&mut self, frame_id: u64) -> Result<ScopesResponse> {
        let frame = self.frame(frame_id)?;
        let mut scope = |name: &str, is_across_lanes| Scope {
            name: name.to_owned(),
            variables_reference: self.add(&frame, Node::Scope { is_across_lanes }),
            expensive: is_across_lanes,
            column: None,
            end_column: None,
            end_line: None,
            indexed_variables: None,
            line: None,
            named_variables: None,
            presentation_hint: None,
            source: None,
        };
        Ok(ScopesResponse { scopes: vec![scope("Variables", false), scope("Across lanes", true)] })
    }

    fn variable(&mut self, frame: &Frame, name: &str, column: &Column) -> Variable {
        let whole = &column.expression;
        let parts: Vec<_> = match &column.values[frame.thread as usize] {
            Value::Record(members) => {
                members.iter().map(|(member, _)| (member.clone(), format!("({whole}).{member}"))).collect()
            }
            Value::List(elements) => {
                (0..elements.len()).map(|index| (format!("[{index}]"), format!("({whole})[{index}]"))).collect()
            }
            Value::Address(_) if !column.ty.contains("void") => {
                vec![("[0]".to_owned(), format!("({whole})[0]"))]
            }
            _ => Vec::new(),
        };
        let reference = if parts.is_empty() { 0 } else { self.add(frame, Node::Parts(parts)) };
        variable_of(column, name, column.texts[frame.thread as usize].clone(), reference)
    }

    fn across_lanes(&mut self, frame: &Frame, column: &Column) -> Variable {
        let n_distinct = column.texts.iter().collect::<std::collections::BTreeSet<_>>().len();
        let value =
            if n_distinct == 1 { format!("all {}", column.texts[0]) } else { format!("{n_distinct} different") };
        let reference = self.add(frame, Node::Lanes(column.expression.clone()));
        variable_of(column, &column.expression, value, reference)
    }

    pub fn variables(&mut self, target: &dyn Target, reference: u32) -> Result<VariablesResponse> {
        let (frame, node) = &numbered(&self.nodes, reference)?.clone();
        let variables: Vec<Variable> = match node {
            Node::Scope { is_across_lanes } => {
                let show = |column: &Column| {
                    if *is_across_lanes {
                        self.across_lanes(frame, column)
                    } else {
                        self.variable(frame, &column.expression, column)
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
        Ok(VariablesResponse { variables })
    }

    /// The frame and the expression of a child that `variables` has listed.
    pub fn child(&self, reference: u32, name: &str) -> Result<(Frame, String)> {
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
    pub fn is_across_lanes(&self, reference: u32) -> bool {
        matches!(numbered(&self.nodes, reference), Ok((_, Node::Scope { is_across_lanes: true })))
    }

    pub fn evaluate(&mut self, target: &dyn Target, frame: &Frame, expression: &str) -> Result<EvaluateResponse> {
        let column = columns(target, frame, vec![expression.to_owned()])?.remove(0);
        if let Some(error) = column.error {
            bail!(error);
        }
        let Variable { value, ty, variables_reference, .. } = self.variable(frame, expression, &column);
        Ok(EvaluateResponse { result: value, ty, variables_reference, ..Default::default() })
    }
}
