//! The list of wire formats, with the facts that a session needs to tell what a changed setting costs.
//!
//! All else about a wire is stated by its codec, in `uncut-providers`.

use serde::{Deserialize, Serialize};

/// Makes the enum and the lists of its variants from one table, so that no list can lack a wire.
macro_rules! wires {
    ($($variant:ident = $name:literal $facts:tt)+) => {
        /// The format that a provider speaks. Its name is the value of `wire_api`, and is logged.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Wire {
            #[default]
            $(#[serde(rename = $name)] $variant,)+
        }

        impl Wire {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            /// Every name, as a sentence for the manual.
            pub const REFERENCE: &str = wires!(@sentence $($name)+);

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            pub(crate) fn facts(self) -> WireFacts {
                match self {
                    $(Self::$variant => WireFacts $facts,)+
                }
            }
        }
    };
    (@sentence $first:literal $($rest:literal)*) => {
        concat!("One of `", $first, $("`, `", $rest,)* "`.")
    };
}

// The first is the default.
wires! {
    Responses = "responses" { schema: Schema::Enforced, updates: Updates::ConfigurationItems, sets_window: false }
    Chat = "chat" { schema: Schema::AsTheDialectSays, updates: Updates::UserMessages, sets_window: false }
    Anthropic = "anthropic" { schema: Schema::Enforced, updates: Updates::EffortMessages, sets_window: false }
    Ollama = "ollama" { schema: Schema::EnforcedWithoutTools, updates: Updates::UserMessages, sets_window: true }
}

pub(crate) struct WireFacts {
    pub schema: Schema,
    pub updates: Updates,
    /// Each request sets the window. For another one, the server loads the model again and loses its cache.
    pub sets_window: bool,
}

/// What the server does with an output schema.
pub(crate) enum Schema {
    Enforced,
    /// It binds every reply, so that a model with tools could call none.
    EnforcedWithoutTools,
    /// Servers differ, and the catalog's `chat.enforces_schema` tells them apart.
    AsTheDialectSays,
}

/// The form in which a changed setting can be appended to a conversation.
pub(crate) enum Updates {
    /// An item that changes the effort or the schema, for a model with `configuration_updates`.
    ConfigurationItems,
    /// A system message that changes the effort, for a model with `effort_messages`.
    EffortMessages,
    /// Only a user message, which can ask for a schema.
    UserMessages,
}
