//! Which stored facts each command needs.

use crate::ledger::{RECORD_RUN, vocabulary};
use crate::review::RECORD_CHECK;
use crate::types::{Command, Imported, Issue, Lookups};

/// Two are enough to tell whether a caller holds exactly one task.
const HELD_TASKS: u32 = 2;

/// What the default policy wants the host to look up before it decides `command`.
pub fn needs(command: Command, has_subject: bool) -> Lookups {
    let is_new = !has_subject;
    let plain = Lookups {
        creates: is_new,
        prefixes: vec![],
        ids: vec![],
        named: vec![],
        held_tasks: 0,
        same_issue: None,
        same_locks: false,
        attributes: vec![],
    };
    match command {
        Command::Propose(proposal) => Lookups {
            named: proposal.task_id.into_iter().chain(proposal.task).collect(),
            held_tasks: if is_new { HELD_TASKS } else { 0 },
            ..plain
        },
        Command::SubmitTask(task) => Lookups {
            named: task.depends_on,
            same_issue: task.issue_number.filter(|_| is_new).map(|number| Issue { number, repo: task.repo }),
            ..plain
        },
        Command::ClaimTask(_) | Command::ClaimReview(_) => Lookups { same_locks: true, ..plain },
        Command::WriteEntry(content) | Command::EditDraft(content) => Lookups {
            named: content.links.into_iter().chain(content.goal).chain(content.supersedes).collect(),
            prefixes: if is_new { vocabulary::prefixes() } else { vec![] },
            ..plain
        },
        Command::PromoteDraft(_) => Lookups { creates: true, prefixes: vocabulary::prefixes(), ..plain },
        Command::ReserveId(prefix) if is_new => Lookups { prefixes: vec![prefix.text.unwrap_or_default()], ..plain },
        Command::ImportEntry(Imported { id, entry, .. }) => Lookups {
            ids: is_new.then_some(id).into_iter().collect(),
            named: entry.links.into_iter().chain(entry.goal).chain(entry.supersedes).chain(entry.promoted_to).collect(),
            ..plain
        },
        Command::Custom(run) if run.name == RECORD_RUN => {
            Lookups { creates: true, prefixes: vocabulary::prefixes(), ..plain }
        }
        Command::Custom(custom) if custom.name == RECORD_CHECK => plain,
        // Only the policy that knows the command knows which arguments are ids, so any may be.
        Command::Custom(custom) => {
            Lookups { creates: true, named: custom.arguments.into_iter().map(|given| given.value).collect(), ..plain }
        }
        _ => plain,
    }
}
