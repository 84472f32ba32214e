//! The clouds, whose addresses and credentials depend on the account.

mod address;
mod crypto;
mod machine;

use serde::Deserialize;

pub(crate) use self::address::{aws_region, fill_in};
pub(crate) use self::machine::context;

/// Whose credentials to use when a provider has no key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cloud {
    Aws,
    Google,
}

impl Cloud {
    pub fn credentials_name(self) -> &'static str {
        match self {
            Self::Aws => "AWS credentials",
            Self::Google => "Google's application default credentials",
        }
    }

    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::Aws => {
                "Check AWS_PROFILE or AWS_ACCESS_KEY_ID, run `aws sso login`, or set AWS_BEARER_TOKEN_BEDROCK. The \
                 account must have access to the model in this region."
            }
            Self::Google => {
                "Run `gcloud auth application-default login`, or check GOOGLE_APPLICATION_CREDENTIALS. The project must \
                 have the model enabled in this region."
            }
        }
    }
}
