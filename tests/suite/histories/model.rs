//! What the manual says of a branch that moves. It knows commits and tagged lines, and no patch, blob or time.
//!
//! The manual leaves some moves open, such as a cherry-pick of which half was there already. So there are two
//! questions, `must_pass` and `must_refuse`, and each says yes only where the manual does.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{self, Change, FILES, Slot, Tag, Tree};

/// A commit's place in `Model::commits`. Parents come first.
pub type Id = usize;

pub struct Commit {
    pub oid: String,
    pub parents: Vec<Id>,
    pub tree: Tree,
    /// Itself and its ancestors.
    pub history: BTreeSet<Id>,
}

/// One file of an approved review.
struct Approval {
    base: Id,
    change: Change,
}

/// Where a line may be without a review.
#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    Anywhere,
    OutsideMain,
}

/// A judged branch, here or on the remote, gets a new tip.
pub struct Move {
    pub to: Id,
    /// The commits that are not judged: the branch's own, and those that the manual excepts.
    pub had: BTreeSet<Id>,
}

#[derive(Default)]
pub struct Model {
    pub commits: Vec<Commit>,
    pub rights: BTreeMap<Tag, Right>,
    approvals: Vec<Approval>,
}

impl Model {
    pub fn add(&mut self, oid: String, parents: Vec<Id>, tree: Tree) -> Id {
        let id = self.commits.len();
        let mut history = self.history(parents.iter().copied());
        history.insert(id);
        self.commits.push(Commit { oid, parents, tree, history });
        id
    }

    pub fn history(&self, tips: impl IntoIterator<Item = Id>) -> BTreeSet<Id> {
        tips.into_iter().flat_map(|tip| self.commits[tip].history.iter().copied()).collect()
    }

    pub fn approve(&mut self, base: Id, result: &Tree) {
        let change = tree::change(&self.commits[base].tree, result);
        self.rights.extend(change.values().filter_map(|(_, new)| Some(((*new)?, Right::Anywhere))));
        let parts = (0..FILES.len()).map(|file| tree::part(&change, file)).filter(|part| !part.is_empty());
        self.approvals.extend(parts.map(|change| Approval { base, change }));
    }

    /// The newest commit of `tip`'s history that is among `others`, if it has all the rest of them behind it.
    pub fn fork(&self, tip: Id, others: &BTreeSet<Id>) -> Option<Id> {
        let shared = &self.commits[tip].history & others;
        shared.last().copied().filter(|newest| self.commits[*newest].history == shared)
    }

