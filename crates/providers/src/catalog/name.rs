//! The many spellings of one model's name.

/// Bedrock puts one of these ahead of a name to say where requests may be served.
const REGIONS: [&str; 7] = ["us.", "us-gov.", "eu.", "apac.", "au.", "jp.", "ca."];

/// A name without what gateways and clouds add, as in `anthropic/NAME`, `us.anthropic.NAME-v1:0` and `NAME@20260101`.
pub(super) fn bare(name: &str) -> &str {
    let name = last_segment(name);
    let name = REGIONS.iter().chain(&["global."]).find_map(|region| name.strip_prefix(region)).unwrap_or(name);
    let name = name.split('@').next().unwrap_or(name);
    match ["anthropic.", "openai."].iter().find_map(|maker| name.strip_prefix(maker)) {
        Some(on_bedrock) => {
            on_bedrock.rsplit_once("-v").filter(|(_, version)| is_version(version)).map_or(on_bedrock, |(name, _)| name)
        }
        None => name,
    }
}

/// Whether it is a Bedrock name that keeps requests in one region, which costs more.
pub(super) fn is_regional(name: &str) -> bool {
    REGIONS.iter().any(|region| last_segment(name).starts_with(region))
}

/// Without an ending like `-2026-04-23` or `-20260423`.
pub(super) fn without_date(name: &str) -> &str {
    let is_date = |ending: &str| ending.len() >= 9 && ending.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
    name.match_indices("-20")
        .map(|(start, _)| start)
        .find(|&start| is_date(&name[start..]))
        .map_or(name, |end| &name[..end])
}

/// OpenRouter writes `claude-opus-5.6` for `claude-opus-5-6`.
pub(super) fn is_same(a: &str, b: &str) -> bool {
    a.len() == b.len() && has_prefix(a, b)
}

pub(super) fn has_prefix(name: &str, prefix: &str) -> bool {
    let plain = |byte: u8| if byte == b'.' { b'-' } else { byte.to_ascii_lowercase() };
    name.len() >= prefix.len() && name.bytes().zip(prefix.bytes()).all(|(a, b)| plain(a) == plain(b))
}

fn last_segment(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn is_version(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte == b':' || byte.is_ascii_digit())
}
