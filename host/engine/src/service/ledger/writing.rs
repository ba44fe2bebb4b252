//! The ledger's writes. Each is the same command with other parts of its content filled in.

use crate::base::failure::Result;
use crate::model::{Command, Content, Kind, Remark, tidy_id};
use crate::replies;
use crate::service::call::Call;
use crate::store::Stored;
use crate::write::{Outcome, Remarks};

/// What to write, and to which record. Without an `id` it is a new one, of the content's `kind`.
#[derive(Default)]
pub struct Write {
    pub id: Option<String>,
    pub content: Content,
}

impl Default for Content {
    fn default() -> Self {
        let (kind, title, description, criteria, links, unlink, goal) = Default::default();
        let (supersedes, status, note, assignee, becomes, submitted) = Default::default();
        Self {
            kind,
            title,
            description,
            criteria,
            links,
            unlink,
            goal,
            supersedes,
            status,
            note,
            assignee,
            becomes,
            submitted,
        }
    }
}

replies! {
    struct Written {
        id: String,
        status: String,
        #[serde(flatten)]
        remarks: Remarks,
        /// For new evidence.
        goal_still_needs?: Option<Vec<String>>,
        promoted_to?: Option<String>,
        still_needs?: Vec<String>,
    }

    struct Reserved {
        id: String,
    }
}

fn unmet(stored: &Stored) -> Vec<String> {
    stored.item.unmet().map(|needed| format!("{}: {}", needed.name, needed.detail)).collect()
}

fn with_whole_ids(call: &Call, mut content: Content) -> Result<Content> {
    let Content { links, unlink, goal, supersedes, .. } = &mut content;
    for id in links.iter_mut().chain(unlink).chain(goal).chain(supersedes) {
        *id = tidy_id(call.whole_id(None, id)?);
    }
    Ok(content)
}

async fn change(call: &Call, id: &str, command: Command) -> Result<Written> {
    let Outcome { stored, remarks, .. } = call.submit(call.about(Kind::Entry, id, command)).await?;
    call.saw(&stored);
    let still_needs = if stored.item.standing.closed { vec![] } else { unmet(&stored) };
    let promoted_to = stored.entry().promoted_to.clone();
    Ok(Written {
        id: stored.item.id,
        status: stored.item.status,
        remarks,
        goal_still_needs: None,
        promoted_to,
        still_needs,
    })
}

/// Creates a record, or changes one.
pub async fn write(call: Call, Write { id, content }: Write) -> Result<Written> {
    let call = call.in_own_project();
    let command = Command::WriteEntry(with_whole_ids(&call, content)?);
    if let Some(id) = id {
        return change(&call, &id, command).await;
    }
    let Outcome { stored, remarks, .. } = call.submit(call.creating(command)?).await?;
    let goal = stored.entry().goal.as_ref().map(|goal| call.peek(|view| view.item(goal))).transpose()?.flatten();
    let (id, status, goal_still_needs) = (stored.item.id, stored.item.status, goal.as_ref().map(unmet));
    Ok(Written { id, status, remarks, goal_still_needs, promoted_to: None, still_needs: vec![] })
}

/// Writes the draft that is assigned to the caller.
pub async fn edit_draft(call: Call, (id, content): (String, Content)) -> Result<Written> {
    let call = call.in_own_project();
    change(&call, &id, Command::EditDraft(with_whole_ids(&call, content)?)).await
}

pub async fn promote_draft(call: Call, id: String) -> Result<Written> {
    change(&call.in_own_project(), &id, Command::PromoteDraft(Remark::NONE)).await
}

/// Takes the next id of a prefix, for a document outside the ledger.
pub async fn reserve_id(call: Call, prefix: String) -> Result<Reserved> {
    let command = Command::ReserveId(Remark { text: Some(tidy_id(prefix)) });
    Ok(Reserved { id: call.submit(call.creating(command)?).await?.stored.item.id })
}
