//! The demo's script. Every step is a real tool call, and the script stops if one goes otherwise.

use docket_engine::base::failure::{Failure, Result};
use docket_engine::service::Request;
use docket_engine::service::identity::Caller;
use docket_engine::service::rules::{self, Amendment};
use serde_json::{Value, json};

use super::{Stage, shop};

struct Cast<'s> {
    stage: &'s Stage,
    lead: Caller,
    worker: Caller,
    reviewer: Caller,
    human: Caller,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Cast<'_> {
    async fn plan(&self) -> Result<(Value, Value, Value)> {
        let Self { stage, lead, .. } = self;
        let criteria = ["A code takes its percentage off the total", "The receipt shows the discount"];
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

    async fn build_discounts(&self, task: &Value) -> Result<Value> {
        let Self { stage, worker, reviewer, lead, .. } = self;
        stage.call(worker, "claim_task", json!({})).await?;
        stage.say(worker, "claims the task that is ready, and edits shop/prices.py").await?;
        stage.write(shop::PRICES, &shop::prices(shop::FIRST_TRY))?;
        let proposal = json!({"intent": "Apply discount codes to the total", "description": "An unknown code changes nothing.", "from_git": "worktree", "task_id": task});
        let review = stage.call(worker, "create_review", proposal).await?["review_id"].take();
        stage.say(worker, "proposes the change from its worktree").await?;
        match stage.call(worker, "update_task", json!({"task_id": task, "action": "complete"})).await {
            Err(refusal) => {
                stage
                    .say(worker, &format!("tries to complete the task at once, and is refused ({})", refusal.code))
                    .await?
            }
            Ok(_) => return Err(Failure::internal("an unreviewed task was completed")),
        }

        stage.call(reviewer, "claim_review", json!({"review_id": review})).await?;
        let comment =
            json!({"path": shop::PRICES, "line": 16, "body": "This is a float: 99 cents at 15% off is `84.15`."});
        stage.call(reviewer, "submit_verdict", json!({"review_id": review, "verdict": "changes_requested", "reason": "Totals must stay whole cents. Please add a test.", "comments": [comment]})).await?;
        stage.say(reviewer, "requests changes: the total is no longer whole cents").await?;

        stage.write(shop::PRICES, &shop::prices(shop::SECOND_TRY))?;
        stage.write(shop::TESTS, shop::PRICE_TESTS)?;
        let description =
            "An unknown code changes nothing. Totals are **whole cents**, rounded down, and a test shows it.";
        stage
            .call(
                worker,
                "create_review",
                json!({"review_id": review, "description": description, "from_git": "worktree"}),
            )
            .await?;
        stage.say(worker, "fixes it, adds a test, and sends revision 2").await?;
        stage.call(reviewer, "claim_review", json!({"review_id": review})).await?;
        stage
            .call(
                reviewer,
                "submit_verdict",
                json!({"review_id": review, "verdict": "approved", "reason": "Whole cents, and tested."}),
            )
            .await?;
        stage.say(reviewer, "reads what changed, and approves revision 2").await?;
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
    };
    let call = Request::new(stage.docket.clone(), cast.human.clone()).enter().await?;
    rules::amend(&call, Amendment::Set("review.human_paths".into(), Some(shop::RECEIPT.into()))).await?;

    let (goal, first, second) = cast.plan().await?;
    let discounts = cast.build_discounts(&first).await?;
    cast.ask(&second).await?;
    let receipt = cast.build_receipt(&second).await?;
    for (criterion, title, links) in [
        (1, "The review of the discounts is approved", [discounts, first]),
        (2, "The human approved the receipt", [receipt, second]),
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
        .say(
            &cast.lead,
            &format!("records evidence for both criteria, and {} is {}", text(&goal), text(&closed["status"])),
        )
        .await
}
