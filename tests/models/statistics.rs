//! The measures by which the models are judged.

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// From 1; equal values share their mean rank.
fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<usize> = (0..values.len()).collect();
    sorted.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let mut ranks = vec![0.0; values.len()];
    let mut below = 0.0;
    for tie in sorted.chunk_by(|&a, &b| values[a].total_cmp(&values[b]).is_eq()) {
        for &index in tie {
            ranks[index] = below + f64::midpoint(tie.len() as f64, 1.0);
        }
        below += tie.len() as f64;
    }
    ranks
}

/// The chance that a flaky test outscores a steady one.
pub fn auc(scores: &[f64], labels: &[bool]) -> f64 {
    let flaky: Vec<f64> = ranks(scores).into_iter().zip(labels).filter(|it| *it.1).map(|it| it.0).collect();
    let count = flaky.len() as f64;
    (mean(flaky) - f64::midpoint(count, 1.0)) / (scores.len() as f64 - count)
}

pub fn spearman(left: &[f64], right: &[f64]) -> f64 {
    let (left, right) = (standardise(&ranks(left)), standardise(&ranks(right)));
    mean(left.iter().zip(&right).map(|(a, b)| a * b))
}

pub fn standardise(values: &[f64]) -> Vec<f64> {
    let centre = mean(values.iter().copied());
    let deviation = mean(values.iter().map(|value| (value - centre).powi(2))).sqrt().max(1e-9);
    values.iter().map(|value| (value - centre) / deviation).collect()
}

#[test]
fn the_measures_agree_with_cases_worked_by_hand() {
    assert!((auc(&[0.1, 0.4, 0.4, 0.8], &[false, false, true, true]) - 0.875).abs() < 1e-12);
    assert!((spearman(&[1.0, 2.0, 3.0, 4.0], &[10.0, 300.0, 20.0, 4000.0]) - 0.8).abs() < 1e-12);
}
