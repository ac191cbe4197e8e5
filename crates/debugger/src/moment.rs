//! Moments as the short strings that go in links.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use lanewise_trace::{Position, ThreadId};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// `r1.b2.t33.412`: a stop, by its position in a thread's path.
    Stop { run: u32, block: u64, thread: ThreadId, position: Position },
    /// `r1.b2.t33.412.s90`: one step, such as an assignment. As a cursor it means the step's statement.
    /// `s90o8` is the element that a store of several puts 8 bytes in, or a lane's element 8 of a product.
    Step { run: u32, block: u64, thread: ThreadId, position: Position, site: u32, offset: u8 },
    /// `r1.f0.1`: one of the places of one of a run's faults, whose block may not be recorded yet.
    Fault { run: u32, fault: usize, place: usize },
    /// `r1.p7`: one `printf` of a run.
    Printed { run: u32, index: usize },
}

impl Display for Moment {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Stop { run, block, thread: ThreadId(thread), position: Position(position) } => {
                write!(f, "r{run}.b{block}.t{thread}.{position}")
            }
            Self::Step { run, block, thread: ThreadId(thread), position: Position(position), site, offset } => {
                write!(f, "r{run}.b{block}.t{thread}.{position}.s{site}")?;
                if *offset == 0 { Ok(()) } else { write!(f, "o{offset}") }
            }
            Self::Fault { run, fault, place } => write!(f, "r{run}.f{fault}.{place}"),
            Self::Printed { run, index } => write!(f, "r{run}.p{index}"),
        }
    }
}

fn field<T: FromStr>(text: &str, prefix: &str) -> Option<T> {
    text.strip_prefix(prefix)?.parse().ok()
}

fn parse(text: &str) -> Option<Moment> {
    let fields: Vec<&str> = text.split('.').take(6).collect();
    let run = field(fields[0], "r")?;
    Some(match fields[1..] {
        [index] => Moment::Printed { run, index: field(index, "p")? },
        [fault, place] => Moment::Fault { run, fault: field(fault, "f")?, place: field(place, "")? },
        [block, thread, position, ref rest @ ..] => {
            let block = field(block, "b")?;
            let thread = ThreadId(field(thread, "t")?);
            let position = Position(field(position, "")?);
            match rest {
                [] => Moment::Stop { run, block, thread, position },
                [step] => {
                    let (site, offset) = step.split_once('o').unwrap_or((step, "0"));
                    Moment::Step { run, block, thread, position, site: field(site, "s")?, offset: field(offset, "")? }
                }
                _ => return None,
            }
        }
        [] => return None,
    })
}

impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text).ok_or_else(|| Error::Invalid(format!("`{text}` is not a moment; those look like `r1.b2.t33.412`")))
    }
}
