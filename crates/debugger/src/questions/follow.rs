//! Follows a symptom back to where it began, choosing at each statement the operand that carries it.
//! Every link is a true origin. Only the choice among a statement's operands is a guess, and the rest are listed.

use std::collections::VecDeque;
use std::sync::Arc;

use lanewise_expr::Value;
use lanewise_plan::Site;
use lanewise_trace::{Address, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::between::Inflow;
use super::origin::{Lead, Origin, OriginRequest};
use super::writer::WriterRequest;
use crate::block::{Block, Point};
use crate::provenance::slice::inputs;
use crate::provenance::slice::{From, Input};
use crate::subject::arrays::array_at;
use crate::values::view::View;
use crate::{Debugger, Error, Recorder};

const MAX_LINKS: usize = 1 << 20;
/// Each takes a run.
const MAX_WINDOWS: usize = 8;
/// How many statements are searched for something unwritten behind a value that looks ordinary.
const MAX_SEARCHED: usize = 1 << 10;
/// Two factors of this size come near a float's limit.
const HUGE: f64 = 1e15;

/// An element after the run, or else a value at a moment.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FollowRequest {
    pub name: Option<String>,
    /// Flat, whatever the shape.
    pub index: Option<u64>,
    /// Without an expression, a finding's place or the `step` of an operand.
    pub moment: Option<String>,
    /// Without a moment, an element such as `out[4][37]`.
    pub expression: Option<String>,
    #[serde(default)]
    pub frame: usize,
    /// In place of the rest, the `address` of an operand that was in memory at the launch.
    pub address: Option<u64>,
}

#[derive(Debug)]
pub struct Trail {
    pub links: Vec<ChainLink>,
    /// Where it ends at the launch's memory.
    pub inflow: Option<Inflow>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ChainLink {
    #[serde(flatten)]
    pub origin: Origin,
    /// The index of the operand that the chain goes on through.
    pub via: Option<usize>,
    /// How many links are left out after this one. Of a statement in a loop, only the first and the last are listed.
    pub folded: usize,
}

/// What is being looked for among a statement's operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Symptom {
    Nan,
    Infinity,
    /// Whichever operand is largest.
    Large,
    Zero,
    Negative,
    /// Nothing stands out, so only a statement with one operand leads on.
    Plain,
}

/// The numbers in a value, which may be a vector or a struct.
fn numbers(value: &Value) -> Vec<f64> {
    value.number().into_iter().chain(value.parts().into_iter().flat_map(numbers)).collect()
}

fn magnitude(input: &Input) -> f64 {
    numbers(&input.shown.value).into_iter().fold(0.0, |most, number| number.abs().max(most))
}

impl Symptom {
    fn of(value: &Value) -> Self {
        [Self::Nan, Self::Infinity].into_iter().find(|symptom| symptom.shows_in(value)).unwrap_or(Self::Plain)
    }

    fn shows_in(self, value: &Value) -> bool {
        numbers(value).into_iter().any(|number| match self {
            Self::Nan => number.is_nan(),
            Self::Infinity => number.is_infinite(),
            Self::Zero => number == 0.0,
            Self::Negative => number < 0.0,
            Self::Large | Self::Plain => false,
        })
    }

    /// The operand that carries it or made it, and what to look for behind that.
    fn choose<'a>(self, operands: &[&'a Input]) -> Option<(&'a Input, Self)> {
        let showing =
            |symptom: Self| Some((*operands.iter().find(|input| symptom.shows_in(&input.shown.value))?, symptom));
        let largest = operands.iter().rev().max_by(|first, second| magnitude(first).total_cmp(&magnitude(second)));
        let large = largest.filter(|input| magnitude(input) > 0.0).map(|input| (*input, Self::Large));
        let is_huge = large.is_some_and(|(input, _)| magnitude(input) > HUGE);
        let only = if let [only] = operands { Some((*only, Self::Plain)) } else { None };
        match self {
            Self::Nan => {
                [Self::Nan, Self::Infinity, Self::Negative, Self::Zero].into_iter().find_map(showing).or(large)
            }
            Self::Infinity => showing(Self::Infinity).or(showing(Self::Zero).filter(|_| !is_huge)).or(large),
            Self::Large => large,
            Self::Zero | Self::Negative => showing(self).or(only),
            Self::Plain => only,
        }
    }
}

