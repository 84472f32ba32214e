//! Talking to models: a catalog of providers and models, a pure codec for each wire format, and
//! one HTTP transport that they share.

mod catalog;
mod constrained;
mod encoder;
mod endpoint;
mod fault;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod http;
mod settings;
#[cfg(test)]
mod tests;
mod transport;
mod websocket;
mod wire;

pub use catalog::{Catalog, CatalogError, EditTools, ModelInfo, PromptFamily};
pub use constrained::as_sent;
pub use encoder::{Encoder, encode, hash};
pub use endpoint::{ConnectError, Endpoint};
pub use http::{ClientError, add_root_certificates, same_origin_client};
pub use settings::{ProviderCapabilities, ProviderSettings};
pub use transport::connect;
pub use wire::asking_for_update;
