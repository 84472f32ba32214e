//! The lists of hosts, from the user, the project and the administrator.

use crate::host_pattern::HostPattern;
use crate::target::Target;

#[derive(Debug, Clone, Default)]
pub struct Rules {
    /// The user's list.
    pub allow: Vec<HostPattern>,
    /// Everything counts as on that list, private addresses included.
    pub is_open: bool,
    /// If the project has a list, a host must be on it too, or else it is asked about.
    pub project_allow: Option<Vec<HostPattern>>,
    /// If the administrator has an exclusive list, no other host can be reached or asked about.
    pub bound: Option<Vec<HostPattern>>,
    /// It wins over all else. Each list comes with where it is set.
    pub deny: Vec<(String, Vec<HostPattern>)>,
}

impl Rules {
    /// Whether they keep anything from a command that would otherwise have the whole network.
    pub fn restrict(&self) -> bool {
        self.project_allow.is_some() || self.bound.is_some() || self.deny.iter().any(|(_, list)| !list.is_empty())
    }

    /// Where the list is set that denies it. There, `*` means every host.
    pub(crate) fn denier(&self, target: &Target) -> Option<&str> {
        let denies = |pattern: &HostPattern| pattern.matches(target) || pattern.is_any_host_at(target.port);
        self.deny.iter().find(|(_, list)| list.iter().any(denies)).map(|(place, _)| place.as_str())
    }
}
