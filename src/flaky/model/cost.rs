//! Predicts the cost of a test class that has never run, from its source and from the most similar measured
//! classes.

use super::linear::{dot, solve};
use super::neighbours::Neighbours;
use super::text::TextFeatures;

const NEIGHBOURS: usize = 30;
/// The ridge penalty: how much of a neighbour's cost is treated as noise. It is on the scale of cosine similarity,
/// where two identical classes have 1.
const NOISE: f64 = 0.5;
/// The prior variance of log cost, and the weight of that prior: how many measured classes it counts as.
const PRIOR_VARIANCE: (f64, f64) = (4.0, 3.0);
/// 90% of a normal distribution lies within this many standard deviations of its mean.
const Z_90: f64 = 1.645;

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub median: f64,
    /// The 90% interval runs from `median / spread` to `median * spread`.
    pub spread: f64,
}

pub struct Estimator {
    neighbours: Neighbours,
    /// Each class's log cost, as predicted from its source alone. All lack the same constant offset, which only
    /// measurements can supply.
    priors: Vec<f64>,
}

impl Estimator {
    pub fn new(classes: &[&TextFeatures]) -> Self {
        Self {
            neighbours: Neighbours::new(&classes.iter().map(|text| &text.parts).collect::<Vec<_>>()),
            priors: classes.iter().map(|text| 0.5 * text.length + 2.0 * text.slowness).collect(),
        }
    }

    /// `costs` holds a positive cost, in any unit of measurement, for each measured class. Returns `None` if no
    /// class is measured.
    pub fn estimate(&self, class: usize, costs: &[Option<f64>]) -> Option<Estimate> {
        let residual = |class: usize| costs[class].map(|cost| cost.ln() - self.priors[class]);
        let residuals: Vec<f64> = (0..costs.len()).filter_map(residual).collect();
        if residuals.is_empty() {
            return None;
        }
        let count = residuals.len() as f64;
        let mean_residual = residuals.iter().sum::<f64>() / count;
        let squares: f64 = residuals.iter().map(|residual| (residual - mean_residual).powi(2)).sum();
        let variance = (squares + PRIOR_VARIANCE.0 * PRIOR_VARIANCE.1) / (count - 1.0 + PRIOR_VARIANCE.1);

        // Correct the prior by kernel ridge regression on its residuals. With that method, ten nearly identical
        // neighbours count as little more than one.
        let (near, cosines): (Vec<usize>, Vec<f64>) =
            self.neighbours.nearest(class, NEIGHBOURS, |other| costs[other].is_some()).into_iter().unzip();
        let cell = |a: usize, b: usize| if a == b { 1.0 + NOISE } else { self.neighbours.cosine(a, b) };
        let kernel = near.iter().map(|&a| near.iter().map(|&b| cell(a, b)).collect()).collect();
        let centred_residuals = near
            .iter()
            .filter_map(|&other| residual(other))
            .map(|residual| residual - mean_residual)
            .collect();
        Some(Estimate {
            median: (self.priors[class] + mean_residual + dot(&cosines, &solve(kernel, centred_residuals)))
                .exp(),
            spread: (Z_90 * variance.sqrt()).exp(),
        })
    }
}
