//! What a gateway needs from outside this crate.

use std::io;
use std::net::IpAddr;

use async_trait::async_trait;

use crate::target::Target;

#[async_trait]
pub trait Surroundings: Send + Sync {
    /// Whether `@packages` stands for it.
    async fn is_registry(&self, target: &Target) -> bool;

    /// Adds it to the user's `network.allow`.
    fn save(&self, target: &Target) -> io::Result<()>;

    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }

    /// One of uncut's own environment variables.
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }
}
