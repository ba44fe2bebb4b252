//! One review. The diff and the forms stay on the revision that the page was opened with.

use axum::Json;
use axum::extract::Path;
use docket_engine::base::failure::Failure;
use docket_engine::base::text::{inert, short_id};
use docket_engine::model::Revision;
use docket_engine::model::checks::CheckState;
use docket_engine::service::overview::{self, Comparison, Detail, Diffs, LoadedDiff, ReviewDetail, Revisions};
use docket_engine::service::reviews::Changes;
use docket_engine::service::{Project, Stored};
use maud::{Markup, html};

use super::Page;
use crate::dashboard::colours::{self, Runs};
use crate::dashboard::diff::{self, Look, Paged, STRETCH_ROWS};
use crate::dashboard::layout::{Problem, REVIEWS};
use crate::dashboard::markdown::markdown;
use crate::dashboard::visit::Visit;
use crate::dashboard::widgets::{self, action, badge, moment, path_to, requirements};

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

fn checks(all: &[CheckState]) -> Markup {
    html! {
        @if !all.is_empty() {
            div.card {
                h2 { "Checks" }
                ul.checks { @for check in all { li { strong { (inert(&check.name)) } " " (badge(&check.status)) " " (inert(&check.summary)) } } }
            }
        }
    }
}

fn revisions(visit: &Visit) -> Revisions {
    Revisions { shown: visit.number("revision"), since: visit.number("since") }
}

fn compared_diffs(Changes { files, interdiff, cut, .. }: &Changes) -> Markup {
    html! {
        @if files.is_empty() { p { "The diff makes the same changes." } }
        ul { @for file in files { li { code { (inert(&file.path)) } " " (file.change) } } }
        @if let Some(text) = interdiff { p.muted { "The first mark on a line is the change between revisions; the second is the diff's own." } (diff::interdiff(text)) }
        @if cut.is_some() { p.muted { (CUT_SHORT) } }
    }
}

/// How to show a revision's own diff, or the other one that `which` names to `colours`.
pub fn look(visit: &Visit, stored: &Stored, revision: u32, which: Option<(&str, &str)>) -> Look {
    let (path, number) = (path_to("reviews", &stored.item.id) + "/colours", revision.to_string());
    let query: Vec<_> = [("revision", number.as_str())].into_iter().chain(which).collect();
    Look { is_split: visit.query("view") == Some("split"), colours: visit.href(&path, &query), is_main: false }
}

