//! `docket task` and `docket answer`

use clap::{Args, Subcommand};
use docket_engine::base::failure::{Failure, NOT_FOUND, Result};
use docket_engine::base::limits;
use docket_engine::model::SubmitTask;
use docket_engine::replies;
use docket_engine::service::tasks::{self, CancelTask, Decision, ListTasks, Note, ProvideInput, TaskRow, TaskStatus};
use docket_engine::service::{Follow, Limit, landing};

use super::output::{cell, cell_or_dash, fields, quote, short_id, table};
use super::session::{Session, typed};

#[derive(Subcommand)]
pub enum Task {
    /// Submit a task
    Add {
        description: String,
        /// Tasks that must be complete first
        #[arg(long, value_delimiter = ',', value_name = "IDS")]
        depends_on: Vec<String>,
        /// critical, high, normal or low
        #[arg(long)]
        priority: Option<String>,
        /// Paths that it will change
        #[arg(long, value_delimiter = ',')]
        files: Vec<String>,
        /// Go through phases, with gates for you
        #[arg(long)]
        phased: bool,
    },
    /// List tasks, most recently changed first
    List {
        /// active, ready, completed, failed, cancelled or all
        #[arg(long, default_value = "active")]
        status: String,
        /// In every project
        #[arg(long)]
        all: bool,
        #[arg(long, default_value_t = limits::DEFAULT_PAGE_ROWS)]
        limit: u32,
    },
    /// Show a task with its questions and notes
    Show { id: String },
    /// Cancel a task, as the human
    Cancel {
        id: String,
        #[arg(long, short = 'm')]
        reason: Option<String>,
    },
    /// Merge the runner's finished work into your branch, as the human
    Land {
        /// Only these tasks, with what they were built on [default: all]
        ids: Vec<String>,
    },
}

pub fn describe_question(Decision { id, question, context, options, .. }: &Decision) -> String {
    let options: String = options.iter().map(|option| format!("    - {}\n", cell(option))).collect();
    let (id, text) = (cell(id), quote([question].into_iter().chain(context)));
    format!("Question {id}:\n{text}{options}Answer it with: docket answer {id} TEXT\n")
}

replies! {
    struct WholeTask {
        #[serde(flatten)]
        task: TaskStatus,
        messages: Vec<Note>,
    }
}

fn describe(WholeTask { task, messages }: &WholeTask) -> String {
    let brief = &task.brief;
    let mut text = [
        fields("Task", [&brief.task_id]),
        fields("Status", [&brief.status]),
        fields("Phase", [&brief.current_phase]),
        fields("Priority", [&brief.priority]),
        fields("Outcome", &task.outcome),
        fields("Commit", &task.commit),
        fields("Worker", &task.running_agents),
        fields("After", &brief.depends_on),
        fields("Files", &brief.files),
        fields("Blocked", &task.blocked_by),
        fields("Review", brief.reviews.iter().map(|review| format!("{} ({})", review.review_id, review.status))),
        format!("\n{}", quote([&brief.description])),
    ]
    .concat();
    text.extend(
        messages
            .iter()
            .map(|note| format!("\n{} ({}):\n{}", cell(&note.sender), cell(&note.role), quote([&note.body]))),
    );
    text.extend(task.pending_decisions.iter().map(|question| format!("\n{}", describe_question(question))));
    text
}

async fn read(session: &Session, id: String) -> Result<TaskStatus> {
    tasks::status(session.request(session.caller_anywhere().await?), Follow { id, ..Follow::default() }).await
}

async fn list(session: &Session, status: String, all: bool, limit: u32) -> Result {
    let call = if all { session.anywhere().await? } else { session.here().await? };
    let wanted =
        ListTasks { status_filter: typed("status", status)?, limit: Some(Limit::new(limit)), ..Default::default() };
    let row = |task: &TaskRow| {
        let blocked = if !task.blocked_by.is_empty() && task.holder.is_none() { " (blocked)" } else { "" };
        vec![
            short_id(&task.task_id),
            cell(&task.status) + blocked,
            cell(&task.priority),
            cell_or_dash(&task.holder),
            cell(&task.description),
        ]
    };
    session.show(&tasks::list(call, wanted).await?, |reply| match &reply.tasks[..] {
        [] => "No such tasks here. Add one with `docket task add`.".into(),
        tasks => {
            table(&["ID", "STATUS", "PRIORITY", "WORKER", "TASK"], tasks.iter().map(row))
                + &format!("{} of {}", tasks.len(), reply.total)
        }
    })
}