/// One statement of a chain, and the operand that the chain goes on through.
struct Visit {
    lead: Lead,
    via: Option<(String, ThreadId)>,
}

/// What a chain has taken so far.
#[derive(Default)]
struct Length {
    n_links: usize,
    /// The numbers of its windows' runs.
    windows: FxHashSet<u32>,
}

impl Length {
    /// Says whether the chain may go on behind this link.
    fn take_in(&mut self, lead: &Lead) -> bool {
        self.n_links += 1;
        self.windows.extend(lead.block.is_window().then_some(lead.block.recording.number));
        self.n_links <= MAX_LINKS && self.windows.len() <= MAX_WINDOWS
    }
}

/// The operands by which a value goes back to something that nothing wrote, nearest first.
fn way_to_unwritten(block: &Block, thread: ThreadId, point: Point, offset: u8) -> Option<VecDeque<(String, ThreadId)>> {
    let mut pending = VecDeque::from([((thread, point, offset), VecDeque::new())]);
    let mut seen = FxHashSet::default();
    while let Some(((thread, point, offset), way)) = pending.pop_front().filter(|_| seen.len() < MAX_SEARCHED) {
        for input in inputs(block, thread, point, offset).0 {
            let mut way = way.clone();
            way.push_back((input.name, input.thread));
            match input.from {
                From::Nowhere => return Some(way),
                From::Step(thread, point, offset) if seen.insert((thread, point, offset)) => {
                    pending.push_back(((thread, point, offset), way))
                }
                _ => {}
            }
        }
    }
    None
}

fn is_refused(block: &Block, thread: ThreadId, point: Point) -> bool {
    let address = block.subject.access(point.site).and_then(|access| block.accessed(thread, point.position, access));
    address.is_some_and(|address| address.is_refused())
}

/// Keeps each statement's first and last visit.
fn folded(visits: Vec<Visit>) -> Result<Vec<ChainLink>, Error> {
    let site = |visit: &Visit| if let From::Step(_, point, _) = visit.lead.from { Some(point.site) } else { None };
    let last_visits: FxHashMap<Option<Site>, usize> = visits.iter().map(site).zip(0..).collect();
    let mut seen = FxHashSet::default();
    let mut links: Vec<ChainLink> = Vec::new();
    for (index, visit) in visits.into_iter().enumerate() {
        let is_repeat = !seen.insert(site(&visit)) && last_visits[&site(&visit)] != index;
        match links.last_mut().filter(|_| is_repeat) {
            Some(last) => last.folded += 1,
            None => {
                let origin = visit.lead.origin()?;
                let is_next = |(name, thread): (String, ThreadId)| {
                    origin.operands.iter().position(|operand| operand.name == name && operand.thread == thread.0)
                };
                links.push(ChainLink { via: visit.via.and_then(is_next), origin, folded: 0 });
            }
        }
    }
    Ok(links)
}

impl Debugger {
    fn start_of(&self, recorder: &dyn Recorder, request: &FollowRequest) -> Result<Lead, Error> {
        let FollowRequest { name, index, moment, expression, frame, address } = request.clone();
        if let Some(address) = address {
            return self.launch_lead(recorder, Address(address));
        }
        match (name, moment, expression) {
            (Some(name), moment, _) => {
                self.writer_lead(recorder, &WriterRequest { name, index: index.unwrap_or(0), moment })
            }
            (None, Some(moment), expression) => {
                self.origin_lead(recorder, &OriginRequest { moment, expression, frame, ..Default::default() })
            }
            (None, None, Some(element)) => self.writer_lead(recorder, &self.element_named(recorder, &element)?),
            (None, None, None) => Err(Error::Invalid("give `name` and `index`, or a `moment`".to_owned())),
        }
    }

