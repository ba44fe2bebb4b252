//! One review. The diff and the forms stay on the revision that the page was opened with.

use axum::Json;
use axum::extract::Path;
use maud::{Markup, html};

use super::Page;
use crate::dashboard::colours::{self, Runs};
use crate::dashboard::comparison::Diff;
use crate::dashboard::diff::{self, Look, Paged, STRETCH_ROWS};
use crate::dashboard::layout::{Problem, REVIEWS};
use crate::dashboard::markdown::markdown;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{self, action, badge, moment, path_to, requirements};
use crate::failure::{Failure, NOT_FOUND, Result};
use crate::limits;
use crate::policy::types::{Patch, Revision};
use crate::store::{Kind, Stored, View};
use crate::text::{inert, short_id};
use crate::tools::find;
use crate::tools::reviews::interdiff;
use crate::tools::reviews::present::{diff_of, review};

const FILES_LISTED: usize = 500;
const CUT_SHORT: &str = "This comparison is cut short. The whole diff is below.";

pub fn verdict_form(visit: &Visit, stored: &Stored, revision: u32) -> Markup {
    let fields = html! {
        textarea name="reason" rows="3" aria-label="Your comment or reason" placeholder="A comment, or what should change" {}
        div.buttons {
            button.primary name="verdict" value="approved" { "Approve revision " (revision) }
            button.danger name="verdict" value="changes_requested" { "Request changes" }
            button name="verdict" value="comment" data-default { "Comment" }
        }
    };
    let id = &stored.item.id;
    action(
        visit,
        &format!("verdict-{id}"),
        "submit_verdict",
        &[("review_id", id), ("revision", &revision.to_string())],
        fields,
    )
}

fn revision(view: &View, stored: &Stored, number: Option<u32>) -> Result<Revision> {
    let current = &review(stored).revision;
    let Some(number) = number.filter(|number| *number != current.number) else { return Ok(current.clone()) };
    view.old_revision(stored, number)?
        .ok_or_else(|| Failure::new(NOT_FOUND, format!("Revision {number} not found."), "Open the review's latest."))
}

fn diff_in(view: &View, stored: &Stored, patch: Option<&Patch>) -> Result<Diff> {
    let Some(patch) = patch else { return Ok(Diff::default()) };
    Ok(Diff { text: diff_of(view, stored, patch)?, files: patch.files.clone() })
}

fn comparison(view: &View, stored: &Stored, earlier: &Revision, later: &Revision) -> Result<Option<Diff>> {
    Ok(diff_in(view, stored, later.patch.as_ref())?.since(&diff_in(view, stored, earlier.patch.as_ref())?))
}

/// How to show a revision's own diff, or the other one that `which` names to `colours`.
pub fn look(visit: &Visit, stored: &Stored, revision: u32, which: Option<(&str, &str)>) -> Look {
    let (path, number) = (path_to("reviews", &stored.item.id) + "/colours", revision.to_string());
    let query: Vec<_> = [("revision", number.as_str())].into_iter().chain(which).collect();
    Look { is_split: visit.query("view") == Some("split"), colours: visit.href(&path, &query), is_main: false }
}

struct Shown<'a> {
    visit: &'a Visit,
    view: &'a View<'a>,
    stored: &'a Stored,
    revision: Revision,
}