struct Shown<'a> {
    visit: &'a Visit,
    stored: &'a Stored,
    revision: &'a Revision,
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

    fn heading(&self, task: Option<&Stored>) -> Markup {
        let (item, body) = (&self.stored.item, self.stored.review());
        let latest = body.revision.number;
        html! {
            h1 { (inert(&self.revision.intent)) }
            p.meta {
                (badge(&item.status)) code { (short_id(&item.id)) } span { "by " (inert(&body.agent_type)) }
                @if let Some(claim) = &item.claim { span { "held by " (inert(&claim.holder.name)) } }
                @if let Some(project) = self.visit.project_of(self.stored).and_then(Project::label) { span { (inert(project)) } }
                @if let Some(task) = task { span { "for " a href=(widgets::href(self.visit, task)) { (widgets::title_of(task)) } } }
                span { "opened " (moment(item.created_at)) }
            }
            @if latest != self.revision.number {
                p.banner role="status" {
                    "You are reading revision " (self.revision.number) ", and the latest is " (latest) ". "
                    a href=(self.href(&[("revision", &latest.to_string()), ("since", &self.revision.number.to_string())])) { "See what changed" }
                }
            }
        }
    }

    fn toolbar(&self) -> Markup {
        let (shown, latest) = (self.revision.number, self.stored.review().revision.number);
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

    fn changes_since(&self, earlier: &Revision, comparison: &Comparison) -> Markup {
        let (number, later) = (earlier.number, self.revision);
        html! {
            section #comparison {
                h2 { "Changes from revision " (number) " to " (later.number) }
                @if earlier.intent != later.intent { p { "The intent was: " (inert(&earlier.intent)) } }
                @if earlier.description != later.description {
                    details { summary { "The description changed. It was:" } blockquote { (markdown(earlier.description.as_deref().unwrap_or(""))) } }
                }
                @match comparison {
                    Comparison::OfFiles(diff) if diff.files.is_empty() => { p { "The diff is the same." } }
                    Comparison::OfFiles(diff) => {
                        @let paged = Paged::new(diff);
                        (paged.render(1, &self.look(Some(("since", &number.to_string())))))
                        @if paged.pages() > 1 { p.muted { (CUT_SHORT) } }
                    }
                    Comparison::OfDiffs(changes) => { (compared_diffs(changes)) }
                }
            }
            h2 { "All of revision " (later.number) }
        }
    }

    fn files(&self, diff: &LoadedDiff) -> Markup {
        let (paged, files) = (Paged::new(diff), &diff.files);
        let page = (self.visit.number("page").unwrap_or(1) as usize).clamp(1, paged.pages());
        let page_href = |page: usize| self.href(&[("page", &page.to_string())]);
        let pages = html! {
            @if paged.pages() > 1 {
                p.banner { "This diff has " (paged.pages()) " pages: "
                    @for number in 1..=paged.pages() { a href=(page_href(number)) aria-current=[(number == page).then_some("page")] { (number) } " " }
                }
            }
        };
        html! {
            details.card.file-list open[(2..=30).contains(&files.len())] {
                summary { (diff::totals(files)) }
                ul.files { @for (index, file) in files.iter().enumerate().take(FILES_LISTED) {
                    @let there = if paged.page_of(index) == page { String::new() } else { page_href(paged.page_of(index)) };
                    li { a href=(format!("{there}#file-{index}")) { (inert(&file.path)) } (diff::counts(file)) }
                } }
                @if files.len() > FILES_LISTED { p.muted { "The first " (FILES_LISTED) " are listed. All are in the diff." } }
            }
            (pages) (paged.render(page, &self.look(None))) (pages)
        }
    }

    fn changes(&self, Diffs { own, counter, since }: &Diffs) -> Markup {
        let (id, number) = (&self.stored.item.id, self.revision.number.to_string());
        let comment = html! {
            label { "Line " input name="line" type="number" min="1"; }
            textarea name="body" rows="2" required aria-label="Your comment on this line" {}
            div.buttons { button.primary data-default { "Add comment" } button type="button" data-dismiss { "Cancel" } }
        };
        html! {
            @if let Some(description) = &self.revision.description { div.card { (markdown(description)) } }
            (self.toolbar())
            @if let Some((earlier, comparison)) = since { (self.changes_since(earlier, comparison)) }
            @if self.revision.patch.is_some() { (self.files(own)) } @else { p.muted { "This revision has no diff." } }
            @if let Some((diff, counter)) = counter.as_ref().zip(self.stored.review().counter_patch.as_ref()) {
                h2 { "Counter-patch from " (inert(&counter.by.name)) }
                (Paged::new(diff).render(1, &self.look(Some(("counter", "1")))))
            }
            @if self.visit.is_human() && !self.stored.item.standing.closed {
                template #line-comment { (action(self.visit, "", "submit_verdict", &[("review_id", id), ("revision", &number), ("verdict", "comment"), ("path", "")], comment)) }
            }
        }
    }

    fn render(&self, Detail { messages, events, neighbours, .. }: &Detail, diffs: Option<&Diffs>) -> Markup {
        let (item, body) = (&self.stored.item, self.stored.review());
        html! {
            div #heading data-live data-revision=(self.revision.number) { (self.heading(neighbours.first())) }
            div.columns {
                div.wide {
                    @if let Some(diffs) = diffs { (self.changes(diffs)) }
                    h2 { "Discussion" }
                    div #discussion data-live { (widgets::discussion(messages)) }
                }
                aside.pinned aria-label="Verdict and history" tabindex="0" {
                    div #verdict.card data-live {
                        h2 { "Requirements" }
                        (requirements(&item.standing.requirements))
                        @for approval in &body.approvals { p.meta { "Approved by " (inert(&approval.by.name)) ", known by " (approval.by.known_by) } }
                        @if let Some(reason) = &body.verdict_reason { blockquote { (markdown(reason)) } }
                        @if !item.standing.closed { (verdict_form(self.visit, self.stored, self.revision.number)) }
                    }
                    div #checks data-live { (checks(&item.checks())) }
                    div #timeline.card data-live { h2 { "Timeline" } (widgets::timeline(events)) }
                }
            }
        }
    }
}

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    // A live update leaves the diff alone, so it need not be read for one.
    let with_diffs = visit.query("live").is_none();
    let ReviewDetail { detail, revision, diffs } =
        overview::review(&visit.call, &id, revisions(&visit), with_diffs).await?;
    let content = move |visit: &Visit| {
        let shown = Shown { visit, stored: &detail.stored, revision: &revision };
        (widgets::title_of(shown.stored), shown.render(&detail, diffs.as_ref()))
    };
    visit.page(REVIEWS, content).await
}

pub async fn colours(visit: Visit, Path(id): Path<String>) -> Result<Json<Vec<Option<Runs>>>, Problem> {
    let (file, from) = (visit.number("file").unwrap_or(0), visit.number("from").unwrap_or(0));
    let LoadedDiff { text: diff, files } =
        overview::diff(&visit.call, &id, revisions(&visit), visit.query("counter").is_some()).await?;
    let Some(file) = files.into_iter().nth(file as usize) else { return Ok(Json(vec![])) };
    let colour =
        move || colours::colours(&file.path, diff::file_rows(&diff, &file).skip(from as usize).take(STRETCH_ROWS));
    Ok(Json(tokio::task::spawn_blocking(colour).await.map_err(Failure::from)?))
}
