//! Projects and the anchors that lead to them.

use std::path::PathBuf;

use rusqlite::{Row, params};

use super::{Scope, Stored, Tx, View};
use crate::base::failure::Result;

#[derive(Clone, PartialEq)]
pub struct Project {
    pub key: i64,
    pub id: String,
    pub name: String,
    pub directory: Option<PathBuf>,
}

impl Project {
    pub const DEFAULT: &str = "default";

    /// The name that replies show. Work filed under no project has none.
    pub fn label(&self) -> Option<&str> {
        (self.id != Self::DEFAULT).then_some(&self.name)
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let directory = row.get::<_, Option<String>>(3)?.map(PathBuf::from);
        Ok(Self { key: row.get(0)?, id: row.get(1)?, name: row.get(2)?, directory })
    }
}

/// A project that the store lacks or knows under other anchors, to be written with its first record.
#[derive(Clone)]
pub struct Registration {
    pub project: Project,
    pub anchors: Vec<String>,
    /// The key of the project that it is nested in, and that one's registration if it needs one.
    pub parent: Option<(i64, Option<Box<Registration>>)>,
}

macro_rules! select_projects {
    ($rest:literal) => {
        concat!("SELECT key, id, name, directory FROM projects ", $rest)
    };
}

impl View<'_> {
    pub fn projects(&self) -> Result<Vec<Project>> {
        let mut projects = self.rows(select_projects!("ORDER BY folded, key"), [], Project::read)?;
        projects.retain(|project| self.scope.includes(project.key));
        Ok(projects)
    }

    /// In any letter case.
    pub fn projects_named(&self, name: &str) -> Result<Vec<Project>> {
        let mut projects = self.rows(select_projects!("WHERE folded = ?"), [name.to_lowercase()], Project::read)?;
        projects.retain(|project| self.scope.includes(project.key));
        Ok(projects)
    }

    pub fn project(&self, key: i64) -> Result<Option<Project>> {
        Ok(self.row(select_projects!("WHERE key = ?"), [key], Project::read)?.filter(|_| self.scope.includes(key)))
    }

    pub fn project_at(&self, anchor: &str) -> Result<Option<Project>> {
        let project =
            self.row(select_projects!("JOIN anchors ON project = key WHERE anchor = ?"), [anchor], Project::read)?;
        Ok(project.filter(|project| self.scope.includes(project.key)))
    }

    pub fn project_label(&self, stored: &Stored) -> Result<Option<String>> {
        Ok(self.project(stored.project)?.and_then(|project| project.label().map(String::from)))
    }
}

impl Tx<'_> {
    /// Makes a label lead to `project`. Records already filed under the label alone move there, and
    /// their keys are returned.
    pub fn tie_label(&self, anchor: &str, project: i64) -> Result<Vec<i64>> {
        let view = self.view(&Scope::Everything);
        let Some(old) = view.project_at(anchor)?.filter(|old| old.key != project && old.directory.is_none()) else {
            return self.run("INSERT OR REPLACE INTO anchors VALUES (?, ?)", params![anchor, project]).map(|_| vec![]);
        };
        let keys = view.rows(
            "SELECT items.key FROM lanes JOIN items ON lane = lanes.key WHERE lanes.project = ?",
            [old.key],
            |row| row.get(0),
        )?;
        for sql in [
            "DELETE FROM lanes WHERE project = ?1",
            "DELETE FROM awaits WHERE project = ?1",
            "DELETE FROM locks WHERE project = ?1",
"DELETE FROM flawed WHERE project = ?1",
"DELETE FROM entry_text WHERE project = ?1",
            "DELETE FROM review_paths WHERE project = ?1",
            "UPDATE notices SET project = ?2 WHERE project = ?1",
            "UPDATE journal SET project = ?2 WHERE project = ?1",
            "UPDATE anchors SET project = ?2 WHERE project = ?1",
            "UPDATE OR IGNORE receipts SET project = ?2 WHERE project = ?1",
            "UPDATE OR IGNORE blobs SET project = ?2 WHERE project = ?1",
            "UPDATE item_blobs SET blob = kept.key FROM blobs AS copy JOIN blobs AS kept USING (hash)
             WHERE copy.key = blob AND copy.project = ?1 AND kept.project = ?2",
            "DELETE FROM blobs WHERE project = ?1",
            "INSERT INTO samples SELECT ?2, name, count, total FROM samples WHERE project = ?1
             ON CONFLICT DO UPDATE SET count = count + excluded.count, total = total + excluded.total",
            "DELETE FROM samples WHERE project = ?1",
            "UPDATE tokens SET projects = (SELECT json_group_array(DISTINCT iif(value = ?1, ?2, value)) FROM json_each(projects))
             WHERE projects IS NOT NULL",
            "UPDATE projects SET regime = coalesce(regime, (SELECT regime FROM projects WHERE key = ?1)) WHERE key = ?2",
            "UPDATE regimes SET project = ?2 WHERE project = ?1",
            "DELETE FROM projects WHERE key = ?1",
        ] {
            let mut statement = self.db.prepare(sql)?;
            let count = statement.parameter_count();
            statement.execute(rusqlite::params_from_iter(&[old.key, project][..count]))?;
        }
        for key in &keys {
            view.readable_at(*key)?.map_or(Ok(()), |stored| self.reindex(*key, project, stored.item))?;
        }
        Ok(keys)
    }

    /// Ties the anchors to a project and returns its key. That is the project given, unless the first
    /// anchor has been tied to another in the meantime. An anchor is never moved.
    pub fn register(&self, Registration { project, anchors, parent }: &Registration) -> Result<i64> {
        let parent =
            parent.as_ref().map(|(key, pending)| pending.as_ref().map_or(Ok(*key), |pending| self.register(pending)));
        let parent = parent.transpose()?.filter(|parent| *parent != project.key);
        let tied =
            anchors.first().map(|anchor| self.view(&Scope::Everything).project_at(anchor)).transpose()?.flatten();
        let project = tied.filter(|tied| tied.key != project.key).unwrap_or_else(|| project.clone());
        self.run(
            "INSERT INTO projects (key, id, name, folded, directory, parent) VALUES (?, ?, ?, ?, ?, ?)
             ON CONFLICT (key) DO UPDATE SET name = excluded.name, folded = excluded.folded,
                 directory = coalesce(excluded.directory, directory)",
            params![
                project.key,
                project.id,
                project.name,
                project.name.to_lowercase(),
                project.directory.as_ref().map(|path| path.to_string_lossy()),
                parent
            ],
        )?;
        for anchor in anchors {
            self.run("INSERT OR IGNORE INTO anchors VALUES (?, ?)", params![anchor, project.key])?;
        }
        Ok(project.key)
    }
}
