//! `docket init` and its undoing. Every file is read and parsed before any is written.

mod checkup;
mod chosen;
mod clients;
mod edit;
mod generated;
mod git_hooks;
mod hook_managers;
mod json;
mod plan;
mod record;
mod section;
mod sparse;
mod toml;
mod usual_checks;
mod wording;

use std::path::{Path, PathBuf};

pub use checkup::{Gap, gaps};
pub use chosen::reviewer_for;
pub use clients::{Client, Reviewer, find_program};
use docket_engine::base::failure::Result;
use docket_engine::base::home::Home;
use docket_engine::service::Project;
use docket_engine::service::projects::Place;
use edit::{Edit, Piece, Want};
pub use generated::{branch_tips, generated_blobs};
pub use git_hooks::update_index;
pub use plan::Plan;
use serde_json::json;
pub use usual_checks::UsualCheck;

const CONFIG: &str = ".docket/config.json";

pub struct Choices {
    pub clients: Vec<Client>,
    pub reviewer: Reviewer,
    pub git_hooks: bool,
    pub client_hooks: bool,
    pub allows_tools: bool,
}

/// The directory that is set up.
pub struct Site {
    pub home: Home,
    pub root: PathBuf,
    pub place: Place,
}

impl Site {
    /// The top of the worktree that `directory` is in, else of its project, else `directory` itself.
    pub fn around(home: Home, directory: &Path) -> Result<Self> {
        let place = Place::discover(directory)?;
        let root = place.tree().unwrap_or(&place.directory).to_owned();
        Ok(Self { home, place: Place::discover(&root)?, root })
    }

    /// Empty if it cannot be read. For looking only: `Plan` reports such a file.
    fn glance(&self, path: &str) -> String {
        let path = self.root.join(path);
        path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default()
    }

    /// Who reviews, if init has been run here or where this was cloned from.
    pub fn earlier_reviewer(&self) -> Option<Reviewer> {
        let named = clients::instruction_files().filter_map(|path| wording::reviewer_in(&self.glance(path)));
        // A client that can have no subagent is told of a window instead.
        named.min_by_key(|reviewer| *reviewer != Reviewer::Subagent)
    }

    /// The earlier choice, unless it was only what the clients of that time allowed.
    pub fn usual_reviewer(&self, clients: &[Client]) -> Reviewer {
        let had_choice = Client::configured(self).iter().any(|client| client.has_subagent());
        match self.earlier_reviewer() {
            Some(Reviewer::Window) if had_choice => Reviewer::Window,
            Some(Reviewer::Subagent) if had_choice => Reviewer::Subagent,
            Some(earlier @ (Reviewer::Runner | Reviewer::Human)) => earlier,
            _ if clients.iter().any(|client| client.has_subagent()) => Reviewer::Subagent,
            _ => Reviewer::Window,
        }
    }

    /// The section for one file. Where it has readers of both kinds, it speaks of the subagent.
    fn section(&self, path: &str, clients: &[Client], chosen: Reviewer) -> Edit {
        // Links often make one file of several.
        let real = |path: &str| plan::real_path(&self.root.join(path)).ok();
        let readers = clients.iter().filter(|client| real(client.instructions(self)) == real(path));
        let reviewer = readers.map(|client| client.reviewer(chosen)).min_by_key(|reviewer| *reviewer != chosen);
        Edit::Section(wording::instructions(reviewer.unwrap_or(chosen)))
    }

    /// All that init can put in the tree. With no choices, all of it is to go.
    fn pieces(&self, choices: Option<&Choices>) -> Vec<Piece> {
        let chosen = |client| choices.filter(|choices| choices.clients.contains(&client));
        let want = |is_wanted| match (choices, is_wanted) {
            (None, _) => Want::Gone,
            (_, true) => Want::There,
            (_, false) => Want::AsItIs,
        };
        let mut pieces = vec![];
        let mut add = |(path, edit): (&str, Edit), want| pieces.push(Piece { path: self.root.join(path), edit, want });
        for client in Client::ALL {
            add(client.server(), want(chosen(client).is_some()));
            for hook in client.hooks() {
                add(hook, want(chosen(client).is_some_and(|choices| choices.client_hooks)));
            }
            for permission in client.permissions() {
                add(permission, want(chosen(client).is_some_and(|choices| choices.allows_tools)));
            }
            if let Some((path, edit)) = client.retired() {
                // An entry of the user's own stays, and no server goes before its successor comes.
                let is_needed = edit.is_customised(&self.glance(path)) || chosen(client).is_none();
                add((path, edit), if client == Client::Vscode && is_needed { want(false) } else { Want::Gone });
            }
            if let Some(subagent) = client.subagent() {
                let is_replaced = choices.is_some_and(|choices| choices.reviewer != Reviewer::Subagent);
                add(subagent, if is_replaced { Want::Gone } else { want(chosen(client).is_some()) });
            }
        }
        let read: Vec<_> =
            choices.iter().flat_map(|choices| &choices.clients).map(|client| client.instructions(self)).collect();
        let reviewer = choices.map_or(Reviewer::Window, |choices| choices.reviewer);
        let mut everyone = Client::configured(self);
        everyone.extend(choices.iter().flat_map(|choices| &choices.clients));
        for path in clients::instruction_files() {
            let is_wanted = read.contains(&path) || wording::reviewer_in(&self.glance(path)).is_some();
            add((path, self.section(path, &everyone, reviewer)), want(is_wanted));
        }
        pieces
    }

    pub async fn plan_setup(&self, project: &Project, choices: &Choices) -> Result<Plan> {
        let mut plan = Plan::default();
        let mut pieces = self.pieces(Some(choices));
        if self.place.config.as_ref().is_none_or(|config| config.directory != self.root) {
            let config = json!({"version": "1.0", "project": {"name": project.name, "id": project.id}});
            let edit = Edit::Whole(format!("{config:#}\n"));
            pieces.insert(0, Piece { path: self.root.join(CONFIG), edit, want: Want::There });
        }
        plan.edit_tree(self, pieces)?;
        plan.warnings.extend(checkup::unsafe_subagent(self, &plan));
        if choices.git_hooks {
            git_hooks::install(self, &mut plan).await?;
        }
        Ok(plan)
    }

    pub async fn plan_removal(&self) -> Result<Plan> {
        let mut plan = Plan::default();
        let mut pieces = self.pieces(None);
        // It goes only if the record shows that init wrote it and nobody has changed it.
        pieces.push(Piece { path: self.root.join(CONFIG), edit: Edit::Whole(String::new()), want: Want::Gone });
        plan.edit_tree(self, pieces)?;
        git_hooks::remove(self, &mut plan).await?;
        Ok(plan)
    }
}
