//! Putting the gate into lefthook's and pre-commit's configuration, so that it outlives their `install`.

use std::path::{Path, PathBuf};

use docket_engine::base::failure::Result;
use docket_engine::repo::hooks::scripts::{self, BEGIN, END};
use docket_engine::repo::hooks::{PRE_COMMIT_CONFIG, PRE_COMMIT_SCRIPT};

use super::edit::{Edit, Piece, Want};
use super::section::{Position, Section};
use super::{Plan, Site};

const LEFTHOOK_RC: &str = ".docket/lefthook.sh";

/// A section, and the path in the tree that it goes to.
type Addition = (String, Section);

fn section(text: String, position: Position) -> Section {
    Section { begin: BEGIN, end: END, text, position }
}

fn marked(lines: &str, position: Position) -> Section {
    section(format!("{BEGIN} (the commit gate)\n{lines}{END}\n"), position)
}

/// Those that exist, the shared one before the local one that overrides it.
fn lefthook_configs(site: &Site) -> Vec<String> {
    let stems = ["", "-local"].map(|kind| ["", ".", ".config/"].map(|start| format!("{start}lefthook{kind}")));
    let extensions = ["yml", "yaml", "toml", "json", "jsonc"];
    let paths = stems.iter().flatten().flat_map(|stem| extensions.map(|extension| format!("{stem}.{extension}")));
    paths.filter(|path| site.root.join(path).is_file()).collect()
}

/// The value of a top-level `rc`, in any of lefthook's formats.
fn rc_in(config: &str) -> Option<String> {
    let value = config.lines().find_map(|line| {
        let rest = line.strip_prefix("rc").or(line.trim_start().strip_prefix("\"rc\""))?;
        rest.trim_start().strip_prefix([':', '='])
    })?;
    Some(value.split(" #").next()?.trim().trim_end_matches(',').trim_matches(['"', '\'']).into())
}

/// The gate goes at the end of the `rc` file, which is the user's if they have one.
fn for_lefthook(site: &Site, warnings: &mut Vec<String>) -> Vec<Addition> {
    let configs = lefthook_configs(site);
    let Some(config) = configs.first() else { return vec![] };
    let (text, rc) = (site.glance(config), configs.iter().rev().find_map(|path| rc_in(&site.glance(path))));
    let gate = |rc: &str| (rc.into(), section(scripts::lefthook_section(), Position::End));
    let is_in_tree =
        |rc: &str| Path::new(rc).is_relative() && !rc.is_empty() && !rc.contains(['$', '~', ' ']) && !rc.contains("..");
    let is_json = text.lines().any(|line| line.starts_with('{')) || config.contains(".json");
    let setting = match rc {
        Some(rc) if rc != LEFTHOOK_RC || !text.contains(BEGIN) => {
            if is_in_tree(&rc) {
                return vec![gate(&rc)];
            }
            warnings.push(format!(
                "lefthook's rc file, {rc}, is not in the project, so `lefthook install` turns the gate off until init \
                 is run again. An rc file in the project keeps it on."
            ));
            return vec![];
        }
        _ if config.ends_with(".toml") => marked(&format!("rc = \"{LEFTHOOK_RC}\"\n"), Position::AfterLines(0)),
        _ if is_json => {
            warnings
                .push(format!("Add \"rc\": \"{LEFTHOOK_RC}\" to {config}, so that `lefthook install` keeps the gate."));
            return vec![gate(LEFTHOOK_RC)];
        }
        _ => marked(&format!("rc: {LEFTHOOK_RC}\n"), Position::End),
    };
    vec![gate(LEFTHOOK_RC), (config.clone(), setting)]
}

/// How many lines there are up to the end of the list `repos`, and the indentation of its items.
fn end_of_repos(config: &str) -> Option<(usize, &str)> {
    let is_comment = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let mut lines = config.lines().enumerate().filter(|(_, line)| !is_comment(line));
    lines.find(|(_, line)| line.strip_prefix("repos:").is_some_and(is_comment))?;
    let list: Vec<_> = lines.take_while(|(_, line)| line.starts_with([' ', '-'])).collect();
    let (indentation, _) = list.first()?.1.split_once('-').filter(|(before, _)| before.trim().is_empty())?;
    Some((list.last()?.0 + 1, indentation))
}

/// The gate comes last, after whatever changes files.
fn for_pre_commit(site: &Site, warnings: &mut Vec<String>) -> Vec<Addition> {
    let config = site.glance(PRE_COMMIT_CONFIG);
    let Some((lines, indentation)) = end_of_repos(&config) else {
        warnings.extend((!config.is_empty()).then(|| {
            format!("{PRE_COMMIT_CONFIG} has no list under `repos:` to add to, so `pre-commit install -f` turns the gate off.")
        }));
        return vec![];
    };
    let entry = format!(
        "- repo: local
  hooks:
    - id: docket-gate
      name: docket gate
      entry: sh {PRE_COMMIT_SCRIPT}
      language: system
      always_run: true
      pass_filenames: false
      stages: [pre-commit, pre-merge-commit, pre-push]"
    );
    let entry: String = entry.lines().map(|line| format!("{indentation}{line}\n")).collect();
    vec![
        (PRE_COMMIT_SCRIPT.into(), section(scripts::pre_commit_section(), Position::End)),
        (PRE_COMMIT_CONFIG.into(), marked(&entry, Position::AfterLines(lines))),
    ]
}

fn pieces(site: &Site, additions: Vec<Addition>, want: Want) -> Vec<Piece> {
    let piece = |(path, section): Addition| Piece { path: site.root.join(path), edit: Edit::Section(section), want };
    additions.into_iter().map(piece).collect()
}

/// Returns lefthook's `rc` file, if the gate goes into one.
pub fn configure(site: &Site, plan: &mut Plan) -> Result<Option<PathBuf>> {
    let mut additions = for_lefthook(site, &mut plan.warnings);
    let rc = additions.first().map(|(path, _)| site.root.join(path));
    additions.extend(for_pre_commit(site, &mut plan.warnings));
    plan.edit_tree(site, pieces(site, additions, Want::There))?;
    Ok(rc)
}

pub fn unconfigure(site: &Site, plan: &mut Plan) -> Result {
    let mut additions = [for_lefthook(site, &mut vec![]), for_pre_commit(site, &mut vec![])].concat();
    // The manager may have been dropped since.
    additions.extend([LEFTHOOK_RC, PRE_COMMIT_SCRIPT].map(|path| (path.into(), marked("", Position::End))));
    additions.retain(|(path, _)| site.glance(path).contains(BEGIN));
    plan.edit_tree(site, pieces(site, additions, Want::Gone))
}
