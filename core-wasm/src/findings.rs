//! What should follow when the host finds something out. The contract lists the findings.

use crate::ledger::RECORD_RUN;
use crate::review::{CLOSE_COMMITTED, RECORD_CHECK};
use crate::types::{Ask, Command, Custom, Fence, Remark, UpdateTask};

/// The command that the default policy wants sent about the record concerned.
pub fn respond(finding: &Custom) -> Option<Command> {
    let values = |key: &str| {
        let given = finding.arguments.iter().filter(|argument| argument.key == key);
        given.map(|argument| argument.value.as_str()).collect::<Vec<_>>().join(", ")
    };
    let fence = Fence { name: None, generation: None };
    Some(match finding.name.as_str() {
        "conflict" => Command::Ask(Ask {
            question: format!(
                "The work that this task builds on conflicts in {}. How should its worker resolve that?",
                values("path")
            ),
            context: None,
            options: vec!["continue".into(), "cancel".into()],
            fence,
        }),
        "no-worktree" => Command::UpdateTask(UpdateTask {
            action: "release".into(),
            note: Some(format!("The worktree could not be prepared. {}", values("cause"))),
            phase: None,
            delivery: None,
            fence,
        }),
        "committed" => Command::Custom(Custom { name: CLOSE_COMMITTED.into(), arguments: finding.arguments.clone() }),
        "ran" => Command::Custom(Custom { name: RECORD_RUN.into(), arguments: finding.arguments.clone() }),
        "checked" => Command::Custom(Custom { name: RECORD_CHECK.into(), arguments: finding.arguments.clone() }),
        // Nobody should work on, or approve, what is no longer there.
        "purge" if values("kind") == "task" => Command::CancelTask(Remark { text: None }),
        "purge" => Command::WithdrawReview(Remark { text: None }),
        _ => return None,
    })
}
