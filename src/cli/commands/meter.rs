//! Opens the meter that the settings ask for.

use std::env;
use std::path::PathBuf;

use meters::{Kind, Meter, Options};

use crate::cli::{GeneralOptions, MeterName};
use crate::domain::notice::Notice;
use crate::store::machine::LocalMachine;

pub fn options(settings: &GeneralOptions, machine: &LocalMachine) -> Options {
    // If sudo refuses, print nothing: sudo has already said why, and each meter reports its missing permission.
    let sudo = settings.sudo && settings.meter != MeterName::Model && meters::ask_for_password().is_ok();
    let powercap_root =
        env::var_os("GREENTEST_POWERCAP").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Options { powercap_root, sudo, model: machine.calibration().model() }
}

pub fn wanted(name: MeterName) -> Option<Kind> {
    match name {
        MeterName::Auto => None,
        MeterName::Powercap => Some(Kind::Powercap),
        MeterName::Perf => Some(Kind::Perf),
        MeterName::Powermetrics => Some(Kind::Powermetrics),
        MeterName::Rusage => Some(Kind::Rusage),
        MeterName::Model => Some(Kind::Model),
    }
}

/// Opens the meter. If the requested meter does not work, returns the energy model in its place, and a notice, so
/// that the tests still run.
pub fn open(name: MeterName, options: &Options) -> (Meter, Option<Notice>) {
    let Some(kind) = wanted(name) else { return (Meter::best(options).0, None) };
    match Meter::open(kind, options) {
        Ok(meter) => (meter, None),
        Err(why) => {
            let notice = Notice::MeterUnavailable {
                meter: kind.name(),
                reason: why.reason().to_owned(),
                cures: why.cures().to_vec(),
            };
            (open(MeterName::Model, options).0, Some(notice))
        }
    }
}
