//! Putting the gate into git's hooks, beside whatever they do already.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use docket_engine::base::failure::Result;
use docket_engine::base::platform;
use docket_engine::repo::Git;
use docket_engine::repo::hooks::scripts::{self, BEGIN, END, NAMES, PROGRAM_FILE, REFERENCE_TRANSACTION};
use docket_engine::repo::hooks::{Hooks, LEGACY, Script, hooks_path};

use super::edit::{Edit, Piece, Want};
use super::plan::{File, Plan, real_path, refusal};
use super::section::{Position, SHEBANG, Section};
use super::{Site, hook_managers};

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];
const SET_ASIDE: &str = "before-docket";
/// What lefthook renames a hook to, and brings it back from when it is uninstalled.
const OLD: &str = "old";

/// Where git looks for hooks, or why none can go there.
async fn locate(site: &Site) -> Result<Result<Hooks, String>> {
    let Some(repository) = &site.place.repository else { return Ok(Err("this is not a git repository".into())) };
    let mut hooks = Hooks::new(&site.root, &repository.common, hooks_path(&site.root).await?.as_deref());
    hooks.directory = real_path(&hooks.directory)?;
    let is_own =
        [&repository.common, &site.root, repository.main_tree()].iter().any(|own| hooks.directory.starts_with(own));
    Ok(match is_own {
        true => Ok(hooks),
        false => {
            Err(format!("git takes its hooks from {}, which other repositories may share", hooks.directory.display()))
        }
    })
}

fn section(name: &str, is_huskys: bool) -> Section {
    Section { begin: BEGIN, end: END, text: scripts::section(name, is_huskys), position: Position::Script }
}

/// Tells the hooks where Docket is, or with no `program` that this clone does without it.
fn program_file(site: &Site, program: Option<PathBuf>) -> Option<File> {
    let path = site.place.repository.as_ref()?.common.join(PROGRAM_FILE);
    let (old, new) = (fs::read_to_string(&path).ok(), program.map(|program| format!("{}\n", program.display())));
    Some(File { old, needs_mode: false, ..File::hook(path, new, None) })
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

fn has_section(path: &Path) -> bool {
    !path.is_symlink() && fs::read_to_string(path).is_ok_and(|text| text.contains(BEGIN))
}

/// Whether lines of shell can be added to it. git gives a script with no `#!` line to the shell.
fn takes_shell(Script { path, is_huskys }: &Script) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return true };
    let runs = metadata.is_file() && (*is_huskys || platform::is_executable(&metadata) || has_section(path));
    let Some(text) = runs.then(|| fs::read_to_string(path).ok()).flatten() else { return false };
    let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!"));
    let is_shell = |line: &str| line.split([' ', '\t', '/']).any(|word| SHELLS.contains(&word));
    !text.contains('\0') && (*is_huskys || interpreter.is_none_or(is_shell))
}

fn lacks_mode(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !platform::is_executable(&metadata))
}

fn edit_in_place(site: &Site, path: &Path, section: Section, want: Want) -> Result<File> {
    File::edited(site, path.into(), &[Piece { path: path.into(), edit: Edit::Section(section), want }], true)
}

fn add(site: &Site, name: &str, script: &Script) -> Result<File> {
    let (path, section) = (&script.path, section(name, script.is_huskys));
    let aside = path.with_extension(SET_ASIDE);
    if takes_shell(script) {
        let needs_mode = !path.exists() || !script.is_huskys && lacks_mode(path);
        Ok(File { needs_mode, ..edit_in_place(site, path, section, Want::There)? })
    } else if aside.symlink_metadata().is_ok() {
        Err(refusal(path, format_args!("an earlier hook is in the way, at {}", aside.display())))
    } else {
        let text = section.add(&stand_in(name)).map_err(|cause| refusal(path, cause))?;
        Ok(File::hook(path.clone(), Some(text), Some((path.clone(), aside))))
    }
}

fn take_out(site: &Site, name: &str, path: &Path) -> Result<Option<File>> {
    if !has_section(path) {
        return Ok(None);
    }
    let (aside, file) = (path.with_extension(SET_ASIDE), edit_in_place(site, path, section(name, false), Want::Gone)?);
    let is_stand_in = file.new == Some(stand_in(name)) && aside.symlink_metadata().is_ok();
    Ok(Some(if is_stand_in { File::hook(path.into(), None, Some((aside, path.into()))) } else { file }))
}

