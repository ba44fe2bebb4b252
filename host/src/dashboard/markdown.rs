//! Agents' Markdown, with nothing in it that can act, fetch or pass for part of the page.

use docket_engine::base::text::inert;
use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

fn is_web_link(target: &str) -> bool {
    url::Url::parse(target).is_ok_and(|url| ["http", "https"].contains(&url.scheme()))
}

pub fn markdown(text: &str) -> Markup {
    let text = inert(&text.replace("\r\n", "\n"));
    let mut open_links = vec![];
    let events = Parser::new_ext(&text, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES).filter_map(|event| {
        Some(match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::SoftBreak => Event::HardBreak,
            // An image would be fetched as soon as the page is opened, so it becomes a link.
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let is_kept = *open_links.push_mut(open_links.is_empty() && is_web_link(&dest_url));
                let anchor = html! { a href=(dest_url) title=(dest_url) rel="noopener noreferrer nofollow" {} };
                Event::InlineHtml(is_kept.then(|| anchor.into_string().replace("</a>", ""))?.into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => Event::End(open_links.pop()?.then_some(TagEnd::Link)?),
            Event::Start(Tag::Heading { .. }) => {
                Event::Start(Tag::Heading { level: HeadingLevel::H3, id: None, classes: vec![], attrs: vec![] })
            }
            Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Heading(HeadingLevel::H3)),
            // Alignment is written as a style attribute, and a code block's language as a class.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()]))
            }
            Event::Start(Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Indented)),
            other => other,
        })
    });
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events);
    html! { div.prose { (PreEscaped(rendered)) } }
}
