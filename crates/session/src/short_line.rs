/// `name` on one line, and short enough for a notice. An output can be named by a whole script.
pub(crate) fn one_short_line(name: &str) -> String {
    const MAX_BYTES: usize = 240;
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    if name.len() <= MAX_BYTES { name } else { format!("{}…", &name[..name.floor_char_boundary(MAX_BYTES)]) }
}
