//! Estimates how much a patch saves, with a confidence interval.

use crate::domain::statistics::{deviation, t_95};

/// The share of the cost that is saved, and its 95% confidence interval. Each of `log_ratios` is ln(the
/// variant's cost / the original's cost) for one pair of runs.
pub fn gain(log_ratios: &[f64]) -> (f64, [f64; 2]) {
    let count = log_ratios.len() as f64;
    let mean = log_ratios.iter().sum::<f64>() / count;
    let margin = t_95(log_ratios.len() - 1) * deviation(log_ratios).unwrap_or_default() / count.sqrt();
    (1.0 - mean.exp(), [1.0 - (mean + margin).exp(), 1.0 - (mean - margin).exp()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gain_is_of_the_geometric_mean() {
        let (gain, [low, high]) = gain(&[0.4_f64, 0.625, 0.5, 0.5].map(f64::ln));
        assert!((gain - 0.5).abs() < 1e-9 && (low - 0.332).abs() < 1e-3 && (high - 0.626).abs() < 1e-3);
    }
}
