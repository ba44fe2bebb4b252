//! Telling an author that its capture has files which another agent has in review, as happens in a shared checkout.

use std::collections::BTreeMap;

use crate::base::failure::{Result, quoted};
use crate::base::text::short_id;
use crate::model::Patch;
use crate::service::call::Call;
use crate::store::Stored;

const REVIEWS_NAMED: usize = 3;
const PATHS_NAMED: usize = 3;

fn note(other: &Stored, paths: &[&String]) -> String {
    let mut named = paths.iter().take(PATHS_NAMED).map(|path| quoted(path)).collect::<Vec<_>>().join(", ");
    if paths.len() > PATHS_NAMED {
        named += &format!(" and {} more", paths.len() - PATHS_NAMED);
    }
    let (id, author) = (short_id(&other.item.id), quoted(&other.review().agent_type));
    format!(
        "The open review {id} by {author} also has {named}. If you took changes that are not yours, revise with paths."
    )
}

/// One for each of the latest such reviews.
pub(super) async fn notes(call: &Call, project: i64, revised: Option<&Stored>, patch: &Patch) -> Result<Vec<String>> {
    let (paths, caller, own) = (patch.paths(), call.id().to_owned(), revised.map(|stored| stored.key));
    call.read(move |view| {
        let mut shared = BTreeMap::<i64, Vec<&String>>::new();
        for path in &paths {
            for key in view.open_reviews_of_path(project, path)?.into_iter().filter(|key| Some(*key) != own) {
                shared.entry(key).or_default().push(path);
            }
        }
        let is_callers = |stored: &Stored| stored.review().authors.iter().any(|author| author.party.id == caller);
        let mut notes = vec![];
        for (key, paths) in shared.iter().rev() {
            let Some(other) = view.readable_at(*key)?.filter(|stored| !is_callers(stored)) else { continue };
            if notes.len() == REVIEWS_NAMED {
                notes
                    .push("More open reviews have some of these files. list_reviews shows those that are open.".into());
                break;
            }
            notes.push(note(&other, paths));
        }
        Ok(notes)
    })
    .await
}
