//! Deciding, file by file, whether a commit is what was approved.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::candidates::Candidates;
use super::chain::{Link, Search, State};
use super::history::{History, Use};
use super::repository::{Change, Repository};
use super::rules::Rules;
use super::step::{Edit, Ground, Step};
use super::steps::Steps;
use super::subject::{Base, Subject};
use super::version::Version;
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
    /// With whether a revision of that review can put it right.
    OtherBytes(Rc<Stored>, bool),
    /// The review approved the file as this branch has it.
    PartOfBranch(Rc<Stored>, String),
    /// There were too many ways to combine the approvals.
    GaveUp,
}

#[derive(Clone)]
pub enum Coverage {
    /// With no grounds if it is one side of a conflict, or an amend takes it back.
    Covered(Vec<Ground>),
    Exempt,
    Refused(Objection),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Reads no file, and stops at the first that is refused.
    Blobs,
    Full,
}

pub struct Judge<'a> {
    pub repository: &'a Repository,
    pub rules: &'a Rules<'a>,
    pub candidates: &'a Candidates<'a>,
    pub history: History<'a>,
    /// How many commits are being checked.
    pub commits: usize,
    /// Finds the very review that a commit used, where several would do.
    pub is_thorough: bool,
}

/// One file against one base.
struct FileOnBase<'a> {
    subject: &'a Subject,
    base: &'a Base,
    goal: &'a State<'a>,
    steps: &'a Steps,
}

fn review_of(step: &Step) -> Option<Rc<Stored>> {
    if let Ground::Review(stored) = &step.ground { Some(stored.clone()) } else { None }
}