    fn launch_lead(&self, recorder: &dyn Recorder, address: Address) -> Result<Lead, Error> {
        let block = self.any_block(recorder)?;
        let arrays = self.subject.arrays(&block.recording.run.layout);
        let array = array_at(&arrays, address).ok_or_else(|| Error::Invalid(format!("no buffer is at {address}")))?;
        let index = array.index_of(address);
        let shown = View::of_run(&self.subject, array, true)?.element(&self.subject, array, index as u64);
        Ok(Lead::new(block.clone(), array.element_name(index), shown, From::Launch(address)))
    }

    /// `out[4][37]`, or `out[293]` for the same element by its flat index.
    fn element_named(&self, recorder: &dyn Recorder, text: &str) -> Result<WriterRequest, Error> {
        let run = self.recording(recorder, 1)?.run;
        let arrays = self.subject.arrays(&run.layout);
        let text = text.trim();
        let is_start =
            |name: &str| text.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['));
        let longest =
            arrays.iter().map(|array| &*array.name).filter(|name| is_start(name)).max_by_key(|name| name.len());
        let name = longest.unwrap_or(text.split('[').next().unwrap_or(text));
        let array = self.subject.array_named(&run.layout, name)?;
        let subscript = |part: &str| part.trim().strip_prefix('[')?.trim().parse::<u64>().ok();
        let subscripts: Option<Vec<u64>> = text[name.len()..].split_terminator(']').map(subscript).collect();
        let index = subscripts.and_then(|subscripts| match subscripts[..] {
            [flat] => Some(flat),
            _ if subscripts.len() != array.shape.len() => None,
            _ => subscripts
                .iter()
                .zip(&array.shape)
                .try_fold(0, |index, (&at, &extent)| (at < extent).then(|| index * extent + at)),
        });
        let last = array.element_name(array.len() as i64 - 1);
        let unknown =
            || Error::Invalid(format!("`{text}` is not an element; they go from {} to {last}", array.element_name(0)));
        Ok(WriterRequest { index: index.ok_or_else(unknown)?, name: array.name.clone(), moment: None })
    }

    /// Where an operand got its value, even from another block.
    fn lead_behind(&self, recorder: &dyn Recorder, block: &Arc<Block>, input: &Input) -> Result<Lead, Error> {
        self.lead(recorder, block, input.name.clone(), input.shown.clone(), input.from)
    }

    /// The chain from a NaN, an infinity, an unwritten value or a bad index back to where it began.
    pub fn follow(&self, recorder: &dyn Recorder, request: &FollowRequest) -> Result<Trail, Error> {
        let lead = self.start_of(recorder, request)?;
        let symptom = Symptom::of(&lead.shown.value);
        self.trail(recorder, lead, symptom)
    }

    pub(super) fn trail(&self, recorder: &dyn Recorder, mut lead: Lead, mut symptom: Symptom) -> Result<Trail, Error> {
        let mut way = VecDeque::new();
        if let (Symptom::Plain, From::Step(thread, point, offset)) = (symptom, lead.from) {
            way = way_to_unwritten(&lead.block, thread, point, offset).unwrap_or_default();
        }
        let mut visits = Vec::new();
        let mut length = Length::default();
        let mut seen = FxHashSet::default();
        while let From::Step(thread, point, offset) = lead.from
            && seen.insert((lead.block.recording.number, lead.block.index(), thread, point))
        {
            let (inputs, _) = inputs(&lead.block, thread, point, offset);
            let has_bad_index =
                is_refused(&lead.block, thread, point) || inputs.iter().any(|input| input.is_refused) && way.len() <= 1;
            let operands: Vec<&Input> = inputs.iter().filter(|input| input.is_index == has_bad_index).collect();
            let planned = way
                .pop_front()
                .and_then(|(name, thread)| inputs.iter().find(|input| input.name == name && input.thread == thread));
            let worst =
                operands.iter().map(|input| Symptom::of(&input.shown.value)).find(|&found| found != Symptom::Plain);
            let chosen = match planned.filter(|input| !input.is_refused) {
                Some(input) => Some((input, symptom)),
                None if has_bad_index => Symptom::Negative.choose(&operands).or(Symptom::Large.choose(&operands)),
                // A step that names no result, such as a finding's, goes by its operands.
                None if visits.is_empty() && lead.shown.value.is_missing() => {
                    worst.unwrap_or(Symptom::Nan).choose(&operands)
                }
                None => symptom.choose(&operands),
            };
            let Some((input, next)) = chosen.filter(|_| length.take_in(&lead)) else {
                lead.add_note(match chosen {
                    Some(_) => Some("the chain is very long, so it stops here: follow on from this step"),
                    None if symptom == Symptom::Plain && operands.len() > 1 => {
                        Some("no operand stands out: follow any of them")
                    }
                    None => None,
                });
                break;
            };
            let behind = self.lead_behind(recorder, &lead.block, input)?;
            // A parameter's own store, and the kernel argument that it copies, are one link.
            if lead.is_argument(&inputs) {
                break;
            }
            symptom = next;
            visits.push(Visit {
                lead: std::mem::replace(&mut lead, behind),
                via: Some((input.name.clone(), input.thread)),
            });
        }
        let inflow =
            if let From::Launch(address) = lead.from { Inflow::at(&lead.block, address, symptom) } else { None };
        visits.push(Visit { lead, via: None });
        Ok(Trail { links: folded(visits)?, inflow })
    }

    /// The chain from an element that differs between two runs back to the first statement whose operands agree.
    pub fn follow_mismatch(
        &self,
        recorder: &dyn Recorder,
        good: &Self,
        good_recorder: &dyn Recorder,
        request: &FollowRequest,
    ) -> Result<Vec<ChainLink>, Error> {
        if request.moment.is_some() {
            return Err(Error::Invalid(
                "a moment is of one run, so name an element to follow against another".to_owned(),
            ));
        }
        let mut lead = self.start_of(recorder, request)?;
        let mut twin = good.start_of(good_recorder, request)?;
        let mut visits = Vec::new();
        let mut length = Length::default();
        loop {
            let is_same = lead.shown.value == twin.shown.value;
            lead.add_note(Some(&match is_same {
                true => "the other run has the same value".to_owned(),
                false => format!("the other run has {} = {}", twin.name, twin.shown.text),
            }));
            let (From::Step(thread, point, offset), From::Step(their_thread, their_point, their_offset)) =
                (lead.from, twin.from)
            else {
                break;
            };
            let (ours, _) = inputs(&lead.block, thread, point, offset);
            let (theirs, _) = inputs(&twin.block, their_thread, their_point, their_offset);
            // Each operand's value is compared with its namesake's, which an element that a wrong index chose lacks.
            let namesake =
                |input: &Input| theirs.iter().find(|other| other.name == input.name && other.thread == input.thread);
            let mut pairs = ours.iter().filter_map(|input| Some((input, namesake(input)?)));
            let differing = pairs.find(|(ours, theirs)| ours.shown.value != theirs.shown.value);
            let Some((input, other)) =
                differing.filter(|_| !is_same && !lead.is_argument(&ours) && length.take_in(&lead))
            else {
                break;
            };
            twin = good.lead_behind(good_recorder, &twin.block, other)?;
            let behind = self.lead_behind(recorder, &lead.block, input)?;
            visits.push(Visit {
                lead: std::mem::replace(&mut lead, behind),
                via: Some((input.name.clone(), input.thread)),
            });
        }
        visits.push(Visit { lead, via: None });
        folded(visits)
    }
}
