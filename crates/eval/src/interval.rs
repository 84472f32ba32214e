//! 95% confidence intervals for the mean of paired differences.

const Z: f64 = 1.96;
/// Student's t at 97.5%, for 1 to 10 degrees of freedom.
const T: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// For differences between rates, each from -1 to 1. This is Bonett and Price's adjusted Wald interval, which adds one
/// win for each side. Without those, a few tasks that all tie would give an interval of no width.
pub fn of_rates(differences: &[f64]) -> [f64; 2] {
    let adjusted = [differences, &[-1.0, 1.0]].concat();
    let (centre, count) = (mean(&adjusted), adjusted.len() as f64);
    let margin = Z * squared_deviations(&adjusted).sqrt() / count;
    [(centre - margin).max(-1.0), (centre + margin).min(1.0)]
}

/// Student's interval, which needs two differences or more.
pub fn of_amounts(differences: &[f64]) -> Option<[f64; 2]> {
    let (count, index) = (differences.len() as f64, differences.len().checked_sub(2)?);
    let freedom = count - 1.0;
    // Past the table, the first terms of t's series are right to two decimal places.
    let t = T.get(index).copied().unwrap_or(Z + 2.372 / freedom + 2.823 / freedom.powi(2));
    let (centre, margin) = (mean(differences), t * (squared_deviations(differences) / freedom / count).sqrt());
    Some([centre - margin, centre + margin])
}

fn squared_deviations(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_near(actual: [f64; 2], expected: [f64; 2]) {
        assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.002), "{actual:?}, not {expected:?}");
    }

    #[test]
    fn rates_follow_the_formula_for_wins_and_losses() {
        // With p = (7 + 1) / 23 and q = (1 + 1) / 23, it is p - q ± 1.96 √((p + q - (p - q)²) / 23).
        assert_near(of_rates(&[&[1.0; 7][..], &[-1.0], &[0.0; 13]].concat()), [0.0134, 0.5084]);
        assert_near(of_rates(&[0.0; 6]), [-0.3465, 0.3465]);
        assert_near(of_rates(&[1.0]), [-0.7336, 1.0]);
    }

    #[test]
    fn amounts_match_the_paired_test_on_students_sleep_data() {
        assert_near(of_amounts(&[1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]).unwrap(), [0.700, 2.460]);
        // t is 2.093 for 19 degrees of freedom.
        assert_near(of_amounts(&[-1.0, 1.0].repeat(10)).unwrap(), [-0.480, 0.480]);
        assert_eq!(of_amounts(&[3.0]), None);
    }
}
