//! The directory that holds the store, its locks and its caches.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::failure::{At, Failure, Result};
use crate::base::platform;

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

    /// A file whose only use is to be locked. The system frees the lock when its holder dies.
    pub fn lock_file(&self, name: impl AsRef<Path>) -> Result<LockFile> {
        let path = self.directory(Path::new("locks").join(&name).parent().unwrap_or(Path::new("locks")))?;
        let path = path.join(name.as_ref().file_name().unwrap_or_default());
        let file = File::options().create(true).truncate(false).write(true).open(&path).at(&path)?;
        Ok(LockFile { file, path })
    }
}

pub struct LockFile {
    file: File,
    path: PathBuf,
}

impl LockFile {
    pub fn wait(self) -> Result<Self> {
        self.file.lock().at(&self.path)?;
        Ok(self)
    }

    fn taken(&self, attempt: Result<(), TryLockError>) -> Result<bool> {
        match attempt {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(Failure::file(&self.path, &error)),
        }
    }

    pub fn try_take(&self) -> Result<bool> {
        self.taken(self.file.try_lock())
    }

    /// Whether another handle has taken it.
    pub fn is_held(&self) -> Result<bool> {
        let free = self.taken(self.file.try_lock_shared())?;
        if free {
            self.file.unlock().at(&self.path)?;
        }
        Ok(!free)
    }
}

/// Replaces a file in one step, so that no reader sees half of it.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("."))).at(path)?;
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
