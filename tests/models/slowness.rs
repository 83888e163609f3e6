//! Ridge regression of a test's duration, within its project, on the parts of its names.

use std::collections::{HashMap, HashSet};

use crate::data::Project;
use crate::model::linear::dot;
use crate::model::weights::scale;
use crate::statistics::standardise;

const PENALTY: f64 = 8.0;
/// An identifier part must occur in this many projects to get a weight. Rarer ones are one project's jargon.
const PROJECTS: usize = 3;

struct Row {
    parts: Vec<usize>,
    scale: f64,
    weight: f64,
    slowness: f64,
}

/// Returns a weight for each identifier part. `parts` is how many there are.
pub fn fit(projects: &[&Project], parts: usize) -> Vec<f64> {
    let mut users = vec![0; parts];
    for project in projects {
        let used: HashSet<u32> = project.tests.iter().flat_map(|test| test.text.parts.words()).collect();
        for part in used {
            users[part as usize] += 1;
        }
    }
    let rows: Vec<Row> = projects.iter().flat_map(|project| rows(project, &users)).collect();
    // Adds to `sums` the transposed design matrix times each row's weighted `value`.
    let gather = |mut sums: Vec<f64>, value: &dyn Fn(&Row) -> f64| {
        for row in &rows {
            let share = row.weight * row.scale * value(row);
            for &part in &row.parts {
                sums[part] += share;
            }
        }
        sums
    };
    conjugate_gradients(gather(vec![0.0; parts], &|row| row.slowness), |weights| {
        let predict = |row: &Row| row.scale * row.parts.iter().map(|&part| weights[part]).sum::<f64>();
        gather(weights.iter().map(|weight| PENALTY * weight).collect(), &predict)
    })
}

fn rows(project: &Project, users: &[usize]) -> Vec<Row> {
    let mut sizes: HashMap<usize, f64> = HashMap::new();
    for test in &project.tests {
        *sizes.entry(test.class).or_default() += 1.0;
    }
    let timed =
        project.tests.iter().zip(&project.rows).filter_map(|(test, row)| Some((test, row.duration_s?)));
    let (tests, logs): (Vec<_>, Vec<f64>) =
        timed.map(|(test, seconds)| (test, (seconds + 0.001).ln())).unzip();
    let rows = tests.into_iter().zip(standardise(&logs)).map(|(test, slowness)| Row {
        parts: test
            .text
            .parts
            .words()
            .map(|part| part as usize)
            .filter(|&it| users[it] >= PROJECTS)
            .collect(),
        scale: scale(&test.text.parts),
        // The tests of a class are much alike, so a hundred of them are not a hundred observations.
        weight: sizes[&test.class].sqrt().recip(),
        slowness,
    });
    rows.collect()
}

/// Solves `apply(x) = target`, for a positive definite `apply`.
fn conjugate_gradients(target: Vec<f64>, apply: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let mut solution = vec![0.0; target.len()];
    let mut error = dot(&target, &target);
    let enough = error * 1e-8;
    let (mut direction, mut residual) = (target.clone(), target);
    while error > enough {
        let image = apply(&direction);
        let step = error / dot(&direction, &image);
        solution.iter_mut().zip(&direction).for_each(|(value, direction)| *value += step * direction);
        residual.iter_mut().zip(&image).for_each(|(value, image)| *value -= step * image);
        let before = std::mem::replace(&mut error, dot(&residual, &residual));
        direction.iter_mut().zip(&residual).for_each(|(value, left)| *value = left + error / before * *value);
    }
    solution
}
