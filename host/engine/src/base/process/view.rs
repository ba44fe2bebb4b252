//! What a confined command sees of the machine's files.
//!
//! The system is read-only. In the user's home, what starts with a dot is hidden unless it is known to be a toolchain,
//! so that a credential that nobody listed is safe too.

use std::fs;
use std::path::{Path, PathBuf};

use super::layout::{Layout, Sight, real};
use super::{Confinement, Job, environment, places, settings};
use crate::base::failure::{At, Failure, Result};
use crate::base::home::{Home, write_atomically};
use crate::base::platform::{self, Mount};
use crate::base::{digest, limits};

struct View<'a> {
    layout: Layout,
    home: &'a Home,
    confinement: &'a Confinement,
    variables: &'a [(String, String)],
    /// `HOME` first, then the account's own if that is another.
    user_homes: Vec<PathBuf>,
    /// Where the job's directory appears.
    tree: PathBuf,
}

fn is_repository(path: &Path) -> bool {
    path.join("HEAD").is_file() && (path.join("objects").is_dir() || path.join("commondir").is_file())
}

/// What the programs in a directory need around them. A tool's own dot directory may also hold its tokens.
fn installation_of(directory: &Path) -> Option<&Path> {
    let prefix = directory.parent().filter(|_| directory.ends_with("bin"))?;
    let is_plain = !prefix.file_name()?.as_encoded_bytes().starts_with(b".");
    (is_plain || (prefix.join("lib").is_dir() && !prefix.ends_with(".local"))).then_some(prefix)
}

/// Fails for a path that not even the human can open to a confined command.
pub fn require_writable(home: &Home, path: &Path) -> Result {
    let place = real(path);
    if place.starts_with(real(home.path())) || place.ancestors().any(is_repository) {
        let message = format!("{} is in Docket's home or a git directory, which no command may write.", path.display());
        return Err(Failure::invalid(message, "Set the command without that --write."));
    }
    Ok(())
}

