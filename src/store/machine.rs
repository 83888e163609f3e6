//! What is kept about this machine rather than a project: its name, and the calibration of its model.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use meters::Calibration;
use sysinfo::{CpuRefreshKind, System};
use tempfile::NamedTempFile;

use crate::domain::unit::Fingerprint;
use crate::platform::project;

pub struct ThisMachine {
    /// Made from the hardware and not the host's name, which changes with every CI job.
    pub name: String,
    folder: PathBuf,
}

impl ThisMachine {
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

    /// Empty if there is none that can be read: the next measured run makes a new one.
    pub fn calibration(&self) -> Calibration {
        fs::read(self.path()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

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
