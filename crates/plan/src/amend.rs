//! A plan with "what if" assignments: each is made just before one arrival, and is traced like the kernel's own.

use lanewise_ptx::{Base, Operand, Register, Space, Type, Variable};
use lanewise_symbols::{Line, Symbols};

use crate::draft::{Draft, Item, Kind};
use crate::{Access, Action, Bounds, Code, FunctionId, Home, Plan, Probe, Site, StopId, instruction, probes};

/// Begins the name of each register that carries a what-if's value. The rest of the name describes it.
const CARRIER_PREFIX: &str = "what if ";

/// When a what-if's assignment is made.
pub struct Occasion {
    pub line: Line,
    /// Which of a thread's arrivals at the line, from 1.
    pub hit: u32,
    /// Linear indices in the whole grid.
    pub threads: std::ops::Range<u64>,
}

impl Code<'_> {
    /// A copy of a value that marks whatever step reads it as a what-if's assignment.
    pub fn carry(&mut self, description: &str, value: Register) -> Register {
        let ty = self.type_of(value).untyped();
        let register = self.compute(ty, &format!("mov.{ty}"), [value.into()]);
        self.add_home(Home::Register { name: format!("{CARRIER_PREFIX}{description}"), register });
        register
    }

    /// A guarded store to a generic address.
    pub fn store(&mut self, address: Register, bytes: u32, value: Register) {
        let bits = 8 * bytes;
        let store = instruction!("st.b{bits}", at(address), value);
        self.actions.extend(Access::of(store).map(Action::Access));
    }

    fn linear_index(&mut self, position: &str, size: &str, outer: Operand) -> Register {
        let mut index = self.compute(Type::B64, "mov.b64", [outer]);
        for axis in ["z", "y", "x"] {
            let [size, position] = [size, position].map(|name| {
                let narrow = self.compute(Type::B32, "mov.u32", [Operand::Special(format!("{name}.{axis}"))]);
                self.compute(Type::B64, "cvt.u64.u32", [narrow.into()])
            });
            index = self.compute(Type::B64, "mad.lo.u64", [index, size, position].map(Operand::from));
        }
        index
    }

    /// What `write` adds runs on the occasion alone. `counts` has a word for each of its threads, since arrivals count
    /// across calls.
    fn on_occasion<T>(&mut self, occasion: &Occasion, counts: &Variable, write: impl FnOnce(&mut Self) -> T) -> T {
        let block = self.linear_index("%ctaid", "%nctaid", 0.into());
        let thread = self.linear_index("%tid", "%ntid", block.into());
        let index = self.compute(Type::B64, "sub.s64", [thread.into(), (occasion.threads.start as i64).into()]);
        let n_threads = (occasion.threads.end - occasion.threads.start) as i64;
        let is_chosen = self.compute(Type::Pred, "setp.lt.u64", [index.into(), n_threads.into()]);
        self.only_if(is_chosen, |code| {
            let start = code.compute(Type::B64, "mov.u64", [Operand::Symbol(counts.name.clone(), 0)]);
            let address = code.compute(Type::B64, "mad.lo.u64", [index.into(), 4.into(), start.into()]);
            let bounds = Bounds::Variable { name: counts.name.clone(), start: 0, bytes: Some(counts.bytes()) };
            let access =
                |instruction| Some(Action::Access(Access { bounds: bounds.clone(), ..Access::of(instruction)? }));
            let earlier = code.register(Type::B32);
            code.actions.extend(access(instruction!("ld.global.u32", earlier, at(address))));
            let hit = code.compute(Type::B32, "add.u32", [earlier.into(), 1.into()]);
            code.actions.extend(access(instruction!("st.global.u32", at(address), hit)));
            let is_now = code.compute(Type::Pred, "setp.eq.u32", [hit.into(), i64::from(occasion.hit).into()]);
            code.only_if(is_now, write)
        })
    }
}

fn at(address: Register) -> Operand {
    Operand::Address(Base::Register(address), 0)
}

impl Plan {
    /// `write` adds the assignment before each of the line's stops. The stops keep their numbers.
    pub fn amended<E>(
        &self,
        symbols: &Symbols,
        occasion: &Occasion,
        mut write: impl FnMut(StopId, &mut Code) -> Result<(), E>,
    ) -> Result<Self, E> {
        let name = format!("__lanewise_arrivals_{}", self.variables.len());
        let counts = Variable::bytes_in(Space::Global, name, 4 * (occasion.threads.end - occasion.threads.start), 4);
        let mut plan = self.clone();
        let functions = std::mem::take(&mut plan.functions);
        plan.sites.clear();
        plan.segments.clear();
        plan.slots.clear();
        plan.stops.clear();
        for mut function in functions {
            let mut items = Vec::new();
            for step in std::mem::take(&mut function.steps) {
                let pc = self[step.site].pc;
                match step.action {
                    Action::Probe(Probe::Enter(_) | Probe::Log { .. }) => {}
                    Action::Probe(Probe::Arrive(id)) => {
                        let stop = self[id];
                        let mut code = Code::new(&mut function);
                        if stop.line == occasion.line {
                            code.on_occasion(occasion, &counts, |code| write(id, code))?;
                        }
                        items.extend(code.actions.into_iter().map(|action| Item::new(pc, action)));
                        items.push(Item { pc, kind: Kind::Arrival { line: stop.line, frame: stop.frame } });
                    }
                    action => items.push(Item::new(pc, action)),
                }
            }
            let draft = Draft {
                has_users_lines: true,
                function,
                items,
                described: Default::default(),
                has_lines: true,
                frame_objects: Default::default(),
            };
            probes::append(&mut plan, symbols, draft);
        }
        plan.variables.push(counts);
        Ok(plan)
    }

    fn carriers(&self, function: FunctionId) -> impl Iterator<Item = (Register, &str)> {
        self[function].homes.iter().filter_map(|home| match home {
            Home::Register { name, register } => Some((*register, name.strip_prefix(CARRIER_PREFIX)?)),
            _ => None,
        })
    }

    /// The description of each, once.
    pub fn what_ifs(&self) -> Vec<&str> {
        let carriers = (0..self.functions.len() as u32).flat_map(|function| self.carriers(FunctionId(function)));
        let mut descriptions: Vec<&str> = carriers.map(|(_, description)| description).collect();
        descriptions.sort_unstable();
        descriptions.dedup();
        descriptions
    }

    /// The description of the what-if whose assignment a step is.
    pub fn what_if_at(&self, site: Site) -> Option<&str> {
        let mut carriers = self.carriers(self[site].function);
        carriers
            .find(|(carrier, _)| self.step(site).action.reads().contains(carrier))
            .map(|(_, description)| description)
    }
}
