//! Statistics for small numbers of measurements.

/// Student's t for a two-sided 95% interval, for 1 to 10 degrees of freedom.
const T_95: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

pub fn t_95(degrees_of_freedom: usize) -> f64 {
    // Beyond the table, the first terms of the Cornish-Fisher expansion give t to within 0.002.
    let n = degrees_of_freedom as f64;
    T_95.get(degrees_of_freedom - 1).copied().unwrap_or(1.96 + 2.372 / n + 2.822 / (n * n))
}

/// The sample standard deviation. `None` for fewer than two values.
pub fn deviation(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (values.len() > 1).then(|| (squares / (count - 1.0)).sqrt())
}

/// Panics if `values` is empty.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_is_right_beyond_the_table() {
        assert!((t_95(11) - 2.201).abs() < 0.003 && (t_95(49) - 2.010).abs() < 0.001);
    }
}
