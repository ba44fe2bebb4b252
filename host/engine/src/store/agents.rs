//! The runner's configuration, and the agents that it has started.

use std::path::PathBuf;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Row, params};

use super::columns::{Json, to_json};
use super::{Stored, Tx, View};
use crate::base::failure::{Failure, Result};
use crate::base::{clock, limits};

/// What to start for one role in one project.
#[derive(Clone)]
pub struct Runner {
    pub project: i64,
    pub role: String,
    pub preset: Option<String>,
    /// The whole command, or what to add to the preset's.
    pub arguments: Vec<String>,
    pub max: usize,
    pub idle_s: u64,
    pub set_at: u64,
    /// Rounds of failure in a row.
    pub failures: u32,
    /// Nothing starts before this.
    pub retry_at: u64,
}

impl Runner {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            project: row.get(0)?,
            role: row.get(1)?,
            preset: row.get(2)?,
            arguments: row.get::<_, Json<_>>(3)?.0,
            max: row.get(4)?,
            idle_s: row.get(5)?,
            set_at: row.get(6)?,
            failures: row.get(7)?,
            retry_at: row.get(8)?,
        })
    }

    /// How long to wait after its latest round of failure, in milliseconds.
    pub fn pause(&self) -> u64 {
        (clock::SECOND << self.failures.saturating_sub(1).min(20)).min(limits::LONGEST_BACK_OFF.as_millis() as u64)
    }

    /// More than the whole pause can be left only if the clock was set back, and then it is over.
    pub fn pause_left(&self) -> u64 {
        Some(self.retry_at.saturating_sub(clock::now())).filter(|left| *left <= self.pause()).unwrap_or(0)
    }

    pub fn owns(&self, agent: &Agent) -> bool {
        self.project == agent.project && self.role == agent.role
    }
}

/// An agent only moves down this list.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Starting,
    Active,
    /// It may finish what it holds, and claim no more.
    Draining,
    Stopping,
    Terminated,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Active => "active",
            Self::Draining => "draining",
            Self::Stopping => "stopping",
            Self::Terminated => "terminated",
        }
    }
}

impl FromSql for Stage {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let (name, stages) =
            (value.as_str()?, [Self::Starting, Self::Active, Self::Draining, Self::Stopping, Self::Terminated]);
        stages.into_iter().find(|stage| stage.name() == name).ok_or(FromSqlError::InvalidType)
    }
}

/// A process that the runner started, or has been asked to.
#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub project: i64,
    pub role: String,
    pub stage: Stage,
    /// Why it is stopping, or how it ended.
    pub reason: Option<String>,
    /// Its token's hash, from just before its process starts.
    pub token: Option<String>,
    pub pid: Option<u32>,
    /// Tells its process from a later one with the same pid.
    pub birth: Option<String>,
    pub worktree: Option<PathBuf>,
    /// Why the worktree outlived it.
    pub kept: Option<String>,
    pub started_at: u64,
    pub ended_at: Option<u64>,
}

impl Agent {
    /// The index `journal_by_agent` has this too.
    pub const ID_PREFIX: &str = "runner:";

    /// Its id as an actor.
    pub fn id(&self) -> String {
        format!("{}{}", Self::ID_PREFIX, self.name)
    }

    pub fn may_claim(&self) -> bool {
        self.stage < Stage::Draining
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            name: row.get(0)?,
            project: row.get(1)?,
            role: row.get(2)?,
            stage: row.get(3)?,
            reason: row.get(4)?,
            token: row.get(5)?,
            pid: row.get(6)?,
            birth: row.get(7)?,
            worktree: row.get::<_, Option<String>>(8)?.map(PathBuf::from),
            kept: row.get(9)?,
            started_at: row.get(10)?,
            ended_at: row.get(11)?,
        })
    }
}

/// One of an agent's rows in the journal.
pub struct AgentAction {
    pub key: i64,
    pub item: i64,
    pub at: u64,
    pub command: String,
    pub event: String,
    /// The verdict that the event tells of.
    pub verdict: Option<String>,
}

impl AgentAction {
    pub fn is_claim(&self) -> bool {
        self.command.starts_with("claim-")
    }
}