impl View<'_> {
    fn in_any_home(&self, list: &str) -> Vec<PathBuf> {
        let homes =
            self.user_homes.iter().map(|home| Some(home.as_path())).chain(self.user_homes.is_empty().then_some(None));
        // What is private to this process or to the shell that set the command is private to both.
        let each = |home| [self.variables, &[]].map(|variables| places::each(list, home, variables)).concat();
        let mut paths: Vec<_> = homes.flat_map(each).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    fn in_own_home(&self, list: &str) -> Vec<PathBuf> {
        places::each(list, self.user_homes.first().map(PathBuf::as_path), self.variables)
    }

    fn hide_private_directories(&mut self) {
        for path in self.in_any_home(places::HIDDEN).into_iter().chain([std::env::temp_dir()]) {
            let place = self.layout.follow(&path);
            let is_needed = self.layout.is_exposed(&place) || self.user_homes.contains(&path);
            if is_needed && place.is_dir() && place.parent().is_some() {
                self.layout.put(&place, Mount::Empty);
            }
        }
    }

    /// Shows what is hidden, read-only, unless it holds a whole hidden directory.
    fn show(&mut self, path: &Path) {
        // In the project, an agent could make it a link to anything.
        if !path.is_absolute() || path.starts_with(&self.tree) || !path.exists() {
            return;
        }
        let place = self.layout.follow(path);
        let is_private = || self.in_any_home(places::HIDDEN).iter().any(|hidden| hidden.starts_with(&place));
        if self.layout.sight(&place) == Sight::Hidden && !place.starts_with(real(self.home.path())) && !is_private() {
            self.layout.read_only(&place);
        }
    }

    fn show_toolchains(&mut self, program: &Path) {
        let mut paths = self.in_any_home(places::TOOLCHAINS);
        // Projects depend on their neighbours, and toolchains are unpacked anywhere.
        let entries = self.user_homes.iter().filter_map(|home| fs::read_dir(home).ok()).flatten().flatten();
        let plain = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        paths.extend(plain.map(|entry| entry.path()).filter(|path| path.is_dir()));
        let value_of = |name| environment::value_of(name, self.variables);
        paths.extend(environment::TOOLCHAINS.split_whitespace().filter_map(value_of).map(PathBuf::from));
        let on_path = Vec::from_iter(std::env::split_paths(&value_of("PATH").unwrap_or_default()));
        let found = on_path.iter().map(|directory| directory.join(program)).find(|path| path.is_file());
        let found = found.filter(|path| path.is_absolute() && !path.starts_with(&self.tree));
        let programs: Vec<_> = found.into_iter().flat_map(|path| [real(&path), path]).collect();
        let directories = on_path.iter().map(PathBuf::as_path).chain(programs.iter().filter_map(|path| path.parent()));
        paths.extend(directories.filter_map(installation_of).map(PathBuf::from));
        paths.extend(on_path.into_iter().chain(programs));
        if self.confinement.network {
            paths.push("/etc/resolv.conf".into());
        }
        paths.sort();
        paths.dedup();
        paths.iter().for_each(|path| self.show(path));
    }

    /// The tree's own directory in place of `place`.
    fn own(&self, place: &Path) -> Option<PathBuf> {
        Some(self.confinement.cache.as_ref()?.join(digest::short(place.as_os_str().as_encoded_bytes())))
    }

    fn has_filled(&self, place: &Path) -> bool {
        self.own(place).and_then(|own| fs::read_dir(own).ok()?.next()).is_some()
    }

    fn give_own(&mut self, place: &Path) -> Result {
        if self.layout.is_exposed(place) && !place.is_dir() {
            return Ok(());
        }
        match self.own(place) {
            Some(own) => {
                platform::create_private_directory(&own).at(&own)?;
                self.layout.put(place, Mount::Writable(own));
            }
            None => self.layout.put(place, Mount::Empty),
        }
        Ok(())
    }

    /// The real places of a list, but for those that the job's own paths cover.
    fn caches(&mut self, list: &str) -> Vec<PathBuf> {
        let mut places: Vec<_> = self.in_own_home(list).iter().map(|path| self.layout.follow(path)).collect();
        places.retain(|place| self.layout.sight(place) != Sight::Writable && !place.starts_with(&self.tree));
        places
    }

    fn give_caches(&mut self) -> Result {
        let Confinement { network, package_caches, .. } = *self.confinement;
        for place in self.caches(places::OWN_CACHES) {
            self.give_own(&place)?;
        }
        for place in self.caches(places::PACKAGE_CACHES) {
            // The cache of a tool that the user has never run is not made for it.
            let is_in_use = place.ancestors().take(2).any(Path::is_dir);
            if package_caches && is_in_use && fs::create_dir_all(&place).is_ok() {
                self.layout.writable(&place);
            } else if place.is_dir() && !network {
                self.layout.read_only(&place);
            } else if network || self.has_filled(&place) {
                self.give_own(&place)?;
            }
        }
        for place in self.caches(places::PACKAGE_LOCKS).iter().filter(|place| package_caches && place.is_file()) {
            self.layout.writable(place);
        }
        for place in self.caches(places::PROGRAM_CACHES) {
            if network || self.has_filled(&place) {
                self.give_own(&place)?;
            } else if place.is_dir() {
                self.layout.read_only(&place);
            }
        }
        Ok(())
    }

    fn allow_writing(&mut self, path: &Path) -> Result {
        require_writable(self.home, path)?;
        let place = self.layout.follow(path);
        if !place.exists() {
            fs::create_dir_all(&place).at(&place)?;
        }
        self.layout.writable(&place);
        Ok(())
    }

    fn show_cleaned(&mut self, path: &Path, clean: fn(&str) -> String) -> Result {
        let is_small = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= limits::CONFIG_BYTES);
        let Some(bytes) = is_small.then(|| fs::read(path).ok()).flatten() else { return Ok(()) };
        let (place, text) = (self.layout.follow(path), String::from_utf8_lossy(&bytes));
        let cleaned = clean(&text);
        match self.layout.sight(&place) {
            Sight::Replaced => {}
            Sight::ReadOnly if cleaned == text => {}
            _ if cleaned == text => self.layout.read_only(&place),
            _ => {
                let copy = self.home.directory("confined")?.join(digest::short(place.as_os_str().as_encoded_bytes()));
                // Replacing it could fail another job that is mounting it.
                if fs::read(&copy).ok().is_none_or(|known| known != cleaned.as_bytes()) {
                    write_atomically(&copy, cleaned.as_bytes())?;
                }
                self.layout.put(&place, Mount::ReadOnly(copy));
            }
        }
        Ok(())
    }

    /// Of a repository's objects, this protects the rest of the repository too.
    fn show_read_only(&mut self, path: &Path) -> Result {
        let place = self.layout.follow(path);
        let repository = place.parent().filter(|parent| is_repository(parent) && self.layout.is_exposed(parent));
        let place = repository.unwrap_or(&place);
        self.layout.pin(place);
        self.layout.read_only(place);
        if is_repository(place) { self.show_cleaned(&place.join("config"), settings::without_secrets) } else { Ok(()) }
    }

    fn lend(&mut self, path: &Path) {
        let target = real(path);
        if target != path {
            // A link stays one, so that it shows nothing that is hidden.
            return self.layout.put(path, Mount::Link(target));
        }
        self.layout.put(path, Mount::Lent(target));
        // Vite makes this to read its settings, and fails if it cannot.
        if path.join("vite").is_dir() {
            let _ = fs::create_dir(path.join(".vite-temp"));
        }
        for scratch in places::SCRATCH_IN_PACKAGES.map(|name| path.join(name)) {
            if scratch.is_dir() && !scratch.is_symlink() {
                self.layout.put(&scratch, Mount::Empty);
            }
        }
    }

    fn conceal(&mut self, path: &Path) {
        let Ok(place) = platform::canonical(path) else { return };
        if self.layout.is_exposed(&place) && !place.starts_with("/dev") && place.parent().is_some() {
            self.layout.pin(&place);
            self.layout.put(&place, if place.is_dir() { Mount::Empty } else { Mount::Unreadable });
        }
    }

    fn keep_secrets(&mut self) -> Result {
        let roots = if platform::is_root() { places::ROOTS_CREDENTIALS } else { "" };
        for path in [places::CREDENTIALS, roots].map(|list| self.in_any_home(list)).concat() {
            self.conceal(&path);
        }
        // A socket on a read-only mount still takes connections.
        for socket in platform::bound_sockets() {
            if self.layout.sight(&real(&socket)) == Sight::ReadOnly {
                self.conceal(&socket);
            }
        }
        for path in self.in_own_home(places::SETTINGS) {
            self.show_cleaned(&path, settings::without_secrets)?;
        }
        for path in self.in_own_home(if self.confinement.network { "~/.npmrc" } else { "" }) {
            self.show_cleaned(&path, settings::only_registries)?;
        }
        Ok(())
    }
}

