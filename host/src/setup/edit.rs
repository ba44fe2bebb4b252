//! One thing that init adds to a file, as a change of its text in either direction.

use std::path::PathBuf;

use docket_engine::base::digest;
use docket_engine::base::text::BYTE_ORDER_MARK;

use super::json::{Hook, Server, Setting};
use super::section::Section;
use super::toml;

/// The new text, or why the old one cannot be changed. A file that is absent has empty text.
pub type Edited = Result<String, String>;

pub enum Edit {
    Server(Server),
    TomlServer,
    TomlApproval,
    Setting(Setting),
    Hook(Hook),
    Section(Section),
    /// A file that is init's alone.
    Whole(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Want {
    There,
    Gone,
    AsItIs,
}

pub struct Piece {
    pub path: PathBuf,
    pub edit: Edit,
    pub want: Want,
}

/// The subagents that earlier releases wrote. A clone has no record that would tell them from the user's own.
const RELEASED: [&str; 3] = ["45186b9eb01fef75", "2968b99045e90dc0", "4bfe4dda4df14870"];

fn is_released(text: &str) -> bool {
    RELEASED.contains(&digest::short(text).as_str())
}

/// Lets `change` see plain text, and keeps the file's byte order mark and line ends.
fn in_style_of(text: &str, change: impl FnOnce(&str) -> Edited) -> Edited {
    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    let is_crlf = body.contains('\n') && body.matches("\r\n").count() == body.matches('\n').count();
    let changed = if is_crlf { change(&body.replace("\r\n", "\n"))?.replace('\n', "\r\n") } else { change(body)? };
    Ok(format!("{}{changed}", &text[..text.len() - body.len()]))
}

impl Edit {
    /// An entry or a whole file that is there already is the user's to keep.
    pub fn add(&self, text: &str) -> Edited {
        in_style_of(text, |text| match self {
            Self::Server(server) => server.add(text),
            Self::TomlServer => toml::add(text),
            Self::TomlApproval => toml::add_approval(text),
            Self::Setting(setting) => setting.add(text),
            Self::Hook(hook) => hook.add(text),
            Self::Section(section) => section.add(text),
            Self::Whole(whole) => Ok(if text.is_empty() || is_released(text) { whole } else { text }.into()),
        })
    }

    /// Whatever `original` had stays. Without it, only what init would have written goes.
    pub fn strip(&self, text: &str, original: Option<&str>) -> Edited {
        let original = original.map(|original| original.trim_start_matches(BYTE_ORDER_MARK));
        in_style_of(text, |text| match self {
            Self::Server(server) => server.strip(text, original),
            Self::TomlServer => toml::strip(text, original),
            Self::TomlApproval => toml::strip_approval(text, original),
            Self::Setting(setting) => setting.strip(text, original),
            Self::Hook(hook) => hook.strip(text, original),
            Self::Section(section) => section.strip(text),
            Self::Whole(whole) => Ok(if text == whole || is_released(text) { "" } else { text }.into()),
        })
    }

    /// Whether the file has the user's own version of this.
    pub fn is_customised(&self, text: &str) -> bool {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        match self {
            Self::Server(server) => server.is_customised(text),
            Self::TomlServer => toml::is_customised(text),
            Self::Whole(whole) => !text.is_empty() && !whole.is_empty() && text.lines().ne(whole.lines()),
            Self::TomlApproval | Self::Setting(_) | Self::Hook(_) | Self::Section(_) => false,
        }
    }
}
