//! Working out every change, and then making all of them or none.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use docket_engine::base::failure::{At, Failure, Result};
use docket_engine::base::home::{Home, remove_if_present, replace_users_file};
use docket_engine::base::platform;

use super::Site;
use super::edit::{Edit, Piece, Want};
use super::record::Record;

const LINKS_FOLLOWED: usize = 40;

pub struct File {
    pub path: PathBuf,
    /// None for no file.
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
    /// None once nothing of init's is left in the file.
    pub(super) record: Option<Record>,
    pub(super) directories: Vec<PathBuf>,
    /// It is to be made executable.
    pub(super) needs_mode: bool,
    /// A rename to make first, from and to.
    pub(super) moves: Option<(PathBuf, PathBuf)>,
}

#[derive(Default)]
pub struct Plan {
    pub files: Vec<File>,
    pub warnings: Vec<String>,
    /// Files that git ignores, and that every worktree needs all the same.
    pub(super) to_track: Vec<PathBuf>,
}

pub fn refusal(path: &Path, cause: impl std::fmt::Display) -> Failure {
    let hint = "Nothing was changed. Fix that file, then run this again.";
    Failure::new("invalid_client_config", format!("{} cannot be edited: {cause}.", path.display()), hint)
}

/// Where a write to `path` would land, though it or its directories may not exist yet.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    let mut real = path.to_owned();
    for _ in 0..LINKS_FOLLOWED {
        let Some(existing) = real.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()) else { break };
        let rest = real.components().skip(existing.components().count());
        match platform::canonical(existing) {
            Ok(start) => return Ok(start.components().chain(rest).collect()),
            Err(_) => {
                let target = existing.with_file_name(fs::read_link(existing).at(existing)?);
                real = target.components().chain(rest).collect();
            }
        }
    }
    Err(refusal(path, "its links go in a circle"))
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(metadata) if !metadata.is_file() => Err(refusal(path, "it is not a file")),
        _ => fs::read(path).at(path).map(Some),
    }
}

fn put(path: &Path, text: Option<&str>) -> Result {
    let Some(text) = text else { return remove_if_present(path) };
    path.parent().map_or(Ok(()), fs::create_dir_all).at(path)?;
    replace_users_file(path, text.as_bytes())
}

fn missing_directories(path: &Path) -> Vec<PathBuf> {
    path.ancestors().skip(1).take_while(|directory| !directory.exists()).map(PathBuf::from).collect()
}

impl File {
    /// `is_inherited` says that the file may hold the work of an init that left no record here.
    pub(super) fn edited(site: &Site, path: PathBuf, pieces: &[Piece], is_inherited: bool) -> Result<Self> {
        let old = read(&path)?.map(String::from_utf8).transpose();
        let old = old.map_err(|_| refusal(&path, "it is not UTF-8 text"))?;
        if old.as_ref().is_some_and(|old| old.contains('\0')) {
            return Err(refusal(&path, "it is not UTF-8 text"));
        }
        let (text, record) = (old.clone().unwrap_or_default(), Record::of(&site.home, &path));
        let is_untouched = record.as_ref().is_some_and(|record| old.as_ref() == Some(&record.after));
        let before = match &record {
            Some(record) if is_untouched => record.before.clone(),
            None if !is_inherited => old.clone(),
            _ => {
                let original = record.as_ref().map(|record| record.before.as_deref().unwrap_or_default());
                let rest = pieces.iter().try_fold(text.clone(), |text, piece| piece.edit.strip(&text, original));
                let rest = rest.map_err(|cause| refusal(&path, cause))?;
                let existed = record.as_ref().is_some_and(|record| record.before.is_some());
                old.as_ref().filter(|_| existed || rest == text || !rest.is_empty()).map(|_| rest)
            }
        };
        let mut file =
            Self { old, new: before.clone(), record: None, directories: vec![], needs_mode: false, moves: None, path };
        file.directories = match &record {
            Some(record) => record.directories.clone(),
            // Git keeps no empty directory, so a clone has these only for their files.
            None if file.old.is_some() && before.is_none() => {
                let is_in_tree =
                    |directory: &&Path| *directory != site.root && !directory.starts_with(site.root.join(".git"));
                let parents = file.path.ancestors().skip(1).take_while(is_in_tree);
                parents.filter(|directory| directory.starts_with(&site.root)).map(PathBuf::from).collect()
            }
            None => vec![],
        };
        if pieces.iter().all(|piece| piece.want != Want::There) {
            return Ok(file);
        }
        // A file that is init's alone is brought up to date, unless the user has changed it.
        let is_whole = pieces.iter().all(|piece| matches!(piece.edit, Edit::Whole(_)));
        let start = if is_whole && is_untouched { before.clone().unwrap_or_default() } else { text };
        let mut wanted = pieces.iter().filter(|piece| piece.want == Want::There);
        let after =
            wanted.try_fold(start, |text, piece| piece.edit.add(&text)).map_err(|cause| refusal(&file.path, cause))?;
        if file.directories.is_empty() {
            file.directories = missing_directories(&file.path);
        }
        let is_generated = is_untouched && record.is_some_and(|record| record.is_generated);
        file.record =
            Some(Record { before, after: after.clone(), directories: file.directories.clone(), is_generated });
        Ok(Self { new: Some(after), ..file })
    }

