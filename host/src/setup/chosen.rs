//! Who reviews for a client, read back from what init wrote, so that the server tells the same story.

use std::path::Path;
use std::sync::Arc;

use docket_engine::service::prompts::{self, ReviewerIn};

use super::{Client, Reviewer, clients, wording};

impl From<Reviewer> for prompts::Reviewer {
    fn from(reviewer: Reviewer) -> Self {
        match reviewer {
            Reviewer::Subagent => Self::Subagent,
            Reviewer::Runner => Self::Runner,
            Reviewer::Window => Self::Window,
            Reviewer::Human => Self::Human,
        }
    }
}

fn chosen(client: Option<Client>, tree: &Path) -> Option<Reviewer> {
    if client.and_then(Client::subagent).is_some_and(|(path, _)| tree.join(path).is_file()) {
        return Some(Reviewer::Subagent);
    }
    let files = clients::instruction_files().map(|path| tree.join(path)).filter(|path| path.is_file());
    let mut recorded = files.filter_map(|path| wording::reviewer_in(&std::fs::read_to_string(path).ok()?));
    recorded.find(|reviewer| *reviewer != Reviewer::Subagent)
}

/// For the client that gives this name over MCP.
pub fn reviewer_for(client: Option<&'static str>) -> ReviewerIn {
    Arc::new(move |tree| chosen(client.and_then(Client::recognise), tree).map(Into::into).unwrap_or_default())
}
