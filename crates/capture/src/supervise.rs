//! Runs the program, and answers each of its processes on a thread of its own until it ends.

use std::collections::HashSet;
use std::ffi::OsString;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result, bail};

use crate::app::{App, Built};
use crate::ledger::Ledger;
use crate::wire::Wire;
use crate::{Host, Options, cuda, libraries, opencl, runtime};

const OPENCL_LAYER: (&str, &[u8]) = ("opencl_layer.so", include_bytes!(concat!(env!("OUT_DIR"), "/opencl_layer.so")));
const CUDA_HOOK: (&str, &[u8]) = ("cuda_hook.so", include_bytes!(concat!(env!("OUT_DIR"), "/cuda_hook.so")));

/// What all of a program's processes share.
pub struct Shared<'a> {
    pub host: &'a dyn Host,
    pub options: &'a Options,
    /// Where the program started.
    pub folder: PathBuf,
    ledger: Mutex<Ledger>,
    warned: Mutex<HashSet<String>>,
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

    fn answer(&self, stream: UnixStream, built: Option<&Built>) -> Result<()> {
        let (wire, role) = Wire::open(stream)?;
        match (role.as_str(), built) {
            ("runtime", Some(built)) => runtime::serve(wire, self, built),
            ("opencl", _) => opencl::serve(wire, self),
            ("cuda", _) => cuda::serve(wire, self),
            _ => bail!("the program has an unknown library of lanewise's, `{role}`"),
        }
    }
}

/// Runs the program to its end, with the standard streams and the folder that its command has.
pub fn capture(App { mut command, built }: App, options: &Options, host: &dyn Host) -> Result<(ExitStatus, Ledger)> {
    let private = tempfile::tempdir().context("cannot make a temporary folder")?;
    let socket = private.path().join("s");
    let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen at {}", socket.display()))?;
    let libraries = libraries::unpack(&[OPENCL_LAYER, CUDA_HOOK], |_| Ok(()))?;
    let mut layers = std::env::var_os("OPENCL_LAYERS").map_or_else(OsString::new, |mut others| {
        others.push(":");
        others
    });
    layers.push(libraries.join(OPENCL_LAYER.0));
    // pyopencl's cache makes programs from binaries, which have no source.
    command.env("LANEWISE_SOCKET", &socket).env("OPENCL_LAYERS", layers).env("PYOPENCL_NO_CACHE", "1");
    if built.is_none() {
        command.env("CUDA_INJECTION64_PATH", libraries.join(CUDA_HOOK.0));
        opencl::put_layered_loader_first(&mut command, private.path())?;
    }
    let folder = std::path::absolute(command.get_current_dir().unwrap_or(".".as_ref()).join("."))?;
    let ledger = Mutex::new(Ledger::new(options.choosing.clone(), options.max_bytes)?);
    let shared = Shared { host, options, folder, ledger, warned: Mutex::default() };
    let mut child = command.spawn().with_context(|| {
        let name = command.get_program().display();
        format!("cannot run {name}, which is neither a .cu or .cpp file to build nor a program")
    })?;

    let (has_ended, shield) = (AtomicBool::new(false), Shield::raise());
    let status = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            let status = child.wait();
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
    Ok((status, shared.ledger.into_inner().expect("no holder panics")))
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