/// Where husky will send git once `npm install` has run, if the project uses husky.
fn huskys(site: &Site) -> Option<Hooks> {
    let hooks = Hooks::new(&site.root, &site.place.repository.as_ref()?.common, Some(Path::new(".husky/_")));
    let is_plain = real_path(&hooks.directory).is_ok_and(|real| real == hooks.directory);
    (is_plain && hooks.husky_scripts()?.is_dir()).then_some(hooks)
}

/// `rc` is lefthook's file that has the gate.
fn install_in(site: &Site, plan: &mut Plan, hooks: &Hooks, rc: Option<&Path>) -> Result {
    for name in NAMES {
        let (hook, script) = (hooks.directory.join(name), hooks.script(name));
        let is_in_rc = rc.is_some() && hooks.lefthook_rc(name).as_deref() == rc;
        if !is_in_rc {
            plan.files.push(add(site, name, &script)?);
        }
        if is_in_rc || script.path != hook {
            // The manager's own hook only has to run. A second gate there would ask twice.
            let unchanged = || File { needs_mode: true, ..File::hook(hook.clone(), None, None) };
            let file = take_out(site, name, &hook)?.or_else(|| lacks_mode(&hook).then(unchanged));
            plan.files.extend(file.map(|file| File { needs_mode: lacks_mode(&hook), ..file }));
        }
    }
    if hooks.husky_scripts().is_some() {
        let hook = hooks.directory.join(REFERENCE_TRANSACTION);
        let alone = Some([SHEBANG, &scripts::section(REFERENCE_TRANSACTION, false)].concat());
        plan.to_track.extend(plan.files.iter().any(|file| file.path == hook && file.new == alone).then_some(hook));
    }
    Ok(())
}

pub async fn install(site: &Site, plan: &mut Plan) -> Result {
    let hooks = match locate(site).await? {
        Ok(hooks) => hooks,
        Err(cause) => {
            plan.warnings.push(format!("The commit gate is not installed: {cause}. docs/setup.md has its commands."));
            return Ok(());
        }
    };
    let rc = hook_managers::configure(site, plan)?;
    let is_usual =
        site.place.repository.as_ref().is_some_and(|repository| hooks.directory.starts_with(&repository.common));
    for hooks in [hooks].into_iter().chain(huskys(site).filter(|_| is_usual)) {
        install_in(site, plan, &hooks, rc.as_deref())?;
    }
    plan.files.extend(program_file(site, std::env::current_exe().ok()));
    Ok(())
}

pub async fn remove(site: &Site, plan: &mut Plan) -> Result {
    let Some(repository) = &site.place.repository else { return Ok(()) };
    // core.hooksPath may have changed since.
    let (mut directories, mut tracked) = (BTreeSet::from([real_path(&repository.common.join("hooks"))?]), vec![]);
    for hooks in locate(site).await?.into_iter().chain(huskys(site)) {
        if let Some(scripts) = hooks.husky_scripts() {
            directories.insert(scripts.into());
            tracked.push(hooks.directory.join(REFERENCE_TRANSACTION));
        }
        directories.insert(hooks.directory);
    }
    for (directory, name) in directories.iter().flat_map(|directory| NAMES.map(|name| (directory, name))) {
        let hook = directory.join(name);
        for path in [hook.with_extension(LEGACY), hook.with_extension(OLD), hook] {
            let Some(file) = take_out(site, name, &path)? else { continue };
            plan.to_track.extend((tracked.contains(&path) && file.action() == Some("delete")).then_some(path));
            plan.files.push(file);
        }
    }
    plan.files.extend(program_file(site, None));
    hook_managers::unconfigure(site, plan)
}

/// Stages the applied plan's ignored files, or their removal, since `git add .` would pass them over.
pub async fn update_index(site: &Site, plan: &Plan) -> Result {
    for path in plan.to_track.iter().filter_map(|path| path.strip_prefix(&site.root).ok()) {
        Git::at(&site.root).args(["update-index", "--add", "--remove", "--"]).args([path]).run().await?;
    }
    Ok(())
}
