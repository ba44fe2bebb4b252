//! Which project a call is in, by the four tiers: explicit, directory, workflow server, default.

mod call_note;
mod config;
mod found;
pub mod hints;
mod place;

use std::path::{Path, PathBuf};

pub use call_note::CallNote;
pub(crate) use found::{Found, label_anchor};
use futures_util::future::BoxFuture;
pub use place::{Place, Places, Repository, may_start_project, parse_directory, worktree_of};
use serde::Deserialize;

use crate::base::failure::{Failure, Result, quoted};
use crate::service::identity::{Caller, WorkingDirectory};
use crate::store::{Scope, Store, View};

/// The project that a workflow server says is active.
#[derive(Clone, Deserialize)]
pub struct ActiveProject {
    pub project_id: String,
    pub project_name: String,
}

pub type AskActiveProject = Box<dyn Fn() -> BoxFuture<'static, Option<ActiveProject>> + Send + Sync>;

/// What a call's own arguments say.
#[derive(Clone, Default)]
pub struct Named {
    pub project: Option<String>,
    pub project_id: Option<String>,
}

/// The project that a call is in.
#[derive(Clone)]
pub(crate) struct Resolved {
    /// Where new records go.
    pub found: Found,
    pub tier: &'static str,
    /// What the call can see.
    pub scope: Scope,
    pub is_pinned: bool,
}

/// Resolves names and directories for one caller.
pub(crate) struct Resolver<'a> {
    places: &'a Places,
    view: &'a View<'a>,
    may_see: Scope,
    /// The project that the connection is pinned to, or else the one its directory is in.
    own: Option<Found>,
    is_pinned: bool,
}

fn unknown_project(what: &str) -> Failure {
    Failure::new(
        "unknown_project",
        format!("There is no project with {what}."),
        "Call status to see your project's name and id.",
    )
}

impl<'a> Resolver<'a> {
    pub fn new(places: &'a Places, view: &'a View<'a>, caller: &Caller, directory: Option<&Path>) -> Result<Self> {
        let mut resolver = Self { places, view, may_see: caller.may_see(), own: None, is_pinned: false };
        if let Some(directory) = directory {
            resolver.own = Found::at_place(view, &*places.get(directory)?)?;
        }
        let pinned = match (&caller.pin, &resolver.may_see) {
            (Some(pin), _) => Some(resolver.admit(resolver.by_pin(pin, &caller.directory, directory))?),
            (None, Scope::Projects(only)) if only.len() == 1 => view.project(only[0])?.map(Found::known),
            _ => None,
        };
        if let Some(pinned) = pinned {
            resolver.own = resolver.own.take().filter(|own| own.project.key == pinned.project.key).or(Some(pinned));
            resolver.is_pinned = true;
        }
        Ok(resolver)
    }

    /// A pin is read from where the caller was before this call, or moving into a namesake would move the pin.
    fn by_pin(&self, pin: &str, kept: &WorkingDirectory, directory: Option<&Path>) -> Result<Found> {
        let before = match kept {
            WorkingDirectory::Process(current) | WorkingDirectory::Doubtful(current, _) => current.lock().clone(),
            WorkingDirectory::Store { .. } => None,
        };
        let own = match before {
            before if before.as_deref() == directory => return self.by_text(pin),
            before => match before.and_then(|before| self.places.get(&before).ok()) {
                Some(place) => Found::at_place(self.view, &place)?,
                None => None,
            },
        };
        let pinned = Self { own, may_see: self.may_see.clone(), ..*self }.by_text(pin)?;
        let is_only_a_name = !pinned.is_registered && pinned.tree.is_none();
        Ok(self.own.clone().filter(|own| is_only_a_name && own.answers_to(pin)).unwrap_or(pinned))
    }

