//! Questions and their answers.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::coordinating::Acknowledged;
use super::parts::Decision;
use crate::base::failure::{Failure, Result};
use crate::model::{Actor, Answer, Ask, Command, HUMAN, Kind, Question};
use crate::replies;
use crate::service::call::Call;
use crate::service::inputs::Timeout;
use crate::service::waiters::Topic;
use crate::store::Stored;
use crate::write::Submission;

pub struct ProvideInput {
    pub task_id: String,
    pub decision_id: String,
    pub response: String,
}

pub struct AskHuman {
    pub task_id: String,
    pub question: String,
    pub options: Vec<String>,
    pub context: Option<String>,
    /// For the answer.
    pub wait: bool,
    pub timeout_s: Timeout,
    pub claim_generation: Option<u32>,
}

/// A question as a client's dialog shows it.
pub struct Form {
    pub decision_id: String,
    pub message: String,
    pub options: Vec<String>,
}

/// Whether the caller's client can put a question to the person who sits at it.
#[derive(Clone, Default)]
pub enum Dialog {
    #[default]
    Unsupported,
    /// It can at any time. The future has the person's answer, or none if they decline.
    Live(Arc<dyn Fn(Form) -> BoxFuture<'static, Option<String>> + Send + Sync>),
    /// The call must end with the question, and the client repeats it with the reply.
    ByRetry,
    /// This call is such a repeat.
    Replied { decision_id: String, answer: Option<String> },
}

replies! {
    struct AnswerData {
        decision: Decision,
    }

    struct Answered {
        #[serde(flatten)]
        task: Acknowledged,
        data: AnswerData,
    }

    struct QuestionStatus {
        task_id: String,
        status: String,
        decision_id: String,
        answer: Option<String>,
        timed_out?: bool,
        next?: Option<String>,
    }
}

pub enum Asked {
    Status(QuestionStatus),
    /// For `Dialog::ByRetry`.
    PutToPerson(Form),
}

/// An answer is free text, or JSON with an `action` and perhaps the option that it selects.
fn answer_command(decision_id: String, response: String) -> Command {
    let parsed: Value = serde_json::from_str(&response).unwrap_or_default();
    let field = |name: &str| parsed.get(name).and_then(Value::as_str).map(String::from);
    let choice = ["selected", "option", "value", "choice"].into_iter().find_map(field);
    Command::Answer(Answer { decision_id, action: field("action"), choice, response })
}

fn question(stored: &Stored, is_it: impl Fn(&Question) -> bool) -> Result<&Question> {
    stored
        .task()
        .questions
        .iter()
        .rev()
        .find(|question| is_it(question))
        .ok_or_else(|| crate::sandbox::failed("it kept no such question"))
}

pub async fn answer(call: Call, ProvideInput { task_id, decision_id, response }: ProvideInput) -> Result<Answered> {
    let stored = call.send(Kind::Task, &task_id, answer_command(decision_id.clone(), response)).await?;
    let message = format!("Answered. The task is {}, in the phase {}.", stored.item.status, stored.task().phase);
    let data = AnswerData { decision: question(&stored, |question| question.id == decision_id)?.into() };
    Ok(Answered {
        task: Acknowledged { success: true, message, task_id: stored.item.id, status: stored.item.status },
        data,
    })
}

/// Records what the person typed into the client's own dialog.
async fn answer_from_client(call: &Call, task_id: &str, command: Command) -> Result {
    let actor = Actor::new(HUMAN.into(), HUMAN.into(), "elicitation", HUMAN);
    call.docket.writer.submit(Submission { actor, ..call.about(Kind::Task, task_id, command) }).await.map(drop)
}

/// Only a question that the caller itself asked goes to its client, so a gate never does.
fn is_callers_own(call: &Call, question: &Question) -> bool {
    question.asked_by.id == call.id() && !question.escalated && question.next_phase.is_none()
}

/// The answer that came between two of the caller's waits. Asking again then is a wait, not a new question.
fn unread_answer<'s>(call: &Call, stored: &'s Stored, text: &str) -> Result<Option<&'s Question>> {
    let is_answered =
        |last: &&Question| last.question == text.trim() && last.resolution.is_some() && is_callers_own(call, last);
    let is_unread = !call.id().is_empty() && call.seen_version(stored)? < stored.item.version;
    Ok(stored.task().questions.last().filter(is_answered).filter(|_| is_unread))
}

pub async fn ask(call: Call, given: AskHuman, client: Dialog) -> Result<Asked> {
    let AskHuman { task_id, question: text, options, context, wait, timeout_s, claim_generation } = given;
    let before = call.find(Kind::Task, &task_id)?;
    let mut dialog = None;
    let decision_id = if let Dialog::Replied { decision_id, answer: reply } = &client {
        let asked = question(&before, |question| question.id == *decision_id && is_callers_own(&call, question));
        let asked = asked.map_err(|_| {
            Failure::invalid("This reply is not for a question that you asked.", "Call ask_human afresh.")
        })?;
        if let Some(response) = reply.clone().filter(|_| asked.resolution.is_none()) {
            answer_from_client(&call, &task_id, answer_command(decision_id.clone(), response)).await?;
        }
        decision_id.clone()
    } else if let Some(answered) = unread_answer(&call, &before, &text)? {
        answered.id.clone()
    } else {
        let ask = Command::Ask(Ask { question: text.clone(), context, options, fence: call.fence(claim_generation) });
        let stored = call.send(Kind::Task, &task_id, ask).await?;
        let asked = question(&stored, |question| question.question == text.trim())?;
        let message = asked.context.iter().fold(asked.question.clone(), |text, context| format!("{text}\n\n{context}"));
        let form = Form { decision_id: asked.id.clone(), message, options: asked.options.clone() };
        let is_new =
            !before.task().questions.iter().any(|earlier| earlier.id == asked.id) && is_callers_own(&call, asked);
        match &client {
            Dialog::ByRetry if is_new => return Ok(Asked::PutToPerson(form)),
            Dialog::Live(put_to_person) if is_new => {
                // Apart from the call, so that an answer given after the call has ended still counts.
                let (reply, call) = (put_to_person(form), call.clone());
                let (task_id, decision_id) = (task_id.clone(), asked.id.clone());
                dialog = Some(tokio::spawn(async move {
                    answer_from_client(&call, &task_id, answer_command(decision_id, reply.await?)).await.ok()
                }));
            }
            _ => {}
        }
        asked.id.clone()
    };
    // Clients show the dialog only while the call is open, so even a call without `wait` lasts as long as it does.
    let dialog = dialog.filter(|_| !wait);
    let mut wait = call.wait(wait || dialog.is_some(), timeout_s, || vec![Topic::Item(before.key)]);
    let look = || call.find(Kind::Task, &task_id);
    let settled = async {
        while look()?.item.open_question().is_some_and(|open| open.id == decision_id) && wait.next().await? {}
        Ok::<_, Failure>(())
    };
    match dialog {
        Some(dialog) => tokio::select! { settled = settled => settled?, _ = dialog => {} },
        None => settled.await?,
    }
    let stored = look()?;
    call.saw(&stored);
    let answer = question(&stored, |question| question.id == decision_id)?.resolution.clone();
    let (next, item) = (stored.item.next_step(&call.actor), stored.item);
    Ok(Asked::Status(QuestionStatus {
        task_id: item.id,
        status: item.status,
        decision_id,
        answer,
        timed_out: wait.timed_out,
        next,
    }))
}
