//! A project's tasks as the documentation describes them. This file uses nothing of the core.

use crate::property::model::Outcome;

pub const LEASE_SECONDS: u64 = 60;
pub const PHASES: [&str; 4] = ["refine", "plan", "implement", "pr"];
const GATED_PHASES: usize = 2;
const MOST_REJECTIONS: u32 = 3;
const MOST_LOST_CLAIMS: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Agent {
    pub name: &'static str,
    pub role: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Progress,
    Advance { to: Option<usize> },
    Complete,
    Fail,
    Release,
}

#[derive(Clone, Copy, Debug)]
pub enum Move {
    Claim,
    Update {
        action: Action,
        generation: Option<u32>,
    },
    Ask {
        generation: Option<u32>,
    },
    /// `number` counts the task's questions from 1.
    Answer {
        number: u32,
        response: &'static str,
    },
    Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    Own { asker: Agent },
    Gate { asker: Agent, leads_to: usize },
    Escalation,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub depends_on: Vec<usize>,
    pub files: Vec<&'static str>,
    pub phased: bool,
    pub phase: usize,
    pub generation: u32,
    /// With the end of the lease.
    pub holder: Option<(Agent, u64)>,
    pub question: Option<Question>,
    pub questions_asked: u32,
    pub in_review: bool,
    /// Everyone who has held it.
    holders: Vec<Agent>,
    submitter: Agent,
    ended: Option<&'static str>,
    lost_claims: u32,
    rejections: u32,
}

#[derive(Debug)]
pub struct Model {
    pub tasks: Vec<Task>,
    pub leads_relay: bool,
}

fn require(condition: bool, promise: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(promise) }
}

fn lease_end(now: u64) -> u64 {
    now + LEASE_SECONDS * 1000
}

impl Task {
    pub fn submitted(submitter: Agent, depends_on: Vec<usize>, files: Vec<&'static str>, phased: bool) -> Self {
        Self {
            depends_on,
            files,
            phased,
            phase: if phased { 0 } else { 2 },
            generation: 0,
            holder: None,
            question: None,
            questions_asked: 0,
            in_review: false,
            holders: vec![],
            submitter,
            ended: None,
            lost_claims: 0,
            rejections: 0,
        }
    }

    pub fn status(&self) -> &'static str {
        match (self.ended, self.question, self.holder) {
            (Some(end), ..) => end,
            (_, Some(_), _) => "awaiting_human",
            (.., Some(_)) => "running",
            _ => "pending",
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// A lease stands still while a question is open.
    pub fn due_at(&self) -> Option<u64> {
        self.holder.filter(|_| self.question.is_none()).map(|(_, end)| end)
    }

    pub fn keep_lease(&mut self, now: u64) -> Option<Outcome> {
        self.due_at().is_some_and(|end| end <= now).then(|| self.lose_claim())
    }

    fn lose_claim(&mut self) -> Outcome {
        (self.holder, self.lost_claims) = (None, self.lost_claims + 1);
        Ok(if self.escalate() { "lost claims go to the human" } else { "lost" })
    }

    /// Whether `agent` may review what the holder has just proposed.
    pub fn admit_reviewer(&self, agent: Agent) -> Outcome {
        require(agent.role != "worker", "no worker reviews")?;
        require(!self.is_held_by(agent), "no holder reviews")?;
        require(!self.holders.contains(&agent), "no earlier holder reviews").map(|()| "reviewed by an outsider")
    }

    pub fn receive_verdict(&mut self, approved: bool) -> Outcome {
        self.in_review = !approved;
        self.rejections += u32::from(!approved);
        Ok(if self.escalate() { "rejected rounds go to the human" } else { "judged" })
    }

    fn escalate(&mut self) -> bool {
        let is_stuck = self.lost_claims >= MOST_LOST_CLAIMS || self.rejections >= MOST_REJECTIONS;
        let is_raised = is_stuck && self.question.is_none() && !self.has_ended();
        if is_raised {
            // Each count starts again once the human has heard of it.
            *(if self.rejections >= MOST_REJECTIONS { &mut self.rejections } else { &mut self.lost_claims }) = 0;
            self.raise(Question::Escalation);
        }
        is_raised
    }

    fn raise(&mut self, question: Question) {
        (self.question, self.questions_asked) = (Some(question), self.questions_asked + 1);
    }

    fn end(&mut self, status: &'static str) -> Outcome {
        (self.ended, self.holder, self.question) = (Some(status), None, None);
        Ok(status)
    }

    fn is_held_by(&self, agent: Agent) -> bool {
        self.holder.is_some_and(|(holder, _)| holder == agent)
    }

    fn admit_holder(&mut self, agent: Agent, generation: Option<u32>, now: u64) -> Result<(), &'static str> {
        require(self.is_held_by(agent), "only the holder works on a task")?;
        require(generation.is_none_or(|shown| shown == self.generation), "a stale generation is refused")?;
        self.holder = Some((agent, lease_end(now)));
        Ok(())
    }

