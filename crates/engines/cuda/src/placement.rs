//! Gives every variable, frame and function of a plan its address, before anything is printed or loaded.
//! The driver places none of them, so guards compare with constants and every run of a launch has one layout.

use std::ops::Range;

use lanewise_launch::Launch;
use lanewise_plan::{Action, Callee, Function, FunctionId, Plan, Probe, SyncKind};
use lanewise_ptx::op::{Op, Special, StackOp};
use lanewise_ptx::{Initializer, Operand, Space, Variable};
use lanewise_trace::{Copies, EngineError, Job, Shadow};
use rustc_hash::FxHashMap;

use crate::records::HEAP_BYTES;

/// Variables and the heap go in the first zone of this size, from `FIRST_ZONE` on, that the launch leaves free.
/// It is no round number, which a wild pointer is more likely to be.
const ZONE_BYTES: u64 = 1 << 38;
const FIRST_ZONE: u64 = 0x2b40_0000_0000;
const FIRST_FUNCTION: u64 = 0x1000_0000;
/// Gaps make an overrun through an untracked pointer miss the next variable. Shared ones keep each array's banks.
const GLOBAL_GAP_BYTES: u64 = 4096;
const SHARED_GAP_BYTES: u64 = 128;
/// What recursion and `alloca` may add to the frames of one thread.
const GROWING_STACK_BYTES: u64 = 8 << 10;
const WORKSPACE_BYTES: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub space: Space,
    /// The address of a global variable. For the others, the offset in the constants, the shared array or the frame.
    pub offset: u64,
    pub bytes: u64,
}

/// What a plan does that needs support.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uses {
    pub fuel: bool,
    pub waits: bool,
    pub condition: bool,
    pub printf: bool,
    pub heap: bool,
    pub recursion: bool,
    pub alloca: bool,
    /// Cooperative groups find the word that a grid synchronises on through two environment registers.
    pub grid_sync: bool,
    /// They also keep scratch in the shared memory that the driver reserves before the kernel's own.
    pub reserved_shared: bool,
}

impl Uses {
    fn of(plan: &Plan) -> Self {
        let calls = |name| plan.externals.iter().any(|external| external == name);
        let recursion = plan.functions.iter().any(|function| function.is_recursive);
        let mut uses = Self { printf: calls("vprintf"), heap: calls("malloc"), recursion, ..Self::default() };
        for step in plan.functions.iter().flat_map(|function| &function.steps) {
            match &step.action {
                Action::Probe(Probe::Fuel) => uses.fuel = true,
                Action::Probe(Probe::Test { .. }) => uses.condition = true,
                Action::Sync(sync) => uses.waits |= sync.kind != SyncKind::Fence,
                Action::Compute(instruction) => {
                    uses.alloca |= instruction.op() == Op::Stack(StackOp::Allocate);
                    for special in instruction.operands.iter().filter_map(Operand::special) {
                        uses.grid_sync |= special == Special::GridWorkspaceLow;
                        uses.reserved_shared |= special == Special::ReservedShared;
                    }
                }
                _ => {}
            }
        }
        uses
    }
}

#[derive(Debug, Default)]
pub struct Placement {
    pub uses: Uses,
    pub variables: FxHashMap<String, Placed>,
    pub functions: FxHashMap<String, u64>,
    pub constants: Range<u64>,
    /// Each is empty when the plan has no use for it.
    pub heap: Range<u64>,
    pub workspace: Range<u64>,
    /// All of a block's shared memory is one dynamic array.
    pub shared_bytes: u64,
    /// The offset of a shared word that says that the block is stopping, where there is need and room.
    pub stop_flag: Option<u64>,
    /// All of a thread's frames are in one local array, so that the live ones are one range.
    pub stack_bytes: u64,
    pub stack_align: u64,
}

/// Lays variables out from `start`, and gives where the last one ends.
fn lay_out<'a>(
    variables: impl IntoIterator<Item = &'a Variable>,
    (start, gap): (u64, u64),
    space: Space,
    into: &mut FxHashMap<String, Placed>,
) -> u64 {
    variables.into_iter().fold(start, |end, variable| {
        let offset = end.next_multiple_of(variable.align.max(1).into());
        let bytes = variable.bytes().min(ZONE_BYTES);
        into.insert(variable.name.clone(), Placed { space, offset, bytes });
        offset + bytes + gap
    })
}

