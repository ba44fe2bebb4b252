//! Holding a repository to its approvals.

use std::path::PathBuf;

use super::call::Call;
use super::identity::require_human;
use crate::base::clock;
use crate::base::failure::Result;
use crate::repo::gate::{Report, Target, WHOLE_CHANGE, examine, unusual_default_branch};
use crate::sandbox::Policy;
use crate::store::{Baseline, Override, ProjectArea, Scope};
use crate::write::Evaluator;

#[derive(PartialEq)]
pub enum OwnChanges {
    Ask,
    Pass,
    Refuse,
}

/// A repository, under the rules of the project at its root.
pub struct CommitGate {
    pub(super) call: Call,
    pub(super) root: PathBuf,
    pub(super) areas: Vec<ProjectArea>,
}

impl CommitGate {
    /// `call` is in the project at `root`, the top of a worktree.
    pub fn new(call: Call, root: PathBuf) -> Result<Self> {
        // Another process may have found damage that this one's few reads would miss.
        call.docket.store.refresh();
        call.docket.store.require_sound()?;
        let areas = call.peek(|view| view.areas(call.resolved.found.project.key))?;
        Ok(Self { call, root, areas })
    }

    /// False when the store has nothing of this repository, as with the wrong home.
    pub fn knows_repository(&self) -> bool {
        self.call.resolved.found.is_registered
    }

    pub(super) fn scope(&self) -> Scope {
        let may_see = self.call.caller.may_see();
        let projects = self.areas.iter().map(|area| area.project);
        Scope::Projects(projects.filter(|project| may_see.includes(*project)).collect())
    }

    /// If the policy does not load, nothing passes.
    pub async fn check(&self, target: Target) -> Result<Report> {
        let (root, areas, scope) = (self.root.clone(), self.areas.clone(), self.scope());
        let project = self.call.resolved.found.rules_key();
        let examine = move |evaluator: &Evaluator| {
            let (policy, rule_set) = evaluator.policy(project)?;
            let classify =
                |topic: &str, values: &[String]| policy.classify_or_default(&rule_set.settings, topic, values);
            examine(&evaluator.view.with_scope(&scope), root, &areas, &classify, target)
        };
        self.call.docket.writer.off_the_lock(examine).await
    }

    /// To be called once git has been let go on with `target`.
    pub async fn passed(&self, target: &Target) {
        if let Target::Moves(moves) | Target::Push(_, moves) = target {
            let tips: Vec<_> = moves.iter().map(|moved| moved.new.clone()).collect();
            self.close_committed(&tips).await;
        }
    }

    /// What the policy does about an unreviewed change when the person is at the terminal.
    pub async fn own_changes(&self) -> Result<OwnChanges> {
        let ask =
            |policy: &Policy, settings: &[_]| policy.classify_or_default(settings, "person", &["terminal".into()]);
        Ok(match self.call.consult(ask).await?.concat().as_str() {
            "ask" => OwnChanges::Ask,
            "pass" => OwnChanges::Pass,
            _ => OwnChanges::Refuse,
        })
    }

    /// Records the human's leave for exactly what `report` refuses.
    pub async fn overrule(&self, report: &mut Report, reason: &str) -> Result {
        require_human(&self.call.actor)?;
        let (at, actor) = (clock::now(), &self.call.actor.party.name);
        let mut given = vec![];
        for finding in report.files.iter_mut().filter(|finding| !finding.passes) {
            let leave = given.push_mut(finding.to_override(at, actor, reason));
            finding.overrides.push((&*leave).into());
            finding.let_pass("overridden");
        }
        if report.has_invalid_ledger() {
            let (path, before, after) = (WHOLE_CHANGE.into(), String::new(), report.digest.clone());
            let leave = given.push_mut(Override {
                path,
                before,
                after,
                at,
                actor: actor.clone(),
                reason: reason.into(),
                base: None,
            });
            report.ledger_override = Some((&*leave).into());
        }
        self.call
            .write_here(move |transaction, project| {
                given.iter().try_for_each(|given| transaction.tx.add_override(project, given))
            })
            .await
    }
}

/// Lets the files that `docket init` wrote be committed, each given as a path and a git blob, and
/// frees the commits `tips` and their ancestors from the gate.
pub async fn note_setup(call: &Call, generated: Vec<(String, String)>, tips: Option<Vec<String>>) -> Result {
    let root = call.tree().and_then(super::projects::worktree_of).filter(|_| tips.is_some());
    let branch = tokio::task::spawn_blocking(|| root.map(unusual_default_branch).transpose()).await??.flatten();
    let baseline = tips.map(|commits| Baseline { commits, branch });
    call.write_here(move |transaction, project| {
        generated.iter().try_for_each(|(path, blob)| transaction.tx.note_generated(project, path, blob))?;
        baseline.as_ref().map_or(Ok(()), |baseline| transaction.tx.set_gate_baseline(project, baseline))
    })
    .await
}

/// The next `docket init` then frees what is there by that time.
pub async fn end_baseline(call: &Call) -> Result {
    call.write_here(|transaction, project| transaction.tx.end_gate_baseline(project)).await
}
