//! Talking to models: a catalog of providers and models, a pure codec for each wire format, and
//! one HTTP transport that they share.

mod billed;
mod catalog;
mod cloud;
mod codec;
mod constrained;
mod encoder;
mod endpoint;
mod error;
mod failure;
mod fault;
mod finish;
#[cfg(fuzzing)]
pub mod fuzzing;
mod hash;
mod http;
mod json;
mod markers;
mod model_list;
mod optional;
mod preview;
mod render;
mod settings;
mod shared_window;
mod signer;
mod stall;
mod stream;
#[cfg(test)]
mod tests;
mod token;
mod transport;
mod websocket;
mod wire;

pub use catalog::{Catalog, CatalogError, EditTools, ModelInfo, PromptFamily};
pub use cloud::Cloud;
pub use constrained::as_sent;
pub use encoder::{Encoder, encode};
pub use endpoint::Endpoint;
pub use error::ConnectError;
pub use hash::hash;
pub use http::{
    ClientError, add_root_certificates, describe_error, download_client, filtered_client, parse_url, read_up_to,
    same_origin_client, single_hop_client,
};
pub use markers::takes_markers;
pub use model_list::{ServedModel, served_models};
pub use render::asking_for_update;
pub use settings::{ProviderCapabilities, ProviderSettings};
pub use token::TokenCommand;
pub use transport::connect;