    fn update(&mut self, agent: Agent, action: Action) -> Outcome {
        match action {
            Action::Progress => Ok("progress"),
            Action::Fail => self.end("failed"),
            Action::Release => {
                self.holder = None;
                Ok("released")
            }
            _ if self.question.is_some() => Err("work waits for the answer"),
            Action::Complete => {
                require(!self.phased || self.phase + 1 == PHASES.len(), "a task completes from its last phase")?;
                require(!self.in_review, "an unapproved review holds a task open")?;
                self.end("complete")
            }
            Action::Advance { to } => {
                let to = to.unwrap_or(self.phase + 1);
                require(self.phased && to < PHASES.len() && to != self.phase, "no such phase to go to")?;
                if to > self.phase && self.phase < GATED_PHASES {
                    self.raise(Question::Gate { asker: agent, leads_to: to });
                    return Ok("stopped at a gate");
                }
                self.phase = to;
                Ok("advanced")
            }
        }
    }

    fn answer(&mut self, agent: Agent, number: u32, response: &str, leads_relay: bool, now: u64) -> Outcome {
        let question = self.question.filter(|_| number == self.questions_asked).ok_or("an answer is given once")?;
        if agent.role != "human" {
            require(agent.role == "lead", "no worker answers")?;
            require(!self.is_held_by(agent), "no holder answers")?;
            let has_asked =
                matches!(question, Question::Own { asker } | Question::Gate { asker, .. } if asker == agent);
            require(!has_asked, "no asker answers")?;
            require(matches!(question, Question::Own { .. }) || leads_relay, "gates and escalations are the human's")?;
        }
        self.question = None;
        self.holder = self.holder.map(|(holder, _)| (holder, lease_end(now)));
        match (question, response) {
            (Question::Gate { leads_to, .. }, "approve") => self.phase = leads_to,
            (Question::Escalation, "cancel") => return self.end("cancelled"),
            _ => {}
        }
        self.escalate();
        Ok(if agent.role == "human" { "answered" } else { "answered by a lead" })
    }
}

impl Model {
    pub fn is_ready(&self, task: &Task) -> bool {
        task.status() == "pending" && task.depends_on.iter().all(|other| self.tasks[*other].status() == "complete")
    }

    pub fn needs_human(&self, task: &Task) -> bool {
        let is_lost = |other: &usize| ["failed", "cancelled"].contains(&self.tasks[*other].status());
        task.question.is_some() || (task.status() == "pending" && task.depends_on.iter().any(is_lost))
    }

    /// Plays a move. A refused one leaves the model as it was.
    pub fn play(&mut self, agent: Agent, index: usize, step: Move, now: u64) -> Outcome {
        let mut task = self.tasks[index].clone();
        require(agent.role != "reviewer", "a reviewer has no part in tasks")?;
        require(!task.has_ended(), "an ended task never changes")?;
        task.keep_lease(now);
        let outcome = match step {
            Move::Claim => {
                require(task.status() == "pending", "a task has one holder")?;
                require(self.is_ready(&task), "dependencies come first")?;
                require(!self.files_are_held(index), "overlapping tasks take turns")?;
                (task.holder, task.generation) = (Some((agent, lease_end(now))), task.generation + 1);
                task.holders.push(agent);
                "claimed"
            }
            Move::Update { action, generation } => {
                task.admit_holder(agent, generation, now)?;
                task.update(agent, action)?
            }
            Move::Ask { generation } => {
                if agent.role != "lead" {
                    task.admit_holder(agent, generation, now)?;
                }
                require(task.question.is_none(), "one question at a time")?;
                task.raise(Question::Own { asker: agent });
                "asked"
            }
            Move::Answer { number, response } => task.answer(agent, number, response, self.leads_relay, now)?,
            Move::Cancel => {
                require(agent.role != "worker" || agent == task.submitter, "a submitter or a lead cancels")?;
                task.end("cancelled")?
            }
        };
        self.tasks[index] = task;
        Ok(outcome)
    }

    fn files_are_held(&self, index: usize) -> bool {
        let task = &self.tasks[index];
        let covers = |outer: &str, inner: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
        let mut held = self.tasks[..index]
            .iter()
            .chain(&self.tasks[index + 1..])
            .filter(|other| other.holder.is_some())
            .flat_map(|other| &other.files);
        held.any(|held| task.files.iter().any(|wanted| covers(held, wanted) || covers(wanted, held)))
    }
}