    /// Refuses a project that the connection may not enter, and says nothing of it.
    pub fn admit(&self, found: Result<Found>) -> Result<Found> {
        let is_open = |found: &Found| {
            let is_own = self.own.as_ref().is_some_and(|own| own.project.key == found.project.key);
            self.may_see.includes(found.project.key) && (is_own || !self.is_pinned)
        };
        match found {
            Ok(found) if is_open(&found) => Ok(found),
            Err(failure) if !self.is_pinned && self.may_see == Scope::Everything => Err(failure),
            _ => Err(Failure::new(
                "project_forbidden",
                "This connection is pinned by its token, --project or ?project=, and that is not one of its projects.",
                "Omit project, or use a connection for that project.",
            )),
        }
    }

    /// A project given as a directory, a name or an id. An unknown name is a new project.
    pub fn by_text(&self, text: &str) -> Result<Found> {
        let text = text.trim();
        let own = self.own.as_ref();
        if let Some(directory) = parse_directory(text) {
            let is_own_tree = |own: &&Found| {
                own.tree.as_ref().is_some_and(|tree| {
                    tree.to_string_lossy().to_lowercase() == directory.to_string_lossy().to_lowercase()
                })
            };
            return match own.filter(|_| !directory.is_dir()).filter(is_own_tree) {
                Some(own) => Ok(own.clone()),
                None => self.by_directory(&directory),
            };
        }
        if let Some(own) = own.filter(|own| text == "." || own.answers_to(text)) {
            return Ok(own.clone());
        }
        if text == "." || text.starts_with("./") || text.starts_with("..") {
            return Err(Failure::invalid(
                "project is a relative path.",
                "Pass an absolute path, or the project's name.",
            ));
        }
        if text.eq_ignore_ascii_case(crate::store::Project::DEFAULT) {
            return Found::default_project(self.view);
        }
        for anchor in [found::id_anchor(text), found::label_anchor(text)] {
            if let Some(known) = self.view.project_at(&anchor)?.filter(|known| self.may_see.includes(known.key)) {
                return Ok(Found::known(known));
            }
        }
        let mut namesakes = self.view.projects_named(text)?;
        namesakes.retain(|project| self.may_see.includes(project.key));
        if namesakes.len() > 1 {
            let places: Vec<_> = namesakes
                .iter()
                .map(|project| project.directory.as_ref().map_or(project.id.clone(), |path| path.display().to_string()))
                .collect();
            let message = format!("{} projects are named {}.", places.len(), quoted(text));
            return Err(Failure::new(
                "ambiguous_project",
                message,
                format!("Pass one of these instead: {}.", places.join(", ")),
            ));
        }
        namesakes.pop().map_or_else(|| Found::labelled(self.view, text), |known| Ok(Found::known(known)))
    }

    fn by_directory(&self, directory: &Path) -> Result<Found> {
        match self.places.get(directory) {
            Ok(place) => Found::at_place(self.view, &place)?
                .map_or_else(|| Found::plain_directory(self.view, &place.directory), Ok),
            // An agent on another machine names its project by a path that is not here.
            Err(failure) if failure.is("unknown_directory") => {
                let labelled = Found::labelled(self.view, &directory.to_string_lossy())?;
                let is_elsewhere = self.own.as_ref().is_some_and(|own| own.project.key != labelled.project.key);
                if labelled.is_registered || !is_elsewhere { Ok(labelled) } else { Err(failure) }
            }
            Err(failure) => Err(failure),
        }
    }

    fn by_id(&self, id: &str) -> Result<Found> {
        let known = self.view.project_at(&found::id_anchor(id))?;
        let is_own = |own: &&Found| {
            known.as_ref().map_or(own.project.id.eq_ignore_ascii_case(id.trim()), |known| known.key == own.project.key)
        };
        match (self.own.as_ref().filter(is_own), &known) {
            (Some(own), _) => Ok(own.clone()),
            (None, Some(known)) => Ok(Found::known(known.clone())),
            (None, None) if id == crate::store::Project::DEFAULT => Found::default_project(self.view),
            (None, None) => Err(unknown_project(&format!("the id {}", quoted(id)))),
        }
    }

