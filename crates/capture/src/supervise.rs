//! Runs the program, and answers each of its processes on a thread of its own until it ends.

use std::collections::HashSet;
use std::ffi::OsString;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result, anyhow};

use crate::app::{App, Built};
use crate::cuda::Sources;
use crate::ledger::{Ledger, Ticket};
use crate::wire::Wire;
use crate::{Host, Kept, Options, cuda, libraries, opencl, python, runtime};

const OPENCL_LAYER: (&str, &[u8]) = ("opencl_layer.so", include_bytes!(concat!(env!("OUT_DIR"), "/opencl_layer.so")));
const NVRTC_AUDIT: (&str, &[u8]) = ("nvrtc_audit.so", include_bytes!(concat!(env!("OUT_DIR"), "/nvrtc_audit.so")));

/// What all of a program's processes share.
pub struct Shared<'a> {
    pub host: &'a dyn Host,
    pub options: &'a Options,
    deliver: &'a (dyn Fn(Kept) + Sync),
    /// Where the program started.
    pub folder: PathBuf,
    pub sources: Sources,
    pub python: python::Announced,
    /// Where each process logs the sources that it compiles as it runs.
    pub compile_logs: PathBuf,
    ledger: Mutex<Ledger>,
    warned: Mutex<HashSet<String>>,
    /// The program's own, and those of its processes that are on the line.
    process_ids: Mutex<Vec<u32>>,
    has_stopped: AtomicBool,
}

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

impl Shared<'_> {
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }

    /// Says each thing once, however often a loop brings it about.
    pub fn warn(&self, message: &str) {
        if self.warned.lock().expect("no holder panics").insert(message.to_owned()) {
            self.host.warn(message);
        }
    }

    fn process_ids(&self) -> MutexGuard<'_, Vec<u32>> {
        self.process_ids.lock().expect("no holder panics")
    }

    fn forget_process(&self, id: u32) {
        let mut ids = self.process_ids();
        ids.iter().position(|&other| other == id).map(|at| ids.swap_remove(at));
    }

    /// Nothing more will be learnt of this launch, so if it was kept the host may have it.
    pub fn settle(&self, ticket: Ticket) {
        let mut ledger = self.ledger();
        let settled = ledger.settle(|kept| ticket.is_of(kept));
        let is_time_to_stop = self.options.stops && !settled.is_empty() && ledger.has_all();
        drop(ledger);
        settled.into_iter().for_each(self.deliver);
        if is_time_to_stop {
            self.has_stopped.store(true, Ordering::SeqCst);
            for &id in self.process_ids().iter().filter(|&&id| id > 0) {
                // SAFETY: a plain system call, on the program that this started or on a process of that program's.
                unsafe { libc::kill(id as i32, libc::SIGKILL) };
            }
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Ordering::SeqCst)
    }

    fn answer(&self, stream: UnixStream, built: Option<&Built>) -> Result<()> {
        let process_id = process_at(&stream);
        let (wire, role) = Wire::open(stream)?;
        self.process_ids().push(process_id);
        let outcome = match (role.as_str(), built) {
            ("runtime", Some(built)) => runtime::serve(wire, self, built),
            ("opencl", _) => opencl::serve(wire, self),
            ("python", _) => python::serve(wire, self, process_id),
            ("cuda", _) => cuda::serve(wire, self, process_id),
            _ => Err(anyhow!("the program has an unknown library of lanewise's, `{role}`")),
        };
        self.forget_process(process_id);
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

/// Runs the program to its end, with the standard streams and the folder that its command has.
/// `deliver` gets each kept launch as soon as that is whole, while the program waits.
pub fn capture(app: App, options: &Options, host: &dyn Host, deliver: &(dyn Fn(Kept) + Sync)) -> Result<Captured> {
    let App { mut command, built, steps, folder: _folder } = app;
    let private = tempfile::tempdir().context("cannot make a temporary folder")?;
    let socket = private.path().join("s");
    let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen at {}", socket.display()))?;
    let libraries = libraries::unpack(&[OPENCL_LAYER, NVRTC_AUDIT], |_| Ok(()))?;
    let layers = with_last("OPENCL_LAYERS", libraries.join(OPENCL_LAYER.0));
    // pyopencl's cache makes programs from binaries, which have no source.
    command.env("LANEWISE_SOCKET", &socket).env("OPENCL_LAYERS", layers).env("PYOPENCL_NO_CACHE", "1");
    if built.is_none() {
        match cuda::hook_library(host) {
            Ok(None) => {}
            Ok(Some(hook)) => {
                command.env("CUDA_INJECTION64_PATH", hook).env("LANEWISE_COMPILES", private.path());
                command.env("LD_AUDIT", with_last("LD_AUDIT", libraries.join(NVRTC_AUDIT.0)));
                python::prepare(&mut command)?;
            }
            Err(reason) => host.warn(&format!("no CUDA launch is captured, since {reason:#}")),
        }
        host.progress(None);
        opencl::put_layered_loader_first(&mut command, private.path())?;
    }
    let folder = std::path::absolute(command.get_current_dir().unwrap_or(".".as_ref()).join("."))?;
    let ledger = Mutex::new(Ledger::new(options.choosing.clone(), options.max_bytes)?);
    let mut child = command.spawn().with_context(|| {
        let name = command.get_program().display();
        format!("cannot run {name}, which is neither a .cu or .cpp file to build nor a program")
    })?;
    let shared = Shared {
        host,
        options,
        deliver,
        folder,
        sources: Sources::new(steps),
        python: python::Announced::default(),
        compile_logs: private.path().to_owned(),
        ledger,
        warned: Mutex::default(),
        process_ids: Mutex::new(vec![child.id()]),
        has_stopped: AtomicBool::new(false),
    };

    let (has_ended, shield) = (AtomicBool::new(false), Shield::raise());
    let status = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            let status = child.wait();
            shared.forget_process(child.id());
            has_ended.store(true, Ordering::SeqCst);
            UnixStream::connect(&socket).and(status)
        });
        let mut streams = Vec::new();
        for stream in listener.incoming().flatten() {
            streams.extend(stream.try_clone());
            let (shared, built) = (&shared, built.as_ref());
            scope.spawn(move || {
                let closer = stream.try_clone();
                // The line fails when its process dies, which the exit status tells better.
                if let Err(error) = shared.answer(stream, built)
                    && error.downcast_ref::<std::io::Error>().is_none()
                {
                    shared.warn(&format!("{error:#}"));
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
    let mut ledger = shared.ledger.into_inner().expect("no holder panics");
    ledger.settle(|_| true).into_iter().for_each(deliver);
    Ok(Captured { status, ledger })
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
