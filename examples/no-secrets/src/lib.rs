//! Refuses a change that adds a private key or a token. `--with skip=DIR,FILE` leaves some paths alone.

mod shapes;

wit_bindgen::generate!({ path: "../../wit", world: "rule" });

use docket::policy::diff::added_line;
use docket::policy::types::{Body, Review};

const PLACES_SHOWN: usize = 5;

fn review(item: &Item) -> Option<&Review> {
    if let Body::Review(review) = &item.body { Some(review) } else { None }
}

/// A new revision, or an approval of one from before this rule. All else stays open, so that a
/// review with a secret in it can still be rejected, revised or withdrawn.
fn moves_forward(before: Option<&Review>, after: &Review) -> bool {
    before.is_none_or(|before| {
        after.revision.number != before.revision.number || after.approvals.len() > before.approvals.len()
    })
}

fn is_skipped(settings: &[Attribute], path: &str) -> bool {
    let skipped = settings.iter().filter(|setting| setting.key == "skip").flat_map(|setting| setting.value.split(','));
    skipped
        .filter_map(|skipped| path.strip_prefix(skipped.trim().trim_end_matches('/')))
        .any(|rest| rest.is_empty() || rest.starts_with('/'))
}

struct NoSecrets;

impl Guest for NoSecrets {
    fn check(change: Change) -> Option<Refusal> {
        review(&change.after).filter(|after| moves_forward(change.before.as_ref().and_then(review), after))?;
        let lines = (0..).map_while(added_line).filter(|line| !is_skipped(&change.settings, &line.path));
        // A refusal is logged and shown, so it says where the secret is and never what it is.
        let places = lines.filter_map(|line| {
            Some(format!("{}:{} looks like {}", line.path, line.number, shapes::secret_in(&line.text)?))
        });
        let places: Vec<_> = places.take(PLACES_SHOWN).collect();
        (!places.is_empty()).then(|| Refusal {
            code: "secret_found".into(),
            message: format!("{}.", places.join("; ")),
            hint:
                "Take it out of the change and read it from the environment. If it is real, have the human replace it."
                    .into(),
        })
    }
}

export!(NoSecrets);
