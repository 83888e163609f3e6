//! What a class that has never run will cost, from its source and from the measured classes most like it.

use super::linear::{dot, solve};
use super::neighbours::Neighbours;
use super::text::Text;

const NEIGHBOURS: usize = 30;
/// How much of a neighbour's cost is taken to be its own affair, against a twin's cosine of one.
const NOISE: f64 = 0.5;
/// The variance of log cost before a project has shown its own, and how many classes that is worth.
const USUAL: (f64, f64) = (4.0, 3.0);
/// The standard deviations that hold nine in ten of a normal distribution.
const NINE_IN_TEN: f64 = 1.645;

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub median: f64,
    /// Nine costs in ten lie between the median divided and multiplied by this.
    pub spread: f64,
}

pub struct Estimator {
    neighbours: Neighbours,
    /// Each class's log cost by its source alone, up to a constant that only measuring can give.
    priors: Vec<f64>,
}

impl Estimator {
    pub fn new(classes: &[&Text]) -> Self {
        Self {
            neighbours: Neighbours::new(&classes.iter().map(|text| &text.parts).collect::<Vec<_>>()),
            priors: classes.iter().map(|text| 0.5 * text.length + 2.0 * text.slowness).collect(),
        }
    }

    /// `costs` has a positive one for each measured class, in any unit. With none there is no estimate.
    pub fn estimate(&self, class: usize, costs: &[Option<f64>]) -> Option<Estimate> {
        let surprise = |class: usize| costs[class].map(|cost| cost.ln() - self.priors[class]);
        let surprises: Vec<f64> = (0..costs.len()).filter_map(surprise).collect();
        if surprises.is_empty() {
            return None;
        }
        let count = surprises.len() as f64;
        let level = surprises.iter().sum::<f64>() / count;
        let squares: f64 = surprises.iter().map(|surprise| (surprise - level).powi(2)).sum();
        let variance = (squares + USUAL.0 * USUAL.1) / (count - 1.0 + USUAL.1);

        // Kernel ridge regression of what the prior leaves, so that ten near copies count as little more than one.
        let (near, cosines): (Vec<usize>, Vec<f64>) =
            self.neighbours.nearest(class, NEIGHBOURS, |other| costs[other].is_some()).into_iter().unzip();
        let cell = |a: usize, b: usize| if a == b { 1.0 + NOISE } else { self.neighbours.cosine(a, b) };
        let kernel = near.iter().map(|&a| near.iter().map(|&b| cell(a, b)).collect()).collect();
        let left =
            near.iter().filter_map(|&other| surprise(other)).map(|surprise| surprise - level).collect();
        Some(Estimate {
            median: (self.priors[class] + level + dot(&cosines, &solve(kernel, left))).exp(),
            spread: (NINE_IN_TEN * variance.sqrt()).exp(),
        })
    }
}
