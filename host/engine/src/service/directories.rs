//! Where a caller works: moving there, and which directories are its project's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::call::{CONNECTION_LASTS, Call, Request};
use super::identity::WorkingDirectory;
use super::projects::{Found, Place, may_start_project, parse_directory};
use crate::base::failure::{Failure, Result};
use crate::base::{clock, platform};
use crate::replies;
use crate::store::Scope;

pub struct MoveTo {
    /// An absolute path, or a `file://` URI.
    pub directory: String,
}

replies! {
    struct ProjectInfo {
        name: String,
        id: String,
    }

    struct Moved {
        working_directory: String,
        config_found: bool,
        config_path: Option<String>,
        project_info: ProjectInfo,
    }
}

/// Sets the directory that picks the project and the tree of the connection's later calls.
pub async fn move_to(request: Request, MoveTo { directory }: MoveTo) -> Result<Moved> {
    let docket = &request.docket;
    let directory = parse_directory(&directory).ok_or_else(|| {
        Failure::invalid("directory is not an absolute path.", "Pass the full path, or a file:// URI.")
    })?;
    docket.require_store().await?;
    let (place, found) = docket.store.peek(&Scope::Everything, |view| {
        let place = docket.places.get(&directory);
        let found = place
            .clone()
            .and_then(|place| Found::at_place(view, &place)?.map_or_else(|| Found::default_project(view), Ok));
        let found = request.resolver(view, Some(&directory)).or_else(|_| request.resolver(view, None))?.admit(found)?;
        Ok((place?, found))
    })?;
    let (working_directory, project) = (place.directory.to_string_lossy().into_owned(), found.project.clone());
    request.settle_in(&place.directory);
    match &request.caller.directory {
        WorkingDirectory::Process(current) | WorkingDirectory::Doubtful(current, _) => {
            // Registering only lets others name the project by its id, so a locked store is no obstacle.
            if found.needs_registering {
                let _ = docket.store.write(move |tx| found.register(tx)).await;
            }
            *current.lock() = Some(place.directory.clone());
        }
        WorkingDirectory::Store { session, .. } => {
            let connection = request.connection(session.as_ref()).ok_or_else(|| {
                let hint = "Pass project on each call, or put ?agent=NAME or ?project=DIR in the server's URL.";
                Failure::new(
                    "no_connection",
                    "This client keeps no session, so there is nothing to remember a directory by.",
                    hint,
                )
            })?;
            let (directory, now) = (working_directory.clone(), clock::now());
            let keep = docket.store.write(move |tx| {
                found.register(tx)?;
                tx.set_working_directory(&connection, &directory, now, now - CONNECTION_LASTS)
            });
            keep.await?;
        }
    }
    let config_path = place.config.as_ref().map(|config| config.path.to_string_lossy().into_owned());
    let project_info = ProjectInfo { name: project.name, id: project.id };
    Ok(Moved { working_directory, config_found: config_path.is_some(), config_path, project_info })
}

impl Request {
    /// Refuses a project that is not the one that the connection is pinned to.
    pub async fn require_within_pin(&self, wanted: &str) -> Result {
        self.docket.store.ready().await?;
        self.docket.store.peek(&Scope::Everything, |view| {
            let resolver = self.resolver(view, None)?;
            resolver.admit(resolver.by_text(wanted)).map(drop)
        })
    }
}

impl Call {
    /// The project's own directory in the caller's tree, which is below its root for a nested project.
    pub fn root(&self) -> Option<PathBuf> {
        self.resolved.found.root()
    }

    /// The project's own directory in the worktree that `directory` is in, if that is in this project.
    pub fn root_around(&self, directory: &Path) -> Result<Option<PathBuf>> {
        let Ok(place) = self.docket.places.get(directory) else { return Ok(None) };
        let found = self.docket.store.peek(&Scope::Everything, |view| Found::at_place(view, &place))?;
        Ok(found.filter(|found| found.project.key == self.project().key).and_then(|found| found.root()))
    }

    /// Whether a directory is in a repository or under a config, and not just any that a caller named.
    pub fn is_in_a_project(&self, directory: &Path) -> bool {
        self.docket.places.get(directory).is_ok_and(|place| place.tree().is_some())
    }

    /// Tells whether a directory inside this project starts another project, or is Docket's home.
    pub fn foreign_directories(&self) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
        let (docket, project) = (Arc::downgrade(&self.docket), self.project().key);
        let home = platform::canonical(self.docket.home.path()).unwrap_or_default();
        move |directory| {
            let project_there = || {
                let (docket, place) = (docket.upgrade()?, Place::discover(directory).ok()?);
                Some(docket.store.peek(&Scope::Everything, |view| Found::at_place(view, &place)).ok()??.project.key)
            };
            directory == home || (may_start_project(directory) && project_there() != Some(project))
        }
    }
}
