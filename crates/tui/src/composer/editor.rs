//! The user's own editor.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::Command;

/// `$VISUAL` or `$EDITOR` is a shell command, as git takes it.
pub fn edit(environment: &[(OsString, OsString)], text: &str) -> io::Result<String> {
    let named = |name: &str| environment.iter().find(|(key, value)| key == name && !value.is_empty());
    let editor = named("VISUAL").or(named("EDITOR")).map_or("vi".into(), |(_, value)| value.to_string_lossy());
    let mut file = tempfile::Builder::new().prefix("uncut-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(environment.iter().cloned());
    let status = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status()?;
    if !status.success() {
        return Err(io::Error::other(format!("`{editor}` ended with {status}. $VISUAL or $EDITOR names another")));
    }
    let mut edited = uncut_text::decode(&std::fs::read(file.path())?).into_owned();
    // Editors end the last line of their own accord.
    if !text.ends_with('\n') && edited.ends_with('\n') {
        edited.truncate(edited.len() - if edited.ends_with("\r\n") { 2 } else { 1 });
    }
    Ok(edited)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_saved_text_comes_back_without_the_editors_last_break() {
        let edit = |editor: &str, text| edit(&[("EDITOR".into(), editor.into())], text);
        assert_eq!(edit("echo ' два' >>", "one\n\n two").unwrap(), "one\n\n two два");
        assert_eq!(edit("true", "kept\n").unwrap(), "kept\n");
        assert!(edit("false", "text").unwrap_err().to_string().contains("`false` ended"));
    }
}
