//! A project as one call finds it. It need not be in the store yet: a project's key follows from
//! how it is found, so reads never have to write.

use std::path::{Path, PathBuf};

use super::config::Config;
use super::place::{Place, Repository};
use crate::base::digest;
use crate::base::failure::Result;
use crate::store::{Project, Registration, Tx, View};

#[derive(Clone)]
pub struct Found {
    pub project: Project,
    /// Where this caller's diffs are tried.
    pub tree: Option<PathBuf>,
    /// The caller is in `tree`, or named it. Otherwise it is only the project's usual one.
    pub is_callers_own: bool,
    pub is_registered: bool,
    /// The store lacks the project, or one of its anchors, or has another name for it.
    pub needs_registering: bool,
    anchors: Vec<String>,
    parent: Option<Box<Found>>,
}

pub fn id_anchor(id: &str) -> String {
    format!("id:{}", id.trim().to_lowercase())
}

pub fn label_anchor(label: &str) -> String {
    format!("label:{}", label.to_lowercase())
}

fn path_anchor(kind: &str, path: &Path) -> String {
    format!("{kind}:{}", path.display())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

impl Found {
    pub fn known(project: Project) -> Self {
        let tree = project.directory.clone().filter(|directory| directory.is_dir());
        Self {
            project,
            tree,
            is_callers_own: false,
            is_registered: true,
            needs_registering: false,
            anchors: vec![],
            parent: None,
        }
    }

    /// The project at the first anchor that is tied to one, else a new project.
    fn by_anchors(
        view: &View,
        mut anchors: Vec<String>,
        id: Option<&str>,
        name: &str,
        directory: Option<&Path>,
    ) -> Result<Self> {
        anchors.extend(id.map(id_anchor));
        let tied = anchors.iter().map(|anchor| view.project_at(anchor)).collect::<Result<Vec<_>>>()?;
        let has_loose_anchor = tied.contains(&None);
        let tree = directory.map(PathBuf::from);
        if let Some(known) = tied.into_iter().flatten().next() {
            let needs_registering = has_loose_anchor || known.name != name;
            let directory = if has_loose_anchor && !known.directory.as_deref().is_some_and(Path::is_dir) {
                tree.clone()
            } else {
                None
            };
            let project = Project { name: name.into(), directory: directory.or(known.directory), ..known };
            return Ok(Self {
                project,
                tree,
                is_callers_own: false,
                is_registered: true,
                needs_registering,
                anchors,
                parent: None,
            });
        }
        let id = id.map_or_else(|| digest::uuid(&anchors[0]), String::from);
        anchors.push(id_anchor(&id));
        // 48 bits, which any JSON reader keeps whole.
        let key = digest::bytes(id_anchor(&id))[..6].iter().fold(0, |key, byte| key << 8 | i64::from(*byte));
        let project = Project { key, id, name: name.into(), directory: tree.clone() };
        Ok(Self {
            project,
            tree,
            is_callers_own: false,
            is_registered: false,
            needs_registering: true,
            anchors,
            parent: None,
        })
    }

    /// The project at `anchor` as the store has it, else a new one.
    fn at_or_new(view: &View, anchor: String, id: Option<&str>, name: &str, directory: Option<&Path>) -> Result<Self> {
        match view.project_at(&anchor)? {
            Some(known) => Ok(Self::known(known)),
            None => Self::by_anchors(view, vec![anchor], id, name, directory),
        }
    }

    pub fn with_id(view: &View, id: &str, name: &str) -> Result<Self> {
        Self::at_or_new(view, id_anchor(id), Some(id), name, None)
    }

    pub fn default_project(view: &View) -> Result<Self> {
        Self::with_id(view, Project::DEFAULT, Project::DEFAULT)
    }

    /// A project that is only a name.
    pub fn labelled(view: &View, label: &str) -> Result<Self> {
        Self::at_or_new(view, label_anchor(label), None, label, None)
    }

    /// A directory that is a project only because a caller named it as one.
    pub fn plain_directory(view: &View, directory: &Path) -> Result<Self> {
        Self::at_or_new(view, path_anchor("directory", directory), None, &file_name(directory), Some(directory))
    }

    fn repository(view: &View, repository: &Repository) -> Result<Self> {
        let main_tree = repository.main_tree();
        Self::at_or_new(view, path_anchor("git", &repository.common), None, &file_name(main_tree), Some(main_tree))
    }

    fn configured(view: &View, config: &Config, repository: Option<&Repository>) -> Result<Self> {
        let by = |anchors, directory: &Path| {
            Self::by_anchors(view, anchors, config.id.as_deref(), &config.name, Some(directory))
        };
        let own_directory = path_anchor("directory", &config.directory);
        let Some(repository) = repository else { return by(vec![own_directory], &config.directory) };
        let git = path_anchor("git", &repository.common);
        match config.directory.strip_prefix(&repository.worktree) {
            Ok(inside) if inside.as_os_str().is_empty() => by(vec![git], repository.main_tree()),
            Ok(inside) => {
                let nested = by(vec![format!("{git}#{}", inside.display())], repository.main_tree())?;
                Ok(Self { parent: Some(Box::new(Self::at_root(view, repository)?)), ..nested })
            }
            // A config above a repository does not move the work that the repository already has.
            Err(_) => match view.project_at(&git)? {
                Some(known) => Ok(Self::known(known)),
                None => by(vec![own_directory, git], &config.directory),
            },
        }
    }

    fn at_root(view: &View, repository: &Repository) -> Result<Self> {
        match view.project_at(&path_anchor("git", &repository.common))? {
            Some(known) => Ok(Self::known(known)),
            None => Self::at_place(view, &Place::discover(&repository.worktree)?)?
                .map_or_else(|| Self::repository(view, repository), Ok),
        }
    }

    /// None if the place has neither a config nor a repository.
    pub fn at_place(view: &View, place: &Place) -> Result<Option<Self>> {
        let found = match (&place.config, &place.repository) {
            (Some(config), repository) => Self::configured(view, config, repository.as_ref())?,
            (None, Some(repository)) => Self::repository(view, repository)?,
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { tree: place.tree().map(PathBuf::from), is_callers_own: true, ..found }))
    }

    /// Whether `name` is this project's name or its directory's, in any letter case.
    pub fn answers_to(&self, name: &str) -> bool {
        let directories =
            [&self.tree, &self.project.directory].into_iter().flatten().map(|directory| file_name(directory));
        directories
            .chain([self.project.name.clone(), self.project.id.clone()])
            .any(|own| own.to_lowercase() == name.to_lowercase())
    }

    /// What the store lacks of it, if anything.
    pub fn registration(&self) -> Option<Registration> {
        let parent = || self.parent.as_ref().map(|parent| (parent.project.key, parent.registration().map(Box::new)));
        self.needs_registering.then(|| Registration {
            project: self.project.clone(),
            anchors: self.anchors.clone(),
            parent: parent(),
        })
    }

    /// Returns the project's key.
    pub fn register(&self, tx: &Tx) -> Result<i64> {
        self.registration().map_or(Ok(self.project.key), |registration| tx.register(&registration))
    }

    /// The project's own directory in the caller's tree, which is below its root for a nested project.
    pub fn root(&self) -> Option<PathBuf> {
        let nested = self.anchors.first().filter(|_| self.parent.is_some()).and_then(|anchor| anchor.rsplit_once('#'));
        Some(self.tree.as_ref()?.join(nested.map_or("", |(_, inside)| inside)).components().collect())
    }

    /// The project whose rules apply here now.
    pub fn rules_key(&self) -> i64 {
        self.parent.as_ref().filter(|_| !self.is_registered).map_or(self.project.key, |parent| parent.project.key)
    }
}
