//! The little linear algebra that the models need.

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

pub fn logistic(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// Solves `matrix * x = values`. The matrix is positive definite, so no pivot is zero.
pub fn solve(mut matrix: Vec<Vec<f64>>, mut values: Vec<f64>) -> Vec<f64> {
    for pivot in 0..values.len() {
        let (done, rest) = matrix.split_at_mut(pivot + 1);
        for (row, index) in rest.iter_mut().zip(pivot + 1..) {
            let factor = row[pivot] / done[pivot][pivot];
            row.iter_mut().zip(&done[pivot]).for_each(|(cell, above)| *cell -= factor * above);
            values[index] -= factor * values[pivot];
        }
    }
    for (index, row) in matrix.iter().enumerate().rev() {
        values[index] = (values[index] - dot(&row[index + 1..], &values[index + 1..])) / row[index];
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solution_satisfies_the_equations() {
        let matrix = vec![vec![4.0, 1.0, 2.0], vec![1.0, 3.0, 0.0], vec![2.0, 0.0, 5.0]];
        let solution = solve(matrix, vec![8.0, -5.0, 17.0]);
        assert!(solution.iter().zip([1.0, -2.0, 3.0]).all(|(found, right)| (found - right).abs() < 1e-12));
    }
}
