//! The demo's script. Every step is a real tool call, and the script stops if one goes otherwise.

use std::time::Duration;

use docket_engine::base::failure::{Failure, Result};
use docket_engine::base::process;
use docket_engine::model::checks::Check;
use docket_engine::service::identity::Caller;
use docket_engine::service::rules::{self, Amendment};
use docket_engine::service::{Call, Request, checks};
use serde_json::{Value, json};

use super::{DOCKET, Stage, shop};

struct Cast<'s> {
    stage: &'s Stage,
    lead: Caller,
    worker: Caller,
    reviewer: Caller,
    human: Caller,
    /// For what the human does on the command line.
    as_human: Call,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Cast<'_> {
    /// The check is the demo's own script, so it may run where the system cannot confine it.
    async fn set_check(&self) -> Result {
        let (command, sandboxed) =
            (vec!["sh".into(), shop::TESTS.into()], process::require_confinement().await.is_ok());
        checks::set(&self.as_human, Check { sandboxed, ..Check::usual("tests", command) }).await?;
        let option = if sandboxed { "" } else { " --no-sandbox" };
        self.stage.say(&self.human, &format!("docket check set tests{option} -- sh {}", shop::TESTS)).await
    }

    async fn plan(&self) -> Result<(Value, Value, Value)> {
        let Self { stage, lead, .. } = self;
        let criteria = ["A code takes its percentage off the total", "The receipt shows the discount", "check:tests"];
        let goal =
            stage.call(lead, "open_goal", json!({"title": "Discount codes", "criteria": criteria})).await?["id"].take();
        stage.say(lead, &format!("opens the goal {}: Discount codes", text(&goal))).await?;
        let first = json!({"description": "Apply discount codes to the total\n\n`SPRING` is 15% off and `STAFF` is 30%.", "files": [shop::PRICES], "priority": "high"});
        let first = stage.call(lead, "submit_task", first).await?["task_id"].take();
        let second =
            json!({"description": "Show the discount on the receipt", "files": [shop::RECEIPT], "depends_on": [first]});
        let second = stage.call(lead, "submit_task", second).await?["task_id"].take();
        stage.say(lead, "submits two tasks; the second depends on the first").await?;
        Ok((goal, first, second))
    }

    /// Waits for the result of the check on a review's current revision, which must be `wanted`.
    async fn checked(&self, review: &Value, wanted: &str) -> Result {
        loop {
            let mut status = self.stage.call(&self.human, "get_review_status", json!({"review_id": review})).await?;
            let check = status["checks"][0].take();
            match text(&check["status"]) {
                "pending" => tokio::time::sleep(Duration::from_millis(50)).await,
                status if status == wanted => return Ok(()),
                _ => return Err(Failure::internal(format!("the demo's check went otherwise: {check}"))),
            }
        }
    }

    /// Tells of a call that must be refused.
    async fn try_in_vain(&self, caller: &Caller, tool: &str, arguments: Value, deed: &str) -> Result {
        match self.stage.call(caller, tool, arguments).await {
            Err(refusal) => self.stage.say(caller, &format!("{deed}, and is refused ({})", refusal.code)).await,
            Ok(_) => Err(Failure::internal(format!("it {deed}, and is not refused"))),
        }
    }

    async fn break_a_test(&self, task: &Value) -> Result<Value> {
        let Self { stage, worker, reviewer, .. } = self;
        stage.call(worker, "claim_task", json!({})).await?;
        stage.say(worker, &format!("claims the task that is ready, and edits {}", shop::PRICES)).await?;
        stage.write(shop::PRICES, &shop::prices(shop::BROKEN))?;
        let proposal = json!({"intent": "Apply discount codes to the total", "description": "All tests pass.", "from_git": "worktree", "task_id": task});
        let review = stage.call(worker, "create_review", proposal).await?["review_id"].take();
        stage.say(worker, "proposes the change: \"All tests pass.\"").await?;
        self.checked(&review, "failed").await?;
        let log = checks::log(&self.as_human, None, Some(text(&review)), false)?.log;
        let failure = log.lines().last().unwrap_or_default();
        stage.say_as(DOCKET, &format!("runs the tests, and sends it back: {failure}")).await?;
        let queue = stage.call(reviewer, "claim_review", json!({})).await;
        if queue.is_ok_and(|claim| claim["review_id"].is_string()) {
            return Err(Failure::internal("a revision that failed reached a reviewer"));
        }
        stage.say(reviewer, "looks for work, and is given none").await?;
        let completion = json!({"task_id": task, "action": "complete"});
        self.try_in_vain(worker, "update_task", completion, "tries to complete the task anyway").await?;
        Ok(review)
    }

    async fn revise(&self, review: &Value, description: &str, deed: &str) -> Result {
        let Self { stage, worker, .. } = self;
        let revision = json!({"review_id": review, "description": description, "from_git": "worktree"});
        stage.call(worker, "create_review", revision).await?;
        stage.say(worker, deed).await?;
        self.checked(review, "passed").await?;
        stage.say_as(DOCKET, "runs the tests, which pass").await
    }

    async fn build_discounts(&self, task: &Value) -> Result<Value> {
        let Self { stage, reviewer, lead, .. } = self;
        let review = self.break_a_test(task).await?;
        stage.write(shop::PRICES, &shop::prices(shop::ROUNDED_UP))?;
        self.revise(&review, "An unknown code changes nothing.", "fixes it, and sends revision 2").await?;

        stage.call(reviewer, "claim_review", json!({"review_id": review})).await?;
        let comment = json!({"path": shop::PRICES, "line": shop::FORMULA_LINE, "body": "99 cents at 15% off is `84.15`, and this charges 85."});
        stage.call(reviewer, "submit_verdict", json!({"review_id": review, "verdict": "changes_requested", "reason": "Round in the customer's favour. Please add a test.", "comments": [comment]})).await?;
        stage.say(reviewer, "requests changes: it rounds against the customer").await?;

        stage.write(shop::PRICES, &shop::prices(shop::ROUNDED_DOWN))?;
        stage.write(shop::TESTS, &shop::more_tests())?;
        let description = "An unknown code changes nothing. Totals are **rounded down**, and a test shows it.";
        self.revise(&review, description, "rounds down, adds a test, and sends revision 3").await?;
        stage.call(reviewer, "claim_review", json!({"review_id": review})).await?;
        let approval = json!({"review_id": review, "verdict": "approved", "reason": "Rounded down, and tested."});
        stage.call(reviewer, "submit_verdict", approval).await?;
        stage.say(reviewer, "reads what changed, and approves revision 3").await?;
        self.finish(task, &review, "Apply discount codes").await?;
        stage.call(lead, "record_decision", json!({"title": "Round discounted totals down", "description": "Money stays in whole cents.", "links": [review]})).await?;
        Ok(review)
    }

    async fn finish(&self, task: &Value, review: &Value, summary: &str) -> Result {
        let Self { stage, worker, .. } = self;
        stage.commit(summary).await?;
        stage.call(worker, "update_task", json!({"task_id": task, "action": "complete", "note": summary})).await?;
        stage.call(worker, "close_review", json!({"review_id": review})).await?;
        stage.say(worker, "commits, and completes the task").await
    }

    async fn ask(&self, task: &Value) -> Result {
        let Self { stage, worker, human, .. } = self;
        stage.call(worker, "claim_task", json!({})).await?;
        let mut question = json!({"task_id": task, "question": "Should the receipt name the discount code?", "options": ["Name it", "Show only the amount"]});
        let decision = stage.call(worker, "ask_human", question.clone()).await?["decision_id"].take();
        stage
            .say(worker, &format!("claims the second task, and asks a question: {}", text(&question["question"])))
            .await?;
        question = json!({"task_id": task, "wait": true, "timeout_s": stage.patience.as_secs_f64()});
        let mut status = stage.call(worker, "get_status", question).await?;
        if status["answers"].is_null() {
            let answered = stage
                .call(human, "provide_input", json!({"task_id": task, "decision_id": decision, "response": "Name it"}))
                .await;
            answered.map(drop).or_else(|failure| if failure.is("already_answered") { Ok(()) } else { Err(failure) })?;
            status = stage.call(worker, "get_status", json!({"task_id": task})).await?;
        }
        stage.say(human, &format!("answers: {}", text(&status["answers"][0]["resolution"]))).await
    }

    async fn build_receipt(&self, task: &Value) -> Result<Value> {
        let Self { stage, worker, human, .. } = self;
        stage.write(shop::RECEIPT, shop::NEW_RECEIPT)?;
        let proposal = json!({"intent": "Show the discount on the receipt", "from_git": "worktree", "task_id": task});
        let review = stage.call(worker, "create_review", proposal).await?["review_id"].take();
        stage.say(worker, "proposes the receipt, which this project's settings reserve for the human").await?;
        self.checked(&review, "passed").await?;
        let wait = json!({"review_id": review, "wait": true, "timeout_s": stage.patience.as_secs_f64()});
        loop {
            let status = stage.call(worker, "get_review_status", wait.clone()).await?;
            if status["timed_out"] == true {
                stage
                    .call(
                        human,
                        "submit_verdict",
                        json!({"review_id": review, "verdict": "approved", "revision": status["current_round"]}),
                    )
                    .await?;
            } else if status["status"] == "approved" {
                break;
            } else if status["status"] == "changes_requested" {
                stage.call(worker, "add_message", json!({"review_id": review, "sender_role": "proposer", "body": "I am only a script, so this is all I can write. Please look again."})).await?;
                stage.say(worker, "cannot do better, being a script, and asks again").await?;
            }
        }
        stage.say(human, "approves it").await?;
        self.finish(task, &review, "Show the discount on the receipt").await?;
        Ok(review)
    }
}