impl Judge<'_> {
    pub fn steps(&self, path: &str) -> Result<Rc<Steps>> {
        self.candidates.steps(path, limits::GATE_REVIEWS_PER_FILE + self.commits, self.commits)
    }

    /// The file itself and, if it is new, those that a step could move there.
    fn starts<'s>(&self, case: &FileOnBase<'s>) -> Result<Vec<State<'s>>> {
        let state = |path: &'s str| -> Result<_> {
            let file = case.subject.file_in(case.base, path, self.repository)?;
            Ok(State { path, version: file.as_ref().map(Version::of) })
        };
        let own = state(case.goal.path)?;
        let sources = case.steps.all.iter().take_while(|_| own.version.is_none()).map(|step| step.from.as_str());
        let sources: BTreeSet<_> = sources.filter(|path| *path != own.path).collect();
        [Ok(own.clone())].into_iter().chain(sources.into_iter().map(state)).collect()
    }

    /// `moved` has the paths that files of this commit are known to have been moved from.
    fn cover(&self, case: &FileOnBase, effort: Effort, moved: &mut BTreeSet<String>) -> Result<Coverage> {
        let mut ruled_out = HashSet::new();
        for step in &case.steps.all {
            if let Edit::Vacate(to) = &step.edit
                && !moved.contains(&step.from)
                && !case.subject.ends_with_file(to, self.repository)?
            {
                ruled_out.insert(std::ptr::from_ref(step));
            }
        }
        let is_open = |step: &Step| step.ground.opens_gate() && !ruled_out.contains(&std::ptr::from_ref(step));
        let (starts, mut spent, mut objection) = (self.starts(case)?, HashSet::new(), Objection::Unreviewed);
        let mut search = Search::new(self.repository, case.steps, &starts, case.goal);
        'search: loop {
            let usable = |step: &Step| is_open(step) && !spent.contains(&std::ptr::from_ref(step));
            let links = match search.by_blobs(&usable)? {
                None if effort == Effort::Full => search.by_patches(&usable)?,
                links => links,
            };
            let Some(links) = links else {
                let gave_up = search.gave_up() && matches!(objection, Objection::Unreviewed);
                return Ok(Coverage::Refused(if gave_up { Objection::GaveUp } else { objection }));
            };
            let mut grounds = vec![];
            for link in &links {
                match self.history.use_of(link, case.steps, &is_open, &case.base.parents)? {
                    Use::Free(step) => grounds.push(step.ground.clone()),
                    Use::Spent(commit) => {
                        // The shortest chain is found first, and is the one that its author means.
                        if spent.insert(std::ptr::from_ref(link.step)) && spent.len() == 1 {
                            objection = Objection::Spent(link.step.ground.clone(), commit);
                        }
                        continue 'search;
                    }
                }
            }
            moved.extend(links.iter().filter(|link| link.step.from != link.step.to).map(|link| link.step.from.clone()));
            return Ok(Coverage::Covered(grounds));
        }
    }

    /// The review that comes nearest to covering a file that none covers.
    fn nearest_miss(&self, case: &FileOnBase) -> Result<Option<Objection>> {
        let (starts, steps) = (self.starts(case)?, &case.steps.all);
        if steps.iter().any(|step| !step.ground.opens_gate()) {
            let mut search = Search::new(self.repository, case.steps, &starts, case.goal);
            for usable in [|step: &Step| !step.ground.opens_gate(), |_: &Step| true] {
                let links =
                    search.by_blobs(&usable)?.map_or_else(|| search.by_patches(&usable), |links| Ok(Some(links)))?;
                let waiting = links.iter().flatten().find(|link| !link.step.ground.opens_gate());
                if let Some(stored) = waiting.and_then(|link| review_of(link.step)) {
                    return Ok(Some(Objection::NotOpen(stored)));
                }
            }
        }
        for step in steps.iter().rev().filter(|step| step.to == case.goal.path).take(NEWEST) {
            let Some(stored) = review_of(step).filter(|stored| stored.review().approved) else { continue };
            let input = starts.iter().find(|start| start.path == step.from).and_then(|start| start.version.clone());
            let Some(output) = step.apply(input.as_ref(), self.repository)? else { continue };
            let is_exact = step.exactly(input.as_ref().and_then(Version::file).as_ref()).is_some();
            let link = Link { step, input, output, is_exact };
            let only_it = |other: &Step| std::ptr::eq(other, step);
            if matches!(self.history.use_of(&link, case.steps, &only_it, &case.base.parents)?, Use::Free(_)) {
                if let (Some(_), Some((_, approved))) = (&case.subject.commit, step.blobs())
                    && let Some(branch) = self.repository.branch_with(&step.to, approved)?
                {
                    return Ok(Some(Objection::PartOfBranch(stored.clone(), branch)));
                }
                // A revision would take the approval from the files that are not here.
                let mut files = stored.review().revision.patch.iter().flat_map(|patch| &patch.files);
                let is_all_here = files.all(|file| case.subject.changes.contains_key(&file.path));
                return Ok(Some(Objection::OtherBytes(stored.clone(), is_all_here && !stored.item.standing.closed)));
            }
        }
        Ok(None)
    }

    fn file(
        &self,
        subject: &Subject,
        (path, change): (&str, &Change),
        effort: Effort,
        moved: &mut BTreeSet<String>,
    ) -> Result<Coverage> {
        if change.after.as_ref().map_or(Ok(false), |file| self.candidates.is_export(path, file))? {
            return Ok(Coverage::Covered(vec![Ground::Generated]));
        }
        let goal = &State { path, version: change.after.as_ref().map(Version::of) };
        if !self.is_thorough && self.commits <= NEWEST {
            let case =
                FileOnBase { subject, base: &subject.base, goal, steps: &*self.candidates.steps(path, NEWEST, 0)? };
            if let covered @ Coverage::Covered(_) = self.cover(&case, Effort::Blobs, moved)? {
                return Ok(covered);
            }
        }
        let (steps, mut objection) = (self.steps(path)?, Objection::Unreviewed);
        let cases = || {
            [&subject.base].into_iter().chain(&subject.other_bases).map(|base| FileOnBase {
                subject,
                base,
                goal,
                steps: &steps,
            })
        };
        for case in cases() {
            if subject.may_take_a_side(path) && subject.file_in(case.base, path, self.repository)? == change.after {
                return Ok(Coverage::Covered(vec![]));
            }
            match self.cover(&case, effort, moved)? {
                Coverage::Refused(Objection::Unreviewed) => {}
                Coverage::Refused(other) => objection = other,
                covered => return Ok(covered),
            }
        }
        if self.rules.exempts(path)? {
            return Ok(Coverage::Exempt);
        }
        for case in cases().filter(|_| effort == Effort::Full) {
            match (self.nearest_miss(&case)?, &objection) {
                (Some(miss @ Objection::NotOpen(_)), _) | (Some(miss), Objection::Unreviewed) => objection = miss,
                _ => {}
            }
        }
        Ok(Coverage::Refused(objection))
    }

    /// By path.
    pub fn files<'s>(&self, subject: &'s Subject, effort: Effort) -> Result<Vec<(&'s str, Coverage)>> {
        // Deletions come last, as one may be the far end of a rename.
        let mut changes: Vec<_> = subject.changes.iter().collect();
        changes.sort_by_key(|(_, change)| change.after.is_none());
        let (mut coverages, mut moved) = (vec![], BTreeSet::new());
        for (path, change) in changes {
            let (_, coverage) =
                coverages.push_mut((path.as_str(), self.file(subject, (path, change), effort, &mut moved)?));
            if effort == Effort::Blobs && matches!(coverage, Coverage::Refused(_)) {
                break;
            }
        }
        coverages.sort_by_key(|(path, _)| *path);
        Ok(coverages)
    }
}
