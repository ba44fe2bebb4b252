//! A policy's exports.

use std::num::NonZero;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use serde::Serialize;
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, InstancePre, Lift, Lower};

use super::growth;
use super::limits::{Budget, failed, vetted};
use super::linked::{Guest, Linked, World};
use super::resident::Resident;
use super::transcript::Transcript;
use crate::base::failure::{Failure, Result};
use crate::model::bindings::WholePolicy;
use crate::model::bindings::exports::docket::policy::{findings, needs};
use crate::model::{
    Attribute, Command, Context, Custom, Decision, Inspection, Item, Lookups, Refusal, Setting, Snapshot,
};

#[allow(unsafe_code)]
mod required {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "policy",
        with: {
            "docket:policy/types": crate::model::bindings::docket::policy::types,
            "docket:policy/commands": crate::model::bindings::docket::policy::commands,
        },
    });
}

const NEEDS: &str = "docket:policy/needs@0.1.0#of";
const RESPOND: &str = "docket:policy/findings@0.1.0#respond";
const ANSWERS_KEPT: NonZero<usize> = NonZero::new(256).unwrap();

pub const POLICY_WORLD: World = World {
    name: "policy",
    exports: &["decide", "inspect-diff", "check-settings", "actions", "classify"],
    check_types,
};

fn check_types(ready: &InstancePre<Guest>, mut store: Store<Guest>) -> wasmtime::Result<()> {
    let instance = ready.instantiate(&mut store)?;
    required::Policy::new(&mut store, &instance)?;
    needs::GuestIndices::new(ready).map_or(Ok(()), |found| found.load(&mut store, &instance).map(drop))?;
    findings::GuestIndices::new(ready).map_or(Ok(()), |found| found.load(&mut store, &instance).map(drop))
}

fn refused(refusal: Refusal) -> Failure {
    vetted(refusal).map_or_else(failed, |Refusal { code, message, hint }| Failure::refusal(&code, message, hint))
}

/// What a policy can say that one of its own words means. The host acts on these, and never on the words.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// Of a refusal's code: the record exists already.
    Duplicate,
    /// Of a refusal's code: this caller would be refused for any record.
    AboutCaller,
    /// Of a task's update: its work is to be committed first.
    Delivers,
    /// Of a role: it may start and stop the runner's reviewers.
    Manager,
    /// Of an event: a review was decided.
    Verdict,
    /// Of an event: a claim was given back.
    Release,
    /// Of a status: the record waits for a worker or a reviewer.
    Queued,
    /// Of a status: someone is at work on the record.
    Held,
    /// Of a status: the record waits for an answer.
    Asking,
}

impl Meaning {
    /// The topic for `classify`, and the answer that has this meaning.
    fn spelling(self) -> (&'static str, &'static str) {
        match self {
            Self::Duplicate => ("refusal", "duplicate"),
            Self::AboutCaller => ("refusal", "caller"),
            Self::Delivers => ("update", "delivers"),
            Self::Manager => ("role", "manager"),
            Self::Verdict => ("event", "verdict"),
            Self::Release => ("event", "release"),
            Self::Queued => ("stage", "queued"),
            Self::Held => ("stage", "held"),
            Self::Asking => ("stage", "asking"),
        }
    }
}

/// An export or a topic, the settings, and the word that is asked about.
type Question<'a> = (&'a str, &'a [Attribute], &'a str);
/// None if the policy failed.
type Answers = Option<Arc<[String]>>;

fn key(question: Question) -> Vec<u8> {
    postcard::to_stdvec(&question).expect("lists know their length")
}

/// A compiled and linked policy: the whole state machine, built in or the user's.
pub struct Policy {
    linked: Linked,
    origin: Origin,
    transcript: Option<Arc<Transcript>>,
    /// Equal arguments give equal results, so each is asked once.
    answers: Mutex<LruCache<Vec<u8>, Answers>>,
}

enum Origin {
    BuiltIn(Box<Resident>),
    /// With the built-in policy, which answers where this one has no answer.
    User(Arc<Policy>),
}

impl Policy {
    pub(super) fn new(linked: Linked, built_in: Option<Arc<Self>>, transcript: Option<Arc<Transcript>>) -> Arc<Self> {
        let origin = built_in.map_or_else(|| Origin::BuiltIn(Box::default()), Origin::User);
        Arc::new(Self { linked, origin, transcript, answers: Mutex::new(LruCache::new(ANSWERS_KEPT)) })
    }

    pub fn hash(&self) -> &str {
        &self.linked.hash
    }

    /// The policy that answers for an optional export.
    fn exporting(&self, export: &str) -> &Self {
        match &self.origin {
            Origin::User(built_in) if self.linked.export(export).is_none() => built_in,
            _ => self,
        }
    }

    /// Calls the built-in policy's resident instance if that is free, and else a fresh one.
    fn call_often<Arguments, T>(
        &self,
        (export, budget, arguments): (&str, Budget, Arguments),
        in_resident: impl FnOnce(&WholePolicy, &mut Store<Guest>) -> wasmtime::Result<T>,
    ) -> Result<T>
    where
        Arguments: ComponentNamedList + Lower,
        (T,): ComponentNamedList + Lift,
    {
        let result = match &self.origin {
            Origin::BuiltIn(resident) => resident.call(&self.linked, budget, in_resident),
            Origin::User(_) => None,
        };
        result.unwrap_or_else(|| self.linked.call(Guest::default(), export, budget, arguments)).map_err(failed)
    }