    /// The rule by which the move passes.
    pub fn must_pass(&self, Move { to, had }: &Move) -> Option<&'static str> {
        let gained = &self.commits[*to].history - had;
        let is_whole = |base| (0..FILES.len()).all(|file| self.is_approved(base, &self.commits[*to].tree, file));
        if gained.is_empty() {
            Some("nothing gained")
        } else if gained.iter().all(|commit| self.passes_alone(*commit)) {
            Some("one by one")
        } else {
            self.fork(*to, had).is_some_and(is_whole).then_some("as a whole")
        }
    }

    /// The rule by which the move is refused.
    pub fn must_refuse(&self, moved: &Move, is_main: bool) -> Option<&'static str> {
        let Move { to, had } = moved;
        let tip = &self.commits[*to];
        let has_right = |tag: &Tag| self.rights.get(tag).is_some_and(|right| *right == Right::Anywhere || !is_main);
        // A branch may go back to any commit that it has, also to one that came in as part of a whole.
        let is_inherited = |slot: &Slot, tag: &Tag| {
            let shared = &tip.history & had;
            let is_newest = |id: &&Id| !shared.iter().any(|other| self.commits[*other].parents.contains(id));
            shared.iter().filter(is_newest).any(|id| self.commits[*id].tree.get(slot) == Some(tag))
        };
        if tip.tree.iter().any(|(slot, tag)| !has_right(tag) && !is_inherited(slot, tag)) {
            return Some("an unapproved line");
        }
        let base = self.fork(*to, had)?;
        let net = tree::change(&self.commits[base].tree, &tip.tree);
        let is_explained = |usable: &dyn Fn(&Approval) -> bool| {
            net.iter().all(|(slot, (old, new))| self.leads_to(*slot, *old, usable).contains(new))
        };
        let merges: Vec<_> =
            (&tip.history - had).into_iter().filter(|id| self.commits[*id].parents.len() > 1).collect();
        if merges.iter().any(|id| !self.is_plain_merge(*id)) {
            // A resolution may be reviewed against either parent, so only what neither has can be told apart.
            let is_new = |(slot, (_, new)): (&Slot, &(_, Option<Tag>))| {
                tip.parents.iter().all(|parent| self.commits[*parent].tree.get(slot) != new.as_ref())
                    && self.approvals.iter().all(|it| it.change.get(slot).is_none_or(|(_, result)| result != new))
            };
            return net.iter().any(is_new).then_some("an unapproved change");
        }
        // A merged branch may have forked before an approval was spent.
        if !is_explained(&|_| true) {
            Some("an unapproved change")
        } else if merges.is_empty() && !is_explained(&|approval| !self.is_surely_spent(approval, base)) {
            Some("a spent approval")
        } else {
            None
        }
    }

    fn passes_alone(&self, id: Id) -> bool {
        let Commit { parents, tree, .. } = &self.commits[id];
        (0..FILES.len()).all(|file| match parents[..] {
            [parent] => self.is_approved(parent, tree, file),
            [ours, theirs] => match self.merged(ours, theirs, file) {
                Some(merged) if tree::lines(&merged, file) == tree::lines(tree, file) => true,
                Some(_) => false,
                None => {
                    let is_changed = tree::lines(&self.commits[ours].tree, file) != tree::lines(tree, file);
                    is_changed && self.is_approved(ours, tree, file)
                }
            },
            _ => false,
        })
    }

    fn is_plain_merge(&self, id: Id) -> bool {
        let Commit { parents, tree, .. } = &self.commits[id];
        let merged = |file| self.merged(parents[0], parents[1], file).map(|merged| tree::lines(&merged, file));
        (0..FILES.len()).all(|file| merged(file) == Some(tree::lines(tree, file)))
    }

    /// What git makes of one file by itself. None for a conflict, or for several merge bases.
    fn merged(&self, ours: Id, theirs: Id, file: usize) -> Option<Tree> {
        let base = self.fork(ours, &self.commits[theirs].history)?;
        let [base, ours, theirs] = [base, ours, theirs].map(|id| &self.commits[id].tree);
        let mut incoming = tree::part(&tree::change(base, theirs), file);
        incoming.retain(|slot, (_, new)| ours.get(slot) != new.as_ref());
        tree::apply(ours, &incoming)
    }

    /// Whether approvals in a row, each used once, take a file from `base` to what it is in `goal`.
    fn is_approved(&self, base: Id, goal: &Tree, file: usize) -> bool {
        fn search(tree: &Tree, goal: &Tree, file: usize, left: &[&Change]) -> bool {
            tree::part(&tree::change(tree, goal), file).is_empty()
                || (0..left.len()).any(|used| {
                    let rest = [&left[..used], &left[used + 1..]].concat();
                    tree::apply(tree, left[used]).is_some_and(|next| search(&next, goal, file, &rest))
                })
        }
        let usable = self
            .approvals
            .iter()
            .filter(|approval| approval.change.keys().all(|slot| slot.0 == file) && !self.may_be_spent(approval, base));
        search(&self.commits[base].tree, goal, file, &usable.map(|approval| &approval.change).collect::<Vec<_>>())
    }

    /// All that approvals can turn a slot's line into, and that line itself.
    fn leads_to(&self, slot: Slot, from: Option<Tag>, usable: &dyn Fn(&Approval) -> bool) -> BTreeSet<Option<Tag>> {
        let usable = self.approvals.iter().filter(|approval| usable(approval));
        let steps: Vec<_> = usable.filter_map(|approval| approval.change.get(&slot)).collect();
        let mut reached = BTreeSet::from([from]);
        while let Some((_, new)) = steps.iter().find(|(old, new)| reached.contains(old) && !reached.contains(new)) {
            reached.insert(*new);
        }
        reached
    }

    fn own_change(&self, id: Id) -> Change {
        let Commit { parents, tree, .. } = &self.commits[id];
        parents.first().map_or_else(Change::new, |parent| tree::change(&self.commits[*parent].tree, tree))
    }

    /// Whether a commit since the review made any part of its change, alone or inside a squash.
    fn may_be_spent(&self, approval: &Approval, tip: Id) -> bool {
        let since = &self.commits[tip].history - &self.commits[approval.base].history;
        since.into_iter().flat_map(|id| self.own_change(id)).any(|(slot, (from, to))| {
            let leads = |from, to| self.leads_to(slot, from, &|_| true).contains(&to);
            approval.change.get(&slot).is_some_and(|(old, new)| leads(from, *old) && leads(*new, to))
        })
    }

    /// Whether the branch itself made exactly this change since the review, once for each approval of it.
    fn is_surely_spent(&self, approval: &Approval, tip: Id) -> bool {
        let file = approval.change.keys().next().unwrap().0;
        let makes_it = |id: Id| tree::part(&self.own_change(id), file) == approval.change;
        let line = std::iter::successors(Some(tip), |id| self.commits[*id].parents.first().copied());
        let alike = self.approvals.iter().filter(|other| other.change == approval.change).count();
        line.filter(|id| self.commits[*id].parents.len() == 1 && makes_it(*id)).count() >= alike
            && !self.commits[approval.base].history.iter().any(|id| makes_it(*id))
    }
}