pub async fn tell(stage: &Stage) -> Result {
    let agent = |name, role| stage.caller(Some((name, role)));
    let cast = Cast {
        stage,
        lead: agent("lead", "lead"),
        worker: agent("worker", "worker"),
        reviewer: agent("reviewer", "reviewer"),
        human: stage.caller(None),
        as_human: Request::new(stage.docket.clone(), stage.caller(None)).enter().await?,
    };
    rules::amend(&cast.as_human, Amendment::Set("review.human_paths".into(), Some(shop::RECEIPT.into()))).await?;
    cast.set_check().await?;

    let (goal, first, second) = cast.plan().await?;
    let discounts = cast.build_discounts(&first).await?;
    cast.ask(&second).await?;
    let receipt = cast.build_receipt(&second).await?;
    let claim = json!({"title": "All tests pass", "goal_id": goal, "criteria": [3]});
    cast.try_in_vain(&cast.lead, "record_evidence", claim, "gives its word for check:tests").await?;
    for (criterion, title, links) in [
        (1, "The review of the discounts is approved", [&discounts, &first]),
        (2, "The human approved the receipt", [&receipt, &second]),
        (3, "The last change passed the tests", [&receipt, &second]),
    ] {
        stage
            .call(
                &cast.lead,
                "record_evidence",
                json!({"title": title, "goal_id": goal, "criteria": [criterion], "links": links}),
            )
            .await?;
    }
    let closed = stage.call(&cast.lead, "close_goal", json!({"goal_id": goal})).await?;
    stage
        .say(&cast.lead, &format!("cites the reviews as evidence, and {} is {}", text(&goal), text(&closed["status"])))
        .await
}
