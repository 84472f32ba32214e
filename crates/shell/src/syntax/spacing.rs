//! Finds where the grammar reads white space otherwise than a shell does, which could hide a command.

use tree_sitter::Node;

use super::nodes::children;

/// The constructs whose parts can stand on several lines.
const MULTILINE: [&str; 20] = [
    "program",
    "list",
    "pipeline",
    "subshell",
    "compound_statement",
    "do_group",
    "if_statement",
    "elif_clause",
    "else_clause",
    "while_statement",
    "for_statement",
    "case_statement",
    "case_item",
    "command_substitution",
    "process_substitution",
    "heredoc_redirect",
    "heredoc_body",
    "string",
    "array",
    "function_definition",
];

/// The grammar looks past spaces and line breaks for a part that is missing, as after `$` or `<`.
pub fn joins_what_a_shell_splits(root: Node, source: &str) -> bool {
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let parts = children(node);
        let text = source.get(node.byte_range()).unwrap_or_default();
        let is_joined = match node.kind() {
            "simple_expansion" => text.trim_start().contains(char::is_whitespace),
            kind if MULTILINE.contains(&kind) => false,
            _ => parts.array_windows().any(|[left, right]| gap(left, right, source).contains('\n')),
        };
        if is_joined {
            return true;
        }
        pending.extend(parts);
    }
    false
}

/// The grammar splits a word at an escaped line break and drops an escaped space. A shell does neither.
pub fn separates_as_a_shell_does(words: &[Node], source: &str) -> bool {
    words.array_windows().all(|[left, right]| {
        let gap = gap(left, right, source);
        let is_spaced = !gap.is_empty() || right.kind().ends_with("_redirect");
        is_spaced && gap.chars().all(|character| matches!(character, ' ' | '\t'))
    })
}

fn gap(left: &Node, right: &Node, source: &str) -> String {
    source.get(left.end_byte()..right.start_byte()).unwrap_or_default().replace("\\\n", "")
}
