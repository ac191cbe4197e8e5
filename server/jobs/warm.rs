//! Workers that keep a launch and a device's context for that launch's next run. A device has at most one, which
//! never sees another launch and is gone before any other job begins there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::desk::Desk;
use super::process::Process;
use crate::kernel::Ready;
use crate::worker::Order;

pub(super) struct Worker {
    pub process: Process,
    pub desk: Arc<Desk>,
}

struct Waiting {
    worker: Worker,
    launch: Weak<Ready>,
    since: Instant,
}

/// By device. Only the job whose turn it is at a device may take or leave its worker.
#[derive(Clone, Default)]
pub(super) struct WarmWorkers(Arc<Mutex<HashMap<String, Waiting>>>);

impl WarmWorkers {
    /// A worker that it gives has begun on the order.
    pub async fn take(&self, device: &str, launch: Option<&Arc<Ready>>, order: &Order) -> Option<Worker> {
        let Waiting { mut worker, launch: warmed, .. } = self.0.lock().expect("no holder panics").remove(device)?;
        let is_own = launch.is_some_and(|launch| warmed.as_ptr() == Arc::as_ptr(launch));
        if is_own && worker.desk.reorder(order).is_ok() && worker.process.resume().await {
            return Some(worker);
        }
        worker.process.end().await;
        None
    }

    pub fn leave(&self, device: &str, launch: &Arc<Ready>, worker: Worker, keep_for: Duration) {
        let all = self.0.clone();
        let device = device.to_owned();
        let since = Instant::now();
        let waiting = Waiting { worker, launch: Arc::downgrade(launch), since };
        all.lock().expect("no holder panics").insert(device.clone(), waiting);
        tokio::spawn(async move {
            tokio::time::sleep(keep_for).await;
            all.lock().expect("no holder panics").retain(|held, waiting| (held, waiting.since) != (&device, since));
        });
    }
}