    /// The keys that a list filter on this project covers. A label and a repository can share a name.
    pub fn listed_with(&self, found: &Found) -> Result<Vec<i64>> {
        let mut keys = vec![found.project.key];
        if self.own.is_none() && found.project.directory.is_none() {
            let namesakes = self.view.projects_named(&found.project.name)?.into_iter().map(|project| project.key);
            keys.extend(namesakes.filter(|key| *key != found.project.key && self.may_see.includes(*key)));
        }
        Ok(keys)
    }

    /// The first two tiers.
    fn resolve(&self, named: &Named) -> Result<Option<Resolved>> {
        let by_id = named.project_id.as_deref().map(|id| self.admit(self.by_id(id))).transpose()?;
        let by_text = named.project.as_deref().map(|text| self.admit(self.by_text(text))).transpose()?;
        if let (Some(one), Some(other)) = (&by_id, &by_text)
            && one.project.key != other.project.key
        {
            return Err(Failure::invalid("project and project_id name different projects.", "Pass only one."));
        }
        let (found, tier) = match (by_text.or(by_id), &self.own) {
            (Some(found), _) => (found, "explicit"),
            (None, Some(own)) => (self.admit(Ok(own.clone()))?, if self.is_pinned { "explicit" } else { "directory" }),
            (None, None) => return Ok(None),
        };
        let scope = Scope::Projects(self.listed_with(&found)?);
        Ok(Some(Resolved { found, tier, scope, is_pinned: self.is_pinned }))
    }
}

fn by_call(
    places: &Places,
    view: &View,
    caller: &Caller,
    directory: Option<&Path>,
    named: &Named,
) -> Result<Option<Resolved>> {
    let from = |directory| Resolver::new(places, view, caller, directory)?.resolve(named);
    let is_explicit = named.project.is_some() || named.project_id.is_some() || caller.pin.is_some();
    match from(directory) {
        // A broken config or a deleted worktree is no obstacle to a call that says where it is going.
        Err(failure)
            if is_explicit
                && (failure.is("invalid_config") || failure.is("unknown_directory"))
                && directory.is_some_and(|own| places.get(own).is_err()) =>
        {
            from(None)
        }
        outcome => outcome,
    }
}

/// The last two tiers.
fn by_default(view: &View, caller: &Caller, active: Option<Found>) -> Result<Resolved> {
    let (found, tier) = match active.filter(|found| caller.may_see().includes(found.project.key)) {
        Some(found) => (found, "workflow"),
        None => (Found::default_project(view)?, "default"),
    };
    let spans_all = tier == "default" && (caller.is_hub || !caller.may_see().includes(found.project.key));
    let scope = if spans_all { caller.may_see() } else { Scope::of(found.project.key) };
    Ok(Resolved { found, tier, scope, is_pinned: false })
}

/// `directory` finds the caller's, and `look` reads in the project that is found. Unless a workflow server has
/// to be asked, all this is one read.
pub(crate) async fn resolve<T>(
    (store, places, active_project): (&Store, &Places, Option<&AskActiveProject>),
    caller: &Caller,
    directory: impl FnOnce(&View) -> Result<Option<PathBuf>>,
    named: &Named,
    look: impl Fn(&View) -> Result<T>,
) -> Result<(Resolved, T)> {
    let with_look =
        |view: &View, resolved: Resolved| look(&view.with_scope(&resolved.scope)).map(|seen| (resolved, seen));
    let resolved = store.peek(&Scope::Everything, |view| {
        let resolved = match by_call(places, view, caller, directory(view)?.as_deref(), named)? {
            None if active_project.is_none() => Some(by_default(view, caller, None)?),
            resolved => resolved,
        };
        resolved.map(|resolved| with_look(view, resolved)).transpose()
    })?;
    if let Some(resolved) = resolved {
        return Ok(resolved);
    }
    let active = match active_project {
        Some(ask) => ask().await,
        None => None,
    };
    store.peek(&Scope::Everything, |view| {
        let active = active.map(|active| Found::with_id(view, &active.project_id, &active.project_name)).transpose()?;
        with_look(view, by_default(view, caller, active)?)
    })
}