async fn land(session: &Session, ids: &[String]) -> Result {
    let landing = landing::land(&session.here().await?, ids).await?;
    session.show(&landing, |landing| match &landing.landed[..] {
        [] => "There is no finished work to land.".into(),
        landed => landed
            .iter()
            .map(|task| format!("Landed {} {}\n", short_id(&task.task_id), cell(&task.description)))
            .collect(),
    })?;
    let Some(stuck) = landing.conflicting.first() else { return Ok(()) };
    let message = format!(
        "{} not landed. Task {} conflicts with your branch in {}.",
        landing.conflicting.len(),
        stuck.task_id,
        stuck.conflicts.join(", ")
    );
    Err(Failure::new(
        "merge_conflict",
        message,
        format!("Run `git merge {}`, resolve it, then land again.", stuck.commit),
    ))
}

impl Task {
    pub async fn run(self, session: &Session) -> Result {
        if matches!(self, Self::Cancel { .. } | Self::Land { .. }) {
            session.require_human().await?;
        }
        match self {
            Self::Add { description, mut depends_on, priority, mut files, phased } => {
                [&mut depends_on, &mut files].into_iter().for_each(|list| list.retain(|item| !item.is_empty()));
                let (description, priority) =
                    (typed("description", description)?.unwrap_or_default(), typed("priority", priority)?);
                let (phased, repo, issue_number, branch) = (phased.then_some(true), None, None, None);
                let task = SubmitTask { description, depends_on, priority, files, phased, repo, issue_number, branch };
                session.show(&tasks::submit(session.enter(session.author().await?).await?, task).await?, |reply| {
                    cell(&reply.task_id)
                })
            }
            Self::List { status, all, limit } => list(session, status, all, limit).await,
            Self::Show { id } => {
                let task = read(session, id).await?;
                let messages = tasks::notes(&session.anywhere().await?, &task.brief.task_id)?;
                session.show(&WholeTask { task, messages }, describe)
            }
            Self::Cancel { id, reason } => {
                let cancel = CancelTask { task_id: id, reason: typed("reason", reason)? };
                session.show(&tasks::cancel(session.anywhere().await?, cancel).await?, |reply| cell(&reply.message))
            }
            Self::Land { ids } => land(session, &ids).await,
        }
    }
}

#[derive(Args)]
pub struct Answer {
    /// The question's id, or its task's, or the start of that
    id: String,
    /// Your answer. At a gate, `approve` goes on, and anything else is a request for changes.
    #[arg(required = true)]
    response: Vec<String>,
}

impl Answer {
    pub async fn run(mut self, session: &Session) -> Result {
        session.require_human().await?;
        let is_question_id = |text: &str| {
            text.split_once("-q").is_some_and(|(task, number)| task.len() == 8 && number.parse::<u32>().is_ok())
        };
        let named = if self.response.len() > 1 && is_question_id(&self.response[0]) {
            Some(self.response.remove(0))
        } else {
            Some(self.id.clone()).filter(|id| is_question_id(id))
        };
        let mut task = read(session, self.id.split("-q").next().unwrap_or_default().into()).await?;
        let decision_id = named.or(task.pending_decisions.pop().map(|question| question.id));
        let decision_id = decision_id.ok_or_else(|| {
            Failure::new(NOT_FOUND, "This task has no open question.", "`docket inbox` lists what awaits you.")
        })?;
        let response = typed("response", self.response.join(" "))?.unwrap_or_default();
        let answer = ProvideInput { task_id: task.brief.task_id, decision_id, response };
        session.show(&tasks::answer(session.anywhere().await?, answer).await?, |reply| cell(&reply.task.message))
    }
}
