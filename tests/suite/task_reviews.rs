//! What ties a task to its reviews.

use crate::support::*;

fn take_new_task(client: &mut Client) -> Value {
    let task = client.ok("submit_task", json!({"description": "Add prices"}))["task_id"].take();
    client.ok("claim_task", json!({"task_id": task}));
    task
}

fn update(task: &Value, action: &str) -> Value {
    json!({"task_id": task, "action": action})
}

#[test]
fn a_review_is_tied_to_the_one_task_that_its_author_holds_in_any_role() {
    let home = home();
    let server = home.serve(&[]);
    let mut lead = server.client();
    let task = take_new_task(&mut lead);
    let proposed = lead.ok("create_review", json!({"intent": "Add prices"}));
    assert_eq!(proposed["task_id"], task);
    assert_eq!(lead.code("update_task", update(&task, "complete")), "review_required");
    take_new_task(&mut lead);
    assert_eq!(lead.ok("create_review", json!({"intent": "For either"})).get("task_id"), None);
    server.client().decide(text(&proposed["review_id"]), "approved");
    assert_eq!(lead.ok("update_task", update(&task, "complete"))["status"], "complete");
}

#[test]
fn an_earlier_holder_is_an_author_but_is_not_awaited() {
    let (home, repo) = (home(), repo());
    let [mut earlier, mut holder, mut outsider] =
        ["ash", "birch", "cedar"].map(|name| home.stdio(repo.path(), &["--agent", name]));
    let task = take_new_task(&mut earlier);
    earlier.ok("update_task", update(&task, "release"));
    holder.ok("claim_task", json!({}));
    let id = &holder.propose(json!({"diff": edit("2")}));
    assert_eq!(earlier.code("claim_review", just(id)), "self_review");
    has(&earlier.ok("claim_review", json!({})), json!({"review_id": null}));
    outsider.decide(id, "changes_requested");
    let inbox = earlier.ok("inbox", json!({}));
    assert_eq!((&inbox["awaiting"], inbox.get("pending")), (&json!([]), None));

    // Whoever holds the task between two revisions may have written part of the second.
    holder.ok("update_task", update(&task, "release"));
    outsider.ok("claim_task", json!({}));
    outsider.ok("update_task", update(&task, "release"));
    holder.ok("create_review", on(id, json!({"diff": edit("zwei")})));
    assert_eq!(outsider.code("claim_review", just(id)), "self_review");
}

#[test]
fn a_cancelled_tasks_open_reviews_are_withdrawn() {
    let home = home();
    let server = home.serve(&[]);
    let (mut worker, mut reviewer) = (server.client(), server.client());
    let task = take_new_task(&mut worker);
    let [pending, claimed, approved, closed] = [(); 4].map(|()| worker.propose(json!({})));
    reviewer.ok("claim_review", just(&claimed));
    [&approved, &closed].into_iter().for_each(|id| drop(reviewer.decide(id, "approved")));
    worker.ok("close_review", just(&closed));
    server.client().ok("cancel_task", json!({"task_id": task}));
    assert_eq!(column(&reviewer.ok("inbox", json!({}))["ended"], "review_id"), json!([claimed]));
    let statuses = [&pending, &claimed, &approved, &closed].map(|id| worker.status_of(id));
    assert_eq!(json!(statuses), json!(["withdrawn", "withdrawn", "withdrawn", "closed"]));
    mentions(&worker.ok("get_review_timeline", just(&pending)), "task_cancelled");
}

#[test]
fn an_approval_under_a_second_name_completes_no_task() {
    let home = home();
    let server = home.serve(&[]);
    let mut client = Client::http(&server.url()).revision(LATEST_REVISION);
    let approved_task = |client: &mut Client| {
        let task = client.ok("submit_task", json!({"description": "Add prices"}))["task_id"].take();
        client.ok("claim_task", json!({"task_id": task, "caller_id": "ash"}));
        let id = client.propose(json!({"agent_type": "ash", "task_id": task, "diff": edit("2")}));
        client.ok("claim_review", on(&id, json!({"reviewer_id": "birch"})));
        let verdict = client.ok("submit_verdict", on(&id, json!({"verdict": "approved", "reviewer_id": "birch"})));
        assert_eq!(verdict["status"], "approved");
        let complete = json!({"task_id": task, "action": "complete", "caller_id": "ash"});
        let refusal = client.refused("update_task", complete.clone());
        assert_eq!(refusal["code"], "review_required");
        mentions(&refusal["error"], "known by name");
        (id, complete)
    };

    // Each way out that the refusal names.
    let (id, complete) = approved_task(&mut client);
    client.ok("create_review", on(&id, json!({"agent_type": "ash"})));
    server.client().decide(&id, "approved");
    assert_eq!(client.ok("update_task", complete)["status"], "complete");

    let (id, complete) = approved_task(&mut client);
    home.human(&["review", "approve", &id]).ok();
    assert_eq!(client.ok("update_task", complete)["status"], "complete");

    let (id, complete) = approved_task(&mut client);
    client.ok("close_review", just(&id));
    let again = client.propose(json!({"agent_type": "ash", "task_id": complete["task_id"], "diff": edit("2")}));
    server.client().decide(&again, "approved");
    assert_eq!(client.ok("update_task", complete)["status"], "complete");

    let (_, complete) = approved_task(&mut client);
    home.human(&["policy", "set", "gate.accept_name_only", "true"]).ok();
    assert_eq!(client.ok("update_task", complete)["status"], "complete");
}

#[test]
fn a_tasks_next_holder_is_sent_to_its_rejected_review() {
    let (home, repo) = (home(), repo());
    let [mut first, mut second, mut reviewer] = [(); 3].map(|()| home.stdio(repo.path(), &[]));
    let task = take_new_task(&mut first);
    let id = &first.propose(json!({"diff": new_file("new.txt", LIST)}));
    reviewer.decide(id, "changes_requested");
    first.ok("update_task", update(&task, "release"));
    mentions(&second.ok("claim_task", json!({}))["next"], id);
    assert_eq!(second.ok("create_review", on(id, json!({"diff": new_file("new.txt", "other\n")})))["revision"], 2);
}
