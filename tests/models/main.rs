//! Trains the models, and scores each project with one that was trained on the others. `docs/flaky.md` has
//! the commands.

mod data;
#[allow(dead_code, reason = "the binary uses the rest")]
#[path = "../../src/flaky/model/mod.rs"]
mod model;
mod slowness;
mod statistics;
mod training;

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::{env, fs};

use crate::data::{Data, FOLDS, Project, Row};
use crate::model::cost::Estimator;
use crate::model::flakiness::{NearbyFlips, Test};
use crate::model::weights::{FeatureExtractor, Weights};
use crate::statistics::{auc, mean, spearman};
use crate::training::Model;

static DATA: LazyLock<Data> = LazyLock::new(Data::load);

/// Each project, with a model that has not seen it.
static HELD_OUT: LazyLock<Vec<(&Project, Model)>> = LazyLock::new(|| {
    let others =
        |project: &Project| DATA.projects.iter().filter(|it| it.name != project.name).collect::<Vec<_>>();
    DATA.projects.iter().map(|project| (project, Model::train(&DATA, &others(project)))).collect()
});

fn mean_auc(title: &str, score: impl Fn(&Project, &Model) -> Vec<f64>) -> f64 {
    let scored = HELD_OUT.iter().filter(|(project, _)| project.can_be_scored());
    let each: Vec<f64> =
        scored.map(|(project, model)| auc(&score(project, model), &project.labels)).collect();
    let all = mean(each.iter().copied());
    println!("AUC {title}: {all:.3}, the mean of {each:.2?}");
    all
}

fn without_history(model: &Model, tests: &[Test]) -> Vec<f64> {
    model.coefficients.chances(tests, &NearbyFlips::of(tests))
}

#[test]
fn flaky_tests_stand_out_by_their_source_alone() {
    let auc = mean_auc("from source alone", |project, model| {
        let tests: Vec<Test> =
            model.read(project).into_iter().map(|it| Test { seconds: None, ..it }).collect();
        without_history(model, &tests)
    });
    assert!(auc >= 0.68);
}

#[test]
fn durations_make_them_stand_out_more() {
    assert!(
        mean_auc("with durations", |project, model| without_history(model, &model.read(project))) >= 0.80
    );
}

#[test]
fn a_projects_own_flips_say_the_most() {
    let auc = mean_auc("within a project", |project, model| {
        let chances = |fold| {
            model.coefficients.chances(&project.knowing_all_but(fold, model.read(project)), &project.nearby)
        };
        let by_fold: Vec<Vec<f64>> = (0..FOLDS).map(chances).collect();
        project.folds.iter().enumerate().map(|(test, &fold)| by_fold[fold][test]).collect()
    });
    assert!(auc >= 0.88);
}

#[test]
fn strong_risks_pick_out_few_tests_and_more_of_the_flaky_ones() {
    let tests = || DATA.projects.iter().flat_map(|project| project.tests.iter().zip(&project.labels));
    let is_picked = |(test, _): (&Test, &bool)| f64::from(test.risks.strong().count() > 0);
    let (all, flaky) = (mean(tests().map(is_picked)), mean(tests().filter(|it| *it.1).map(is_picked)));
    println!("A strong risk: {all:.3} of all tests, {flaky:.3} of the flaky ones");
    assert!(all < 0.15 && flaky > 2.0 * all);

    let mut picks = Vec::new();
    for (project, model) in HELD_OUT.iter() {
        let tests: Vec<Test> =
            model.read(project).into_iter().map(|it| Test { seconds: None, ..it }).collect();
        let chances = without_history(model, &tests);
        let mut risky: Vec<usize> =
            (0..tests.len()).filter(|&it| tests[it].risks.strong().count() > 0).collect();
        risky.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
        risky.truncate(crate::model::risks::max_suspects(tests.len()));
        picks.extend(
            project.labels.iter().enumerate().map(|(test, &label)| (f64::from(risky.contains(&test)), label)),
        );
    }
    let limited = mean(picks.iter().filter(|it| it.1).map(|it| it.0));
    println!(
        "Suspects: {:.3} of all tests, {limited:.3} of the flaky ones",
        mean(picks.iter().map(|it| it.0))
    );
    assert!(limited > 0.7 * flaky);
}

#[test]
fn a_fifth_of_a_project_tells_what_its_other_classes_cost() {
    let (mut correlations, mut coverages) = (Vec::new(), Vec::new());
    for (project, model) in HELD_OUT.iter() {
        let mut classes: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
        for row in project.rows.iter().filter(|row| row.duration_s.is_some()) {
            classes.entry(&row.class).or_default().push(row);
        }
        // With fewer classes, a fifth is too few to learn from.
        if classes.len() < 25 {
            continue;
        }
        let mut reader = FeatureExtractor::new(&model.weights(&DATA));
        let read =
            |(class, rows): (&&str, &Vec<&Row>)| reader.read(class, rows.iter().flat_map(|row| row.words()));
        let texts: Vec<_> = classes.iter().map(read).collect();
        let estimator = Estimator::new(&texts.iter().collect::<Vec<_>>());
        let seconds = |rows: &Vec<&Row>| 0.001 + rows.iter().filter_map(|row| row.duration_s).sum::<f64>();
        let costs: Vec<f64> = classes.values().map(seconds).collect();
        let folds = data::folds(costs.len(), 1);
        for fold in 0..FOLDS {
            let known: Vec<_> =
                costs.iter().zip(&folds).map(|(&cost, &it)| (it == fold).then_some(cost)).collect();
            let unknown = (0..costs.len()).filter(|&class| known[class].is_none());
            let (found, real): (Vec<_>, Vec<f64>) =
                unknown.map(|class| (estimator.estimate(class, &known).unwrap(), costs[class])).unzip();
            correlations.push(spearman(&found.iter().map(|it| it.median).collect::<Vec<_>>(), &real));
            let covers =
                found.iter().zip(&real).map(|(it, real)| (real / it.median).ln().abs() <= it.spread.ln());
            coverages.push(mean(covers.map(f64::from)));
        }
    }
    let projects = correlations.len() / FOLDS;
    let (correlation, coverage) = (mean(correlations), mean(coverages));
    println!("Cost, over {projects} projects: Spearman {correlation:.3}; the interval holds {coverage:.3}");
    assert!(correlation >= 0.60 && coverage >= 0.88);
}

#[test]
fn the_shipped_weights_are_what_training_on_every_project_gives() {
    let trained = Model::train(&DATA, &DATA.projects.iter().collect::<Vec<_>>()).weights(&DATA);
    let text = |weights: &Weights| serde_json::to_string_pretty(weights).unwrap() + "\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/flaky/model/weights.json");
    if env::var_os("UPDATE_WEIGHTS").is_some() {
        fs::write(path, text(&trained)).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == text(&trained), "run this again with UPDATE_WEIGHTS=1");
}
