//! A project's policy and rules, loaded and ready to decide.

use std::sync::Arc;

use super::invariants;
use crate::base::failure::{Failure, POLICY_FAILED, Result};
use crate::model::{Actor, Command, Decision, Item, Patch};
use crate::sandbox::{Components, Policy, Rule, RuleChange, Source};
use crate::store::{Input, NamedRule, RuleSet};

/// A component that does not load is kept as the reason, so that it stops only what needs it.
pub struct Deciders {
    pub policy: Result<Arc<Policy>>,
    rules: Vec<(NamedRule, Result<Rule, String>)>,
}

/// What the policy and the rules together make of one command.
pub struct Answer {
    pub outcome: Result<Decision>,
    /// What rules in monitor mode would have refused.
    pub observations: Vec<Failure>,
}

/// Finds a patch's bytes. None if they are gone.
pub type Diffs<'a> = &'a mut dyn FnMut(&Patch) -> Result<Option<Arc<Vec<u8>>>>;

/// Rules are not asked about upkeep, where a veto would leave an expired claim held for ever.
pub fn is_upkeep(actor: &Actor, command: &Command) -> bool {
    actor.is_host() || matches!(command, Command::Refresh(_) | Command::Renew(_) | Command::Abandon(_))
}

fn rule_failed(name: &str, cause: &str) -> Failure {
    let hint = format!("Tell the human, who can run `docket policy remove {name}` or `docket policy reset`.");
    Failure::new(POLICY_FAILED, format!("The rule {name} failed, and nothing was written: {cause}."), hint)
        .with("rule", name)
}

impl Deciders {
    /// `rules` are those of `rule_set` that are needed.
    pub fn load(components: &Components, source: Source, rule_set: &RuleSet, rules: &[NamedRule]) -> Result<Self> {
        let policy = match components.policy(rule_set.policy.as_deref(), source) {
            Err(failure) if !failure.is(POLICY_FAILED) => return Err(failure),
            policy => policy,
        };
        let rules = rules.iter().map(|named| Ok((named.clone(), components.rule(&named.hash, source)?)));
        Ok(Self { policy, rules: rules.collect::<Result<_>>()? })
    }

    /// Why each of the components that did not load failed.
    pub fn broken(&self) -> impl Iterator<Item = Failure> {
        let rules = self.rules.iter().filter_map(|(named, rule)| Some(rule_failed(&named.name, rule.as_ref().err()?)));
        self.policy.as_ref().err().cloned().into_iter().chain(rules)
    }

    pub fn reads_diffs(&self) -> bool {
        self.rules.iter().any(|(_, rule)| rule.as_ref().is_ok_and(Rule::reads_diffs))
    }

    /// The error is the store's. A refusal, or a failure of the policy or a rule, is in the answer.
    pub fn decide(&self, input: &Input, diffs: Diffs) -> Result<Answer> {
        let Input { context, snapshot, command } = input;
        let decided = self.policy.clone().and_then(|policy| policy.decide(context, snapshot, command));
        let (outcome, mut observations) = (decided.and_then(|decided| invariants::enforce(input, decided)), vec![]);
        let vetoable = outcome.as_ref().ok().filter(|_| !is_upkeep(&context.actor, command));
        for (named, rule) in &self.rules {
            let mut items = vetoable.into_iter().flat_map(|decision| &decision.items);
            match items.find_map(|item| veto(named, rule, input, item, diffs).transpose()).transpose()? {
                Some(veto) if named.monitor => observations.push(veto.with("monitor", true)),
                Some(veto) => return Ok(Answer { outcome: Err(veto), observations }),
                None => {}
            }
        }
        Ok(Answer { outcome, observations })
    }
}

fn veto(
    named: &NamedRule,
    rule: &Result<Rule, String>,
    input: &Input,
    item: &Item,
    diffs: Diffs,
) -> Result<Option<Failure>> {
    let name = &named.name;
    let rule = match rule {
        Ok(rule) => rule,
        Err(cause) => return Ok(Some(rule_failed(name, cause))),
    };
    let change = RuleChange {
        now: input.context.now,
        actor: input.context.actor.clone(),
        action: input.command.name().into(),
        before: input.snapshot.subject.clone().filter(|before| before.id == item.id),
        after: item.clone(),
        settings: named.settings.clone(),
    };
    Ok(match rule.check(&change, rule.reads(item).map(diffs).transpose()?.flatten()) {
        Ok(refusal) => refusal.map(|refusal| {
            let message = format!("The rule {name} refuses this: {}", refusal.message);
            Failure::refusal(&refusal.code, message, refusal.hint).with("rule", name.as_str())
        }),
        Err(cause) => Some(rule_failed(name, &cause)),
    })
}
