//! The hash of requests, which also shortens ids that a server would refuse.

/// The `request_hash` of a body: XXH3-128 in hexadecimal.
pub fn hash(body: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(body))
}
