//! The only place where this test spells out WIT records.

use docket_core::types::*;

use super::model::{Caller, Known, Move, Rules, Verdict};

pub fn context(caller: &Caller, now: u64, rules: &Rules) -> Context {
    let known_by = match caller.known {
        Known::Token => "token",
        Known::Connection => "connection",
        Known::Terminal => "terminal",
        Known::Name => "name",
        Known::Host => "host",
    };
    let party = Party { id: caller.id.clone(), name: caller.name.into(), known_by: known_by.into() };
    let setting = |key: &str, value: &dyn ToString| Attribute { key: key.into(), value: value.to_string() };
    Context {
        now,
        actor: Actor { alias: party.name.clone(), party, role: caller.role.into(), predecessors: vec![], since: 0 },
        new_ids: vec!["review".into()],
        project: None,
        settings: vec![
            setting("review.approvals", &rules.approvals),
            setting("review.independence", &if rules.names_suffice { "name" } else { "connection" }),
            setting("review.lease_seconds", &rules.lease_seconds),
            setting("review.max_rounds", &rules.max_rounds),
            setting("review.stages", &rules.stages),
            setting("review.rejection", &rules.rejection),
            setting("review.must_read", &rules.must_read),
            setting("checks.order", &if rules.checks_beside { "beside" } else { "before" }),
        ],
        attributes: (rules.checks.iter().enumerate())
            .filter_map(|(check, command)| Some(setting(&format!("check:{check}"), &format!("{} ", (*command)?))))
            .collect(),
    }
}

pub fn unread(step: &Move) -> Option<Attribute> {
    matches!(step, Move::Judge { has_read: false, .. }).then(|| Attribute { key: "unread".into(), value: "1@0".into() })
}

pub fn snapshot(subject: Option<Item>) -> Snapshot {
    Snapshot { subject, related: vec![], contenders: vec![] }
}

pub fn command(step: &Move) -> Command {
    let remark = Remark { text: None };
    let fence = |name: Option<&str>, generation| Fence { name: name.map(Into::into), generation };
    let custom = |name: &str, arguments: &[(&str, &dyn ToString)]| Custom {
        name: name.into(),
        arguments: arguments
            .iter()
            .map(|(key, value)| Attribute { key: (*key).into(), value: value.to_string() })
            .collect(),
    };
    match *step {
        Move::Report { check, command, revision, outcome } => {
            let given: [(_, &dyn ToString); 4] =
                [("name", &check), ("stamp", &command), ("revision", &revision), ("outcome", &outcome)];
            docket_core::respond(&custom("checked", &given)).unwrap()
        }
        Move::Waive { check } => Command::Custom(custom("waive-check", &[("name", &check), ("reason", &"Because")])),
        Move::Rerun { check } => Command::Custom(custom("rerun-check", &[("name", &check)])),
        Move::Propose { bytes } => Command::Propose(Propose {
            intent: Some("Change it".into()),
            description: None,
            patch: bytes.map(patch),
            agent_type: None,
            agent_role: None,
            phase: None,
            plan: None,
            task: None,
            task_id: None,
            category: None,
        }),
        Move::Claim => Command::ClaimReview(remark),
        Move::Judge { verdict, proof, counter_patch, revision, .. } => Command::Judge(Judge {
            verdict: match verdict {
                Verdict::Approve => "approved",
                Verdict::Reject => "changes_requested",
                Verdict::Comment => "comment",
            }
            .into(),
            reason: Some("Because".into()),
            comments: vec![],
            counter_patch: counter_patch.map(patch),
            revision,
            fence: fence(proof.name, proof.generation),
        }),
        Move::Release { proof } => {
            Command::ReleaseReview(Release { reason: None, fence: fence(proof.name, proof.generation) })
        }
        Move::AcceptCounterPatch => Command::AcceptCounterPatch(remark),
        Move::RejectCounterPatch => Command::RejectCounterPatch(remark),
        Move::Say { as_proposer } => Command::Say(Say {
            side: if as_proposer { "proposer" } else { "reviewer" }.into(),
            body: "A word".into(),
            metadata: None,
        }),
        Move::Close => Command::CloseReview(Close { closer_role: None }),
        Move::Withdraw => Command::WithdrawReview(remark),
        Move::Renew => Command::Renew(remark),
        Move::Refresh => Command::Refresh(remark),
    }
}

pub fn hash(bytes: u32) -> String {
    format!("{bytes:064x}")
}

fn patch(bytes: u32) -> Patch {
    Patch { hash: hash(bytes), size: 1, files: vec![], base: None }
}

pub fn check_status(item: &Item, check: usize) -> Option<&str> {
    let state = item.attributes.iter().find(|attribute| attribute.key == format!("check:{check}"))?;
    state.value.split(' ').next()
}

pub fn review(item: &Item) -> &Review {
    let Body::Review(review) = &item.body else { panic!("not a review: {item:?}") };
    review
}