/// The mounts for a job, and the directory in which it starts.
pub fn of(home: &Home, job: &Job, confinement: &Confinement) -> Result<(Vec<(PathBuf, Mount)>, PathBuf)> {
    let directory = platform::canonical(&job.directory).at(&job.directory)?;
    let mut layout = Layout::new();
    let tree = layout.follow(confinement.shown_at.as_ref().unwrap_or(&job.directory));
    let homes = std::env::home_dir().into_iter().chain(platform::accounts_home());
    let mut user_homes: Vec<_> =
        homes.filter(|path| path.parent().is_some()).map(|path| layout.follow(&path)).collect();
    user_homes.dedup();
    let mut view = View { layout, home, confinement, variables: &job.environment, user_homes, tree: tree.clone() };

    view.hide_private_directories();
    for path in &confinement.writable {
        view.allow_writing(&tree.join(path))?;
    }
    view.layout.pin(&tree);
    for place in confinement.also_at.iter().chain([&tree]) {
        view.layout.put(place, Mount::Writable(directory.clone()));
    }
    view.show_toolchains(Path::new(&job.command[0]));
    view.give_caches()?;
    view.conceal(home.path());
    for path in confinement.own.iter().filter(|path| path.is_dir()) {
        let place = view.layout.follow(path);
        view.layout.writable(&place);
    }
    for path in confinement.readable.iter().chain(&confinement.kept).filter(|path| path.exists()) {
        view.show_read_only(path)?;
    }
    confinement.lent.iter().for_each(|path| view.lend(path));
    view.keep_secrets()?;
    Ok((view.layout.finish()?, tree))
}
