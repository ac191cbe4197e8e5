//! The special registers. An axis is 0 for x.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Cluster(usize),
    Clusters(usize),
    BlockInCluster(usize),
    ClusterSize(usize),
    RankInCluster,
    BlocksInCluster,
    IsExplicitCluster,
    Lane,
    Warp,
    WarpSize,
    MaxWarps,
    LaneMask(LaneMask),
    Multiprocessor,
    Multiprocessors,
    GridId,
    /// Cycles or nanoseconds.
    Clock,
    ClockHigh,
    DynamicSharedBytes,
    TotalSharedBytes,
    /// Where cooperative groups keep scratch, in the shared memory that the driver reserves.
    ReservedShared,
    /// The high and the low word of the address that cooperative groups synchronise a grid on.
    GridWorkspaceHigh,
    GridWorkspaceLow,
    /// lanewise's own, for OpenCL.
    GlobalOffset(usize),
    GlobalSize(usize),
    /// Less than `BlockSize` in the last work-groups of a range that they do not divide.
    LocalSize(usize),
    WorkDimensions,
    SubGroupSize,
    /// lanewise's own: the bytes of stack that the program gives each thread.
    StackLimit,
}

/// Which lanes a mask has, beside the reader's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneMask {
    Equal,
    Below,
    BelowOrEqual,
    Above,
    AboveOrEqual,
}

impl Special {
    /// From its whole spelling: `%tid.x`.
    pub fn from_name(name: &str) -> Option<Self> {
        let (name, axis) = name.split_once('.').unwrap_or((name, "x"));
        let axis = ["x", "y", "z"].iter().position(|known| *known == axis)?;
        Some(match name {
            "%tid" => Self::Thread(axis),
            "%ntid" => Self::BlockSize(axis),
            "%ctaid" => Self::Block(axis),
            "%nctaid" => Self::GridSize(axis),
            "%clusterid" => Self::Cluster(axis),
            "%nclusterid" => Self::Clusters(axis),
            "%cluster_ctaid" => Self::BlockInCluster(axis),
            "%cluster_nctaid" => Self::ClusterSize(axis),
            "%cluster_ctarank" => Self::RankInCluster,
            "%cluster_nctarank" => Self::BlocksInCluster,
            "%is_explicit_cluster" => Self::IsExplicitCluster,
            "%laneid" => Self::Lane,
            "%warpid" => Self::Warp,
            "WARP_SZ" | "%WARP_SZ" => Self::WarpSize,
            "%nwarpid" => Self::MaxWarps,
            "%lanemask_eq" => Self::LaneMask(LaneMask::Equal),
            "%lanemask_lt" => Self::LaneMask(LaneMask::Below),
            "%lanemask_le" => Self::LaneMask(LaneMask::BelowOrEqual),
            "%lanemask_gt" => Self::LaneMask(LaneMask::Above),
            "%lanemask_ge" => Self::LaneMask(LaneMask::AboveOrEqual),
            "%smid" => Self::Multiprocessor,
            "%nsmid" => Self::Multiprocessors,
            "%gridid" => Self::GridId,
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Self::Clock,
            "%clock_hi" | "%globaltimer_hi" => Self::ClockHigh,
            "%dynamic_smem_size" => Self::DynamicSharedBytes,
            "%total_smem_size" => Self::TotalSharedBytes,
            "%reserved_smem_offset_1" => Self::ReservedShared,
            "%envreg1" => Self::GridWorkspaceHigh,
            "%envreg2" => Self::GridWorkspaceLow,
            "%global_offset" => Self::GlobalOffset(axis),
            "%global_size" => Self::GlobalSize(axis),
            "%local_size" => Self::LocalSize(axis),
            "%work_dim" => Self::WorkDimensions,
            "%sub_group_size" => Self::SubGroupSize,
            "%stack_limit" => Self::StackLimit,
            _ => return None,
        })
    }
}
