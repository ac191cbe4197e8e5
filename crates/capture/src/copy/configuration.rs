//! How a CUDA program launches a kernel, as both the hook and lanewise's own runtime tell it.

use anyhow::Result;
use lanewise_launch::{Argument, Dim3, Launch};

use super::kernel::Kernel;
use crate::wire::Wire;

pub struct Configuration {
    grid: Dim3,
    block: Dim3,
    /// Zeros where the launch names none.
    cluster: Dim3,
    shared_bytes: u32,
    is_cooperative: bool,
    /// Each is zero where it is not known.
    heap_bytes: u64,
    stack_bytes: u32,
    pub arguments: Vec<Vec<u8>>,
}

impl Configuration {
    pub fn read(wire: &mut Wire) -> Result<Self> {
        Ok(Self {
            grid: wire.size()?,
            block: wire.size()?,
            cluster: wire.size()?,
            shared_bytes: wire.word()? as u32,
            is_cooperative: wire.word()? != 0,
            heap_bytes: wire.word()?,
            stack_bytes: wire.word()? as u32,
            arguments: wire.list(Wire::bytes)?,
        })
    }

    /// With no variables and no memory yet.
    pub fn launch(&self, kernel: &Kernel, fuel: Option<u32>) -> Launch {
        let mut launch = kernel.launch(self.grid, self.block, fuel);
        if self.cluster.count() > 1 {
            launch.cluster = self.cluster;
        }
        launch.dynamic_shared_bytes = self.shared_bytes;
        launch.cooperative = self.is_cooperative;
        launch.heap_bytes = Some(self.heap_bytes).filter(|&bytes| bytes > 0);
        launch.stack_bytes = Some(self.stack_bytes).filter(|&bytes| bytes > 0);
        launch.arguments = self.arguments.iter().cloned().map(Argument::Bytes).collect();
        launch
    }
}
