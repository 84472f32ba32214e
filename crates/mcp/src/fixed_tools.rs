//! The tools that a session has whenever it has a server.

use std::sync::Arc;

use uncut_protocol::Tool;

use crate::resources::{ListResources, ReadResource};
use crate::search::ToolSearch;
use crate::servers::Servers;

impl Servers {
    /// The tools for a request to offer. Their specs never vary.
    pub fn fixed_tools(self: &Arc<Self>) -> [Arc<dyn Tool>; 4] {
        [
            Arc::new(ToolSearch(self.clone())),
            Arc::new(ListResources { servers: self.clone(), templates: false }),
            Arc::new(ListResources { servers: self.clone(), templates: true }),
            Arc::new(ReadResource(self.clone())),
        ]
    }
}
