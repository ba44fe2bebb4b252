//! Accessors for records, commands and actors.

use std::collections::BTreeSet;

use super::{Actor, Awaited, Body, Command, Item, Party, Patch, Question, Remark, Requirement, Summary, Task};

/// The role of the person in charge. No agent can take it.
pub const HUMAN: &str = "human";
/// The inbox that the human reads.
pub const THE_HUMAN: &str = "role:human";
const HOST: &str = "host";

/// Which case of `body` a record has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Review,
    Task,
    Entry,
}

impl Kind {
    pub fn of(item: &Item) -> Self {
        match item.body {
            Body::Review(_) => Self::Review,
            Body::Task(_) => Self::Task,
            Body::Entry(_) => Self::Entry,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Task => "task",
            Self::Entry => "record",
        }
    }
}

/// Ids are typed by hand, in any letter case. Those of tasks and reviews are lower case, and the ledger's upper.
pub fn tidy_id(id: String) -> String {
    if uuid::Uuid::try_parse(id.trim()).is_ok() { id.trim().to_lowercase() } else { id.trim().to_uppercase() }
}

impl Item {
    /// The patch of a review's current revision.
    pub fn patch(&self) -> Option<&Patch> {
        let Body::Review(review) = &self.body else { return None };
        review.revision.patch.as_ref()
    }

    /// That patch, and the counter-patch.
    pub fn patches(&self) -> impl Iterator<Item = &Patch> {
        let counter = if let Body::Review(review) = &self.body { review.counter_patch.as_ref() } else { None };
        self.patch().into_iter().chain(counter.map(|counter| &counter.patch))
    }

    pub fn title(&self) -> String {
        match &self.body {
            Body::Entry(entry) => entry.title.clone(),
            Body::Review(review) => review.revision.intent.clone(),
            Body::Task(task) => task.title(),
        }
    }

    /// `review`, `task`, or the kind of a ledger record, such as `goal`.
    pub fn type_name(&self) -> &str {
        match Kind::of(self) {
            Kind::Entry => self.category.as_deref().unwrap_or_default(),
            kind => kind.name(),
        }
    }

    pub fn holder(&self) -> Option<&Party> {
        self.claim.as_ref().map(|claim| &claim.holder)
    }

    pub fn is_held_by(&self, id: &str) -> bool {
        self.holder().is_some_and(|holder| holder.id == id)
    }

    pub fn awaits(&self, who: &str) -> bool {
        self.standing.awaits.iter().any(|awaited| awaited.address() == who)
    }

    /// The ids of the authors who sent one of a review's revisions.
    pub fn proposers(&self) -> impl Iterator<Item = &str> {
        let authors = if let Body::Review(review) = &self.body { &review.authors[..] } else { &[] };
        authors.iter().filter(|author| author.revision > 0).map(|author| author.party.id.as_str())
    }

    /// The ids of those who made it or have held it.
    pub fn participants(&self) -> impl Iterator<Item = &str> {
        let (submitter, claimants) = match &self.body {
            Body::Review(review) => (None, &review.reviewers[..]),
            Body::Task(task) => (Some(&task.submitter), &task.workers[..]),
            Body::Entry(_) => (None, &[][..]),
        };
        let parties = submitter.into_iter().chain(claimants.iter().map(|claimant| &claimant.party));
        parties.map(|party| party.id.as_str()).chain(self.proposers())
    }

    /// What the policy says this caller should do about the record.
    pub fn next_step(&self, actor: &Actor) -> Option<String> {
        let is_theirs = |who: &str| {
            who == actor.party.id
                || who.strip_prefix("role:") == Some(&actor.role)
                || who.strip_prefix("alias:") == Some(&actor.alias)
        };
        self.standing.awaits.iter().find(|awaited| is_theirs(awaited.address())).map(|awaited| awaited.step.clone())
    }

