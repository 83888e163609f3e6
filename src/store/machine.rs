//! What is stored per machine rather than per project: the machine's name, and the calibration of its energy model.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use meters::Calibration;
use sysinfo::{CpuRefreshKind, System};
use tempfile::NamedTempFile;

use crate::domain::unit::Fingerprint;
use crate::platform::project;

pub struct LocalMachine {
    /// Made from the CPU, OS and architecture. The host name is not used, since the host name changes with every
    /// CI job.
    pub name: String,
    folder: PathBuf,
}

impl LocalMachine {
    pub fn new(home: &Path) -> Self {
        let processor = System::new().ok().and_then(|mut system| {
            system.refresh_cpu_list(CpuRefreshKind::nothing());
            Some(format!("{} x {}", system.cpus().len(), system.cpus().first()?.brand().trim()))
        });
        let name =
            format!("{}, {} {}", processor.unwrap_or_default(), std::env::consts::OS, std::env::consts::ARCH);
        Self { name, folder: home.join("machines") }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.json", Fingerprint::of(self.name.as_bytes())))
    }

    /// The stored calibration, or an empty one if it cannot be read. The next measured run then writes a new one.
    pub fn calibration(&self) -> Calibration {
        fs::read(self.path()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Merges `newer` into the stored calibration.
    pub fn calibrate(&self, newer: &Calibration) -> Result<()> {
        if *newer == Calibration::default() {
            return Ok(());
        }
        let mut calibration = self.calibration();
        calibration.merge(newer);
        project::create_private(&self.folder)?;
        let file = NamedTempFile::new_in(&self.folder)?;
        serde_json::to_writer(&file, &calibration)?;
        file.persist(self.path())?;
        Ok(())
    }
}
