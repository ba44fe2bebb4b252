//! Reading less or more than a revision's diff: one file's part of it, a whole file, or what changed since another.

use serde::Serialize;

use super::interdiff::{Changes, Difference, is_under};
use super::paging::Room;
use super::parts::{DiffPage, page};
use super::reading::{GetProposal, Proposal, proposal};
use super::room::{Cut, json_bytes};
use super::sent::{self, Part};
use super::trees;
use crate::base::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::base::{limits, text};
use crate::model::{FileChange, Kind, Revision, Spans};
use crate::replies;
use crate::service::call::Call;
use crate::store::Stored;

pub struct ReadProposal {
    pub review_id: String,
    /// None for the current one.
    pub revision: Option<u32>,
    /// A file, or for a diff also a directory.
    pub path: Option<String>,
    pub whole_file: bool,
    pub since: Option<u32>,
    pub offset: Option<u32>,
    pub max_bytes: Option<u32>,
}

const READ_ON: &str = "For the rest, repeat this call with next_offset as offset.";
const FILES_CUT: &str = "files: pass path to narrow the comparison.";

replies! {
    struct FilePage {
        content: String,
        /// For a file that is not text. Each page decodes by itself.
        encoding?: Option<&'static str>,
        /// `executable`, `link` or `submodule`. The content of the last two is what they point to.
        kind?: Option<&'static str>,
        file_bytes: usize,
        next_offset?: Option<usize>,
        content_cut?: Option<&'static str>,
    }

    struct Excerpt {
        id: String,
        status: String,
        revision: u32,
        path?: Option<String>,
        /// Only on the first page. Its text is `diff`.
        changes_since?: Option<Changes>,
        #[serde(flatten)]
        page: Option<DiffPage>,
        #[serde(flatten)]
        file: Option<FilePage>,
        next?: Option<String>,
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reading {
    All(Box<Proposal>),
    Excerpt(Box<Excerpt>),
}

/// As a diff or a tree has it.
fn plain_path(given: &str) -> Result<String> {
    let parts: Vec<_> = given.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if given.starts_with('/') || given.contains('\0') || given.len() > limits::PATH_BYTES || parts.contains(&"..") {
        let message = format!("{} is not a path in the repository.", quoted(given));
        return Err(Failure::invalid(message, "Give it from the repository's root, as affected_files does."));
    }
    Ok(parts.join("/"))
}

impl FilePage {
    fn of(mode: &str, content: &[u8], offset: usize, room: Room) -> Self {
        let rest = content.get(offset..).unwrap_or_default();
        let is_text = !content.contains(&0) && str::from_utf8(content).is_ok();
        let (text, next_offset) = if is_text {
            let page = page(content, offset, room.holds(rest));
            (page.text, page.next_offset)
        } else {
            let (Room::Diff(bytes) | Room::Reply(bytes)) = room;
            let length = rest.len().min((bytes / 4).max(1) * 3);
            (text::base64(&rest[..length]), (length < rest.len()).then_some(offset + length))
        };
        let kinds = [("100755", "executable"), ("120000", "link"), ("160000", "submodule")];
        Self {
            content: text,
            encoding: (!is_text).then_some("base64"),
            kind: kinds.into_iter().find(|(known, _)| *known == mode).map(|(_, kind)| kind),
            file_bytes: content.len(),
            next_offset,
            content_cut: next_offset.map(|_| READ_ON),
        }
    }
}

struct Reader<'a> {
    call: &'a Call,
    stored: &'a Stored,
    revision: &'a Revision,
    offset: usize,
    max_bytes: Option<u32>,
}

impl Reader<'_> {
    fn room(&self, reply: &Excerpt) -> Room {
        Room::left(self.call, self.max_bytes, json_bytes(reply))
    }

    /// Returns the bytes of `text` that it added.
    fn add_page(&self, reply: &mut Excerpt, text: &[u8], wanted: &Spans) -> Spans {
        let (mut page, shown) = DiffPage::of(text, &wanted.without(&(0..self.offset).into()), self.room(reply));
        page.diff_bytes = page.next_offset.map(|_| wanted.bytes() as u32);
        page.diff_cut = page.next_offset.map(|_| READ_ON);
        reply.page = Some(page);
        shown
    }

    async fn add_diff_of(&self, reply: &mut Excerpt, path: &str) -> Result {
        let files = self.revision.patch.iter().flat_map(|patch| &patch.files);
        let wanted: Spans =
            files.filter(|file| file.names().any(|name| is_under(name, path))).map(FileChange::span).collect();
        let Some(patch) = self.revision.patch.clone().filter(|_| !wanted.is_empty()) else {
            let message = format!("Revision {} does not change {}.", self.revision.number, quoted(path));
            return Err(Failure::new(
                NOT_FOUND,
                message,
                "affected_files lists what it does. whole_file gives any file.",
            ));
        };
        let subject = self.stored.clone();
        let shown = self.add_page(reply, &self.call.read(move |view| view.diff(&subject, &patch)).await?, &wanted);
        sent::note(self.call, self.stored, self.revision, Part::Diff(shown)).await
    }

    async fn add_file(&self, reply: &mut Excerpt, path: &str) -> Result {
        let file = trees::file(self.call, self.stored, self.revision, path).await?.ok_or_else(|| {
            let message = format!("Revision {} has no file {}.", self.revision.number, quoted(path));
            Failure::new(
                NOT_FOUND,
                message,
                "Name a file from the repository's root. For a deleted one, omit whole_file.",
            )
        })?;
        reply.file = Some(FilePage::of(&file.mode, &file.content, self.offset, self.room(reply)));
        Ok(())
    }

    async fn add_changes(&self, reply: &mut Excerpt, since: u32, path: Option<String>) -> Result {
        let earlier = self.call.peek(|view| view.revision(self.stored, Some(since)))?;
        let both = [&earlier, self.revision];
        let mut difference = Difference::find(self.call, self.stored, both, path.as_deref()).await?;
        if self.offset == 0 {
            let changes = reply.changes_since.insert(difference.outline(both));
            changes.cut = (changes.files.size() > limits::FILE_SUMMARY_BYTES).then_some(FILES_CUT);
            changes.files.cut_to(limits::FILE_SUMMARY_BYTES);
        }
        let (length, untold) = (difference.text.len(), difference.untold(self.revision));
        let span = self.add_page(reply, &difference.text, &(0..length).into()).iter().next().unwrap_or_default();
        sent::note(self.call, self.stored, self.revision, Part::Changes { since, path, untold, span, length }).await
    }
}

