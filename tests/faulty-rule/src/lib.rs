//! A rule that does as a review's intent says, on the action that its setting `on` names (default: `propose`).
//!
//! With the setting `always`, it commits that fault on every change to any kind of record.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code)]

#[path = "../../faulty-policy/src/faults.rs"]
mod faults;

wit_bindgen::generate!({ path: "../../wit", world: "rule" });

use docket::policy::diff::added_line;
use docket::policy::types::Body;

struct FaultyRule;

impl Guest for FaultyRule {
    fn check(change: Change) -> Option<Refusal> {
        if let Some(always) = change.settings.iter().find(|setting| setting.key == "always") {
            return faults::commit(&always.value);
        }
        let on = change.settings.iter().find(|setting| setting.key == "on").map_or("propose", |on| &on.value);
        let Body::Review(review) = &change.after.body else { return None };
        let refusal = |message| Some(Refusal { code: "vetoed".into(), message, hint: "Try another intent.".into() });
        let lines = || (0..).map_while(added_line);
        match review.revision.intent.as_str() {
            _ if on != change.action && on != "any" => None,
            "veto" => {
                let before = change.before.as_ref().map_or("nothing", |item| &item.status);
                refusal(format!("{} by {}, {before} to {}", change.action, change.actor.alias, change.after.status))
            }
            "quote" => refusal(lines().map(|line| format!("[{}:{}:{}]", line.path, line.number, line.text)).collect()),
            "count" => refusal(format!("{} lines, and {} again", lines().count(), lines().take(100).count())),
            "reread" => faults::forever(|| lines().count()),
            "stall" => {
                let last = lines().last();
                faults::forever(|| &last)
            }
            fault => faults::commit(fault),
        }
    }
}

export!(FaultyRule);
