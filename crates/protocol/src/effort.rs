//! The levels of reasoning effort.

/// Lowest first.
pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// `wanted` if it is accepted, else the nearest lower level that is, else the lowest. A level of another name ranks highest.
pub fn nearest_effort(wanted: &str, is_accepted: impl Fn(&str) -> bool) -> Option<&str> {
    if is_accepted(wanted) {
        return Some(wanted);
    }
    let rank = EFFORTS.iter().position(|level| *level == wanted).unwrap_or(EFFORTS.len());
    let (lower, higher) = EFFORTS.split_at(rank);
    lower.iter().rev().chain(higher).copied().find(|level| is_accepted(level))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_level_becomes_the_next_below_or_else_the_lowest() {
        let accepts = |level: &str| ["low", "high", "max"].contains(&level);
        for (wanted, sent) in [("max", "max"), ("xhigh", "high"), ("medium", "low"), ("none", "low"), ("ultra", "max")]
        {
            assert_eq!(nearest_effort(wanted, accepts), Some(sent));
        }
        assert_eq!(nearest_effort("high", |_| false), None);
    }
}
