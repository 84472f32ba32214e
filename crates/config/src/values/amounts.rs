//! Money and time, as people write them.

use std::time::Duration;

use serde::Deserialize;
use toml::Value;

/// `2`, `0.5` or `"$0.50"`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Dollars(pub f64);

impl TryFrom<Value> for Dollars {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let amount = text(value).trim_start_matches('$').parse::<f64>().ok();
        amount
            .filter(|amount| amount.is_finite() && *amount > 0.0)
            .map(Self)
            .ok_or("expected dollars above 0, such as 2.50")
    }
}

/// Seconds, or text such as `"90s"` or `"1h 30m"`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Span(pub Duration);

impl TryFrom<Value> for Span {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = text(value);
        let span = text.parse::<jiff::SignedDuration>().or_else(|_| format!("{text}s").parse()).ok();
        let span = span.filter(jiff::SignedDuration::is_positive).map(|span| Self(span.unsigned_abs()));
        span.ok_or("expected seconds above 0, or a time such as 90s, 20m or 1h30m")
    }
}

fn text(value: Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}
