//! Questions for the human: a worker's own, gates between phases, and escalations.

use super::{AWAITING_HUMAN, CANCELLED, PENDING, RUNNING, Task, claiming, phases, progress};
use crate::change::Change;
use crate::refusal::{Ruling, filled, invalid, preview, refuse};
use crate::types::{Answer, Ask, Party, Question, Refusal};

const OPEN: &str = "pending";
const GATE: &str = "phase_gate";
/// Earlier answers stay in the task's discussion.
const QUESTIONS_KEPT: usize = 20;
/// So that earlier questions always leave room in the task for the next.
const QUESTION_BYTES_KEPT: usize = 4 << 20;
const ACTIONS: [&str; 5] = ["approve", "select", "request_changes", "change_approach", "submit_feedback"];
const ASSENTS: [&str; 6] = ["approve", "approved", "yes", "y", "ok", "lgtm"];

pub fn pending(task: &Task) -> Option<&Question> {
    task.body.questions.last().filter(|question| question.status == OPEN)
}

pub fn withdraw(task: &mut Task) {
    if let Some(question) = task.body.questions.last_mut().filter(|question| question.status == OPEN) {
        question.status = "cancelled".into();
    }
}

fn size(question: &Question) -> usize {
    let texts = question.options.iter().chain(&question.context).chain(&question.resolution);
    texts.chain([&question.question]).map(String::len).sum()
}

fn open<'t>(change: &mut Change, task: &'t mut Task, text: String, options: Vec<String>) -> &'t mut Question {
    task.body.questions_asked += 1;
    let id = format!("{}-q{}", task.id.chars().take(8).collect::<String>(), task.body.questions_asked);
    task.note(change, Some(text.clone()));
    task.move_to(change, AWAITING_HUMAN, "question_asked").with("decision_id", id.as_str());
    while task.body.questions.len() >= QUESTIONS_KEPT
        || task.body.questions.iter().map(size).sum::<usize>() > QUESTION_BYTES_KEPT
    {
        task.body.questions.remove(0);
    }
    task.body.questions.push_mut(Question {
        id,
        question: text,
        context: None,
        decision_type: if options.is_empty() { "feedback" } else { "choice" }.into(),
        options,
        status: OPEN.into(),
        asked_by: change.party().clone(),
        asked_at: change.now(),
        escalated: false,
        next_phase: None,
        resolution: None,
        resolved_by: None,
        resolved_at: None,
    })
}

pub fn ask(change: &mut Change, task: &mut Task, Ask { question, context, options, fence }: Ask) -> Ruling {
    let text = filled(Some(question)).ok_or_else(|| invalid("The question is empty.", "Pass its text as question."))?;
    let is_from_host = change.actor().is_host();
    if !is_from_host && !change.actor().oversees() {
        claiming::require_holder(change, task, fence, "ask about")?;
    }
    // A worker that asks again wants to go on waiting. The host does not ask one thing twice.
    let is_repeat = |earlier: &Question| earlier.question == text && (earlier.status == OPEN || is_from_host);
    if task.body.questions.iter().any(is_repeat) {
        return Ok(());
    }
    if let Some(open) = pending(task) {
        return Err(refuse(
            "question_pending",
            format!("The question {} has no answer yet.", open.id),
            "Wait for it with get_status, then ask the next.",
        ));
    }
    let question = open(change, task, text, options);
    (question.context, question.escalated) = (context, is_from_host);
    Ok(())
}

pub fn open_gate(change: &mut Change, task: &mut Task, next_phase: &str, note: Option<&str>) {
    let text = format!("The {} phase is done. Go on to {next_phase}?", task.body.phase);
    let question = open(change, task, text, vec!["approve".into(), "request_changes".into()]);
    (question.decision_type, question.next_phase, question.context) =
        (GATE.into(), Some(next_phase.into()), note.map(String::from));
}