    fn call<Arguments, T>(&self, export: &str, budget: Budget, arguments: Arguments) -> Result<T>
    where
        Arguments: ComponentNamedList + Lower + Serialize + Copy,
        T: Serialize,
        (T,): ComponentNamedList + Lift,
    {
        let result = self.linked.call(Guest::default(), export, budget, arguments).map_err(failed)?;
        Ok(self.noted(export, arguments, result))
    }

    fn noted<T: Serialize>(&self, export: &str, arguments: impl Serialize, result: T) -> T {
        self.transcript.iter().for_each(|transcript| transcript.note(export, &arguments, &result));
        result
    }

    fn remembered(&self, question: Question, ask: impl FnOnce() -> Result<Vec<String>>) -> Answers {
        let known = self.answers.lock().get(&key(question)).cloned();
        known.unwrap_or_else(|| {
            let answers = ask().ok().map(Arc::from);
            self.answers.lock().put(key(question), answers.clone());
            answers
        })
    }

    /// What `actions` would return, if it has been asked before.
    pub fn remembered_actions(&self, settings: &[Attribute], role: &str) -> Option<Answers> {
        self.answers.lock().get(&key(("actions", settings, role))).cloned()
    }

    pub fn needs(&self, settings: &[Attribute], command: &Command, has_subject: bool) -> Result<Lookups> {
        let entries = command.patch().map_or(0, |patch| patch.files.len()) + growth::imported_items(command)?;
        let arguments = (settings, command, has_subject);
        let budget = Budget::of(&arguments).with_entries(entries);
        self.exporting(NEEDS).call_often((NEEDS, budget, arguments), |policy, store| {
            policy.docket_policy_needs().call_of(store, settings, command, has_subject)
        })
    }

    pub fn decide(&self, context: &Context, snapshot: &Snapshot, command: &Command) -> Result<Decision> {
        growth::check_related(snapshot, command)?;
        let files = || snapshot.subject.iter().flat_map(Item::patches).chain(command.patch()).flat_map(|it| &it.files);
        let listed = snapshot.subject.as_ref().map_or(0, growth::listed_in) + growth::imported_items(command)?;
        let arguments = (context, snapshot, command);
        let paths = || files().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let mut budget = Budget::of(&arguments)
            .with_entries(snapshot.related.len() + files().count() + listed)
            .with_settings(&context.settings, paths());
        if context.checks().next().is_some() {
            budget = budget.with_settings(&context.attributes, paths());
        }
        let decided = self.call_often(("decide", budget, arguments), |policy, store| {
            policy.call_decide(store, context, snapshot, command)
        });
        let decision = self.noted("decide", arguments, decided?).map_err(refused)?;
        growth::check_written(snapshot, command, &decision).map(|()| decision)
    }

    /// The command that should follow from something that the host has found. The contract lists the findings.
    pub fn respond(&self, settings: &[Attribute], finding: &Custom) -> Result<Option<Command>> {
        let budget = Budget::of(&(settings, finding)).with_entries(finding.arguments.len());
        self.exporting(RESPOND).linked.call(Guest::default(), RESPOND, budget, (settings, finding)).map_err(failed)
    }

    pub fn inspect_diff(&self, diff: &[u8], lenient: bool) -> Result<Inspection> {
        let budget = Budget::for_bytes(diff.len());
        self.call::<_, Result<_, Refusal>>("inspect-diff", budget, (diff, lenient))?.map_err(refused)
    }

    pub fn check_settings(&self, settings: &[Attribute]) -> Result<Vec<Setting>> {
        let budget = Budget::of(&settings).with_settings(settings, []);
        self.call::<_, Result<_, Refusal>>("check-settings", budget, (settings,))?.map_err(refused)
    }

    /// The commands that a role may send, or none if the policy fails to say.
    pub fn actions(&self, settings: &[Attribute], role: &str) -> Answers {
        self.remembered(("actions", settings, role), || {
            self.call("actions", Budget::of(&settings).with_settings(settings, []), (settings, role))
        })
    }

    pub fn classify(&self, settings: &[Attribute], topic: &str, values: &[String]) -> Result<Vec<String>> {
        let budget = Budget::of(&(settings, values)).with_entries(values.len()).with_settings(settings, values);
        let answers: Vec<String> = self.call("classify", budget, (settings, topic, values))?;
        if answers.len() == values.len() { Ok(answers) } else { Err(failed("it gave the wrong number of answers")) }
    }

    /// Like `classify`. The built-in policy answers for the values that a user's policy does not know.
    pub fn classify_or_default(&self, settings: &[Attribute], topic: &str, values: &[String]) -> Result<Vec<String>> {
        let answers = self.classify(settings, topic, values)?;
        let Origin::User(built_in) = &self.origin else { return Ok(answers) };
        let choose =
            |((answer, default), value): ((String, String), &String)| if answer == *value { default } else { answer };
        Ok(answers.into_iter().zip(built_in.classify(&[], topic, values)?).zip(values).map(choose).collect())
    }

    /// Where a user's policy fails or does not know the word, the built-in one answers.
    pub fn means(&self, settings: &[Attribute], word: &str, meaning: Meaning) -> bool {
        let (topic, wanted) = meaning.spelling();
        let answers = self.remembered((topic, settings, word), || self.classify(settings, topic, &[word.into()]));
        match (answers.as_ref().map(|answers| &answers[0]).filter(|answer| *answer != word), &self.origin) {
            (Some(answer), _) => answer == wanted,
            (None, Origin::User(built_in)) => built_in.means(&[], word, meaning),
            (None, Origin::BuiltIn(_)) => false,
        }
    }
}