/// What `get_proposal` answers.
pub async fn read_proposal(call: Call, given: ReadProposal) -> Result<Reading> {
    let ReadProposal { review_id, revision, path, whole_file, since, offset, max_bytes } = given;
    let path = path.as_deref().map(plain_path).transpose()?.filter(|path| !path.is_empty());
    // Models send 0 for a number that they do not want.
    let since = since.filter(|since| *since > 0);
    if path.is_none() && since.is_none() && !whole_file {
        return Ok(Reading::All(proposal(call, GetProposal { review_id, revision, offset, max_bytes }).await?.into()));
    }
    let stored = call.find(Kind::Review, &review_id)?;
    let revision = call.peek(|view| view.revision(&stored, revision))?;
    let reader =
        Reader { call: &call, stored: &stored, revision: &revision, offset: offset.unwrap_or(0) as usize, max_bytes };
    let mut reply = Excerpt {
        id: stored.item.id.clone(),
        status: stored.item.status.clone(),
        revision: revision.number,
        path: path.clone(),
        changes_since: None,
        page: None,
        file: None,
        next: None,
    };
    match (path, whole_file, since) {
        (path, false, Some(since)) => reader.add_changes(&mut reply, since, path).await?,
        (Some(path), false, None) => reader.add_diff_of(&mut reply, &path).await?,
        (Some(path), true, None) => reader.add_file(&mut reply, &path).await?,
        _ => {
            let hint = "Pass path, and revision for the file as an earlier one left it.";
            return Err(Failure::invalid("whole_file needs path, and does not go with since.", hint));
        }
    }
    // A reply names one next step, and a cut page has named it.
    let is_cut = reply.page.iter().any(|page| page.next_offset.is_some())
        || reply.file.iter().any(|file| file.next_offset.is_some());
    if !is_cut {
        reply.next = sent::next_step(&call, &stored)?;
    }
    Ok(Reading::Excerpt(reply.into()))
}