impl Placement {
    pub fn new(plan: &Plan, launch: &Launch, max_shared_bytes: u64) -> Result<Self, EngineError> {
        let mut placement = Self { uses: Uses::of(plan), ..Self::default() };
        placement.uses.grid_sync &= launch.cooperative;
        let taken = (0..).zip(&plan.functions).filter(|(_, function)| function.is_address_taken);
        let address = |id: u64, name| launch.places.symbols.get(name).copied().unwrap_or(FIRST_FUNCTION + 16 * id);
        placement.functions =
            taken.map(|(id, function)| (function.name.clone(), address(id, &function.name))).collect();
        placement.place_globals(plan, launch)?;
        placement.place_shared(plan, launch, max_shared_bytes)?;
        placement.place_frames(plan);
        Ok(placement)
    }

    fn place_globals(&mut self, plan: &Plan, launch: &Launch) -> Result<(), EngineError> {
        let is_free = |&zone: &u64| {
            launch.allocations.iter().all(|used| used.addresses().end < zone || used.address > zone + ZONE_BYTES)
        };
        let zone = (FIRST_ZONE..).step_by(ZONE_BYTES as usize).find(is_free).unwrap_or(FIRST_ZONE);
        let in_space = |space| plan.variables.iter().filter(move |variable| variable.space == space);
        let constant_bytes = lay_out(in_space(Space::Const), (0, GLOBAL_GAP_BYTES), Space::Const, &mut self.variables);
        self.constants = zone..zone + constant_bytes;
        let start = (self.constants.end, GLOBAL_GAP_BYTES);
        let end = lay_out(in_space(Space::Global), start, Space::Global, &mut self.variables).next_multiple_of(256);
        self.workspace = end..end + u64::from(self.uses.grid_sync) * WORKSPACE_BYTES;
        for (name, placed) in self.variables.iter_mut().filter(|(_, placed)| placed.space == Space::Global) {
            placed.offset = launch.places.symbols.get(name).copied().unwrap_or(placed.offset);
        }
        let own_heap = zone + ZONE_BYTES / 2;
        let heap = launch.places.heap.as_ref().map_or(own_heap, |earlier| earlier.end);
        self.heap = heap..heap + u64::from(self.uses.heap) * HEAP_BYTES;
        if self.workspace.end > own_heap {
            return Err(EngineError::Refused(format!("the program's variables take {} GiB", (end - zone) >> 30)));
        }
        Ok(())
    }

    fn place_shared(&mut self, plan: &Plan, launch: &Launch, max_bytes: u64) -> Result<(), EngineError> {
        let shared = plan.variables.iter().filter(|variable| variable.space == Space::Shared);
        let (dynamic, fixed): (Vec<_>, Vec<_>) = shared.partition(|variable| variable.is_dynamic_shared());
        let align = dynamic.iter().map(|variable| variable.align).fold(16, u32::max);
        // A kernel that syncs a grid must keep its blocks as small as they were.
        for gap in [if self.uses.grid_sync { 0 } else { SHARED_GAP_BYTES }, 0] {
            let fixed_bytes = lay_out(fixed.iter().copied(), (0, gap), Space::Shared, &mut self.variables);
            let offset = fixed_bytes.next_multiple_of(align.into());
            let bytes = launch.dynamic_shared_bytes.into();
            let placed = Placed { space: Space::Shared, offset, bytes };
            self.variables.extend(dynamic.iter().map(|variable| (variable.name.clone(), placed)));
            self.shared_bytes = offset + bytes;
            if self.shared_bytes <= max_bytes {
                let flag = self.shared_bytes.next_multiple_of(4);
                if self.uses.fuel && self.uses.waits && flag + 4 <= max_bytes {
                    (self.stop_flag, self.shared_bytes) = (Some(flag), flag + 4);
                }
                return Ok(());
            }
        }
        let needed = self.shared_bytes;
        Err(EngineError::Refused(format!(
            "a block needs {needed} bytes of shared memory, and this GPU gives one at most {max_bytes}"
        )))
    }

