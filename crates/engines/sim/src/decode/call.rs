//! Lowers calls. Arguments and results travel as the words of their parameters' bytes.

use lanewise_launch::Argument;
use lanewise_plan::{Call, Callee, Passed, Routine};
use lanewise_ptx::{Type, Variable};
use smallvec::smallvec;

use super::operand::constant;
use super::{Lowered, Lowering, ZERO, rows_of};
use crate::code::{External, Kind, Word, Words};
use crate::memory::MAX_LOCAL_BYTES;

/// Each call that uses `alloca` has this much for it, which is 16 times a GPU thread's default stack.
const ALLOCA_BYTES: u32 = 16 << 10;
const MAX_PARAMETER_BYTES: u64 = 1 << 16;

fn words_in(variable: &Variable) -> Lowered<usize> {
    match variable.bytes() {
        bytes @ ..=MAX_PARAMETER_BYTES => Ok(bytes.div_ceil(4) as usize),
        bytes => Err(format!("a parameter of {bytes} bytes")),
    }
}

impl Lowering<'_> {
    pub(super) fn routine(&mut self, routine: &Routine) -> Lowered {
        let function = &routine.function;
        self.origin.place.site = routine.tasks.first().map(|task| task.position.site).unwrap_or_default();
        let parameters = if self.is_entry {
            (0..).zip(&self.launch.arguments).map(|(index, argument)| self.argument(index, argument)).collect()
        } else {
            function
                .parameters
                .iter()
                .map(|parameter| Ok(self.fresh(words_in(parameter)?)))
                .collect::<Lowered<Vec<_>>>()?
        };
        let received: Words = parameters.iter().flatten().copied().filter(|_| !self.is_entry).collect();
        self.push(Kind::Begin, &received, &[]);
        self.scope.parameters = parameters;
        self.name_words(routine)?;
        self.tasks(routine)
    }

    fn argument(&self, index: u32, argument: &Argument) -> Words {
        let word = |bytes: &[u8]| Word::Constant(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
        match argument {
            Argument::Bytes(bytes) => bytes.chunks(4).map(word).collect(),
            Argument::Local { .. } => constant(self.map.local_argument(index).map_or(0, |target| target.at.into())),
        }
    }

    fn name_words(&mut self, routine: &Routine) -> Lowered {
        if routine.frame_bytes > MAX_LOCAL_BYTES {
            return Err(format!("more than {} KiB of local memory in a thread", MAX_LOCAL_BYTES >> 10));
        }
        self.scope.carry = self.fresh(1)[0];
        for &ty in &routine.function.registers {
            self.scope.registers.push(self.n_virtuals);
            self.fresh(rows_of(ty));
        }
        if routine.has_growing_frame {
            self.scope.stack_top = self.frame_address(routine.frame_bytes.into())[0];
            self.scope.alloca_bytes = ALLOCA_BYTES;
        }
        let result = self.fresh(routine.function.result.as_ref().map_or(Ok(0), words_in)?);
        self.copy(&result, &vec![ZERO; result.len()]);
        self.scope.result = result;
        Ok(())
    }

    fn passed(&mut self, passed: &Passed) -> Lowered<Words> {
        let mut words = smallvec![ZERO; words_in(&passed.declaration)?];
        for part in &passed.parts {
            let value = self.read(&part.operand, part.ty)?;
            self.deposit(&mut words, part.offset, part.ty, &value)?;
        }
        Ok(words)
    }

    fn external(name: &str, arguments: &[Words]) -> Lowered<External> {
        let sizes: Vec<usize> = arguments.iter().map(Words::len).collect();
        Ok(match (name, sizes.as_slice()) {
            ("vprintf" | "printf", [2, 2]) => External::Print,
            ("__assertfail", [2, ..]) => External::AssertFail,
            ("malloc", [2]) => External::Malloc,
            ("free", [2]) => External::Free,
            _ => match lanewise_builtins::find(name) {
                Some(builtin) => External::Builtin(Box::new(builtin), sizes),
                None => return Err(format!("the external function `{name}`")),
            },
        })
    }

    pub(super) fn call(&mut self, call: &Call) -> Lowered {
        let arguments = call.arguments.iter().map(|passed| self.passed(passed)).collect::<Lowered<Vec<_>>>()?;
        let n_outs = call.result.as_ref().map_or(Ok(0), |result| words_in(&result.declaration))?;
        let (mut ins, frame_end): (Words, _) = (arguments.iter().flatten().copied().collect(), self.scope.frame_end);
        let result = match &call.callee {
            &Callee::Function(id) => self.produce(Kind::Call { callee: Some(id), frame_end }, n_outs, &ins),
            &Callee::Pointer(register) => {
                ins.insert_from_slice(0, &self.read(&register.into(), Type::U64)?);
                self.produce(Kind::Call { callee: None, frame_end }, n_outs, &ins)
            }
            Callee::External(name) => self.produce(Kind::External(Self::external(name, &arguments)?), n_outs, &ins),
        };
        for part in call.result.iter().flat_map(|passed| &passed.parts) {
            let value = self.withdraw(&result, part.offset, part.ty)?;
            self.write(&part.operand, part.ty, &value)?;
        }
        Ok(())
    }
}
