//! Where each check stands for a revision, and how a review's attributes keep that. The contract lists the keys.

use crate::review::Review;
use crate::types::Attribute;

/// With a check's name, the key of its definition in a context and of its state in a review.
pub const KEY: &str = "check:";
const LOG_KEY: &str = "check-log:";

pub const PENDING: &str = "pending";
pub const PASSED: &str = "passed";
pub const FLAKY: &str = "flaky";
pub const FAILED: &str = "failed";
pub const BASE_FAILED: &str = "base_failed";
pub const UNAVAILABLE: &str = "unavailable";
pub const WAIVED: &str = "waived";

/// Whose move a check is.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Checker,
    Author,
    Human,
    Nobody,
}

const TURNS: [(Turn, &str); 4] =
    [(Turn::Checker, "wanted"), (Turn::Author, "author"), (Turn::Human, "human"), (Turn::Nobody, "met")];

#[derive(Clone, PartialEq)]
pub struct State {
    pub name: String,
    pub status: String,
    pub turn: Turn,
    pub stamp: String,
    pub reruns: u32,
    pub summary: String,
}

impl State {
    pub fn pending(name: &str, stamp: &str) -> Self {
        let (name, status, stamp) = (name.into(), PENDING.into(), stamp.into());
        Self { name, status, turn: Turn::Checker, stamp, reruns: 0, summary: String::new() }
    }

    fn read(Attribute { key, value }: &Attribute) -> Option<Self> {
        let (name, mut words) = (key.strip_prefix(KEY)?, value.splitn(5, ' '));
        let (status, turn, stamp, reruns) = (words.next()?, words.next()?, words.next()?, words.next()?);
        Some(Self {
            name: name.into(),
            status: status.into(),
            turn: TURNS.iter().find(|(_, word)| *word == turn)?.0,
            stamp: stamp.into(),
            reruns: reruns.parse().ok()?,
            summary: words.next()?.into(),
        })
    }

    fn attribute(&self) -> Attribute {
        let Self { name, status, turn, stamp, reruns, summary } = self;
        let turn = TURNS.iter().find(|(known, _)| known == turn).map_or("", |(_, word)| word);
        Attribute { key: format!("{KEY}{name}"), value: format!("{status} {turn} {stamp} {reruns} {summary}") }
    }

    pub fn is_met(&self) -> bool {
        self.turn == Turn::Nobody
    }

    /// Such as `tests has failed`.
    pub fn in_words(&self) -> String {
        let how = match self.status.as_str() {
            PENDING => "has no result yet",
            PASSED => "has passed",
            FLAKY => "has passed on its second try",
            BASE_FAILED => "fails without this change too",
            UNAVAILABLE => "could not be run",
            WAIVED => "is waived",
            _ => "has failed",
        };
        format!("{} {how}", self.name)
    }
}

impl Review {
    pub(in crate::review) fn checks(&self) -> impl Iterator<Item = State> {
        self.attributes.iter().filter_map(State::read)
    }

    /// The first check that is this one's move.
    pub(in crate::review) fn check_for(&self, turn: Turn) -> Option<State> {
        self.checks().find(|state| state.turn == turn)
    }

    /// A log is kept only while its check stays as it was.
    pub(super) fn set_checks(&mut self, states: &[State]) {
        let kept: Vec<_> = self.checks().filter(|old| states.contains(old)).map(|old| old.name).collect();
        self.attributes.retain(|Attribute { key, .. }| match key.strip_prefix(LOG_KEY) {
            Some(name) => kept.iter().any(|kept| kept == name),
            None => !key.starts_with(KEY),
        });
        self.attributes.extend(states.iter().map(State::attribute));
    }

    pub(super) fn set_check(&mut self, state: &State) {
        let all: Vec<_> = self.checks().map(|old| if old.name == state.name { state.clone() } else { old }).collect();
        self.set_checks(&all);
    }

    /// With the version that the decision makes, so that a host can send the log to each reader once.
    pub(super) fn keep_log(&mut self, name: &str, log: &str) {
        self.set_attribute(&format!("{LOG_KEY}{name}"), Some(format!("{} {log}", self.version + 1)));
    }

    pub(in crate::review) fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|attribute| attribute.key == key).map(|attribute| attribute.value.as_str())
    }

    pub(in crate::review) fn set_attribute(&mut self, key: &str, value: Option<String>) {
        if self.attribute(key) != value.as_deref() {
            self.attributes.retain(|attribute| attribute.key != key);
            self.attributes.extend(value.map(|value| Attribute { key: key.into(), value }));
        }
    }
}
