//! Trains a model on a set of projects. Nothing here sees the project on which the model will be scored.

use crate::data::{Data, Project};
use crate::model::flakiness::{Coefficients, Test};
use crate::model::linear::{dot, logistic, solve};
use crate::model::weights::{self, Weights};
use crate::slowness;
use crate::statistics::{auc, mean};

const INNER_FOLDS: usize = 3;

pub struct Model {
    pub coefficients: Coefficients,
    slowness: Vec<f64>,
}

/// A project and its tests, whose slowness comes from a fit on the other inner folds.
type Unseen<'a> = (&'a Project, Vec<Test>);

impl Model {
    pub fn train(data: &Data, projects: &[&Project]) -> Self {
        let mut unseen: Vec<Unseen<'_>> = Vec::new();
        for fold in 0..INNER_FOLDS {
            let (held, seen): (Vec<_>, Vec<_>) =
                projects.iter().zip(0..).partition(|it| it.1 % INNER_FOLDS == fold);
            let slowness = slowness::fit(&seen.iter().map(|it| *it.0).collect::<Vec<_>>(), data.parts.len());
            let scored = held.into_iter().map(|it| *it.0).filter(|project| project.can_be_scored());
            unseen.extend(scored.map(|project| (project, read(project, &slowness))));
        }
        let mut coefficients = choose(&unseen);
        coefficients.by_source = calibrate(&unseen, |tests| coefficients.source_scores(tests));
        coefficients.by_duration = calibrate(&unseen, |tests| timed(&coefficients, tests));
        let by_history = regress(&unseen, |index| {
            let (project, tests) = &unseen[index];
            project
                .nearby
                .iter()
                .zip(coefficients.priors(tests))
                .map(|(nearby, prior)| nearby.features(prior).into())
                .collect()
        });
        coefficients.by_history = by_history.try_into().unwrap();
        Self { coefficients, slowness: slowness::fit(projects, data.parts.len()) }
    }

    pub fn read(&self, project: &Project) -> Vec<Test> {
        read(project, &self.slowness)
    }

    /// Rounded, so that the file is the same on every machine.
    pub fn weights(&self, data: &Data) -> Weights {
        let round = |value: f64| (value * 1e3).round() / 1e3;
        let slowness = data.parts.iter().cloned().zip(self.slowness.iter().copied().map(round));
        let mut coefficients = self.coefficients.clone();
        (coefficients.by_source, coefficients.by_duration) =
            (coefficients.by_source.map(round), coefficients.by_duration.map(round));
        coefficients.by_history = coefficients.by_history.map(round);
        Weights { coefficients, slowness: slowness.filter(|(_, weight)| weight.abs() >= 0.01).collect() }
    }
}

fn read(project: &Project, slowness: &[f64]) -> Vec<Test> {
    let mut tests = project.tests.clone();
    for test in &mut tests {
        test.text.slowness = weights::slowness(&test.text.parts, slowness);
    }
    tests
}

/// A class with no duration counts as taking a second.
fn timed(coefficients: &Coefficients, tests: &[Test]) -> Vec<f64> {
    let with = |(source_score, test): (f64, &Test)| {
        coefficients.with_duration(source_score, test.seconds.unwrap_or(1.0))
    };
    coefficients.source_scores(tests).into_iter().zip(tests).map(with).collect()
}

/// A grid search for the coefficients that rank best within each project. A regression over all projects would
/// instead learn which projects are flaky.
fn choose(unseen: &[Unseen<'_>]) -> Coefficients {
    let best = |candidates: Vec<Coefficients>, score: fn(&Coefficients, &[Test]) -> Vec<f64>| {
        let score_of = |coefficients: &Coefficients| {
            mean(unseen.iter().map(|(project, tests)| auc(&score(coefficients, tests), &project.labels)))
        };
        let scored = candidates.into_iter().map(|coefficients| (score_of(&coefficients), coefficients));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
    };
    let mut candidates = Vec::new();
    for length in [0.0, 0.05, 0.1] {
        for (risks, topics) in [(0.05, 0.0), (0.05, 0.05), (0.05, 0.1), (0.05, 0.2), (0.1, 0.1), (0.2, 0.0)] {
            let with =
                |classmates| Coefficients { length, risks, topics, classmates, ..Coefficients::default() };
            candidates.extend([0.25, 0.5, 0.75].map(with));
        }
    }
    let coefficients = best(candidates, Coefficients::source_scores);
    best(
        [0.05, 0.1, 0.2, 0.4].map(|duration| Coefficients { duration, ..coefficients.clone() }).into(),
        timed,
    )
}

/// The intercept and slope that turn a score into log odds. Each project gets its own intercept, so that the slope
/// does not learn which projects are flaky. The median intercept is kept.
fn calibrate(unseen: &[Unseen<'_>], score: impl Fn(&[Test]) -> Vec<f64>) -> [f64; 2] {
    let mut weights = regress(unseen, |index| {
        let row = |score| (0..unseen.len()).map(|other| f64::from(other == index)).chain([score]).collect();
        score(&unseen[index].1).into_iter().map(row).collect()
    });
    let slope = weights.pop().unwrap();
    weights.sort_by(f64::total_cmp);
    [weights[weights.len() / 2], slope]
}

/// Logistic regression by Newton's method, with every project weighing the same.
fn regress(unseen: &[Unseen<'_>], rows_of: impl Fn(usize) -> Vec<Vec<f64>>) -> Vec<f64> {
    let projects: Vec<_> = (0..unseen.len()).map(|index| (rows_of(index), &unseen[index].0.labels)).collect();
    let size = projects[0].0[0].len();
    let mut weights = vec![0.0; size];
    for _ in 0..10 {
        let (mut slope, mut curvature) = (vec![0.0; size], vec![vec![0.0; size]; size]);
        for (rows, labels) in &projects {
            let share = (rows.len() as f64).recip();
            for (row, &label) in rows.iter().zip(*labels) {
                let chance = logistic(dot(&weights, row));
                for (index, value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                    slope[index] += share * (f64::from(label) - chance) * value;
                    let bend = share * chance * (1.0 - chance) * value;
                    curvature[index].iter_mut().zip(row).for_each(|(cell, other)| *cell += bend * other);
                }
            }
        }
        weights.iter_mut().zip(solve(curvature, slope)).for_each(|(weight, step)| *weight += step);
    }
    weights
}