    fn place_frames(&mut self, plan: &Plan) {
        self.stack_align = plan.frame_alignment().into();
        let deepest = self.deepest(plan, FunctionId(0), &mut vec![None; plan.functions.len()]);
        self.stack_bytes = deepest.max(self.stack_align) + u64::from(self.stack_grows()) * GROWING_STACK_BYTES;
    }

    /// The most bytes of frames from a function down, passing through no function twice.
    fn deepest(&self, plan: &Plan, id: FunctionId, known: &mut [Option<u64>]) -> u64 {
        if let Some(bytes) = known[id.index()] {
            return bytes;
        }
        known[id.index()] = Some(0);
        let mut below = 0;
        for step in &plan[id].steps {
            if let Action::Call(call) = &step.action {
                below = callees(plan, call).into_iter().map(|id| self.deepest(plan, id, known)).fold(below, u64::max);
            }
        }
        *known[id.index()].insert(u64::from(plan[id].frame_bytes(self.stack_align as u32)) + below)
    }

    /// What a survey of the grid watches, if the job has one.
    pub fn shadow(&self, job: Job, copies: &Copies) -> Option<Shadow> {
        let globals = job.plan.variables.iter().filter(|variable| variable.space == Space::Global);
        let addresses = |variable: &Variable| {
            self.variables[&variable.name].offset..self.variables[&variable.name].offset + variable.bytes()
        };
        let variables: Vec<_> = globals.map(|variable| (variable.name.as_str(), addresses(variable))).collect();
        Shadow::of(job, copies.get(false).routines().flat_map(|(_, routine)| routine.actions()), &variables)
    }

    /// Whether one block can do anything that makes it differ from another in a survey.
    pub fn has_signatures(&self) -> bool {
        self.uses.waits || self.shared_bytes > 0
    }

    /// Whether calls must check for room.
    pub fn stack_grows(&self) -> bool {
        self.uses.recursion || self.uses.alloca
    }

    /// The generic address of a global or constant variable.
    pub fn generic(&self, placed: Placed) -> u64 {
        placed.offset + if placed.space == Space::Const { self.constants.start } else { 0 }
    }

    /// A global or constant variable's bytes at the launch.
    pub fn initial_bytes(&self, variable: &Variable, launch: &Launch) -> Vec<u8> {
        let mut bytes = vec![0; variable.bytes() as usize];
        for (element, initial) in bytes.chunks_mut(variable.ty.bytes() as usize).zip(&variable.initial) {
            let bits = match initial {
                Initializer::Bits(bits) => *bits,
                Initializer::Address { symbol, offset, generic, byte } => {
                    let address = match self.variables.get(symbol) {
                        Some(&placed) if *generic => self.generic(placed),
                        Some(placed) => placed.offset,
                        None => self.functions.get(symbol).copied().unwrap_or(0),
                    };
                    address.wrapping_add_signed(*offset) >> (8 * byte.unwrap_or(0))
                }
            };
            element.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, value)| *byte = value);
        }
        let given = launch.variables.get(&variable.name).into_iter().flatten();
        bytes.iter_mut().zip(given).for_each(|(byte, value)| *byte = *value);
        bytes
    }
}

/// The functions that a call can reach. Through a pointer, those are the ones whose parameters fit it.
pub fn callees(plan: &Plan, call: &lanewise_plan::Call) -> Vec<FunctionId> {
    let fits = |function: &Function| {
        let passed = call.arguments.iter().map(|argument| argument.declaration.bytes());
        let result = call.result.as_ref().map(|result| result.declaration.bytes());
        function.is_address_taken
            && function.parameters.iter().map(Variable::bytes).eq(passed)
            && (result.is_none() || result == function.result.as_ref().map(Variable::bytes))
    };
    match call.callee {
        Callee::Function(id) => vec![id],
        Callee::Pointer(_) => (0..plan.functions.len() as u32).map(FunctionId).filter(|&id| fits(&plan[id])).collect(),
        Callee::External(_) => Vec::new(),
    }
}