impl View<'_> {
    pub fn runners(&self) -> Result<Vec<Runner>> {
        let mut runners = self.rows("SELECT * FROM runners", [], Runner::read)?;
        runners.retain(|runner| self.scope.includes(runner.project));
        Ok(runners)
    }

    pub fn agent(&self, name: &str) -> Result<Option<Agent>> {
        let agent = self.row("SELECT * FROM agents WHERE name = ?", [name], Agent::read)?;
        Ok(agent.filter(|agent| self.scope.includes(agent.project)))
    }

    /// In a claim's own transaction, this ensures that nothing is handed to an agent on its way out.
    pub fn require_may_claim(&self, actor_id: &str) -> Result {
        let Some(name) = actor_id.strip_prefix(Agent::ID_PREFIX) else { return Ok(()) };
        if self.agent(name)?.is_some_and(|agent| agent.may_claim()) {
            return Ok(());
        }
        Err(Failure::new(
            "draining",
            format!("{name} is draining and cannot claim new work."),
            "Finish what you hold, then exit.",
        ))
    }

    /// Oldest first.
    pub fn live_agents(&self) -> Result<Vec<Agent>> {
        let sql = "SELECT * FROM agents INDEXED BY agents_living WHERE ended_at IS NULL ORDER BY started_at";
        let mut agents = self.rows(sql, [], Agent::read)?;
        agents.retain(|agent| self.scope.includes(agent.project));
        Ok(agents)
    }

    /// Each project's `limit` latest agents that have ended, and all whose worktree was kept.
    pub fn ended_agents(&self, limit: usize) -> Result<Vec<Agent>> {
        let sql = "SELECT * FROM (SELECT *, row_number() OVER (ORDER BY ended_at DESC) AS age
                                  FROM agents WHERE project = ? AND ended_at IS NOT NULL)
                   WHERE age <= ? OR kept IS NOT NULL ORDER BY age";
        let mut agents = vec![];
        for project in self.project_keys()? {
            agents.extend(self.rows(sql, params![project, limit], Agent::read)?);
        }
        Ok(agents)
    }

    /// What an agent has done since journal row `after`, oldest first.
    pub fn actions_of(&self, agent: &Agent, after: i64) -> Result<Vec<AgentAction>> {
        let sql = "SELECT key, item, at, command, coalesce(event, ''), CAST(details ->> 'verdict' AS TEXT)
            FROM journal INDEXED BY journal_by_agent
                   WHERE actor GLOB 'runner:*' AND actor = ? AND key > ? ORDER BY key";
        self.rows(sql, params![agent.id(), after], |row| {
            let (key, item, at, command, event, verdict) = row.try_into()?;
            Ok(AgentAction { key, item, at, command, event, verdict })
        })
    }

    /// The runner's agents that have acted on a record.
    pub fn agents_at(&self, stored: &Stored) -> Result<Vec<Agent>> {
        let sql = "SELECT * FROM agents WHERE ? || name IN (SELECT actor FROM journal WHERE item = ?)";
        self.rows(sql, params![Agent::ID_PREFIX, stored.key], Agent::read)
    }
}

impl Tx<'_> {
    pub fn put_runner(&self, runner: &Runner) -> Result {
        let Runner { project, role, preset, arguments, max, idle_s, set_at, failures, retry_at } = runner;
        self.run(
            "INSERT OR REPLACE INTO runners VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![project, role, preset, to_json(arguments), max, idle_s, set_at, failures, retry_at],
        )
        .map(drop)
    }

    pub fn remove_runner(&self, runner: &Runner) -> Result {
        self.run("DELETE FROM runners WHERE project = ? AND role = ?", params![runner.project, runner.role]).map(drop)
    }

    /// An agent's token ends with it.
    pub fn put_agent(&self, agent: &Agent) -> Result {
        let Agent { name, project, role, stage, reason, token, pid, birth, kept, started_at, ended_at, .. } = agent;
        let worktree = agent.worktree.as_ref().map(|path| path.to_string_lossy());
        self.run(
            "INSERT OR REPLACE INTO agents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![name, project, role, stage.name(), reason, token, pid, birth, worktree, kept, started_at, ended_at],
        )?;
        self.run("UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) WHERE hash = ?", params![ended_at, token])
            .map(drop)
    }
}
