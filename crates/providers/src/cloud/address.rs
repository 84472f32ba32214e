//! The parts of a cloud's address that depend on the account.

use futures_util::FutureExt;
use uncut_protocol::Wire;

use super::machine;
use crate::error::ConnectError;

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Replaces each `{name}` in a preset's address. A name in capitals is a variable's.
pub(crate) fn fill_in(template: &str, wire: Wire, env: Variables) -> Result<String, ConnectError> {
    // Each vendor's SDK has its own variables, and either will do.
    let google = |of_anthropic, of_google| match wire {
        Wire::Anthropic => first_set(&[of_anthropic, of_google], env),
        _ => first_set(&[of_google, of_anthropic], env),
    };
    let google_region = || google("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION");
    let (mut address, mut rest) = (String::new(), template);
    while let Some((before, inside)) = rest.split_once('{')
        && let Some((name, after)) = inside.split_once('}')
    {
        address += before;
        address += &match name {
            "aws_region" => aws_region(env)?,
            "google_project" => google("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")?,
            "google_region" => google_region()?,
            "google_host" => google_host(&google_region()?),
            variable => first_set(&[variable], env)?,
        };
        rest = after;
    }
    Ok(address + rest)
}

pub(crate) fn aws_region(env: Variables) -> Result<String, ConnectError> {
    let in_profile = || {
        let names = ["HOME", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"];
        let variables: Vec<_> = names.iter().filter_map(|name| Some((name.into(), env(name)?.into()))).collect();
        // It only reads files, and our way of reading never waits.
        let profile = reqsign_aws_v4::SharedConfig::new().load(&machine::context(&variables)).now_or_never()?.ok()?;
        profile.region().map(str::to_owned)
    };
    let is_set = |value: &String| !value.trim().is_empty();
    let region =
        |name: &str| env(name).filter(is_set).or_else(|| env("AWS_DEFAULT_REGION").filter(is_set)).or_else(in_profile);
    first_set(&["AWS_REGION"], &region)
}

fn google_host(region: &str) -> String {
    match region {
        "global" => "aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("aiplatform.{region}.rep.googleapis.com"),
        _ => format!("{region}-aiplatform.googleapis.com"),
    }
}

/// The value must be one label, or it could send the credentials to another host.
fn first_set(variables: &[&str], env: Variables) -> Result<String, ConnectError> {
    let mut values = variables.iter().filter_map(|name| Some((name, env(name)?.trim().to_owned())));
    match values.find(|(_, value)| !value.is_empty()) {
        Some((_, value)) if value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => Ok(value),
        Some((name, _)) => Err(ConnectError(format!("set {name} to a name of letters, digits and `-`"))),
        None => Err(ConnectError(format!("set {}", variables.join(" or ")))),
    }
}
