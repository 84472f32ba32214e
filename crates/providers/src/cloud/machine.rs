//! How the search for credentials reaches files, programs and servers.

use std::ffi::OsString;
use std::net::IpAddr;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv};
use reqwest::Url;

use super::crypto::Ring;
use crate::http::{describe_error, direct_client, read_up_to, single_hop_client};

/// Outside a cloud, nothing answers at the address of its metadata service.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const TOKEN_SERVICE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 1 << 20;

pub(crate) fn context(environment: &[(OsString, OsString)]) -> Context {
    let as_text = |(name, value): &(OsString, OsString)| Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()));
    let home_dir = environment.iter().find(|(name, _)| name == "HOME").map(|(_, home)| home.into());
    Context::new()
        .with_env(StaticEnv { home_dir, envs: environment.iter().filter_map(as_text).collect() })
        .with_crypto(Ring)
        .with_file_read(Files)
        .with_http_send(Servers)
        .with_command_execute(Programs(environment.to_vec()))
}

#[derive(Debug)]
struct Files;

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let bytes = std::fs::read(path).map_err(|error| Error::unexpected(format!("cannot read {path}: {error}")))?;
        Ok(uncut_text::decode(&bytes).as_bytes().to_vec())
    }
}

/// Goes through the company's proxy and trusts its authority, as every request of uncut's does.
#[derive(Debug)]
struct Servers;

impl HttpSend for Servers {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let failed = |error| Error::unexpected(describe_error(error));
        let mut request = reqwest::Request::try_from(request).map_err(failed)?;
        let (client, timeout) = if is_metadata_service(request.url()) {
            (direct_client(request.url()), METADATA_TIMEOUT)
        } else {
            (single_hop_client(request.url(), None), TOKEN_SERVICE_TIMEOUT)
        };
        *request.timeout_mut() = Some(timeout);
        let client = client.map_err(|error| Error::unexpected(error.to_string()))?;
        let response = client.execute(request).await.map_err(failed)?;
        let mut answer = http::Response::new(Bytes::new());
        (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
        *answer.body_mut() = read_up_to(response, MAX_ANSWER_BYTES, timeout).await.into();
        Ok(answer)
    }
}

/// Through a proxy, such an address would be the proxy's own service.
fn is_metadata_service(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.is_link_local(),
        Ok(IpAddr::V6(_)) => host.starts_with("[fd00:ec2:"),
        Err(_) => host == "metadata.google.internal",
    }
}

/// Runs a profile's `credential_process` with these variables.
struct Programs(Vec<(OsString, OsString)>);

/// Leaves out the variables, which can hold secrets.
impl std::fmt::Debug for Programs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Programs")
    }
}

impl CommandExecute for Programs {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        // It runs outside the sandbox, so a relative path must not lead into a project that the model can write to.
        command.args(args).current_dir("/").env_clear().envs(self.0.iter().cloned());
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.map_err(|error| Error::command_unavailable(format!("cannot run {program}: {error}")))?;
        // Its errors can hold a secret that uncut does not know and cannot mask.
        Ok(CommandOutput { status: output.status.code().unwrap_or(1), stdout: output.stdout, stderr: Vec::new() })
    }
}
