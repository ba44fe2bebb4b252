//! A project's checks, and the keys, findings and commands by which the host and the policy speak of them.

use serde::{Deserialize, Serialize};

use super::{Attribute, Awaited, Command, Context, Custom, Item};
use crate::base::{digest, limits};
use crate::replies;

/// A review awaits this while a result is wanted of it.
pub const THE_CHECKER: &str = "role:checker";
/// With a check's name, the key of its definition in a context and of its state in a review.
const KEY: &str = "check:";
/// With a check's name, the key of the part of its log that matters.
const LOG_KEY: &str = "check-log:";

/// A command that the human has set, which must pass on each revision that it applies to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Patterns as in the settings. With none, it applies to every diff.
    pub paths: Vec<String>,
    pub timeout_seconds: u32,
    pub network: bool,
    /// Directories that it may write besides its own.
    pub write: Vec<String>,
    pub sandboxed: bool,
    /// Variables of the shell that set it, so that a result does not depend on which process runs it.
    pub environment: Vec<(String, String)>,
}

fn attribute(key: &str, value: impl Into<String>) -> Attribute {
    Attribute { key: key.into(), value: value.into() }
}

impl Check {
    /// Confined, for every revision, and with the default timeout.
    pub fn usual(name: &str, command: Vec<String>) -> Self {
        let (paths, write, environment, timeout_seconds) = (vec![], vec![], vec![], limits::CHECK_SECONDS);
        Self { name: name.into(), command, paths, timeout_seconds, network: false, write, sandboxed: true, environment }
    }

    /// A digest of all that can affect its result on a given tree.
    pub fn stamp(&self) -> String {
        let Self { command, timeout_seconds, network, write, sandboxed, environment, name: _, paths: _ } = self;
        digest::short(serde_json::json!([command, timeout_seconds, network, write, sandboxed, environment]).to_string())
    }

    /// What a decision about a review is told of it.
    pub fn attribute(&self) -> Attribute {
        attribute(&format!("{KEY}{}", self.name), format!("{} {}", self.stamp(), self.paths.join(",")))
    }
}

impl Context {
    /// The definitions that it has.
    pub fn checks(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.key.starts_with(KEY))
    }
}

replies! {
    /// Where one check stands for a review's current revision.
    #[derive(Clone, Debug, PartialEq)]
    struct CheckState {
        name: String,
        status: String,
        summary: String,
        #[serde(skip)]
        stamp: String,
        /// The policy waits for the host to report a result.
        #[serde(skip)]
        is_wanted: bool,
        /// It no longer holds the revision back.
        #[serde(skip)]
        is_met: bool,
        /// Not 0 if the human has asked for it to be run again. A remembered result will then not do.
        #[serde(skip)]
        reruns: u32,
    }

    /// The part of a check's log that matters. It is kept while that check holds the revision back.
    #[derive(Clone)]
    struct CheckLog {
        name: String,
        log: String,
        /// The version of the review that it came with.
        #[serde(skip)]
        version: u32,
    }
}

impl CheckState {
    /// From `STATUS TURN STAMP RERUNS SUMMARY`.
    fn read(Attribute { key, value }: &Attribute) -> Option<Self> {
        let (name, mut words) = (key.strip_prefix(KEY)?, value.splitn(5, ' '));
        let (status, turn, stamp, reruns) = (words.next()?, words.next()?, words.next()?, words.next()?);
        Some(Self {
            name: name.into(),
            status: status.into(),
            summary: words.next().unwrap_or_default().into(),
            stamp: stamp.into(),
            is_wanted: turn == "wanted",
            is_met: turn == "met",
            reruns: reruns.parse().ok()?,
        })
    }
}

impl Item {
    /// The checks that apply to a review's current revision.
    pub fn checks(&self) -> Vec<CheckState> {
        let is_open = !self.standing.closed;
        let states = self.attributes.iter().filter_map(CheckState::read);
        states.map(|state| CheckState { is_wanted: state.is_wanted && is_open, ..state }).collect()
    }

    pub fn check_logs(&self) -> impl Iterator<Item = CheckLog> {
        self.attributes.iter().filter_map(|Attribute { key, value }| {
            let (name, (version, log)) = (key.strip_prefix(LOG_KEY)?, value.split_once(' ')?);
            Some(CheckLog { name: name.into(), log: log.into(), version: version.parse().ok()? })
        })
    }

    /// Its checks are all that a review waits for, and some have no result yet.
    pub fn is_being_checked(&self) -> bool {
        let is_checker = |awaited: &Awaited| awaited.who == THE_CHECKER;
        self.awaits(THE_CHECKER) && !self.standing.ready && self.standing.awaits.iter().all(is_checker)
    }
}

/// What came of running a check on a revision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    /// It failed, then passed.
    Flaky,
    Failed,
    /// It failed, and fails without the change too.
    BaseFailed,
    /// It could not be run.
    Unavailable,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Flaky => "flaky",
            Self::Failed => "failed",
            Self::BaseFailed => "base_failed",
            Self::Unavailable => "unavailable",
        }
    }
}

/// Who can make a check that is `Unavailable` run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cure {
    /// The revision is at fault: its patch gives no tree, or it has no repository.
    Author,
    /// The machine or the definition is: no sandbox, no such program, a failed set-up.
    Human,
}

/// A result, for the policy.
#[derive(Clone, Debug)]
pub struct Checked {
    pub revision: u32,
    pub name: String,
    pub stamp: String,
    pub outcome: Outcome,
    /// One line.
    pub summary: String,
    /// The part of the log that matters. The policy keeps its first 4,000 bytes.
    pub log: String,
    /// For `Unavailable`. With none, the human.
    pub cure: Option<Cure>,
}

impl Checked {
    pub fn finding(&self) -> Custom {
        let mut arguments = vec![
            attribute("revision", self.revision.to_string()),
            attribute("name", &self.name),
            attribute("stamp", &self.stamp),
            attribute("outcome", self.outcome.name()),
            attribute("summary", &self.summary),
            attribute("log", &self.log),
        ];
        arguments.extend((self.cure == Some(Cure::Author)).then(|| attribute("cure", "author")));
        Custom { name: "checked".into(), arguments }
    }
}

/// The human lets the current revision do without a check. `revision` is the one that they looked at, if they say.
pub fn waive(name: &str, reason: &str, revision: Option<u32>) -> Command {
    let mut arguments = vec![attribute("name", name), attribute("reason", reason)];
    arguments.extend(revision.map(|number| attribute("revision", number.to_string())));
    Command::Custom(Custom { name: "waive-check".into(), arguments })
}

/// The human has a check run again on the current revision.
pub fn rerun(name: &str) -> Command {
    Command::Custom(Custom { name: "rerun-check".into(), arguments: vec![attribute("name", name)] })
}
