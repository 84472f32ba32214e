//! Lists the children of a node of tree-sitter's parse.

use tree_sitter::Node;

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// The children, each with the name of its field or an empty string.
pub fn fields(node: Node<'_>) -> Vec<(&str, Node<'_>)> {
    let mut cursor = node.walk();
    let mut found = Vec::new();
    let mut more = cursor.goto_first_child();
    while more {
        found.push((cursor.field_name().unwrap_or_default(), cursor.node()));
        more = cursor.goto_next_sibling();
    }
    found
}
