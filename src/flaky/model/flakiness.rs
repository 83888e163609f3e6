//! Estimates the chance that a test is flaky from its source, its duration if known, and the flips of similar
//! tests. A test *flips* when it fails and then passes with the same inputs.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::linear::{dot, logistic};
use super::neighbours::Neighbours;
use super::risks::Risks;
use super::text::TextFeatures;

/// How many neighbours vote, as in FLAST, a published nearest-neighbour predictor of flaky tests.
const VOTERS: usize = 7;
/// Votes are computed only for this many tests nearest to each flipped test. A test further away is unlikely to
/// have the flipped test among its voters.
const CANDIDATES_PER_FLIP: usize = 100;

#[derive(Clone, Debug)]
pub struct Test {
    /// A number that identifies the test's class.
    pub class: usize,
    pub text: TextFeatures,
    pub risks: Risks,
    /// The duration of the test's whole class, since single tests are not measured.
    pub seconds: Option<f64>,
    pub has_flipped: bool,
}

/// The trained weight of each feature, on a scale where `TextFeatures::slowness` has weight 1. Also holds the
/// logistic regressions that turn the weighted sum into a chance. The serialised field names are keys of
/// `weights.json`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Coefficients {
    pub length: f64,
    #[serde(rename = "signs")]
    pub risks: f64,
    pub topics: f64,
    /// How far a test's score is pulled towards the mean of its class, from 0 to 1.
    pub classmates: f64,
    pub duration: f64,
    /// Intercept and slope for a score from source alone.
    pub by_source: [f64; 2],
    /// Intercept and slope for a score that includes the duration.
    pub by_duration: [f64; 2],
    /// The weights of [`NearbyFlips::features`].
    pub by_history: [f64; 4],
}

/// The flips among the tests that are near one test: in its class, or similar in source.
#[derive(Clone, Copy, Debug, Default)]
pub struct NearbyFlips {
    /// The share of the other tests in its class that have flipped.
    pub classmates: f64,
    /// The share of its nearest neighbours that have flipped, weighted by similarity.
    pub vote: f64,
    /// The index of the most similar neighbour that has flipped.
    pub nearest_flaky: Option<usize>,
}

impl Coefficients {
    /// For each test, a number that grows with how flaky its source looks.
    pub fn source_scores(&self, tests: &[Test]) -> Vec<f64> {
        let own_score = |test: &Test| {
            test.text.slowness
                + self.length * test.text.length
                + self.risks * f64::from(test.risks.count())
                + self.topics * f64::from(test.text.topics)
        };
        let classes = by_class(tests, own_score);
        let blended_score = |test: &Test| {
            let (sum, size) = classes[&test.class];
            own_score(test) + self.classmates * (sum / size - own_score(test))
        };
        tests.iter().map(blended_score).collect()
    }

    pub fn with_duration(&self, source_score: f64, seconds: f64) -> f64 {
        source_score + self.duration * (seconds + 0.001).ln()
    }

    /// The log odds that each test is flaky, ignoring the project's flips.
    pub fn priors(&self, tests: &[Test]) -> Vec<f64> {
        let prior = |(test, source_score): (&Test, f64)| match test.seconds {
            Some(seconds) => dot(&self.by_duration, &[1.0, self.with_duration(source_score, seconds)]),
            None => dot(&self.by_source, &[1.0, source_score]),
        };
        tests.iter().zip(self.source_scores(tests)).map(prior).collect()
    }

    /// The chance that each test is flaky. A test's own flip is not used as evidence, since a test that has
    /// flipped is already known to be flaky.
    pub fn chances(&self, tests: &[Test], nearby: &[NearbyFlips]) -> Vec<f64> {
        // If no test has flipped yet, the absence of nearby flips is no evidence, so use the prior alone.
        let has_history = tests.iter().any(|test| test.has_flipped);
        let chance = |(prior, nearby): (f64, &NearbyFlips)| {
            logistic(if has_history { dot(&self.by_history, &nearby.features(prior)) } else { prior })
        };
        self.priors(tests).into_iter().zip(nearby).map(chance).collect()
    }
}

impl NearbyFlips {
    pub fn of(tests: &[Test]) -> Vec<Self> {
        let mut nearby = vec![Self::default(); tests.len()];
        let flips: Vec<usize> = (0..tests.len()).filter(|&test| tests[test].has_flipped).collect();
        if flips.is_empty() {
            return nearby;
        }
        let flip = |test: &Test| f64::from(test.has_flipped);
        let classes = by_class(tests, flip);
        for (nearby, test) in nearby.iter_mut().zip(tests) {
            let (flips, size) = classes[&test.class];
            nearby.classmates = (flips - flip(test)) / (size - 1.0).max(1.0);
        }
        let neighbours = Neighbours::new(&tests.iter().map(|test| &test.text.parts).collect::<Vec<_>>());
        let around = flips.iter().flat_map(|&flip| neighbours.nearest(flip, CANDIDATES_PER_FLIP, |_| true));
        for test in around.map(|(test, _)| test).collect::<BTreeSet<usize>>() {
            let voters = neighbours.nearest(test, VOTERS, |_| true);
            let weight = |&(_, cosine): &(usize, f64)| (1.01 - cosine).recip();
            let flaky_voters = voters.iter().filter(|(voter, _)| tests[*voter].has_flipped);
            nearby[test].nearest_flaky = flaky_voters.clone().next().map(|&(voter, _)| voter);
            nearby[test].vote =
                flaky_voters.map(weight).sum::<f64>() / voters.iter().map(weight).sum::<f64>();
        }
        nearby
    }

    /// The regression's features. Shares enter as square roots, because the first flip in a class says far more
    /// than the tenth.
    pub fn features(&self, prior: f64) -> [f64; 4] {
        [1.0, prior, self.classmates.sqrt(), self.vote.sqrt()]
    }
}

/// The sum of `value` over each class, and the class's size.
fn by_class(tests: &[Test], value: impl Fn(&Test) -> f64) -> HashMap<usize, (f64, f64)> {
    let mut classes: HashMap<usize, (f64, f64)> = HashMap::new();
    for test in tests {
        let (sum, size) = classes.entry(test.class).or_default();
        (*sum, *size) = (*sum + value(test), *size + 1.0);
    }
    classes
}
