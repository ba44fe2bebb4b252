//! What the commit gate must know of init: the files that it wrote, and the history from before it.

use std::path::Path;

use docket_engine::base::failure::Result;
use docket_engine::repo::{DELETED, Git};

use super::{Plan, Site};

/// The id that this text would have if it were committed at `path`.
async fn blob_id(root: &Path, path: &str, text: &str) -> Result<String> {
    Git::at(root).args(["hash-object", "--stdin", "--path", path]).input(text.as_bytes()).text().await
}

/// The path and blob id of each file that needs no review. One that holds uncommitted edits does, or
/// running init would get any edit past the gate.
pub async fn generated_blobs(site: &Site, plan: &mut Plan) -> Result<Vec<(String, String)>> {
    let mut blobs = vec![];
    for file in plan.files.iter_mut().filter(|_| site.place.repository.is_some()) {
        let inside = file.path.strip_prefix(&site.root).ok().filter(|inside| !inside.starts_with(".git"));
        let Some(inside) = inside else { continue };
        let path = inside.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let lookup = Git::at(&site.root).args(["rev-parse", "--verify", "--quiet", &format!("HEAD:{path}")]);
        let committed = lookup.also_accepting(1).text().await?;
        let Some(record) = &mut file.record else {
            // Init has only taken its own part out.
            if let Some(old) = file.old.as_ref().filter(|_| file.old != file.new)
                && blob_id(&site.root, &path, old).await? == committed
            {
                let id = match &file.new {
                    Some(new) => blob_id(&site.root, &path, new).await?,
                    None => format!("{DELETED}{committed}"),
                };
                blobs.push((path, id));
            }
            continue;
        };
        if !record.is_generated {
            record.is_generated = match &file.old {
                Some(old) => blob_id(&site.root, &path, old).await? == committed,
                None => committed.is_empty(),
            };
            if !record.is_generated && file.old != file.new {
                plan.warnings
                    .push(format!("{path} also has uncommitted changes of yours, so committing it needs a review."));
            }
        }
        if record.is_generated {
            blobs.push((path.clone(), blob_id(&site.root, &path, &record.after).await?));
        }
    }
    Ok(blobs)
}

/// The commits that refs and worktrees point to. None outside a repository.
pub async fn branch_tips(site: &Site) -> Result<Option<Vec<String>>> {
    if site.place.repository.is_none() {
        return Ok(None);
    }
    let tips = Git::at(&site.root).args(["rev-list", "--no-walk", "--exclude=refs/stash", "--all"]).text().await?;
    Ok(Some(tips.lines().map(String::from).collect()))
}
