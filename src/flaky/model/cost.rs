//! Predicts the cost of a test class that has never run, from its source and from the most similar measured
//! classes.

use super::linear::{dot, solve};
use super::neighbours::Neighbours;
use super::text::TextFeatures;

const NEIGHBOURS: usize = 30;
/// The ridge penalty: the part of a neighbour's cost that is treated as noise, relative to the cosine of 1 between
/// identical classes.
const NOISE: f64 = 0.5;
/// The prior variance of log cost, and its weight as a number of measured classes.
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
    /// Each class's log cost by its source alone, up to a constant that only measuring can give.
    priors: Vec<f64>,
}

impl Estimator {
    pub fn new(classes: &[&TextFeatures]) -> Self {
        Self {
            neighbours: Neighbours::new(&classes.iter().map(|text| &text.parts).collect::<Vec<_>>()),
            priors: classes.iter().map(|text| 0.5 * text.length + 2.0 * text.slowness).collect(),
        }
    }

    /// `costs` holds a positive cost, in any unit, for each measured class. Returns `None` if no class is measured.
    pub fn estimate(&self, class: usize, costs: &[Option<f64>]) -> Option<Estimate> {
        let residual = |class: usize| costs[class].map(|cost| cost.ln() - self.priors[class]);
        let residuals: Vec<f64> = (0..costs.len()).filter_map(residual).collect();
        if residuals.is_empty() {
            return None;
        }
        let count = residuals.len() as f64;
        let level = residuals.iter().sum::<f64>() / count;
        let squares: f64 = residuals.iter().map(|residual| (residual - level).powi(2)).sum();
        let variance = (squares + PRIOR_VARIANCE.0 * PRIOR_VARIANCE.1) / (count - 1.0 + PRIOR_VARIANCE.1);

        // Kernel ridge regression on the prior's residuals, so that ten near copies count as little more than one.
        let (near, cosines): (Vec<usize>, Vec<f64>) =
            self.neighbours.nearest(class, NEIGHBOURS, |other| costs[other].is_some()).into_iter().unzip();
        let cell = |a: usize, b: usize| if a == b { 1.0 + NOISE } else { self.neighbours.cosine(a, b) };
        let kernel = near.iter().map(|&a| near.iter().map(|&b| cell(a, b)).collect()).collect();
        let left =
            near.iter().filter_map(|&other| residual(other)).map(|residual| residual - level).collect();
        Some(Estimate {
            median: (self.priors[class] + level + dot(&cosines, &solve(kernel, left))).exp(),
            spread: (Z_90 * variance.sqrt()).exp(),
        })
    }
}
