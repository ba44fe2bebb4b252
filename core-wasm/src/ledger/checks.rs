//! Criteria that name a check, which only that check's own result can show.
//!
//! All of this is kept in attributes, which no caller and no file can write.

use super::vocabulary::{self, COMPLETE, EVIDENCE, GOAL};
use super::{Entry, evidence, writing};
use crate::change::Change;
use crate::index::{Index, distinct};
use crate::refusal::{Ruling, invalid, refuse};
use crate::types::{self, Attribute, Custom, Summary};

/// The host's command for a goal, when it has run a check that someone asked for.
pub const RECORD_RUN: &str = "record-run";

/// On a goal: its criterion `check:NAME` is meant so. One that was stored before checks existed is only words.
const WANTS: &str = "wants:";
/// On a goal: the evidence of the check's latest run and the tree that it had, if that run passed.
const RAN: &str = "ran:";
/// On evidence: the review that passed the check, or `BY_RUN`. A review shows the same key.
const PASSED: &str = "passed:";
const BY_RUN: &str = "run";

fn named_by(criterion: &str) -> Option<&str> {
    criterion.strip_prefix("check:").filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))
}

fn under<'a>(prefix: &'a str, all: &'a [Attribute]) -> impl Iterator<Item = (&'a str, &'a str)> {
    all.iter().filter_map(move |attribute| Some((attribute.key.strip_prefix(prefix)?, attribute.value.as_str())))
}

fn attribute(prefix: &str, name: &str, value: &str) -> Attribute {
    Attribute { key: [prefix, name].concat(), value: value.into() }
}

/// The checks that a goal's criteria name.
pub struct Wanted<'a>(Index<'a>);

impl<'a> Wanted<'a> {
    /// From a goal's attributes, or what it shows.
    pub fn of(attributes: &'a [Attribute]) -> Self {
        Self(Index::of(under(WANTS, attributes).map(|(name, _)| name)))
    }

    pub fn by<'t>(&self, criterion: &'t str) -> Option<&'t str> {
        named_by(criterion).filter(|name| self.0.has(name))
    }
}

/// A goal's criteria that look like a check's name and are only words.
pub fn lookalikes(entry: &Entry) -> Vec<String> {
    let wanted = Wanted::of(&entry.attributes);
    let texts = entry.body.criteria.iter().map(|criterion| &criterion.text).filter(|_| entry.kind() == GOAL);
    texts.filter(|text| named_by(text).is_some() && wanted.by(text).is_none()).cloned().collect()
}

/// Notes which checks a record's criteria name, now that they have been written. `lookalikes` keep their meaning.
pub fn note_wanted(entry: &mut Entry, lookalikes: &[String]) {
    let (plain, is_goal) = (Index::of(lookalikes), entry.kind() == GOAL);
    let texts = entry.body.criteria.iter().map(|criterion| &criterion.text).filter(|text| is_goal && !plain.has(text));
    let names: Vec<_> = texts.filter_map(|text| named_by(text)).collect();
    let wanted = Index::of(names.iter().copied());
    entry.attributes.retain(|Attribute { key, .. }| {
        !key.starts_with(WANTS) && key.strip_prefix(RAN).is_none_or(|name| wanted.has(name))
    });
    entry.attributes.extend(distinct(&names).map(|name| attribute(WANTS, name, "true")));
}

/// What a goal and its evidence need to know of each other.
pub fn shown(entry: &Entry) -> impl Iterator<Item = Attribute> {
    let all = &entry.attributes;
    let passed = under(PASSED, all).map(|(name, _)| attribute(PASSED, name, "true"));
    all.iter().filter(|known| known.key.starts_with(WANTS) || known.key.starts_with(RAN)).cloned().chain(passed)
}

/// Whether a review, or evidence, has a pass of this check to show.
pub fn has_passed(record: &Summary, name: &str) -> bool {
    under(PASSED, &record.shown).any(|(passed, _)| passed == name)
}

/// The reviews whose passes this evidence rests on. It watches them even if they are unlinked.
pub fn witnesses(evidence: &Entry) -> impl Iterator<Item = &str> {
    under(PASSED, &evidence.attributes).map(|(_, by)| by).filter(|by| *by != BY_RUN)
}

/// Takes away what evidence rested on, as its words are no longer Docket's own.
pub fn forget_passes(entry: &mut Entry) {
    entry.attributes.retain(|attribute| !attribute.key.starts_with(PASSED));
}

pub fn how_to_show(name: &str) -> String {
    format!(
        "put a review that has passed it in links. Or run `docket check run {name}`, which records a pass itself; for a \
         check with no sandbox, the human must."
    )
}

