//! What a worker gives up: files outside its job and the toolchain, the network, and other processes.
//! Each measure applies where the kernel has it, and [`probe`] says which do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::{Folder, Order, Task};

const LANDLOCK: ABI = ABI::V6;
const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/ld.so.cache", "/nix/store"];
/// Enough for the simulator to count its cores.
const PROCESSORS: &[&str] = &["/sys/devices/system/cpu", "/sys/fs/cgroup", "/proc/self"];
const DRIVERS: &[&str] =
    &["/proc", "/sys", "/etc/OpenCL", "/etc/nvidia", "/opt/rocm", "/opt/intel", "/opt/amdgpu", "/run/opengl-driver"];
/// These name folders or files that a driver is loaded from.
const DRIVER_SETTINGS: &[&str] = &["LD_LIBRARY_PATH", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"];
const PLAIN_DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];
const GPU_DEVICES: &[&str] = &["nvidia", "dri", "kfd", "dxg", "accel"];

/// A worker keeps its process group, so that ending the group ends all that it started.
const DENIED_CALLS: &[libc::c_long] = &[
    libc::SYS_setsid,
    libc::SYS_setpgid,
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_mount,
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_chroot,
    libc::SYS_open_by_handle_at,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_kexec_load,
];

const X32_CALL_BIT: u32 = 0x4000_0000;

pub struct Enforced {
    pub files: bool,
    pub system_calls: bool,
}

pub(super) fn apply(order: &Order, folder: &Folder) -> Result<()> {
    limit(libc::RLIMIT_CORE, 0)?;
    limit(libc::RLIMIT_FSIZE, order.file_bytes)?;
    // Drivers reserve terabytes that they never touch, so the daemon watches a run's resident size instead.
    if let Task::Compile(..) | Task::Inquire(..) = order.task {
        limit(libc::RLIMIT_AS, order.memory_bytes)?;
    }
    if !order.confine {
        return Ok(());
    }
    let paths = |names: &[&str]| names.iter().map(PathBuf::from).collect::<Vec<_>>();
    let mut readable = [paths(SYSTEM), vec![folder.0.clone()]].concat();
    let mut writable = [paths(PLAIN_DEVICES), vec![folder.out(), folder.cache()]].concat();
    match &order.task {
        Task::Compile(_, tool) | Task::Inquire(_, tool) => {
            readable.extend(tool.folders.iter().cloned().chain([tool.path.clone()]))
        }
        task if task.needs_driver() => {
            readable.extend([paths(DRIVERS), driver_folders()].concat());
            writable.extend(
                entries("/dev")
                    .filter(|path| GPU_DEVICES.iter().any(|name| path.to_string_lossy()[5..].starts_with(name))),
            );
            // NVIDIA's driver names its threads through this, and does not start when it cannot.
            writable.push("/proc/self".into());
        }
        _ => readable.extend(paths(PROCESSORS)),
    }
    restrict_files(&readable, &writable).context("cannot confine the worker's files")?;
    restrict_system_calls(order.task.needs_driver()).context("cannot confine the worker's system calls")?;
    Ok(())
}

/// Tries both measures on a thread that then ends.
pub fn probe() -> Enforced {
    let attempt = || Enforced {
        files: restrict_files(&[], &[]).unwrap_or(false),
        system_calls: restrict_system_calls(false).unwrap_or(false),
    };
    std::thread::spawn(attempt).join().unwrap_or(Enforced { files: false, system_calls: false })
}

/// Whether every worker could read `path`.
pub fn is_system(path: &Path) -> bool {
    SYSTEM.iter().chain(DRIVERS).any(|folder| path.starts_with(folder))
}

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Where the environment, the loader's configuration and OpenCL's vendor files say that drivers are.
fn driver_folders() -> Vec<PathBuf> {
    let settings = DRIVER_SETTINGS.iter().filter_map(std::env::var_os);
    let named: Vec<PathBuf> = settings.flat_map(|paths| std::env::split_paths(&paths).collect::<Vec<_>>()).collect();
    let lists = entries("/etc/ld.so.conf.d")
        .chain(entries("/etc/OpenCL/vendors"))
        .filter_map(|file| std::fs::read_to_string(file).ok());
    let listed = lists.flat_map(|text| text.lines().map(|line| PathBuf::from(line.trim())).collect::<Vec<_>>());
    let paths = named.into_iter().chain(listed).filter(|path| path.is_absolute());
    paths.filter_map(|path| if path.is_file() { path.parent().map(Path::to_owned) } else { Some(path) }).collect()
}

fn restrict_files(readable: &[PathBuf], writable: &[PathBuf]) -> Result<bool> {
    // With a link or a special file among its outputs, a worker could have the daemon read for it.
    let special = AccessFs::MakeSym | AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::MakeFifo;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .scope(Scope::Signal)?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(LANDLOCK) & !special))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}

/// A driver talks to its own helpers over Unix sockets. Nothing else gets a socket at all.
fn restrict_system_calls(allow_unix_sockets: bool) -> Result<bool> {
    let mut rules: BTreeMap<_, Vec<SeccompRule>> = DENIED_CALLS.iter().map(|&call| (call, Vec::new())).collect();
    let is_other_family = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_UNIX as u64)?;
    rules.insert(
        libc::SYS_socket,
        if allow_unix_sockets { vec![SeccompRule::new(vec![is_other_family])?] } else { Vec::new() },
    );
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    let program = [refusing_x32(), BpfProgram::try_from(filter)?].concat();
    Ok(seccompiler::apply_filter(&program).is_ok())
}

/// The x32 calls have x86-64's architecture and numbers of their own, so they would pass every rule.
fn refusing_x32() -> BpfProgram {
    const NUMBER_OFFSET: u32 = std::mem::offset_of!(libc::seccomp_data, nr) as u32;
    let instruction = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, NUMBER_OFFSET),
        sock_filter { jf: 1, ..instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_CALL_BIT) },
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
    ]
}

fn limit(resource: libc::__rlimit_resource_t, most: u64) -> std::io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid `rlimit`.
    let status = unsafe {
        libc::getrlimit(resource, &mut limit);
        limit = libc::rlimit { rlim_cur: limit.rlim_cur.min(most), rlim_max: limit.rlim_max.min(most) };
        libc::setrlimit(resource, &limit)
    };
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_confined_thread_reaches_only_its_own_folder_and_no_socket() {
        let Enforced { files: true, system_calls: true } = probe() else {
            return lanewise_testkit::skip("this kernel lacks Landlock or seccomp");
        };
        let [allowed, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        std::fs::write(other.path().join("theirs"), "").unwrap();
        let confined = || {
            restrict_files(&[], &[allowed.path().to_owned()]).unwrap();
            restrict_system_calls(true).unwrap();
            std::fs::write(allowed.path().join("mine"), "").unwrap();
            assert!(std::fs::read(other.path().join("theirs")).is_err());
            assert!(std::os::unix::fs::symlink(other.path(), allowed.path().join("link")).is_err());
            assert!(std::net::TcpListener::bind("127.0.0.1:0").is_err());
            // SAFETY: `getpid` takes nothing. A kernel with no x32 would itself answer ENOSYS.
            assert_eq!(unsafe { libc::syscall(libc::SYS_getpid | libc::c_long::from(X32_CALL_BIT)) }, -1);
            assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EPERM));
        };
        std::thread::scope(|scope| scope.spawn(confined).join().unwrap());
    }
}