impl Shown<'_> {
    fn look(&self, which: Option<(&str, &str)>) -> Look {
        Look { is_main: which.is_none(), ..look(self.visit, self.stored, self.revision.number, which) }
    }

    /// A link to this review as it is shown, but for `changes`.
    fn href(&self, changes: &[(&str, &str)]) -> String {
        let number = self.revision.number.to_string();
        let kept = [("revision", number.as_str()), ("view", self.visit.query("view").unwrap_or(""))];
        let query: Vec<_> = kept
            .into_iter()
            .filter(|(name, _)| !changes.iter().any(|(changed, _)| changed == name))
            .chain(changes.iter().copied())
            .collect();
        self.visit.href(&path_to("reviews", &self.stored.item.id), &query)
    }

    fn heading(&self) -> Result<Markup> {
        let (item, body) = (&self.stored.item, review(self.stored));
        let latest = body.revision.number;
        let task = body.task_id.as_ref().map(|id| self.view.item(id)).transpose()?.flatten();
        Ok(html! {
            h1 { (inert(&self.revision.intent)) }
            p.meta {
                (badge(&item.status)) code { (short_id(&item.id)) } span { "by " (inert(&body.agent_type)) }
                @if let Some(claim) = &item.claim { span { "held by " (inert(&claim.holder.name)) } }
                @if let Some(project) = self.view.project_label(self.stored)? { span { (inert(&project)) } }
                @if let Some(task) = task { span { "for " a href=(widgets::href(self.visit, self.view, &task)?) { (widgets::title_of(&task)) } } }
                span { "opened " (moment(item.created_at)) }
            }
            @if latest != self.revision.number {
                p.banner role="status" {
                    "You are reading revision " (self.revision.number) ", and the latest is " (latest) ". "
                    a href=(self.href(&[("revision", &latest.to_string()), ("since", &self.revision.number.to_string())])) { "See what changed" }
                }
            }
        })
    }

    fn toolbar(&self) -> Markup {
        let (shown, latest) = (self.revision.number, review(self.stored).revision.number);
        let (since, is_split) = (self.visit.query("since").unwrap_or(""), self.look(None).is_split);
        html! {
            div.toolbar {
                nav.tabs aria-label="Revision" {
                    @for number in (latest.saturating_sub(20)..latest).map(|index| index + 1) {
                        a href=(self.href(&[("revision", &number.to_string())])) aria-current=[(number == shown && since.is_empty()).then_some("page")] { "Revision " (number) }
                    }
                    @if shown > 1 { a href=(self.href(&[("since", &(shown - 1).to_string())])) aria-current=[(!since.is_empty()).then_some("page")] { "Changes since " (shown - 1) } }
                }
                nav.tabs aria-label="Layout" {
                    a href=(self.href(&[("view", ""), ("since", since)])) aria-current=[(!is_split).then_some("page")] { "Unified" }
                    a href=(self.href(&[("view", "split"), ("since", since)])) aria-current=[is_split.then_some("page")] { "Side by side" }
                }
            }
        }
    }

    fn compare_diffs(&self, earlier: &Revision) -> Result<Markup> {
        let changes = interdiff::between(self.view, self.stored, earlier, &self.revision, limits::TEXT_BYTES)?;
        let files = changes["files"].as_array().map_or(&[][..], Vec::as_slice);
        Ok(html! {
            @if files.is_empty() { p { "The diff makes the same changes." } }
            ul { @for file in files { li { code { (inert(file["path"].as_str().unwrap_or(""))) } " " (file["change"].as_str().unwrap_or("")) } } }
            @if let Some(text) = changes["interdiff"].as_str() { p.muted { "The first mark on a line is the change between revisions; the second is the diff's own." } (diff::interdiff(text)) }
            @if changes.get("cut").is_some() { p.muted { (CUT_SHORT) } }
        })
    }

    fn changes_since(&self, number: u32) -> Result<Markup> {
        let (earlier, later) = (revision(self.view, self.stored, Some(number))?, &self.revision);
        Ok(html! {
            section #comparison {
                h2 { "Changes from revision " (number) " to " (later.number) }
                @if earlier.intent != later.intent { p { "The intent was: " (inert(&earlier.intent)) } }
                @if earlier.description != later.description {
                    details { summary { "The description changed. It was:" } blockquote { (markdown(earlier.description.as_deref().unwrap_or(""))) } }
                }
                @match comparison(self.view, self.stored, &earlier, later)? {
                    Some(Diff { files, .. }) if files.is_empty() => { p { "The diff is the same." } }
                    Some(Diff { text, files }) => {
                        @let paged = Paged::new(&text, &files);
                        (paged.render(1, &self.look(Some(("since", &number.to_string())))))
                        @if paged.pages() > 1 { p.muted { (CUT_SHORT) } }
                    }
                    None => { (self.compare_diffs(&earlier)?) }
                }
            }
            h2 { "All of revision " (later.number) }
        })
    }

    fn files(&self, patch: &Patch) -> Result<Markup> {
        let diff = diff_of(self.view, self.stored, patch)?;
        let paged = Paged::new(&diff, &patch.files);
        let page = (self.visit.number("page").unwrap_or(1) as usize).clamp(1, paged.pages());
        let page_href = |page: usize| self.href(&[("page", &page.to_string())]);
        let pages = html! {
            @if paged.pages() > 1 {
                p.banner { "This diff has " (paged.pages()) " pages: "
                    @for number in 1..=paged.pages() { a href=(page_href(number)) aria-current=[(number == page).then_some("page")] { (number) } " " }
                }
            }
        };
        Ok(html! {
            details.card.file-list open[(2..=30).contains(&patch.files.len())] {
                summary { (diff::totals(&patch.files)) }
                ul.files { @for (index, file) in patch.files.iter().enumerate().take(FILES_LISTED) {
                    @let there = if paged.page_of(index) == page { String::new() } else { page_href(paged.page_of(index)) };
                    li { a href=(format!("{there}#file-{index}")) { (inert(&file.path)) } (diff::counts(file)) }
                } }
                @if patch.files.len() > FILES_LISTED { p.muted { "The first " (FILES_LISTED) " are listed. All are in the diff." } }
            }
            (pages) (paged.render(page, &self.look(None))) (pages)
        })
    }

    fn changes(&self) -> Result<Markup> {
        let (id, number) = (&self.stored.item.id, self.revision.number.to_string());
        let counter = review(self.stored)
            .counter_patch
            .as_ref()
            .filter(|_| review(self.stored).revision.number == self.revision.number);
        let comment = html! {
            label { "Line " input name="line" type="number" min="1"; }
            textarea name="body" rows="2" required aria-label="Your comment on this line" {}
            div.buttons { button.primary data-default { "Add comment" } button type="button" data-dismiss { "Cancel" } }
        };
        Ok(html! {
            @if let Some(description) = &self.revision.description { div.card { (markdown(description)) } }
            (self.toolbar())
            @if let Some(since) = self.visit.number("since") { (self.changes_since(since)?) }
            @match &self.revision.patch { Some(patch) => { (self.files(patch)?) } None => { p.muted { "This revision has no diff." } } }
            @if let Some(counter) = counter {
                h2 { "Counter-patch from " (inert(&counter.by.name)) }
                (Paged::new(&diff_of(self.view, self.stored, &counter.patch)?, &counter.patch.files).render(1, &self.look(Some(("counter", "1")))))
            }
            @if self.visit.is_human() && !self.stored.item.standing.closed {
                template #line-comment { (action(self.visit, "", "submit_verdict", &[("review_id", id), ("revision", &number), ("verdict", "comment"), ("path", "")], comment)) }
            }
        })
    }

    fn render(&self) -> Result<Markup> {
        let (item, body) = (&self.stored.item, review(self.stored));
        Ok(html! {
            div #heading data-live data-revision=(self.revision.number) { (self.heading()?) }
            div.columns {
                div.wide {
                    // A live update leaves the diff alone, so it need not be built for one.
                    @if self.visit.query("live").is_none() { (self.changes()?) }
                    h2 { "Discussion" }
                    div #discussion data-live { (widgets::discussion(self.view, self.stored)?) }
                }
                aside.pinned aria-label="Verdict and history" tabindex="0" {
                    div #verdict.card data-live {
                        h2 { "Requirements" }
                        (requirements(&item.standing.requirements))
                        @for approval in &body.approvals { p.meta { "Approved by " (inert(&approval.by.name)) ", known by " (approval.by.known_by) } }
                        @if let Some(reason) = &body.verdict_reason { blockquote { (markdown(reason)) } }
                        @if !item.standing.closed { (verdict_form(self.visit, self.stored, self.revision.number)) }
                    }
                    div #timeline.card data-live { h2 { "Timeline" } (widgets::timeline(self.view, self.stored)?) }
                }
            }
        })
    }
}

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let content = move |visit: &Visit, view: &View| {
        let stored = find(view, Kind::Review, &id)?;
        let shown =
            Shown { visit, view, stored: &stored, revision: revision(view, &stored, visit.number("revision"))? };
        Ok((widgets::title_of(&stored), shown.render()?))
    };
    visit.page(REVIEWS, content).await
}