/// One that was withdrawn passed on code that never came to be.
fn vouches(review: &Summary, name: &str) -> bool {
    review.kind == "review" && (review.fulfilled || !review.closed) && has_passed(review, name)
}

/// Finds a pass for each check that new evidence claims to show.
pub fn vouch(change: &Change, evidence: &mut Entry) -> Ruling {
    let Some(goal) = evidence.body.goal.as_ref().and_then(|id| change.related(id)) else { return Ok(()) };
    let (wanted, supported) = (Wanted::of(&goal.shown), Index::of(&evidence.body.supports));
    let claimed = evidence::criteria_of(goal).filter(|(stamp, _)| supported.has(stamp));
    let names: Vec<_> = claimed.filter_map(|(_, text)| wanted.by(text)).collect();
    if names.is_empty() {
        return Ok(());
    }
    // Finished work from before the goal says nothing of it. Related records come oldest first.
    let (related, linked) = (&change.snapshot.related, Index::of(&evidence.body.links));
    let goal_at = related.iter().position(|other| other.id == goal.id).unwrap_or(0);
    let cited =
        related.iter().enumerate().filter(|(at, other)| linked.has(&other.id) && (*at > goal_at || !other.closed));
    let cited: Vec<_> = cited.map(|(_, other)| other).collect();
    for name in distinct(&names) {
        let review = cited.iter().rev().find(|review| vouches(review, name)).ok_or_else(|| {
            let message = format!(
                "Only the check \"{name}\" itself can show check:{name} of {}, and this links to no review that has \
                 passed it. A waiver does not count, nor a review that is withdrawn, or closed and older than the goal.",
                goal.id
            );
            refuse("check_required", message, format!("To show it, {}", how_to_show(name)))
        })?;
        evidence.attributes.push(attribute(PASSED, name, &review.id));
    }
    Ok(())
}

/// Whether each pass that evidence rests on still stands.
pub fn still_hold(change: &Change, evidence: &Entry) -> bool {
    let is_latest_run = |name: &str| {
        let goal = evidence.body.goal.as_ref().and_then(|id| change.related(id));
        let ran = goal.and_then(|goal| goal.shown(&[RAN, name].concat())?.split_once(' '));
        ran.is_some_and(|(id, _)| id == evidence.id)
    };
    under(PASSED, &evidence.attributes).all(|(name, by)| match by {
        BY_RUN => is_latest_run(name),
        review => change.related(review).is_some_and(|review| vouches(review, name)),
    })
}

/// A pass becomes evidence, and a failure takes the last run's evidence away.
pub fn record_run(change: &mut Change, goal: &mut Entry, run: &Custom) -> Ruling {
    let given = |key: &str| run.arguments.iter().find(|given| given.key == key).map_or("", |given| &given.value);
    let (name, tree, wanted) = (given("name"), given("tree"), Wanted::of(&goal.attributes));
    let at = goal.body.criteria.iter().position(|criterion| wanted.by(&criterion.text) == Some(name));
    let stamp = at.and_then(|at| evidence::stamps(&goal.body).nth(at)).ok_or_else(|| {
        invalid(format!("{} has no criterion check:{name}.", goal.id), "Report the run to a goal that has.")
    })?;
    let is_recorded = under(RAN, &goal.attributes).filter(|(ran, _)| *ran == name).any(|(_, last)| {
        let same_tree = last.split_once(' ').filter(|(_, last_tree)| *last_tree == tree);
        let last = same_tree.and_then(|(id, _)| change.related(id));
        last.is_some_and(|last| last.fulfilled && last.shown("supports") == Some(&stamp) && has_passed(last, name))
    });
    let key = [RAN, name].concat();
    let result = match given("outcome") {
        "passed" if !is_recorded => "passed",
        "flaky" if !is_recorded => "passed at the second try",
        "failed" | "base_failed" if goal.status != COMPLETE => {
            goal.attributes.retain(|known| known.key != key);
            return Ok(());
        }
        _ => return Ok(()),
    };
    let body = types::Entry {
        description: Some(format!("Docket ran it on the tree {tree}, over the commit {}.", given("commit"))),
        goal: Some(goal.id.clone()),
        supports: vec![stamp],
        ..writing::blank(change, format!("The check {name} {result}"))
    };
    let mut evidence = writing::begin(change, vocabulary::kind(EVIDENCE)?.0, EVIDENCE, COMPLETE, body)?;
    evidence.attributes.push(attribute(PASSED, name, BY_RUN));
    goal.attributes.retain(|known| known.key != key);
    goal.attributes.push(Attribute { key, value: format!("{} {tree}", evidence.id) });
    change.also_write(evidence.into_item(change));
    Ok(())
}
