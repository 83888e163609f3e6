//! What `greentest evaluate` prints.

use std::fmt::{self, Display, Formatter};

use super::console::{STRONG, or_dash};
use super::meter_label;
use crate::domain::cost::{Energy, count};
use crate::evaluation::Comparison;

/// The percentages at which each curve is printed. `--json` has the value at every whole percent.
const PERCENTS: [usize; 11] = [5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100];

pub struct OrdersReport<'a>(pub &'a Comparison);

impl Display for OrdersReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Comparison { units, faults, joules, seeds, kappa, rho, .. } = *self.0;
        let origin = self.0.meter.as_ref().map_or_else(|| "as the file has it".to_owned(), meter_label);
        writeln!(
            f,
            "{} and {}. Energy: {}, {origin}.",
            count(units, "unit"),
            count(faults, "fault"),
            Energy(joules)
        )?;
        writeln!(f, "Means over {}, with kappa {kappa} and rho {rho}.", count(seeds as usize, "seed"))?;
        self.0.notices.iter().try_for_each(|notice| writeln!(f, "{STRONG}note:{STRONG:#} {notice}"))?;

        writeln!(f, "\n{STRONG}Energy that greedy-e saves over greedy-r{STRONG:#}")?;
        row(f, "first tests", |percent| Some(percent as f64 / 100.0))?;
        row(f, "saved", |percent| self.0.saving[percent - 1].saved)?;

        writeln!(f, "\n{STRONG}Tests within a budget{STRONG:#}")?;
        row(f, "energy", |percent| Some(percent as f64 / 100.0))?;
        for order in self.0.within_budget[0].share_of_tests.keys() {
            row(f, order, |percent| Some(self.0.within_budget[percent - 1].share_of_tests[order]))?;
        }

        if faults == 0 {
            return write!(f, "\nNo failure is on record, so there is no APFD.");
        }
        write!(f, "\n{STRONG}{:12}{:>15}{:>15}{STRONG:#}", "Faults found", "APFD", "APFD_e")?;
        self.0.orders.iter().try_for_each(|score| {
            let [apfd, apfd_e] = [score.apfd, score.apfd_e]
                .map(|figure| or_dash(figure.map(|it| format!("{:.3} ±{:.3}", it.mean, it.deviation))));
            write!(f, "\n{:12}{apfd:>15}{apfd_e:>15}", score.order)
        })
    }
}

fn row(f: &mut Formatter<'_>, title: &str, share: impl Fn(usize) -> Option<f64>) -> fmt::Result {
    write!(f, "{title:12}")?;
    for percent in PERCENTS {
        write!(f, "{:>6}", or_dash(share(percent).map(|share| format!("{:.0}%", 100.0 * share))))?;
    }
    writeln!(f)
}