pub async fn colours(visit: Visit, Path(id): Path<String>) -> Result<Json<Vec<Option<Runs>>>, Problem> {
    let (number, since, is_counter) =
        (visit.number("revision"), visit.number("since"), visit.query("counter").is_some());
    let (file, from) = (visit.number("file").unwrap_or(0), visit.number("from").unwrap_or(0));
    let found = visit.docket.store.read(&visit.scope, move |view| {
        let stored = find(view, Kind::Review, &id)?;
        let shown = revision(view, &stored, number)?;
        match since {
            Some(_) => Ok(comparison(view, &stored, &revision(view, &stored, since)?, &shown)?.unwrap_or_default()),
            None if is_counter => {
                diff_in(view, &stored, review(&stored).counter_patch.as_ref().map(|counter| &counter.patch))
            }
            None => diff_in(view, &stored, shown.patch.as_ref()),
        }
    });
    let Diff { text: diff, files } = found.await?;
    let Some(file) = files.into_iter().nth(file as usize) else { return Ok(Json(vec![])) };
    let colour =
        move || colours::colours(&file.path, diff::file_rows(&diff, &file).skip(from as usize).take(STRETCH_ROWS));
    Ok(Json(tokio::task::spawn_blocking(colour).await.map_err(Failure::from)?))
}
