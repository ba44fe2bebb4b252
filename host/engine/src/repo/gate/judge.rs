//! Deciding, file by file, whether a commit is what was approved.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::candidates::Candidates;
use super::chain::{self, State};
use super::history::{History, Use};
use super::repository::{Change, Repository};
use super::step::{Edit, Ground, Step, Version};
use super::subject::{Base, Subject};
use crate::base::failure::Result;
use crate::base::limits;
use crate::store::Stored;

/// Nearly every file is covered by one of its newest reviews, so those are tried first.
const NEWEST: usize = 2;

#[derive(Clone)]
pub enum Objection {
    Unreviewed,
    /// The review has this change, but is not approved, or not in a way that opens the gate.
    NotOpen(Rc<Stored>),
    Spent(Ground, String),
    OtherBytes(Rc<Stored>),
}

#[derive(Clone)]
pub enum Coverage {
    /// With no grounds if it is one side of a conflict, or an amend takes it back.
    Covered(Vec<Ground>),
    Refused(Objection),
}

pub struct Judge<'a> {
    pub repository: &'a Repository,
    pub candidates: Candidates<'a>,
    pub history: History<'a>,
    /// Finds the very review that a commit used, where several would do.
    pub is_thorough: bool,
}

/// One file against one base.
struct FileOnBase<'a> {
    subject: &'a Subject,
    base: &'a Base,
    goal: State<'a>,
}

impl Judge<'_> {
    /// The file itself and, if it is new, those that a step could move there.
    fn starts<'s>(&self, case: &FileOnBase<'s>, steps: &'s [Step]) -> Result<Vec<State<'s>>> {
        let state = |path: &'s str| -> Result<_> {
            let file = case.subject.file_in(case.base, path, self.repository)?;
            Ok(State { path, version: file.as_ref().map(Version::of) })
        };
        let own = state(case.goal.path)?;
        let sources =
            steps.iter().map(|step| step.from.as_str()).filter(|path| own.version.is_none() && *path != own.path);
        let sources: BTreeSet<_> = sources.collect();
        [Ok(own.clone())].into_iter().chain(sources.into_iter().map(state)).collect()
    }

    /// `moved` has the paths that files of this commit are known to have been moved from.
    fn cover(&self, case: &FileOnBase, steps: &[Step], moved: &mut BTreeSet<String>) -> Result<Coverage> {
        let mut open = vec![];
        for step in steps.iter().filter(|step| step.ground.opens_gate()) {
            let loses_the_file = match &step.edit {
                Edit::Vacate(to) => !moved.contains(&step.from) && !case.subject.ends_with_file(to, self.repository)?,
                _ => false,
            };
            open.extend((!loses_the_file).then_some(step));
        }
        let starts = self.starts(case, steps)?;
        let (mut usable, mut objection) = (open.clone(), Objection::Unreviewed);
        'search: while let Some(links) = chain::find(self.repository, &starts, &case.goal, &usable, case.subject.at)? {
            let mut grounds = vec![];
            for link in &links {
                match self.history.use_of(link, &open, &case.base.parents)? {
                    Use::Free(step) => grounds.push(step.ground.clone()),
                    Use::Spent(commit) => {
                        usable.retain(|step| !std::ptr::eq(*step, link.step));
                        objection = Objection::Spent(link.step.ground.clone(), commit);
                        continue 'search;
                    }
                }
            }
            moved.extend(links.iter().filter(|link| link.step.from != link.step.to).map(|link| link.step.from.clone()));
            return Ok(Coverage::Covered(grounds));
        }
        Ok(Coverage::Refused(objection))
    }

    /// The review that comes nearest to covering a file that none covers.
    fn nearest_miss(&self, case: &FileOnBase, steps: &[Step]) -> Result<Option<Objection>> {
        let starts = self.starts(case, steps)?;
        let stored_of = |step: &Step| match &step.ground {
            Ground::Review(stored) => Some(stored.clone()),
            _ => None,
        };
        if steps.iter().any(|step| !step.ground.opens_gate()) {
            let all: Vec<_> = steps.iter().collect();
            let links = chain::find(self.repository, &starts, &case.goal, &all, case.subject.at)?;
            let closed = links.iter().flatten().find(|link| !link.step.ground.opens_gate());
            if let Some(stored) = closed.and_then(|link| stored_of(link.step)) {
                return Ok(Some(Objection::NotOpen(stored)));
            }
        }
        for step in steps.iter().rev().filter(|step| step.to == case.goal.path).take(NEWEST) {
            let Some(stored) = stored_of(step).filter(|stored| stored.review().approved) else { continue };
            let input = starts.iter().find(|start| start.path == step.from).and_then(|start| start.version.as_ref());
            if step.apply(input, self.repository)?.is_some() {
                return Ok(Some(Objection::OtherBytes(stored)));
            }
        }
        Ok(None)
    }

    fn file(&self, subject: &Subject, path: &str, change: &Change, moved: &mut BTreeSet<String>) -> Result<Coverage> {
        if change.after.as_ref().map_or(Ok(false), |file| self.candidates.is_export(path, file))? {
            return Ok(Coverage::Covered(vec![Ground::Generated]));
        }
        let goal = State { path, version: change.after.as_ref().map(Version::of) };
        let case = |base| FileOnBase { subject, base, goal: goal.clone() };
        let steps = |depth| self.candidates.steps(path, goal.version.as_ref(), depth);
        if !self.is_thorough
            && let covered @ Coverage::Covered(_) = self.cover(&case(&subject.base), &steps(NEWEST)?, moved)?
        {
            return Ok(covered);
        }
        let (steps, mut objection) = (steps(limits::GATE_REVIEWS_PER_FILE)?, Objection::Unreviewed);
        let bases = || [&subject.base].into_iter().chain(&subject.other_bases);
        for base in bases() {
            if subject.may_take_a_side(path) && subject.file_in(base, path, self.repository)? == change.after {
                return Ok(Coverage::Covered(vec![]));
            }
            match self.cover(&case(base), &steps, moved)? {
                Coverage::Refused(Objection::Unreviewed) => {}
                Coverage::Refused(spent) => objection = spent,
                covered => return Ok(covered),
            }
        }
        for base in bases() {
            match (self.nearest_miss(&case(base), &steps)?, &objection) {
                (Some(miss @ Objection::NotOpen(_)), _) | (Some(miss), Objection::Unreviewed) => objection = miss,
                _ => {}
            }
        }
        Ok(Coverage::Refused(objection))
    }

    /// By path.
    pub fn files<'s>(&self, subject: &'s Subject) -> Result<Vec<(&'s str, Coverage)>> {
        // Deletions come last, as one may be the far end of a rename.
        let mut changes: Vec<_> = subject.changes.iter().collect();
        changes.sort_by_key(|(_, change)| change.after.is_none());
        let (mut coverages, mut moved) = (vec![], BTreeSet::new());
        for (path, change) in changes {
            coverages.push((path.as_str(), self.file(subject, path, change, &mut moved)?));
        }
        coverages.sort_by_key(|(path, _)| *path);
        Ok(coverages)
    }
}
