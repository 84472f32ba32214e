//! Telling which environment variables hold credentials.

/// As the last word of a name.
const LAST_WORDS: [&str; 10] =
    ["APIKEY", "AUTH", "CREDENTIAL", "CREDENTIALS", "KEY", "KEYS", "PASS", "PAT", "PWD", "SECRETS"];
/// Anywhere in a name, and also at the end of a longer word, as in `PGPASSWORD`.
const WORDS: [&str; 5] = ["PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "TOKEN"];
const PAIRS: [&str; 3] = ["ACCESS_KEY", "API_KEY", "PRIVATE_KEY"];
/// A name that ends in one of these says something about a credential, and holds none.
const ABOUT: [&str; 10] = ["COMMAND", "DIR", "ENDPOINT", "FILE", "HELPER", "NAME", "PATH", "PUBLIC_KEY", "URI", "URL"];

pub fn is_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let has_such_name = words.iter().any(|word| WORDS.iter().any(|known| word.ends_with(known)))
        || PAIRS.iter().any(|pair| name.contains(pair))
        || (words.len() > 1 && words.last().is_some_and(|last| LAST_WORDS.contains(last)));
    let is_about_one = ABOUT.iter().any(|end| name.strip_suffix(end).is_some_and(|rest| rest.ends_with('_')));
    let is_setting = ["", "0", "1", "false", "true"].contains(&value)
        || (value.starts_with('/') && std::path::Path::new(value).exists());
    (has_such_name && !is_about_one && !is_setting) || uncut_text::secrets::is_key(value.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_their_neighbours() {
        let held = "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD npm_config__authToken STRIPE_KEY \
                    SECRET_KEY_BASE CARGO_REGISTRIES_OWN_TOKEN";
        for name in held.split_whitespace() {
            assert!(is_credential(name, "value"), "{name}");
        }
        let others = "PWD OLDPWD TOKENIZERS_PARALLELISM MAX_TOKENS SSH_AUTH_SOCK GIT_CONFIG_KEY_0 KEYTIMEOUT TOKEN_URL \
                      DB_PASSWORD_FILE GIT_ASKPASS AWS_REGION JWT_PUBLIC_KEY";
        for name in others.split_whitespace() {
            assert!(!is_credential(name, "value"), "{name}");
        }
        assert!(
            !is_credential("SKIP_AUTH", "true") && is_credential("ANY", &format!("ghp_{}", "FAKE0fake1".repeat(4)))
        );
    }
}