    /// A hook of init's own where there is no file, or where `moves` takes the present one away.
    pub(super) fn hook(path: PathBuf, new: Option<String>, moves: Option<(PathBuf, PathBuf)>) -> Self {
        Self { path, old: None, needs_mode: new.is_some(), new, record: None, directories: vec![], moves }
    }

    /// None if it stays as it is.
    pub fn action(&self) -> Option<&'static str> {
        match (&self.old, &self.new) {
            _ if self.moves.is_some() => Some("update"),
            (old, new) if old == new => self.needs_mode.then_some("update"),
            (None, _) => Some("create"),
            (_, None) => Some("delete"),
            _ => Some("update"),
        }
    }

    pub fn diff(&self, name: &str) -> String {
        let [old, new] = [&self.old, &self.new].map(|text| text.as_deref().unwrap_or_default());
        let moved = self.moves.iter().map(|(from, to)| format!("rename {} to {}\n", from.display(), to.display()));
        moved.chain([similar::TextDiff::from_lines(old, new).unified_diff().header(name, name).to_string()]).collect()
    }

    fn write(&self) -> Result {
        if let Some((from, to)) = &self.moves {
            fs::rename(from, to).at(from)?;
        }
        if self.old != self.new {
            put(&self.path, self.new.as_deref())?;
        }
        if self.needs_mode {
            platform::make_executable(&self.path).at(&self.path)?;
        }
        Ok(())
    }

    fn take_back(&self) -> Result {
        match &self.moves {
            Some((from, to)) if to.symlink_metadata().is_ok() => fs::rename(to, from).at(to),
            None if self.old != self.new => put(&self.path, self.old.as_deref()),
            _ => Ok(()),
        }
    }
}

/// Those that hold anything stay.
fn remove_empty<'a>(files: impl Iterator<Item = &'a File>) {
    let mut directories: Vec<_> = files.flat_map(|file| &file.directories).collect();
    directories.sort_by(|one, other| other.cmp(one));
    directories.into_iter().for_each(|directory| drop(fs::remove_dir(directory)));
}

impl Plan {
    /// Pieces whose paths lead to one file are applied to it together.
    pub(super) fn edit_tree(&mut self, site: &Site, pieces: Vec<Piece>) -> Result {
        let mut files: Vec<(PathBuf, Vec<Piece>)> = vec![];
        for piece in pieces {
            // A clone can bring a link that points anywhere.
            let is_inside = |real: &PathBuf| {
                real.strip_prefix(&site.root)
                    .is_ok_and(|inside| !inside.iter().any(|part| part == ".git" || part == ".."))
            };
            match (real_path(&piece.path).map(|real| Some(real).filter(is_inside)), piece.want) {
                (Ok(Some(real)), _) => match files.iter_mut().find(|(known, _)| *known == real) {
                    Some((_, together)) => together.push(piece),
                    None => files.push((real, vec![piece])),
                },
                (Err(failure), Want::There) => return Err(failure),
                (_, Want::There) if matches!(piece.edit, Edit::Section(_)) => self.warnings.push(format!(
                    "{} is a link that leaves the project, so it got no instructions for agents.",
                    piece.path.display()
                )),
                (_, Want::There) => return Err(refusal(&piece.path, "a link leads it out of the project")),
                _ => {}
            }
        }
        let is_inherited = site.earlier_reviewer().is_some();
        for (path, pieces) in files {
            let wants = |want| pieces.iter().any(|piece| piece.want == want);
            let may_hold_ours = || {
                let content = read(&path).ok().flatten().unwrap_or_default();
                Record::of(&site.home, &path).is_some()
                    || (is_inherited && String::from_utf8_lossy(&content).contains("docket"))
            };
            if !(wants(Want::There) || wants(Want::Gone) && may_hold_ours()) {
                continue;
            }
            let file = File::edited(site, path, &pieces, is_inherited)?;
            let text = file.new.as_deref().unwrap_or_default();
            let matters = |piece: &&Piece| piece.want == Want::There || !wants(Want::There);
            if pieces.iter().filter(matters).any(|piece| piece.edit.is_customised(text)) {
                self.warnings
                    .push(format!("{} has your own settings for Docket, which are kept.", file.path.display()));
            }
            self.files.push(file);
        }
        Ok(())
    }

    /// If one write fails, those before it are taken back.
    pub fn apply(&self, home: &Home) -> Result {
        for (count, file) in self.files.iter().enumerate() {
            if let Err(failure) = file.write() {
                for file in self.files[..=count].iter().rev() {
                    let _ = file.take_back();
                }
                remove_empty(self.files.iter().filter(|file| file.old.is_none()));
                return Err(failure);
            }
        }
        remove_empty(self.files.iter().filter(|file| file.new.is_none()));
        self.files.iter().try_for_each(|file| match &file.record {
            Some(record) => record.save(home, &file.path),
            None => Record::forget(home, &file.path),
        })
    }
}
