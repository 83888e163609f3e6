//! `greentest doctor --self-test`, and the replay of its recording.

use std::path::Path;

use anyhow::Result;
use meters::{Kind, Meter};
use serde_json::json;

use super::meter;
use crate::cli::settings::Settings;
use crate::domain::cost::Time;
use crate::domain::exit::Exit;
use crate::domain::summary::SCHEMA;
use crate::platform::{interrupt, output_file, project};
use crate::report::{self, Console};
use crate::self_test::{self, Assessment, Recording};
use crate::store::machine::LocalMachine;

pub fn self_test(settings: &Settings) -> Result<Exit> {
    let (home, console) = (project::home(), Console::new(settings.general.json));
    let machine = LocalMachine::new(&home);
    let options = meter::options(&settings.general, &machine);
    interrupt::listen()?;
    // The meter that runs would use comes first. As in a run, `powermetrics` is tried unasked only on macOS.
    let wanted = meter::wanted(settings.general.meter).filter(|kind| kind.is_measured());
    let others = Kind::ALL.into_iter().filter(|&kind| {
        kind.is_measured()
            && Some(kind) != wanted
            && (kind != Kind::Powermetrics || cfg!(target_os = "macos"))
    });
    let opened: Vec<_> =
        wanted.into_iter().chain(others).map(|kind| (kind, Meter::open(kind, &options))).collect();
    if opened.iter().any(|(_, meter)| meter.is_ok()) {
        console.line(format_args!(
            "Testing for {}. Leave the machine alone meanwhile.",
            Time(self_test::DURATION)
        ));
    }
    let (recording, calibrations) = self_test::record(&machine.name, opened);
    if let Some(signal) = interrupt::signal() {
        return Ok(Exit::signalled(signal));
    }
    let file = home.join("self-test.json");
    project::create_private(&home)?;
    output_file::write(&file, |to| Ok(serde_json::to_writer_pretty(to, &recording)?))?;

    let assessment = Assessment::of(&recording);
    let mut trusted = assessment.meters.iter().zip(&calibrations).filter(|(meter, _)| meter.trusted);
    let calibration = trusted.find(|(_, calibration)| calibration.model().is_calibrated());
    calibration.map(|(_, calibration)| machine.calibrate(calibration)).transpose()?;
    console.line(&assessment);
    if calibration.is_some() {
        console.line(format_args!("The model is now {}.", machine.calibration().model()));
    }
    console.line(format_args!("To report a fault, attach {}", file.display()));
    finish(settings, &assessment, &file)
}

pub fn replay(settings: &Settings, recording: &Recording, file: &Path) -> Result<Exit> {
    let assessment = Assessment::of(recording);
    Console::new(settings.general.json).line(&assessment);
    finish(settings, &assessment, file)
}

fn finish(settings: &Settings, assessment: &Assessment, file: &Path) -> Result<Exit> {
    if settings.general.json {
        let recording = file.to_string_lossy();
        report::print_json(
            &json!({"schema": SCHEMA, "command": "self-test", "result": assessment, "recording": recording}),
        )?;
    }
    Ok(if assessment.meters.is_empty() || assessment.trusted { Exit::SUCCESS } else { Exit::FAILURE })
}
