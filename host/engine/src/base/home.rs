//! The directory that holds the store, its locks and its caches.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::base::failure::{At, Failure, Result};
use crate::base::{clock, platform};

/// How the name starts of a file that `write_atomically` has not finished.
pub const DRAFT: &str = ".tmp";

/// The home of the runner that this process descends from.
fn inherited_home() -> Option<PathBuf> {
    let is_agent = |pid: &u32| platform::variable_of(*pid, "DOCKET_AGENT").is_some();
    let mut agents = platform::lineage(std::process::id()).into_iter().filter(is_agent);
    agents.find_map(|pid| platform::variable_of(pid, "DOCKET_HOME")).filter(|home| !home.is_empty()).map(PathBuf::from)
}

/// One user's Docket on disk. Every process that has the same home shares one store.
#[derive(Clone)]
pub struct Home(PathBuf);

impl Home {
    /// Not an XDG path: some clients drop those variables, and two clients must find one store.
    pub fn locate(given: Option<PathBuf>) -> Result<Self> {
        let from_environment = || std::env::var_os("DOCKET_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = given.or_else(from_environment).or_else(inherited_home).unwrap_or_else(|| "~/.docket".into());
        // Client configs pass arguments without a shell to expand them.
        let path = match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(user_home)) => user_home.join(rest),
            (Ok(_), None) => {
                return Err(Failure::invalid("This user has no home directory.", "Pass --home or set DOCKET_HOME."));
            }
            (Err(_), _) => path,
        };
        Ok(Self(std::path::absolute(&path).at(&path)?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    pub fn database(&self) -> PathBuf {
        self.join("docket.db")
    }

    /// What the runner's agents print. It exists once an agent has been started.
    pub fn logs(&self) -> PathBuf {
        self.join("logs")
    }

    /// A directory in the home, made for its owner alone if it is missing.
    pub fn directory(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.join(name);
        platform::create_private_directory(&path).at(&path)?;
        Ok(path)
    }

    /// What is in one of its directories under a name that starts with `prefix`, oldest first, with the times.
    pub fn listed(&self, directory: &str, prefix: &str) -> Vec<(u64, PathBuf)> {
        let entries = fs::read_dir(self.join(directory)).into_iter().flatten().flatten();
        let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        let mut files: Vec<_> = named
            .filter_map(|entry| Some((clock::millis(entry.metadata().ok()?.modified().ok()?), entry.path())))
            .collect();
        files.sort();
        files
    }

    /// Those of `listed` that are dated over `age` from now. That goes both ways, as the clock can be set back.
    pub fn older_than(&self, age: u64, directory: &str, prefix: &str) -> Vec<PathBuf> {
        let files = self.listed(directory, prefix).into_iter();
        files.filter(|(at, _)| clock::now().abs_diff(*at) > age).map(|(_, path)| path).collect()
    }

    /// The bytes under each of its entries.
    pub fn sizes(&self) -> Vec<(String, u64)> {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.listed("", "").iter().map(|(_, path)| (name(path), bytes_under(path))).collect()
    }

    /// Fails if no file can be written here now.
    pub fn require_writable(&self) -> Result {
        tempfile::tempfile_in(&self.0).and_then(|mut probe| probe.write_all(&[0; 4096])).at(&self.0)
    }

    /// A file whose only use is to be locked. The system frees the lock when its holder dies.
    pub fn lock_file(&self, name: impl AsRef<Path>) -> Result<LockFile> {
        let path = self.join("locks").join(name);
        self.directory(path.parent().unwrap_or(&path))?;
        Ok(LockFile { file: Mutex::new(open_to_lock(&path)?), path })
    }

    /// Whether anyone holds a lock. It makes no file.
    pub fn is_locked(&self, name: &str) -> Result<bool> {
        Ok(self.join("locks").join(name).exists() && self.lock_file(name)?.is_held()?)
    }
}

/// Links are not followed.
fn bytes_under(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(entry) if entry.is_dir() => {
            fs::read_dir(path).into_iter().flatten().flatten().map(|child| bytes_under(&child.path())).sum()
        }
        entry => entry.map_or(0, |entry| entry.len()),
    }
}

/// A file that exists can be locked even where it cannot be written.
fn open_to_lock(path: &Path) -> Result<File> {
    let writable = File::options().create(true).truncate(false).write(true).open(path);
    writable.or_else(|error| File::open(path).map_err(|_| error)).at(path)
}

pub struct LockFile {
    file: Mutex<File>,
    path: PathBuf,
}

impl LockFile {
    /// The file may have been removed since it was opened, and a lock on it would then keep nobody out.
    fn take_with(&self, lock: impl Fn(&File) -> Result<(), TryLockError>) -> Result<bool> {
        let mut file = self.file.lock();
        loop {
            match lock(&file) {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(false),
                Err(TryLockError::Error(error)) => return Err(Failure::file(&self.path, &error)),
            }
            let locked = platform::file_identity(&file.metadata().at(&self.path)?);
            if fs::metadata(&self.path).is_ok_and(|named| platform::file_identity(&named) == locked) {
                return Ok(true);
            }
            let directory = self.path.parent().unwrap_or(&self.path);
            platform::create_private_directory(directory).at(directory)?;
            *file = open_to_lock(&self.path)?;
        }
    }

    pub fn wait(self) -> Result<Self> {
        self.take_with(|file| file.lock().map_err(TryLockError::Error)).map(|_| self)
    }

    /// Others may share it, but none can take it.
    pub fn wait_shared(self) -> Result<Self> {
        self.take_with(|file| file.lock_shared().map_err(TryLockError::Error)).map(|_| self)
    }

    pub fn try_take(&self) -> Result<bool> {
        self.take_with(File::try_lock)
    }

    /// Whether another handle has taken it.
    pub fn is_held(&self) -> Result<bool> {
        let free = self.take_with(File::try_lock_shared)?;
        if free {
            self.file.lock().unlock().at(&self.path)?;
        }
        Ok(!free)
    }

    /// False if another handle has taken it. One that is about to will make a new file.
    pub fn remove_if_free(self) -> Result<bool> {
        let is_free = self.try_take()?;
        if is_free {
            remove_if_present(&self.path)?;
        }
        Ok(is_free)
    }
}

/// Replaces a file in one step, so that no reader sees half of it.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result {
    let mut draft =
        tempfile::Builder::new().prefix(DRAFT).tempfile_in(path.parent().unwrap_or(Path::new("."))).at(path)?;
    draft.write_all(content).at(path)?;
    draft.persist(path).map_err(|failed| failed.error).at(path)?;
    Ok(())
}

/// Like `write_atomically`, for a file in the user's repository: it keeps its permissions, and a new
/// one gets the usual ones.
pub fn replace_users_file(path: &Path, content: &[u8]) -> Result {
    let create = |draft: &Path| File::create_new(draft);
    let mut draft = tempfile::Builder::new().make_in(path.parent().unwrap_or(Path::new(".")), create).at(path)?;
    draft.write_all(content).at(path)?;
    if let Ok(existing) = fs::metadata(path) {
        draft.as_file().set_permissions(existing.permissions()).and_then(|()| draft.as_file().sync_data()).at(path)?;
    }
    draft.persist(path).map_err(|failed| failed.error).at(path).map(drop)
}

pub fn remove_if_present(path: &Path) -> Result {
    match fs::remove_file(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Failure::file(path, &error)),
        _ => Ok(()),
    }
}

pub fn has_extension(file: &Path, wanted: &str) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
