//! Signing requests with a cloud's credentials.

use std::ffi::OsString;
use std::time::Duration;

use reqwest::Url;
use uncut_protocol::{Fault, FaultKind};

use crate::cloud::{self, Cloud};
use crate::endpoint::Endpoint;
use crate::error::ConnectError;

/// The search for credentials ends at services that may never answer.
const CREDENTIALS_TIMEOUT: Duration = Duration::from_secs(60);

/// Loads credentials at the first request, and again when they expire.
pub(crate) enum Signer {
    Aws(reqsign_core::Signer<reqsign_aws_v4::Credential>),
    Google(reqsign_core::Signer<reqsign_google::Credential>),
}

impl Signer {
    /// `environment` is all that the search for credentials, and any program that it starts, gets to see.
    pub fn new(cloud: Cloud, environment: &[(OsString, OsString)]) -> Result<Self, ConnectError> {
        let context = cloud::context(environment);
        Ok(match cloud {
            Cloud::Aws => {
                let region = cloud::aws_region(&|name| context.env_var(name))?;
                let signer = reqsign_aws_v4::RequestSigner::new("bedrock-mantle", &region);
                Self::Aws(reqsign_core::Signer::new(context, reqsign_aws_v4::DefaultCredentialProvider::new(), signer))
            }
            Cloud::Google => {
                let signer = reqsign_google::RequestSigner::new("aiplatform");
                Self::Google(reqsign_core::Signer::new(
                    context,
                    reqsign_google::DefaultCredentialProvider::new(),
                    signer,
                ))
            }
        })
    }

    /// The endpoint with the headers that let this one request in.
    pub async fn sign(&self, endpoint: &Endpoint, url: &Url, body: &[u8]) -> Result<Endpoint, Fault> {
        let cloud = if matches!(self, Self::Aws(_)) { Cloud::Aws } else { Cloud::Google };
        let refused = |problem: String| {
            let message = format!("Cannot use {}: {problem}. {}", cloud.credentials_name(), cloud.advice());
            Fault::new(FaultKind::KeyRefused, endpoint.redact(&message))
        };
        let signed = tokio::time::timeout(CREDENTIALS_TIMEOUT, self.headers(url, body)).await;
        let headers = signed.map_err(|_| refused("the search for them took over a minute".into()))?.map_err(refused)?;
        let mut endpoint = endpoint.clone();
        for (name, value) in headers.iter().filter(|(name, _)| *name != http::header::HOST) {
            let (name, value) = (name.as_str(), value.to_str().unwrap_or_default());
            let is_secret = crate::http::names_secret(name);
            endpoint.set_header(name, value, is_secret).map_err(|error| refused(error.to_string()))?;
        }
        Ok(endpoint)
    }

    async fn headers(&self, url: &Url, body: &[u8]) -> Result<http::HeaderMap, String> {
        let mut request = http::Request::post(url.as_str());
        if matches!(self, Self::Aws(_)) {
            request =
                request.header("x-amz-content-sha256", hex::encode(ring::digest::digest(&ring::digest::SHA256, body)));
        }
        let (mut parts, ()) = request.body(()).map_err(|error| error.to_string())?.into_parts();
        let signed = match self {
            Self::Aws(signer) => signer.sign(&mut parts, None).await,
            Self::Google(signer) => signer.sign(&mut parts, None).await,
        };
        signed.map_err(|error| uncut_text::printable_line(&error.to_string()).to_string())?;
        Ok(parts.headers)
    }
}
