//! Holding a repository to its approvals.

use std::path::PathBuf;

use super::call::Call;
use super::identity::require_human;
use crate::base::clock;
use crate::base::failure::Result;
use crate::repo::gate::{Report, Target, WHOLE_CHANGE, examine, suggest_reviews};
use crate::store::{Override, ProjectArea, Scope};

/// A repository, under the rules of the project at its root.
pub struct CommitGate {
    pub(super) call: Call,
    root: PathBuf,
    areas: Vec<ProjectArea>,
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

    pub async fn check(&self, target: Target) -> Result<Report> {
        let (root, areas, scope) = (self.root.clone(), self.areas.clone(), self.scope());
        let examined = self.call.docket.store.read(&scope, move |view| examine(view, root, &areas, target));
        // The policy loads while git runs. If it cannot, nothing passes.
        let (mut report, _) = tokio::try_join!(examined, self.call.classify("gate", vec![]))?;
        let refused: Vec<_> = report.files.iter_mut().filter(|finding| !finding.passes).collect();
        if !refused.is_empty() {
            let classes =
                self.call.classify("gate", refused.iter().map(|finding| finding.path.clone()).collect()).await?;
            for (finding, _) in refused.into_iter().zip(classes).filter(|(_, class)| class == "exempt") {
                finding.let_pass("exempt");
            }
        }
        suggest_reviews(&mut report.files);
        Ok(report)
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
            let leave =
                given.push_mut(Override { path, before, after, at, actor: actor.clone(), reason: reason.into() });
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
    call.write_here(move |transaction, project| {
        generated.iter().try_for_each(|(path, blob)| transaction.tx.note_generated(project, path, blob))?;
        tips.as_ref().map_or(Ok(()), |tips| transaction.tx.set_gate_baseline(project, tips))
    })
    .await
}
