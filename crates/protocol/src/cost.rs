//! Prices, spending and budgets.

use std::fmt;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Usage;

/// Providers cache no shorter prefix, or round it down by about this much.
const MIN_MISS_TOKENS: u64 = 2048;
const SHORTEST_LIFETIME_MINUTES: u64 = 5;
/// A write to Claude's one-hour cache costs this many times the input price.
const HOUR_WRITE_FACTOR: f64 = 2.0;

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub cache_read: f64,
    /// In place of `input`, for tokens that are also written to the cache.
    pub cache_write: f64,
    pub output: f64,
}

/// A request with more input than this costs more as a whole.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct PriceTier {
    pub above_input_tokens: u64,
    pub input_factor: f64,
    pub output_factor: f64,
}

/// How a model's requests are billed. It changes no byte of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    pub prices: Option<Prices>,
    pub tier: Option<PriceTier>,
    /// Set if the provider is known to cache prompts, and to say so.
    pub cache_lifetime_minutes: Option<u64>,
}

impl Billing {
    /// What one request costs in dollars, if that is known.
    pub fn price(&self, usage: &Usage) -> Option<f64> {
        usage.billed_nanodollars.map(|billed| billed as f64 / 1e9).or_else(|| self.estimate(usage))
    }

    fn estimate(&self, usage: &Usage) -> Option<f64> {
        let prices = self.prices?;
        let tier = self.tier.filter(|tier| usage.input > tier.above_input_tokens);
        let (input_factor, output_factor) = tier.map_or((1.0, 1.0), |tier| (tier.input_factor, tier.output_factor));
        let plain = usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_write);
        let for_an_hour = usage.cache_write_hour.unwrap_or(0).min(usage.cache_write);
        let input = plain as f64 * prices.input
            + usage.cached as f64 * prices.cache_read
            + (usage.cache_write - for_an_hour) as f64 * prices.cache_write
            + for_an_hour as f64 * prices.input * HOUR_WRITE_FACTOR;
        Some((input * input_factor + usage.output as f64 * prices.output * output_factor) / 1e6)
    }

    /// Judges a request that went out `idle` after the one before it ended. `cause` is set if it does not extend that one.
    pub fn find_miss(
        &self,
        previous_input: u64,
        usage: &Usage,
        idle: Duration,
        cause: Option<MissCause>,
    ) -> Option<CacheMiss> {
        let expected = previous_input.min(usage.input);
        let tokens = expected.saturating_sub(usage.cached);
        let minutes = idle.as_secs() / 60;
        let expired = minutes >= self.cache_lifetime_minutes.unwrap_or(SHORTEST_LIFETIME_MINUTES);
        let cause = cause.unwrap_or(if expired { MissCause::Idle { minutes } } else { MissCause::Provider });
        let cost = self.price_of_miss(usage, tokens).into();
        (tokens >= MIN_MISS_TOKENS.max(expected / 4)).then_some(CacheMiss { tokens, cause, cost })
    }

    /// What a request would have saved, had `tokens` more of it come from the cache.
    fn price_of_miss(&self, usage: &Usage, tokens: u64) -> Option<f64> {
        let (cached, cache_write) = (usage.cached.saturating_add(tokens), usage.cache_write.saturating_sub(tokens));
        Some((self.estimate(usage)? - self.estimate(&Usage { cached, cache_write, ..*usage })?).max(0.0))
    }
}

/// A sum of money that knows when part of it is unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub known_dollars: f64,
    /// Requests whose price or usage is not known.
    pub unpriced: u64,
}

impl Cost {
    /// `None` unless all of it is known.
    pub fn dollars(&self) -> Option<f64> {
        (self.unpriced == 0).then_some(self.known_dollars)
    }
}

impl From<Option<f64>> for Cost {
    fn from(dollars: Option<f64>) -> Self {
        let dollars = dollars.filter(|dollars| dollars.is_finite());
        Self { known_dollars: dollars.unwrap_or(0.0), unpriced: dollars.is_none().into() }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.known_dollars += other.known_dollars;
        self.unpriced += other.unpriced;
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = self.known_dollars;
        let amount = match dollars {
            0.0 | 1.0.. => format!("${dollars:.2}"),
            ..0.0001 => "under $0.0001".into(),
            _ => format!("${dollars:.4}"),
        };
        match self.unpriced {
            0 => f.pad(&amount),
            _ if dollars == 0.0 => f.pad("unknown"),
            _ => f.pad(&format!("{amount} + unknown")),
        }
    }
}

/// What some requests used up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    pub usage: Usage,
    pub cost: Cost,
    /// Replies that joined the history.
    pub steps: u64,
    /// Time within turns.
    pub time: Duration,
}

impl AddAssign for Spending {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.cost += other.cost;
        self.steps += other.steps;
        self.time = self.time.saturating_add(other.time);
    }
}

/// Limits on a session's [`Spending`], over all its runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub dollars: Option<f64>,
    pub tokens: Option<u64>,
    pub steps: Option<u64>,
    pub time: Option<Duration>,
}

impl Budget {
    /// These limits, and those of `earlier` that they leave open.
    #[must_use]
    pub fn or(self, earlier: Self) -> Self {
        Self {
            dollars: self.dollars.or(earlier.dollars),
            tokens: self.tokens.or(earlier.tokens),
            steps: self.steps.or(earlier.steps),
            time: self.time.or(earlier.time),
        }
    }
}

/// A request that got far less from the cache than the one before it had put there.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CacheMiss {
    pub tokens: u64,
    pub cause: MissCause,
    pub cost: Cost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MissCause {
    Idle { minutes: u64 },
    Compaction,
    ModelChanged,
    SettingChanged,
    SetAside,
    Rewind,
    Provider,
}

impl fmt::Display for CacheMiss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cache miss on {} tokens, extra cost {}. Likely cause: ", self.tokens, self.cost)?;
        match self.cause {
            MissCause::Idle { minutes } => write!(f, "idle for {minutes} minutes, past the cache's lifetime."),
            MissCause::Compaction => write!(f, "the compaction."),
            MissCause::ModelChanged => write!(f, "the model changed."),
            MissCause::SettingChanged => write!(f, "a setting changed that cannot be appended."),
            MissCause::SetAside => write!(f, "a rejected item was set aside."),
            MissCause::Rewind => write!(f, "the conversation was rewound."),
            MissCause::Provider => write!(f, "the provider's side, since the prefix was unchanged."),
        }
    }
}
