//! Loads the labelled tests that `LABELLED_TESTS` names, grouped by project.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::BufReader;
use std::{env, iter};

use flate2::read::GzDecoder;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;

use crate::model::flakiness::{NearbyFlips, Test};
use crate::model::risks::Risk;
use crate::model::terms;
use crate::model::weights::{FeatureExtractor, Weights};

pub const FOLDS: usize = 5;

#[derive(Deserialize)]
pub struct Row {
    project: String,
    pub class: String,
    flaky: u8,
    pub duration_s: Option<f64>,
    words: BTreeMap<String, usize>,
}

impl Row {
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().flat_map(|(word, &count)| iter::repeat_n(word.as_str(), count))
    }
}

pub struct Project {
    pub name: String,
    pub rows: Vec<Row>,
    /// One for each row, with no slowness and no flip.
    pub tests: Vec<Test>,
    pub labels: Vec<bool>,
    /// Each test's random fold.
    pub folds: Vec<usize>,
    /// Each test's nearby flips, when only the flips in the other folds are known.
    pub nearby: Vec<NearbyFlips>,
}

pub struct Data {
    /// Every part of a name, by its number.
    pub parts: Vec<String>,
    pub projects: Vec<Project>,
}

impl Data {
    pub fn load() -> Self {
        let path = env::var("LABELLED_TESTS").expect("LABELLED_TESTS names the file; see docs/flaky.md");
        let lines = BufReader::new(GzDecoder::new(File::open(path).unwrap()));
        let mut by_project: BTreeMap<String, Vec<Row>> = BTreeMap::new();
        for row in serde_json::Deserializer::from_reader(lines).into_iter::<Row>() {
            let row = row.unwrap();
            by_project.entry(row.project.clone()).or_default().push(row);
        }
        let names = by_project.values().flatten().flat_map(|row| row.words.keys().chain([&row.class]));
        let slowness = names.flat_map(|name| terms::parts(name)).map(|part| (part.to_lowercase(), 0.0));
        let weights = Weights { slowness: slowness.collect(), ..Weights::default() };
        let mut reader = FeatureExtractor::new(&weights);
        let projects = by_project.into_iter().map(|(name, rows)| Project::new(name, rows, &mut reader));
        Self { projects: projects.collect(), parts: weights.slowness.into_keys().collect() }
    }
}

impl Project {
    fn new(name: String, rows: Vec<Row>, reader: &mut FeatureExtractor) -> Self {
        let mut classes: HashMap<&str, (usize, Option<f64>)> = HashMap::new();
        for (index, row) in rows.iter().enumerate() {
            let (_, seconds) = classes.entry(&row.class).or_insert((index, None));
            *seconds = row.duration_s.into_iter().chain(*seconds).reduce(|a, b| a + b);
        }
        let test = |row: &Row| Test {
            class: classes[row.class.as_str()].0,
            text: reader.read(&row.class, row.words()),
            risks: row.words.keys().filter_map(|word| Risk::of(word)).collect(),
            seconds: classes[row.class.as_str()].1,
            has_flipped: false,
        };
        let tests = rows.iter().map(test).collect();
        let labels = rows.iter().map(|row| row.flaky == 1).collect();
        let folds = folds(rows.len(), 0);
        let nearby = vec![NearbyFlips::default(); rows.len()];
        let mut project = Self { name, rows, tests, labels, folds, nearby };
        for fold in 0..FOLDS {
            let nearby = NearbyFlips::of(&project.knowing_all_but(fold, project.tests.clone()));
            for (test, nearby) in
                nearby.into_iter().enumerate().filter(|(test, _)| project.folds[*test] == fold)
            {
                project.nearby[test] = nearby;
            }
        }
        project
    }

    pub fn knowing_all_but(&self, fold: usize, mut tests: Vec<Test>) -> Vec<Test> {
        for (index, test) in tests.iter_mut().enumerate() {
            test.has_flipped = self.labels[index] && self.folds[index] != fold;
        }
        tests
    }

    /// Whether the project has at least five flaky tests. An AUC over fewer is mostly chance.
    pub fn can_be_scored(&self) -> bool {
        self.labels.iter().filter(|&&is_flaky| is_flaky).count() >= 5
    }
}

/// Assigns `count` items at random to folds of equal size.
pub fn folds(count: usize, seed: u64) -> Vec<usize> {
    let mut folds: Vec<usize> = (0..count).map(|index| index % FOLDS).collect();
    folds.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    folds
}
