use serde::{Deserialize, Serialize};

/// The layers between the base prompt and the request, in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Section {
    /// A base prompt of the user's that changed after the session began.
    BasePrompt,
    Permissions,
    /// Instructions that hold for a while, as in planning.
    Mode,
    DeveloperInstructions,
    ProjectInstructions,
    Skills,
    Environment,
    McpServers,
    /// Those that sub-agents can be given.
    Roles,
    /// This agent's own.
    Role,
    Goal,
}

/// The role's name, from the text that a log holds for [`Section::Role`].
pub fn role_name_in(section: &str) -> Option<&str> {
    Some(section.strip_prefix("<role name=\"")?.split_once('"')?.0)
}
