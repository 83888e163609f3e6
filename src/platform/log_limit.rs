//! Keeps the build log from filling the disk. The build tool appends to the log directly, so a thread checks its
//! size and cuts out the middle.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

const MAX_BYTES: u64 = 8 << 20;
/// How much of the start and of the end is kept. The start shows the set-up, and the end shows a failure.
const KEPT_BYTES: usize = 1 << 20;
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// The log is limited while this value lives, and once more when it is dropped.
pub struct LogLimit(Option<(Sender<()>, JoinHandle<()>)>);

impl LogLimit {
    /// Shortens the log at once, since an earlier run may have been killed and left no room for the store.
    pub fn new(log: PathBuf) -> Self {
        // Errors are ignored: the log may not exist, and whoever writes to it reports a full disk.
        let _ = shorten(&log);
        let (sender, receiver) = mpsc::channel();
        let thread = thread::spawn(move || {
            while receiver.recv_timeout(CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = shorten(&log);
            }
            let _ = shorten(&log);
        });
        Self(Some((sender, thread)))
    }
}

impl Drop for LogLimit {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

fn shorten(log: &Path) -> io::Result<()> {
    if log.metadata()?.len() <= MAX_BYTES {
        return Ok(());
    }
    let mut file = File::options().read(true).append(true).open(log)?;
    let mut tail = vec![0; KEPT_BYTES];
    file.read_exact_at(&mut tail, file.metadata()?.len().saturating_sub(KEPT_BYTES as u64))?;
    file.set_len(KEPT_BYTES as u64)?;
    file.write_all(&[b"\n[greentest has cut out the middle of this log]\n", &tail[..]].concat())
}
