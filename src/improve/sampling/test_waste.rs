//! Finds the energy that the tests themselves waste, and what a cure would save in one run of the suite.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Display, Formatter};
use std::time::Duration;
use std::{fs, thread};

use meters::Joules;
use serde::Serialize;

use super::Sampling;
use super::samples::{Frame, MeasuredRun};
use crate::domain::cost::{Energy, Time};
use crate::domain::method::Method;
use crate::jvm::class_file;
use crate::jvm::lab::{Lab, SpringContext};
use crate::platform::gauge::Gauge;
use crate::report::{Row, Table};

/// Waste below this share of the tests' energy is not listed.
const MIN_SHARE: f64 = 0.01;
/// The power of waiting is measured by waiting this long.
const IDLE_TIME: Duration = Duration::from_millis(500);
/// Two Spring contexts differ only slightly if they have the same configuration classes, and at most this many
/// settings differ.
const MAX_DIFFERENCES: usize = 2;
const ROWS: usize = 15;

const BEFORE_EACH: [&str; 3] =
    ["Lorg/junit/jupiter/api/BeforeEach;", "Lorg/junit/Before;", "Lorg/testng/annotations/BeforeMethod;"];

/// Its fields are those of `test_waste` in the JSON of `hotspots`.
#[derive(Serialize)]
pub struct TestWaste {
    /// A method, or for a context the test class that loads it.
    pub id: String,
    pub saved_joules: Joules,
    #[serde(flatten)]
    pub cause: Cause,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Cause {
    Sleep {
        seconds: f64,
    },
    /// The method runs before each test of its class.
    SetUp,
    /// The context differs from an earlier one, that of the test class `like`, only in these settings.
    Context {
        like: String,
        differences: Vec<String>,
    },
}

impl Sampling {
    /// The costliest first. `all` is the tests' energy in one round.
    pub fn test_waste(&self, runs: &[MeasuredRun], all: Joules, gauge: &Gauge, lab: &Lab) -> Vec<TestWaste> {
        let mut waste = sleeps(runs, gauge);
        waste.extend(self.repeated_set_up(runs));
        waste.extend(self.similar_contexts(gauge, lab));
        waste.retain(|it| it.saved_joules >= all * MIN_SHARE);
        waste.sort_by(|a, b| b.saved_joules.0.total_cmp(&a.saved_joules.0));
        waste
    }

    /// The first test's set-up does not count. It would still be needed, and it also pays for loading classes.
    fn repeated_set_up(&self, runs: &[MeasuredRun]) -> Vec<TestWaste> {
        let (mut known, mut energies) = (HashMap::new(), BTreeMap::<&Method, Joules>::new());
        for run in runs {
            for stack in run.samples.iter().filter(|stack| stack.is_after_first_test) {
                // JUnit makes a new instance of the class for each test.
                let constructor =
                    stack.frames.last().filter(|it| it.is_test_code && it.method.name() == "<init>");
                let mut is_set_up = |frame: &&Frame| {
                    *known.entry(frame.method.clone()).or_insert_with(|| self.is_set_up(frame))
                };
                if let Some(frame) = constructor.or_else(|| stack.frames.iter().rfind(&mut is_set_up)) {
                    *energies.entry(&frame.method).or_default() += run.joules_per_sample();
                }
            }
        }
        let waste = |(method, saved_joules): (&Method, Joules)| TestWaste {
            id: method.to_string(),
            saved_joules,
            cause: Cause::SetUp,
        };
        energies.into_iter().map(waste).collect()
    }

    fn is_set_up(&self, Frame { method, is_test_code }: &Frame) -> bool {
        let is_annotated =
            || {
                let file = self.modules.iter().find_map(|it| it.classes.file(method.class()))?;
                let bytes = fs::read(file).ok()?;
                let class = cafebabe::parse_class(&bytes).ok()?;
                let mut named = class.methods.iter().filter(|it| it.name == method.name());
                Some(named.any(|it| {
                    BEFORE_EACH.iter().any(|name| class_file::has_annotation(&it.attributes, name))
                }))
            };
        // JUnit 3 goes by the name.
        *is_test_code && (method.name() == "setUp" || is_annotated() == Some(true))
    }

