//! The gate's git hooks. A hook that is there already runs first, since it may change what is staged.

use std::fs;
use std::path::{Path, PathBuf};

use docket_engine::base::failure::Result;
use docket_engine::base::platform;
use docket_engine::repo::Git;
use docket_engine::repo::hook_scripts::{self, BEGIN, END, NAMES, PROGRAM_FILE};
use docket_engine::service::projects::Place;

use super::Site;
use super::edit::{Edit, Piece, Want};
use super::plan::{File, Plan, real_path, refusal};
use super::section::{SHEBANG, Section};

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];
const SET_ASIDE: &str = "before-docket";

struct Directory {
    path: PathBuf,
    /// husky runs these with `sh -e`, executable or not.
    is_huskys: bool,
}

/// Where git looks for hooks, or why none can go there.
async fn locate(root: &Path, place: &Place) -> Result<Result<Directory, String>> {
    let Some(repository) = &place.repository else { return Ok(Err("this is not a git repository".into())) };
    let query = ["config", "--show-scope", "--type=path", "--get-all", "core.hooksPath"];
    let settings = Git::at(root).args(query).also_accepting(1).text().await?;
    // `Git` turns hooks off on the command line.
    let chosen = settings.lines().filter_map(|line| line.split_once('\t')).rfind(|(scope, _)| *scope != "command");
    let path = chosen.map_or_else(|| repository.common.join("hooks"), |(_, path)| root.join(path));
    let is_huskys = path.ends_with("_") && (path.join("h").exists() || path.ends_with(".husky/_"));
    let path = real_path(path.parent().filter(|_| is_huskys).unwrap_or(&path))?;
    let is_private = path.starts_with(&repository.common);
    Ok(if is_private || path.starts_with(root) || path.starts_with(repository.main_tree()) {
        Ok(Directory { path, is_huskys })
    } else {
        Err(format!("git takes its hooks from {}, which other repositories may share", path.display()))
    })
}

fn section(name: &str, directory: &Directory) -> Section {
    Section { begin: BEGIN, end: END, text: hook_scripts::section(name, directory.is_huskys), is_script: true }
}

/// Tells the hooks where Docket is, or with no `program` that this clone does without it.
fn program_file(site: &Site, program: Option<PathBuf>) -> Option<File> {
    let path = site.place.repository.as_ref()?.common.join(PROGRAM_FILE);
    let (old, new) = (fs::read_to_string(&path).ok(), program.map(|program| format!("{}\n", program.display())));
    Some(File { old, is_hook: false, ..File::hook(path, new, None) })
}

/// A script that runs a hook which was set aside. Hooks go by their own name and look for files
/// beside them, so it runs from a directory of links where it has both.
fn stand_in(name: &str) -> String {
    format!(
        r#"{SHEBANG}hooks=$(CDPATH= cd "$(dirname "$0")" && pwd -P) || exit
[ -x "$hooks/{name}.{SET_ASIDE}" ] || exit 0
links=$(mktemp -d "$hooks.XXXXXX") || exit
trap 'rm -rf "$links"' EXIT
ln -s "$hooks"/* "$links" && ln -sf "$hooks/{name}.{SET_ASIDE}" "$links/{name}" && "$links/{name}" "$@"
"#
    )
}

/// Whether lines of shell can be added to it. git gives a script with no `#!` line to the shell.
fn takes_shell(path: &Path, directory: &Directory) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return true };
    let runs = metadata.is_file() && (directory.is_huskys || platform::is_executable(&metadata));
    let Some(text) = runs.then(|| fs::read_to_string(path).ok()).flatten() else { return false };
    let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!"));
    let is_shell = |line: &str| line.split([' ', '\t', '/']).any(|word| SHELLS.contains(&word));
    !text.contains('\0') && (directory.is_huskys || interpreter.is_none_or(is_shell))
}

fn edit_in_place(site: &Site, path: PathBuf, section: Section, want: Want) -> Result<File> {
    let pieces = [Piece { path: path.clone(), edit: Edit::Section(section), want }];
    Ok(File { is_hook: true, ..File::edited(site, path, &pieces, true)? })
}

pub async fn install(site: &Site, plan: &mut Plan) -> Result {
    let directory = match locate(&site.root, &site.place).await? {
        Ok(directory) => directory,
        Err(cause) => {
            plan.warnings.push(format!("The commit gate is not installed: {cause}. docs/setup.md has its commands."));
            return Ok(());
        }
    };
    for name in NAMES {
        let (path, section) = (directory.path.join(name), section(name, &directory));
        let aside = path.with_extension(SET_ASIDE);
        plan.files.push(if takes_shell(&path, &directory) {
            edit_in_place(site, path, section, Want::There)?
        } else if aside.symlink_metadata().is_ok() {
            return Err(refusal(&path, format_args!("an earlier hook is in the way, at {}", aside.display())));
        } else {
            let script = section.add(&stand_in(name)).map_err(|cause| refusal(&path, cause))?;
            File::hook(path.clone(), Some(script), Some((path, aside)))
        });
    }
    plan.files.extend(program_file(site, std::env::current_exe().ok()));
    Ok(())
}

pub async fn remove(site: &Site, plan: &mut Plan) -> Result {
    let Some(repository) = &site.place.repository else { return Ok(()) };
    // core.hooksPath may have been set since.
    let usual = Directory { path: real_path(&repository.common.join("hooks"))?, is_huskys: false };
    let chosen = locate(&site.root, &site.place).await?.ok().filter(|chosen| chosen.path != usual.path);
    for directory in chosen.into_iter().chain([usual]) {
        for name in NAMES {
            let (path, section) = (directory.path.join(name), section(name, &directory));
            if path.is_symlink() || !fs::read_to_string(&path).is_ok_and(|text| text.contains(section.begin)) {
                continue;
            }
            let (aside, mut file) =
                (path.with_extension(SET_ASIDE), edit_in_place(site, path.clone(), section, Want::Gone)?);
            if file.new == Some(stand_in(name)) && aside.symlink_metadata().is_ok() {
                file = File::hook(path.clone(), None, Some((aside, path)));
            }
            plan.files.push(file);
        }
    }
    plan.files.extend(program_file(site, None));
    Ok(())
}
