//! From some projects to a model. Nothing here sees the project on which the model will be scored.

use crate::data::{Data, Project};
use crate::model::flakiness::{Mix, Test};
use crate::model::linear::{dot, logistic, solve};
use crate::model::weights::{self, Weights};
use crate::slowness;
use crate::statistics::{auc, mean};

const INNER_FOLDS: usize = 3;

pub struct Model {
    pub mix: Mix,
    slowness: Vec<f64>,
}

/// A project, with the slowness that the other inner folds give its tests.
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
        let mut mix = choose(&unseen);
        mix.by_source = calibrate(&unseen, |tests| mix.looks(tests));
        mix.by_duration = calibrate(&unseen, |tests| timed(&mix, tests));
        let by_history = regress(&unseen, |place| {
            let (project, tests) = &unseen[place];
            project.kin.iter().zip(mix.priors(tests)).map(|(kin, prior)| kin.features(prior).into()).collect()
        });
        mix.by_history = by_history.try_into().unwrap();
        Self { mix, slowness: slowness::fit(projects, data.parts.len()) }
    }

    pub fn read(&self, project: &Project) -> Vec<Test> {
        read(project, &self.slowness)
    }

    /// Rounded, so that the file is the same on every machine.
    pub fn weights(&self, data: &Data) -> Weights {
        let round = |value: f64| (value * 1e3).round() / 1e3;
        let slowness = data.parts.iter().cloned().zip(self.slowness.iter().copied().map(round));
        let mut mix = self.mix.clone();
        (mix.by_source, mix.by_duration) = (mix.by_source.map(round), mix.by_duration.map(round));
        mix.by_history = mix.by_history.map(round);
        Weights { mix, slowness: slowness.filter(|(_, weight)| weight.abs() >= 0.01).collect() }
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
fn timed(mix: &Mix, tests: &[Test]) -> Vec<f64> {
    let with = |(looks, test): (f64, &Test)| mix.with_duration(looks, test.seconds.unwrap_or(1.0));
    mix.looks(tests).into_iter().zip(tests).map(with).collect()
}

/// The mix that ranks best within each project. A regression over all would learn which projects are flaky.
fn choose(unseen: &[Unseen<'_>]) -> Mix {
    let best = |mixes: Vec<Mix>, score: fn(&Mix, &[Test]) -> Vec<f64>| {
        let merit =
            |mix: &Mix| mean(unseen.iter().map(|(project, tests)| auc(&score(mix, tests), &project.labels)));
        let scored = mixes.into_iter().map(|mix| (merit(&mix), mix));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
    };
    let mut mixes = Vec::new();
    for length in [0.0, 0.05, 0.1] {
        for (signs, topics) in [(0.05, 0.0), (0.05, 0.05), (0.05, 0.1), (0.05, 0.2), (0.1, 0.1), (0.2, 0.0)] {
            let with = |classmates| Mix { length, signs, topics, classmates, ..Mix::default() };
            mixes.extend([0.25, 0.5, 0.75].map(with));
        }
    }
    let mix = best(mixes, Mix::looks);
    best([0.05, 0.1, 0.2, 0.4].map(|duration| Mix { duration, ..mix.clone() }).into(), timed)
}

/// The intercept and slope that make log odds of a score. Each project gets an intercept of its own, or the
/// slope would tell which projects are flaky; the median one is kept.
fn calibrate(unseen: &[Unseen<'_>], score: impl Fn(&[Test]) -> Vec<f64>) -> [f64; 2] {
    let mut weights = regress(unseen, |place| {
        let row = |score| (0..unseen.len()).map(|other| f64::from(other == place)).chain([score]).collect();
        score(&unseen[place].1).into_iter().map(row).collect()
    });
    let slope = weights.pop().unwrap();
    weights.sort_by(f64::total_cmp);
    [weights[weights.len() / 2], slope]
}

/// Logistic regression by Newton's method, with every project weighing the same.
fn regress(unseen: &[Unseen<'_>], rows_of: impl Fn(usize) -> Vec<Vec<f64>>) -> Vec<f64> {
    let projects: Vec<_> = (0..unseen.len()).map(|place| (rows_of(place), &unseen[place].0.labels)).collect();
    let size = projects[0].0[0].len();
    let mut weights = vec![0.0; size];
    for _ in 0..10 {
        let (mut slope, mut curvature) = (vec![0.0; size], vec![vec![0.0; size]; size]);
        for (rows, labels) in &projects {
            let share = (rows.len() as f64).recip();
            for (row, &label) in rows.iter().zip(*labels) {
                let chance = logistic(dot(&weights, row));
                for (place, value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                    slope[place] += share * (f64::from(label) - chance) * value;
                    let bend = share * chance * (1.0 - chance) * value;
                    curvature[place].iter_mut().zip(row).for_each(|(cell, other)| *cell += bend * other);
                }
            }
        }
        weights.iter_mut().zip(solve(curvature, slope)).for_each(|(weight, step)| *weight += step);
    }
    weights
}