    /// Sharing the earlier of two contexts would save the loading of the later one.
    fn similar_contexts(&self, gauge: &Gauge, lab: &Lab) -> Vec<TestWaste> {
        let loads: Vec<(&str, Joules)> = (self.context_loads.iter())
            .filter_map(|(unit, span)| Some((self.class_of(unit)?, gauge.usage(*span)?.0)))
            .collect();
        let mut waste = BTreeMap::new();
        for &process in self.modules.iter().flat_map(|module| &module.processes) {
            let is_load_of =
                |context: &SpringContext, class: &str| class_file::top_level(&context.test_class) == class;
            let mut contexts = lab.spring_contexts(process);
            contexts.sort_by_key(|context| loads.iter().position(|(class, _)| is_load_of(context, class)));
            for (index, context) in contexts.iter().enumerate() {
                let earlier = contexts[..index].iter().filter(|other| other.base == context.base);
                let nearest =
                    earlier.map(|other| (other, differences(context, other))).min_by_key(|it| it.1.len());
                let energies: Vec<Joules> =
                    loads.iter().filter(|it| is_load_of(context, it.0)).map(|it| it.1).collect();
                if let Some((other, differences)) =
                    nearest.filter(|it| (1..=MAX_DIFFERENCES).contains(&it.1.len()))
                    && !energies.is_empty()
                {
                    let saved_joules = energies.iter().copied().sum::<Joules>() / energies.len() as f64;
                    let (id, like) = (context.test_class.clone(), other.test_class.clone());
                    waste.insert(
                        id.clone(),
                        TestWaste { id, saved_joules, cause: Cause::Context { like, differences } },
                    );
                }
            }
        }
        waste.into_values().collect()
    }
}

/// Each sleep is charged to the innermost of the project's methods, at the power that the meter gives for waiting.
fn sleeps(runs: &[MeasuredRun], gauge: &Gauge) -> Vec<TestWaste> {
    let mut seconds = BTreeMap::<&Method, f64>::new();
    for run in runs {
        for (frame, time) in run.sleeps.iter().filter_map(|(stack, time)| Some((stack.frames.first()?, time)))
        {
            *seconds.entry(&frame.method).or_default() += time.as_secs_f64() * run.weight;
        }
    }
    let idle = (!seconds.is_empty()).then(|| gauge.measure(|| thread::sleep(IDLE_TIME)).1).flatten();
    let waste = |(method, seconds): (&Method, f64)| {
        let saved_joules = idle.map(|idle| idle.joules * (seconds / idle.time.as_secs_f64()))?;
        Some(TestWaste { id: method.to_string(), saved_joules, cause: Cause::Sleep { seconds } })
    };
    seconds.into_iter().filter_map(waste).collect()
}

fn differences(one: &SpringContext, other: &SpringContext) -> Vec<String> {
    let names: BTreeSet<&String> = one.settings.keys().chain(other.settings.keys()).collect();
    names.into_iter().filter(|&name| one.settings.get(name) != other.settings.get(name)).cloned().collect()
}

pub struct TestWasteReport<'a>(pub &'a [TestWaste]);

impl Display for TestWasteReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rows = self.0.iter().map(|waste| {
            let remark = match &waste.cause {
                Cause::Sleep { seconds } => {
                    format!(
                        "sleeps for {}; wait for the event instead",
                        Time(Duration::from_secs_f64(*seconds))
                    )
                }
                Cause::SetUp => "runs before each test; do its work once for the class".to_owned(),
                Cause::Context { like, differences } => format!(
                    "its Spring context differs from {like}'s only in {}; share one",
                    differences.join(" and ")
                ),
            };
            Row { figures: vec![Energy(waste.saved_joules).to_string()], name: waste.id.clone(), remark }
        });
        let table = Table::new("Waste in the tests", &["a cure would save", "where"], ROWS, rows);
        table.iter().try_for_each(|table| write!(f, "\n{table}"))
    }
}
