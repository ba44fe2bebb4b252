//! Having git write a change, without the bytes that binary files had before it.
//!
//! `--binary` writes each change forwards and backwards, so deleting a file would cost as much as adding it.

use std::collections::HashMap;

use memchr::memmem;

use super::text;
use crate::base::failure::{Failure, Result, quoted};
use crate::base::limits;
use crate::model::diff;
use crate::repo::git::Git;

/// Plumbing commands with these options ignore the user's diff settings.
pub const PATCH: [&str; 6] =
    ["--patch", "--find-renames", "--full-index", "--no-ext-diff", "--no-textconv", "--no-color"];

const BINARY: &[u8] = b"\nGIT binary patch\n";
/// A binary patch that leaves no bytes.
const EMPTIED: &[u8] = b"\nGIT binary patch\nliteral 0\nHcmV?d00001\n\n";

fn is_deletion(section: &[u8]) -> bool {
    diff::header(section, "deleted file mode ").is_some()
}

fn title(section: &[u8]) -> &[u8] {
    diff::lines(section).next().unwrap_or_default()
}

fn forwards(section: &[u8]) -> &[u8] {
    let end =
        memmem::find(section, BINARY).and_then(|start| Some(start + memmem::find(&section[start..], b"\n\n")? + 2));
    &section[..end.unwrap_or(section.len())]
}

fn is_binary(section: &[u8]) -> bool {
    !is_deletion(section) && memmem::find(section, BINARY).is_some()
}

fn is_readable(section: &[u8]) -> bool {
    !is_deletion(section) && !section.contains(&0)
}

/// `diff` starts a git command that compares `ends`.
pub async fn make<'a>(diff: impl Fn() -> Git<'a>, ends: &[&str], paths: &[String]) -> Result<Vec<u8>> {
    let run = |options: &[&str]| {
        diff().args(PATCH).args(options).args(ends).args(["--"]).args(paths).up_to(limits::CAPTURED_BYTES).run()
    };
    let outline = run(&["--binary", "--irreversible-delete"]).await?;
    let has_deletions = diff::sections(&outline).any(is_deletion);
    let deleted = if has_deletions { run(&["--diff-filter=DT"]).await? } else { vec![] };
    let deleted: HashMap<_, _> =
        diff::sections(&deleted).filter(|it| is_deletion(it)).map(|it| (title(it), it)).collect();
    // A binary need not be read, so an attribute such as `-diff` must not make one of a text file.
    let has_binaries = diff::sections(&outline).any(is_binary);
    let as_text =
        if has_binaries { run(&["--text", "--irreversible-delete"]).await.unwrap_or_default() } else { vec![] };
    let readable: HashMap<_, _> =
        diff::sections(&as_text).filter(|it| is_readable(it)).map(|it| (title(it), it)).collect();

    let (mut patch, mut largest) = (vec![], (0, &[][..]));
    for section in diff::sections(&outline) {
        let start = patch.len();
        if is_deletion(section) {
            let whole = deleted.get(title(section)).ok_or_else(|| {
                Failure::new("git_failed", "The files changed while Docket was reading them.", "Call again.")
            })?;
            match memmem::find(whole, b"\nBinary files ") {
                Some(header) => patch.extend([&whole[..header], EMPTIED].concat()),
                None => patch.extend(*whole),
            }
        } else if let Some(text) = readable.get(title(section)).filter(|_| is_binary(section)) {
            patch.extend(*text);
        } else {
            patch.extend(forwards(section));
        }
        largest = largest.max((patch.len() - start, title(section)));
    }
    if patch.len() > limits::DIFF_BYTES {
        let (bytes, title) = (limits::describe(largest.0), text(largest.1.trim_ascii_end()));
        let name = quoted(title.rsplit_once(" b/").map_or(title.as_str(), |(_, name)| name));
        let what = format_args!("The change, of which {name} takes {bytes},");
        return Err(Failure::too_large(what, limits::DIFF_BYTES, "Narrow it with paths, or split it."));
    }
    Ok(patch)
}
