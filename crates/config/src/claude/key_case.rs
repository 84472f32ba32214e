//! Keys of a JSON file that differ from a known one in letter case only.

use serde_json::Value;

/// Fails for such a key, since what it holds would be passed over.
pub(super) fn check(object: &Value, known: &[&str]) -> Result<(), String> {
    for key in object.as_object().into_iter().flat_map(|fields| fields.keys()) {
        if let Some(meant) = known.iter().find(|known| *known != key && known.eq_ignore_ascii_case(key)) {
            return Err(format!("`{key}` must be written `{meant}`"));
        }
    }
    Ok(())
}
