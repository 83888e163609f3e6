//! How much a patch saves, and how sure that is.

use crate::domain::statistics::{deviation, t_95};

/// The share saved and its 95% interval, from the logarithms of some ratios.
pub fn gain(logs: &[f64]) -> (f64, [f64; 2]) {
    let count = logs.len() as f64;
    let mean = logs.iter().sum::<f64>() / count;
    let margin = t_95(logs.len() - 1) * deviation(logs).unwrap_or_default() / count.sqrt();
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