/// Stops a task that is going nowhere.
pub fn escalate(change: &mut Change, task: &mut Task) {
    if task.status != PENDING && task.status != RUNNING {
        return;
    }
    let (body, settings) = (&mut task.body, change.settings);
    let rejections = body.rejections.saturating_sub(body.rejections_forgiven);
    let trouble = if rejections >= settings.task_max_rejections {
        body.rejections_forgiven = body.rejections;
        format!("Its change has been rejected {rejections} times")
    } else if body.lost_claims >= settings.task_max_lost_claims {
        format!("It has been lost by its worker {} times", std::mem::take(&mut body.lost_claims))
    } else {
        return;
    };
    let text = format!("{trouble}. Should this task go on? Any other answer is passed to its worker as advice.");
    open(change, task, text, vec!["continue".into(), "cancel".into()]).escalated = true;
}

pub fn is_the_humans_alone(change: &Change, question: &Question) -> bool {
    (question.escalated || question.decision_type == GATE) && !change.settings.task_leads_relay
}

pub fn not_pending(task: &Task, id: &str) -> Refusal {
    match task.body.questions.iter().find(|question| question.id == id) {
        Some(question) => refuse(
            "already_answered",
            format!("The question {id} is {} already.", question.status),
            "An answer is given once. get_status shows it.",
        ),
        None => refuse(
            "not_found",
            format!("Decision not found: \"{}\".", preview(id)),
            "get_status lists pending_decisions.",
        ),
    }
}

fn check_answerer(change: &Change, task: &Task, question: &Question) -> Ruling {
    let actor = change.actor();
    let forbidden = |cause: &str, hint: &str| Err(refuse("forbidden", format!("Unauthorized: {cause}."), hint));
    let leave_it = "Wait with get_status. The human answers with `docket answer`.";
    // An escalation bears the name of whoever's call happened to raise it.
    let asker = Some(&question.asked_by).filter(|_| !question.escalated);
    let involved: Vec<&Party> = [asker, task.claim.as_ref().map(|claim| &claim.holder)].into_iter().flatten().collect();
    let is_caller = |party: &&Party| party.is(&actor.party) || actor.was(party, question.asked_at);
    if actor.is_human() {
        Ok(())
    } else if is_the_humans_alone(change, question) {
        forbidden("gates and escalations are the human's to answer", leave_it)
    } else if involved.iter().any(is_caller) {
        forbidden("neither the asker nor the task's holder may answer", leave_it)
    } else if actor.party.id.is_empty() && involved.iter().any(|party| party.is_name_only()) {
        forbidden("a caller with no name cannot be told from the asker", "Pass caller_id.")
    } else {
        Ok(())
    }
}

pub fn answer(
    change: &mut Change,
    task: &mut Task,
    Answer { decision_id, response, action, choice }: Answer,
) -> Ruling {
    let question = pending(task)
        .filter(|question| question.id == decision_id)
        .ok_or_else(|| not_pending(task, &decision_id))?
        .clone();
    check_answerer(change, task, &question)?;
    let response =
        filled(Some(response)).ok_or_else(|| invalid("The answer is empty.", "Pass its text as response."))?;
    if let Some(unknown) = action.as_deref().filter(|action| !ACTIONS.contains(action)) {
        return Err(invalid(
            format!("Invalid action \"{}\".", preview(unknown)),
            format!("Use one of {}, or plain text.", ACTIONS.join(", ")),
        ));
    }
    let word = action.filter(|action| action != "select").or(choice).unwrap_or_else(|| response.clone());
    let word = word.trim_end_matches(['.', '!']).to_ascii_lowercase();

    task.note(change, Some(response.clone()));
    if let Some(resolved) = task.body.questions.last_mut() {
        resolved.status = "resolved".into();
        (resolved.resolution, resolved.resolved_by, resolved.resolved_at) =
            (Some(response), Some(change.party().clone()), Some(change.now()));
    }
    task.extend_lease(change, change.settings.task_lease_seconds);
    let known_by = change.party().known_by.as_str();
    let status = if task.claim.is_some() { RUNNING } else { PENDING };
    task.move_to(change, status, "question_answered").with("decision_id", decision_id).with("known_by", known_by);
    match question.next_phase {
        Some(phase) if ASSENTS.contains(&word.as_str()) => phases::enter(change, task, phase),
        _ if question.escalated && word == "cancel" => progress::end(change, task, CANCELLED, Some(question.question)),
        _ => {}
    }
    Ok(())
}
