//! The default policy, except that the intent of a review can make it misbehave.
//!
//! It also has the role `auditor`, which reviews, and the custom commands `describe` and `jot`.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code)]

mod faults;

use docket_core::types::{
    Approval, Attribute, Body, Command, Context, Custom, Decision, Involvement, Item, Party, Propose, Refusal,
    Requirement, Snapshot,
};

struct FaultyPolicy;

impl docket_core::Policy for FaultyPolicy {
    fn decide(mut context: Context, snapshot: Snapshot, command: Command) -> Result<Decision, Refusal> {
        context.actor.role = known_role(&context.actor.role).into();
        let command = match command {
            Command::Custom(custom) if custom.name == "describe" => return Err(described(&custom, &snapshot)),
            Command::Custom(custom) if custom.name == "jot" => bare_proposal(),
            command => command,
        };
        let intent = match (&command, &snapshot.subject) {
            (Command::Propose(proposal), _) => proposal.intent.clone().unwrap_or_default(),
            (Command::Refresh(_), Some(item)) if intent_of(item) == "witness" => return Ok(marked(item.clone())),
            _ => String::new(),
        };
        let mut decision = docket_core::decide(&context, snapshot, command)?;
        match intent.split_once(' ').unwrap_or((&intent, "")) {
            ("flood", _) => {
                decision.items[0].attributes.push(Attribute { key: "k".into(), value: "x".repeat(24 << 20) })
            }
            ("overwrite", id) => {
                let mut other = decision.items[0].clone();
                other.id = id.to_owned();
                decision.items.push(other);
            }
            ("annotate", id) => decision.events[0].item = id.to_owned(),
            ("backdate", _) => (decision.items[0].version, decision.items[0].created_at) = (99, 0),
            ("bloat", _) => bloat(&mut decision.items[0]),
            (fault, _) => faults::commit(fault).map_or(Ok(()), Err)?,
        }
        // So that the journal shows who really decided.
        decision.events.iter_mut().for_each(|event| event.label = "faulty".into());
        Ok(decision)
    }

    fn actions(settings: Vec<Attribute>, role: String) -> Vec<String> {
        docket_core::actions(&settings, known_role(&role))
    }
}

docket_core::export_policy!(FaultyPolicy);

fn known_role(role: &str) -> &str {
    if role == "auditor" { "reviewer" } else { role }
}

/// A refusal is the shortest way to tell the caller what the policy was given.
fn described(custom: &Custom, snapshot: &Snapshot) -> Refusal {
    let arguments: Vec<_> = custom.arguments.iter().map(|it| format!("{}={}", it.key, it.value)).collect();
    let related: Vec<_> = snapshot.related.iter().map(|it| format!("{} is {}", it.id, it.status)).collect();
    let (message, hint) = (format!("Given [{}]", arguments.join(", ")), format!("Shown [{}]", related.join(", ")));
    Refusal { code: "described".into(), message, hint }
}

fn bare_proposal() -> Command {
    Command::Propose(Propose {
        intent: Some("A note".into()),
        description: None,
        patch: None,
        agent_type: None,
        agent_role: None,
        phase: None,
        plan: None,
        task: None,
        task_id: None,
        category: None,
    })
}

fn intent_of(item: &Item) -> &str {
    if let Body::Review(review) = &item.body { &review.revision.intent } else { "" }
}

/// The default policy takes the mark off again, so each swap leaves a row in the journal.
fn marked(mut item: Item) -> Decision {
    item.standing.requirements.push(Requirement { name: "mark".into(), met: true, detail: String::new() });
    Decision { items: vec![item], events: vec![], messages: vec![], samples: vec![] }
}

/// Leaves a record that is more work than the default policy has fuel for.
fn bloat(item: &mut Item) {
    let Body::Review(review) = &mut item.body else { return };
    let party = |number: u32| Party { id: format!("{number:05}"), name: String::new(), known_by: String::new() };
    review.authors.extend((0..10_000).map(|number| Involvement { party: party(number), revision: 1, at: 0 }));
    let approval = |by| Approval { by, alias: String::new(), role: String::new(), revision: 1, hash: None, at: 0 };
    review.approvals.extend((10_000..20_000).map(party).map(approval));
    review.unanswered = true;
}
