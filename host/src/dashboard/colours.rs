//! Syntax colours. The page asks for them for the stretch on screen, so that no diff waits for them.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use docket_engine::model::diff::{Mark, Row};
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::diff::shown;

const LONGEST_LINE: usize = 2000;
const EFFORT: Duration = Duration::from_secs(2);

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

/// Scopes, most particular first, with the class that the style sheet colours.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "comment"),
        ("string", "string"),
        ("constant", "constant"),
        ("keyword.operator", ""),
        ("keyword", "keyword"),
        ("storage", "keyword"),
        ("entity.name", "name"),
        ("support", "type"),
        ("markup.heading", "name"),
    ];
    classes.into_iter().filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, class))).collect()
});

/// A line as runs of text, each with its class.
pub type Runs = Vec<(&'static str, String)>;

fn colour(line: &str, (state, stack): &mut (ParseState, ScopeStack)) -> Option<Runs> {
    let operations = state.parse_line(line, &SYNTAXES).ok()?;
    let mut runs = Runs::new();
    for (text, operation) in ScopeRegionIterator::new(&operations, line) {
        stack.apply(operation).ok()?;
        let class_of =
            |scope: &Scope| CLASSES.iter().find(|(known, _)| known.is_prefix_of(*scope)).map(|(_, class)| *class);
        let class = stack.as_slice().iter().rev().find_map(class_of).unwrap_or("");
        match runs.last_mut() {
            Some((last, run)) if *last == class => run.push_str(text),
            _ if text.is_empty() => {}
            _ => runs.push((class, text.into())),
        }
    }
    Some(runs)
}

/// One entry for each row. None leaves that row plain.
pub fn colours<'a>(path: &str, rows: impl Iterator<Item = Row<'a>>) -> Vec<Option<Runs>> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let syntax = [name, name.rsplit('.').next().unwrap_or(name)]
        .into_iter()
        .find_map(|ending| SYNTAXES.find_syntax_by_extension(ending));
    let Some(syntax) = syntax else { return vec![] };
    let fresh = || (ParseState::new(syntax), ScopeStack::new());
    let (mut old, mut new, start) = (fresh(), fresh(), Instant::now());
    let colour_row = |row: Row| match row.mark {
        _ if row.text.len() > LONGEST_LINE || start.elapsed() > EFFORT => None,
        Mark::Removed => colour(&shown(row.text), &mut old),
        Mark::Added => colour(&shown(row.text), &mut new),
        Mark::Context => colour(&shown(row.text), &mut new).inspect(|_| old.clone_from(&new)),
        Mark::Note => None,
        Mark::Hunk | Mark::Header => {
            (old, new) = (fresh(), fresh());
            None
        }
    };
    rows.map(colour_row).collect()
}
