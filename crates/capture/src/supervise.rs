//! Runs the program, and answers each of its processes on a thread of its own until it ends.

use std::ffi::OsString;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow};
use lanewise_compile::{Tool, unpack};

use crate::app::App;
use crate::builds::sources::{Leads, Sources};
use crate::shared::Shared;
use crate::wire::Wire;
use crate::{Host, Kept, Ledger, Options, cuda, opencl, python, runtime};

const OPENCL_LAYER: (&str, &[u8]) = ("opencl_layer.so", include_bytes!(concat!(env!("OUT_DIR"), "/opencl_layer.so")));
const NVRTC_AUDIT: (&str, &[u8]) = ("nvrtc_audit.so", include_bytes!(concat!(env!("OUT_DIR"), "/nvrtc_audit.so")));

pub struct Captured {
    /// `None` where lanewise ended the program, as it was asked to.
    pub status: Option<ExitStatus>,
    pub ledger: Ledger,
}

fn process_at(stream: &UnixStream) -> u32 {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut bytes = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the pointers are to one live record and its size.
    unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut bytes)
    };
    peer.pid as u32
}

/// The far sides that a program's libraries can reach.
struct Listeners<'a> {
    shared: &'a Shared<'a>,
    built: Option<&'a runtime::Built>,
    hook: Option<cuda::Hook<'a>>,
    python: &'a python::Announced,
}

impl Listeners<'_> {
    fn answer(&self, stream: UnixStream) -> Result<()> {
        let process_id = process_at(&stream);
        let (wire, role) = Wire::open(stream)?;
        self.shared.add_process(process_id);
        let outcome = match (role.as_str(), self.built, &self.hook) {
            ("runtime", Some(built), _) => runtime::serve(wire, self.shared, built),
            ("opencl", ..) => opencl::serve(wire, self.shared),
            ("python", ..) => python::serve(wire, self.shared, self.python, process_id),
            ("cuda", _, Some(hook)) => cuda::serve(wire, hook, process_id),
            _ => Err(anyhow!("the program has an unknown library of lanewise's, `{role}`")),
        };
        self.shared.forget_process(process_id);
        outcome
    }
}

/// A setting that lists libraries, with one more.
fn with_last(setting: &str, library: PathBuf) -> OsString {
    let mut list = std::env::var_os(setting).map_or_else(OsString::new, |mut others| {
        others.push(":");
        others
    });
    list.push(library);
    list
}

/// Has a program that is run as it is load the hook. Gives the nvcc for its sources, if it can use CUDA here at all.
fn prepare_hook(command: &mut Command, libraries: &Path, logs: &Path, host: &dyn Host) -> Result<Option<Tool>> {
    let Some(nvcc) = cuda::hook::compiler(host)? else { return Ok(None) };
    command.env("CUDA_INJECTION64_PATH", cuda::hook::library(&nvcc)?).env("LANEWISE_COMPILES", logs);
    command.env("LD_AUDIT", with_last("LD_AUDIT", libraries.join(NVRTC_AUDIT.0)));
    python::prepare(command)?;
    Ok(Some(nvcc))
}

/// Runs the program to its end, with the standard streams and the folder that its command has.
/// `deliver` gets each kept launch as soon as that is whole, while the program waits.
pub fn capture(app: App, options: &Options, host: &dyn Host, deliver: &(dyn Fn(Kept) + Sync)) -> Result<Captured> {
    let App { mut command, built, steps, folder: _folder } = app;
    let private = tempfile::tempdir().context("cannot make a temporary folder")?;
    let socket = private.path().join("s");
    let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen at {}", socket.display()))?;
    let libraries = unpack(&[OPENCL_LAYER, NVRTC_AUDIT], |_| anyhow::Ok(()))?;
    let layers = with_last("OPENCL_LAYERS", libraries.join(OPENCL_LAYER.0));
    // pyopencl's cache makes programs from binaries, which have no source.
    command.env("LANEWISE_SOCKET", &socket).env("OPENCL_LAYERS", layers).env("PYOPENCL_NO_CACHE", "1");
    let mut nvcc = None;
    if built.is_none() {
        match prepare_hook(&mut command, &libraries, private.path(), host) {
            Ok(found) => nvcc = found,
            Err(reason) => host.warn(&format!("no CUDA launch is captured, since {reason:#}")),
        }
        host.progress(None);
        opencl::put_layered_loader_first(&mut command, private.path())?;
    }
    let folder = std::path::absolute(command.get_current_dir().unwrap_or(".".as_ref()).join("."))?;
    let shared = Shared::new(host, options, deliver, folder.clone())?;
    let python = python::Announced::default();
    let leads = Leads { folder, named: options.sources.clone(), steps };
    let hook = nvcc.map(|nvcc| cuda::Hook {
        shared: &shared,
        sources: Arc::new(Sources::new(nvcc, leads, private.path())),
        python: &python,
        compile_logs: private.path(),
    });
    let listeners = Listeners { shared: &shared, built: built.as_ref(), hook, python: &python };
    let mut child = command.spawn().with_context(|| {
        let name = command.get_program().display();
        format!("cannot run {name}, which is neither a .cu or .cpp file to build nor a program")
    })?;
    let process_id = child.id();
    shared.add_process(process_id);

    let has_ended = AtomicBool::new(false);
    let shield = Shield::raise();
    let status = std::thread::scope(|scope| {
        scope.spawn(|| listeners.hook.iter().for_each(|hook| hook.compile_ahead(process_id)));
        let waiting = scope.spawn(|| {
            let status = child.wait();
            shared.forget_process(process_id);
            has_ended.store(true, Ordering::SeqCst);
            UnixStream::connect(&socket).and(status)
        });
        let mut streams = Vec::new();
        for stream in listener.incoming().flatten() {
            streams.extend(stream.try_clone());
            let listeners = &listeners;
            scope.spawn(move || {
                let closer = stream.try_clone();
                // The line fails when its process dies, which the exit status tells better.
                if let Err(error) = listeners.answer(stream)
                    && error.downcast_ref::<std::io::Error>().is_none()
                {
                    listeners.shared.warn(&format!("{error:#}"));
                }
                closer.and_then(|stream| stream.shutdown(Shutdown::Both)).ok();
            });
            if has_ended.load(Ordering::SeqCst) {
                break;
            }
        }
        // Not in the waiting thread, which can see the program end before this one has taken the same signal.
        drop(shield);
        // A process that outlives the program goes on uncaptured.
        streams.iter().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        waiting.join().expect("waiting does not panic")
    })?;
    host.progress(None);
    let status = (!shared.has_stopped()).then_some(status);
    Ok(Captured { status, ledger: shared.finish() })
}

/// While it lives, Ctrl+C ends the program alone, so that what was captured from it is still kept.
struct Shield(libc::sighandler_t);

impl Shield {
    fn raise() -> Self {
        extern "C" fn carry_on(_: libc::c_int) {}
        // SAFETY: the handler does nothing. Unlike ignoring the signal, compilers do not inherit it.
        Self(unsafe { libc::signal(libc::SIGINT, carry_on as *const () as libc::sighandler_t) })
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        // SAFETY: this is the handler from before.
        unsafe { libc::signal(libc::SIGINT, self.0) };
    }
}