    pub fn unmet(&self) -> impl Iterator<Item = &Requirement> {
        self.standing.requirements.iter().filter(|requirement| !requirement.met)
    }

    /// The question that a task waits on.
    pub fn open_question(&self) -> Option<&Question> {
        let Body::Task(task) = &self.body else { return None };
        task.questions.last().filter(|question| question.resolution.is_none() && !self.standing.closed)
    }

    /// What other records' decisions see of it.
    pub fn summary(&self) -> Summary {
        Summary {
            id: self.id.clone(),
            kind: Kind::of(self).name().into(),
            status: self.status.clone(),
            created_at: self.created_at,
            closed: self.standing.closed,
            fulfilled: self.standing.fulfilled,
            holder: self.holder().map(|holder| holder.id.clone()),
            shown: self.standing.shown.clone(),
        }
    }
}

impl Awaited {
    /// Whose inbox it is for: `who`, without the topic that a role may have.
    pub fn address(&self) -> &str {
        self.who.split_once('#').filter(|_| self.who.starts_with("role:")).map_or(&self.who, |(role, _)| role)
    }
}

impl Task {
    pub fn title(&self) -> String {
        self.description.lines().next().unwrap_or_default().chars().take(120).collect()
    }
}

impl Patch {
    /// Every path that its files have, before or after.
    pub fn paths(&self) -> BTreeSet<String> {
        self.files.iter().flat_map(|file| [Some(&file.path), file.old_path.as_ref()]).flatten().cloned().collect()
    }
}

impl Remark {
    pub const NONE: Self = Self { text: None };
}

impl Command {
    /// Its name in the contract, or a custom command's own.
    pub fn name(&self) -> &str {
        match self {
            Self::Propose(_) => "propose",
            Self::ClaimReview(_) => "claim-review",
            Self::Judge(_) => "judge",
            Self::AcceptCounterPatch(_) => "accept-counter-patch",
            Self::RejectCounterPatch(_) => "reject-counter-patch",
            Self::Say(_) => "say",
            Self::CloseReview(_) => "close-review",
            Self::ReleaseReview(_) => "release-review",
            Self::WithdrawReview(_) => "withdraw-review",
            Self::SubmitTask(_) => "submit-task",
            Self::ClaimTask(_) => "claim-task",
            Self::UpdateTask(_) => "update-task",
            Self::CancelTask(_) => "cancel-task",
            Self::Ask(_) => "ask",
            Self::Answer(_) => "answer",
            Self::Land(_) => "land",
            Self::Abandon(_) => "abandon",
            Self::WriteEntry(_) => "write-entry",
            Self::EditDraft(_) => "edit-draft",
            Self::PromoteDraft(_) => "promote-draft",
            Self::ReserveId(_) => "reserve-id",
            Self::ImportEntry(_) => "import-entry",
            Self::Renew(_) => "renew",
            Self::Refresh(_) => "refresh",
            Self::Custom(custom) => &custom.name,
        }
    }

    /// The patch that it brings.
    pub fn patch(&self) -> Option<&Patch> {
        match self {
            Self::Propose(proposal) => proposal.patch.as_ref(),
            Self::Judge(judgement) => judgement.counter_patch.as_ref(),
            _ => None,
        }
    }
}

impl Actor {
    pub fn new(id: String, name: String, known_by: &str, role: &str) -> Self {
        let party = Party { id, name: name.clone(), known_by: known_by.into() };
        Self { alias: name, party, role: role.into(), predecessors: vec![], since: 0 }
    }

    /// Docket itself.
    pub fn host() -> Self {
        Self::new(HOST.into(), "docket".into(), HOST, HOST)
    }

    pub fn is_host(&self) -> bool {
        self.party.known_by == HOST
    }

    /// The names under which records await this caller.
    pub fn addresses(&self) -> [String; 3] {
        [self.party.id.clone(), format!("role:{}", self.role), format!("alias:{}", self.alias)]
    }
}
