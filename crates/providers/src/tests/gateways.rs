use crate::{Catalog, ConnectError, Endpoint, ProviderSettings};

fn preset(id: &str, table: &str) -> ProviderSettings {
    Catalog::builtin().provider(id).unwrap().overlay(toml::from_str(table).unwrap())
}

fn endpoint(settings: &ProviderSettings, key: Option<&str>, env: &[(&str, &str)]) -> Result<Endpoint, ConnectError> {
    let variable = |name: &str| env.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).to_owned());
    Endpoint::new(settings, key.map(str::to_owned), &variable)
}

#[test]
fn an_address_variable_is_joined_as_the_sdks_join_it() {
    for (id, variable, value, expected) in [
        ("openai", "OPENAI_BASE_URL", "http://g.invalid/team/v1", "http://g.invalid/team/v1/path"),
        ("openai", "OPENAI_BASE_URL", "http://g.invalid/v1/?a=b", "http://g.invalid/v1/path?a=b"),
        ("openai", "OPENAI_BASE_URL", "http://g.invalid", "http://g.invalid/path"),
        ("openai", "ANTHROPIC_BASE_URL", "http://g.invalid", "https://api.openai.com/v1/path"),
        ("anthropic", "ANTHROPIC_BASE_URL", "http://g.invalid", "http://g.invalid/v1/path"),
        ("anthropic", "ANTHROPIC_BASE_URL", "http://g.invalid/team/", "http://g.invalid/team/v1/path"),
        ("anthropic", "ANTHROPIC_BASE_URL", "http://g.invalid/v1", "http://g.invalid/v1/v1/path"),
        ("anthropic", "OPENAI_BASE_URL", "http://g.invalid", "https://api.anthropic.com/v1/path"),
    ] {
        let url = |table| endpoint(&preset(id, table), None, &[(variable, value)]).unwrap().url("path");
        assert_eq!(url("").as_str(), expected);
        assert_eq!(url("base_url = 'http://own.invalid'").as_str(), "http://own.invalid/path");
    }
}

#[test]
fn a_variable_that_holds_no_address_never_means_the_default() {
    for value in ["", " ", "g.invalid/SECRET", "ftp://g.invalid"] {
        let error = endpoint(&preset("openai", ""), None, &[("OPENAI_BASE_URL", value)]).err().unwrap().to_string();
        assert!(error.contains("OPENAI_BASE_URL") && error.contains("unset") && !error.contains("SECRET"), "{error}");
    }
}

#[test]
fn a_token_is_only_a_bearer_and_yields_to_any_configured_key() {
    for (table, key, token, expected) in [
        ("", None, "token", [Some("Bearer token"), None]),
        ("", None, "", [None, None]),
        ("", Some(""), "token", [Some("Bearer token"), None]),
        ("", Some("key"), "token", [Some("Bearer key"), Some("key")]),
        ("experimental_bearer_token = 'own'", None, "token", [Some("Bearer own"), Some("own")]),
        ("env_key = 'MINE'", None, "token", [None, None]),
    ] {
        let headers = endpoint(&preset("anthropic", table), key, &[("ANTHROPIC_AUTH_TOKEN", token)]).unwrap().headers;
        let sent = ["authorization", "x-api-key"].map(|name| headers.get(name).map(|value| value.to_str().unwrap()));
        assert_eq!(sent, expected, "{table} {key:?} {token}");
    }
}

#[test]
fn an_address_variable_is_secret_only_if_it_holds_a_secret() {
    let settings = preset("anthropic", "");
    for (address, is_secret) in
        [("http://g.invalid/?v=1", false), ("http://me:word@g.invalid", true), ("http://g.invalid/?api-key=1", true)]
    {
        let secret = settings.secret_variables(&|_| Some(address.into()));
        assert!(secret.contains(&"ANTHROPIC_AUTH_TOKEN"));
        assert_eq!(secret.contains(&"ANTHROPIC_BASE_URL"), is_secret, "{address}");
    }
}
