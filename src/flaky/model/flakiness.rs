//! The chance that a test is flaky: from its source, then its duration, then the flips around it.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::linear::{dot, logistic};
use super::neighbours::Neighbours;
use super::signs::Signs;
use super::text::Text;

/// How many neighbours vote, as in FLAST.
const VOTERS: usize = 7;
/// Only this many tests around each flip hold a vote. Further off, the flip would not be among the voters.
const AROUND: usize = 100;

#[derive(Clone, Debug)]
pub struct Test {
    /// Equal for tests of one class.
    pub class: usize,
    pub text: Text,
    pub signs: Signs,
    /// How long its whole class takes, which is what gets measured.
    pub seconds: Option<f64>,
    pub has_flipped: bool,
}

/// How the kinds of evidence weigh against slowness, and how their sum becomes a chance.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Mix {
    pub length: f64,
    pub signs: f64,
    pub topics: f64,
    /// The share of a test's evidence that is its class's mean.
    pub classmates: f64,
    pub duration: f64,
    pub by_source: [f64; 2],
    pub by_duration: [f64; 2],
    pub by_history: [f64; 4],
}

/// What the flips of other tests say of a test.
#[derive(Clone, Copy, Debug, Default)]
pub struct Kin {
    /// The share of its classmates that have flipped.
    pub classmates: f64,
    /// The share of its nearest neighbours that have, by weight.
    pub vote: f64,
    /// The nearest of those.
    pub twin: Option<usize>,
}

impl Mix {
    /// For each test, a number that grows with how flaky its source looks.
    pub fn looks(&self, tests: &[Test]) -> Vec<f64> {
        let own = |test: &Test| {
            test.text.slowness
                + self.length * test.text.length
                + self.signs * f64::from(test.signs.count())
                + self.topics * f64::from(test.text.topics)
        };
        let classes = by_class(tests, own);
        let mixed = |test: &Test| {
            let (sum, size) = classes[&test.class];
            own(test) + self.classmates * (sum / size - own(test))
        };
        tests.iter().map(mixed).collect()
    }

    pub fn with_duration(&self, looks: f64, seconds: f64) -> f64 {
        looks + self.duration * (seconds + 0.001).ln()
    }

    /// The log odds of each test, before the project's flips are heard.
    pub fn priors(&self, tests: &[Test]) -> Vec<f64> {
        let prior = |(test, looks): (&Test, f64)| match test.seconds {
            Some(seconds) => dot(&self.by_duration, &[1.0, self.with_duration(looks, seconds)]),
            None => dot(&self.by_source, &[1.0, looks]),
        };
        tests.iter().zip(self.looks(tests)).map(prior).collect()
    }

    /// A test's own flip is not used: that it has flipped needs no prediction.
    pub fn chances(&self, tests: &[Test], kin: &[Kin]) -> Vec<f64> {
        // Until something has flipped, that nothing near a test has says nothing.
        let has_history = tests.iter().any(|test| test.has_flipped);
        let chance = |(prior, kin): (f64, &Kin)| {
            logistic(if has_history { dot(&self.by_history, &kin.features(prior)) } else { prior })
        };
        self.priors(tests).into_iter().zip(kin).map(chance).collect()
    }
}

impl Kin {
    pub fn of(tests: &[Test]) -> Vec<Self> {
        let mut kin = vec![Self::default(); tests.len()];
        let flips: Vec<usize> = (0..tests.len()).filter(|&test| tests[test].has_flipped).collect();
        if flips.is_empty() {
            return kin;
        }
        let flip = |test: &Test| f64::from(test.has_flipped);
        let classes = by_class(tests, flip);
        for (kin, test) in kin.iter_mut().zip(tests) {
            let (flips, size) = classes[&test.class];
            kin.classmates = (flips - flip(test)) / (size - 1.0).max(1.0);
        }
        let neighbours = Neighbours::new(&tests.iter().map(|test| &test.text.parts).collect::<Vec<_>>());
        let around = flips.iter().flat_map(|&flip| neighbours.nearest(flip, AROUND, |_| true));
        for test in around.map(|(test, _)| test).collect::<BTreeSet<usize>>() {
            let voters = neighbours.nearest(test, VOTERS, |_| true);
            let weight = |&(_, cosine): &(usize, f64)| (1.01 - cosine).recip();
            let ayes = voters.iter().filter(|(voter, _)| tests[*voter].has_flipped);
            kin[test].twin = ayes.clone().next().map(|&(voter, _)| voter);
            kin[test].vote = ayes.map(weight).sum::<f64>() / voters.iter().map(weight).sum::<f64>();
        }
        kin
    }

    /// Roots, because the first flip in a class says far more than the tenth.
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
