//! Which role may send which command. Anything not listed is denied.

use crate::ledger::RECORD_RUN;
use crate::refusal::{Ruling, refuse};
use crate::review::{CLOSE_COMMITTED, RECORD_CHECK, RERUN_CHECK, WAIVE_CHECK};
use crate::settings::Settings;
use crate::types::{Actor, Attribute, Command, Party};

pub const LEAD: &str = "lead";
pub const WORKER: &str = "worker";
pub const REVIEWER: &str = "reviewer";
pub const HUMAN: &str = "human";
const HOST: &str = "host";

/// The inbox that the human reads.
pub const THE_HUMAN: &str = "role:human";
pub const THE_LEADS: &str = "role:lead";

const AUTHORS: &[&str] = &[LEAD, WORKER, HUMAN];
const JUDGES: &[&str] = &[LEAD, REVIEWER, HUMAN];
/// Of the canonical ledger. A setting adds workers.
const KEEPERS: &[&str] = &[LEAD, HUMAN];
const EVERYONE: &[&str] = &[LEAD, WORKER, REVIEWER, HUMAN];

/// The custom commands that this policy has.
const OWN_CUSTOM: [&str; 5] = [CLOSE_COMMITTED, RECORD_CHECK, WAIVE_CHECK, RERUN_CHECK, RECORD_RUN];

const PERMISSIONS: &[(&str, &[&str])] = &[
    ("propose", AUTHORS),
    ("accept-counter-patch", AUTHORS),
    ("reject-counter-patch", AUTHORS),
    ("close-review", AUTHORS),
    ("withdraw-review", AUTHORS),
    (CLOSE_COMMITTED, &[HOST]),
    (RECORD_CHECK, &[HOST]),
    (WAIVE_CHECK, &[HUMAN]),
    (RERUN_CHECK, &[HUMAN]),
    (RECORD_RUN, &[HOST]),
    ("claim-review", JUDGES),
    ("judge", JUDGES),
    ("release-review", JUDGES),
    ("say", EVERYONE),
    ("submit-task", AUTHORS),
    ("claim-task", AUTHORS),
    ("update-task", AUTHORS),
    ("cancel-task", AUTHORS),
    ("ask", &[LEAD, WORKER, HUMAN, HOST]),
    ("answer", &[HUMAN, LEAD]),
    ("land", &[HUMAN]),
    ("abandon", &[HOST]),
    ("write-entry", KEEPERS),
    ("promote-draft", KEEPERS),
    ("reserve-id", KEEPERS),
    ("import-entry", KEEPERS),
    ("edit-draft", AUTHORS),
    ("renew", EVERYONE),
    ("refresh", &[HOST]),
];

fn action(command: &Command) -> &'static str {
    match command {
        Command::Propose(_) => "propose",
        Command::ClaimReview(_) => "claim-review",
        Command::Judge(_) => "judge",
        Command::AcceptCounterPatch(_) => "accept-counter-patch",
        Command::RejectCounterPatch(_) => "reject-counter-patch",
        Command::Say(_) => "say",
        Command::CloseReview(_) => "close-review",
        Command::ReleaseReview(_) => "release-review",
        Command::WithdrawReview(_) => "withdraw-review",
        Command::SubmitTask(_) => "submit-task",
        Command::ClaimTask(_) => "claim-task",
        Command::UpdateTask(_) => "update-task",
        Command::CancelTask(_) => "cancel-task",
        Command::Ask(_) => "ask",
        Command::Answer(_) => "answer",
        Command::Land(_) => "land",
        Command::Abandon(_) => "abandon",
        Command::WriteEntry(_) => "write-entry",
        Command::EditDraft(_) => "edit-draft",
        Command::PromoteDraft(_) => "promote-draft",
        Command::ReserveId(_) => "reserve-id",
        Command::ImportEntry(_) => "import-entry",
        Command::Renew(_) => "renew",
        Command::Refresh(_) => "refresh",
        Command::Custom(custom) => OWN_CUSTOM.into_iter().find(|name| *name == custom.name).unwrap_or("custom"),
    }
}

fn permits(role: &str, action: &str, settings: &Settings) -> bool {
    let is_ledgers = ["write-entry", "promote-draft", "reserve-id"].contains(&action);
    let role = if role == WORKER && is_ledgers && !settings.ledger_drafts_only { LEAD } else { role };
    PERMISSIONS.iter().any(|(name, roles)| *name == action && roles.contains(&role))
}

/// The commands that `role` may send.
pub fn actions(settings: &[Attribute], role: &str) -> Vec<String> {
    let Ok(settings) = Settings::read(settings) else { return vec![] };
    PERMISSIONS
        .iter()
        .filter(|(action, _)| permits(role, action, &settings))
        .map(|(action, _)| (*action).to_owned())
        .collect()
}

pub fn check(actor: &Actor, command: &Command, settings: &Settings) -> Ruling {
    let action = action(command);
    match PERMISSIONS.iter().find(|(name, _)| *name == action) {
        _ if actor.may(action, settings) => Ok(()),
        Some((_, KEEPERS)) if actor.role == WORKER => Err(refuse(
            "forbidden",
            "Unauthorized: the ledger's records and ids are the lead's.",
            "Write in the draft assigned to you with update_draft; inbox shows it.",
        )),
        Some((_, roles)) => Err(refuse(
            "forbidden",
            format!("Unauthorized: the role {} may not {action}.", actor.role),
            format!("Leave it to one of these roles: {}.", roles.join(", ")),
        )),
        None => Err(refuse(
            "unknown_command",
            "This policy has no such command.",
            "The human can load one that has with `docket policy use`.",
        )),
    }
}

impl Actor {
    pub fn is_human(&self) -> bool {
        self.role == HUMAN
    }

    pub(crate) fn may(&self, action: &str, settings: &Settings) -> bool {
        permits(&self.role, action, settings)
    }

    pub fn is_host(&self) -> bool {
        self.role == HOST
    }

    /// Whether this caller may have been `party` at the time `at`, before it restarted.
    pub fn was(&self, party: &Party, at: u64) -> bool {
        at < self.since && self.predecessors.contains(&party.id)
    }

    /// Leads and the human may step in on work that is not theirs.
    pub fn oversees(&self) -> bool {
        self.role == LEAD || self.is_human()
    }
}
