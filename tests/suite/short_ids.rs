//! The start of an id will do wherever an id does.

use crate::rules::component;
use crate::support::*;
use crate::tasks::{Tasking, about, lead_and_worker};

#[test]
fn a_task_is_named_by_its_start_as_a_dependency_and_in_a_review() {
    let home = home();
    let server = home.serve(&[]);
    let (mut lead, mut worker) = lead_and_worker(&server);
    let first = &lead.submit(json!({}));
    let second = &lead.submit(json!({"depends_on": [&first[..8]]}));
    mentions(&lead.task(&second[..8])["blocked_by"], first);
    assert_eq!(worker.ok("claim_task", about(&first[..8], json!({})))["task_id"], *first);
    let proposed = worker.ok("create_review", about(&first[..13], json!({"intent": "Sort"})));
    assert_eq!(proposed["task_id"], *first);
    lead.decide(&text(&proposed["review_id"])[..8], "approved");
    worker.act(&first[..8], "complete");
    assert_eq!(worker.take_next(), *second);
}

#[test]
fn the_ledger_takes_a_start_and_keeps_the_whole_id() {
    let home = home();
    let server = home.serve(&[]);
    let mut lead = server.client();
    let (review, task) = (&lead.propose(json!({})), &lead.submit(json!({})));
    let links = |lead: &mut Client| column(&lead.ok("get_record", json!({"id": "TRK-001"}))["links"], "id");
    lead.ok("open_goal", json!({"title": "Sorted", "criteria": ["It is"], "links": [&review[..8]]}));
    assert_eq!(links(&mut lead), json!([review]));
    lead.ok("update_goal", json!({"goal_id": "TRK-001", "links": [&task[..8]], "unlink": [&review[..8]]}));
    assert_eq!(links(&mut lead), json!([task]));
    for id in [review, task] {
        assert_eq!(lead.ok("get_record", json!({"id": &id[..8]})), lead.ok("get_record", json!({"id": id})));
    }
    assert_eq!(column(&lead.ok("find_records", json!({"query": &task[..8]}))["records"], "id"), json!(["TRK-001"]));
}

#[test]
fn an_agent_needs_eight_characters_of_a_record_in_its_own_project() {
    let home = home();
    let server = home.serve(&[]);
    let mut lead = server.client_with("project=shop");
    let (own, foreign) = (lead.submit(json!({})), server.client_with("project=other").submit(json!({})));
    let before = records(&home);
    for id in [&own[..7], &foreign[..8]] {
        for (tool, arguments) in [
            ("submit_task", json!({"description": "Next", "depends_on": [id]})),
            ("create_review", json!({"intent": "Sort", "task_id": id})),
            ("log_change", json!({"title": "Sorted", "links": [id]})),
            ("get_record", json!({"id": id})),
            ("get_status", json!({"task_id": id})),
        ] {
            // A link is quoted in capitals, as ledger ids are.
            let refusal = lead.refused(tool, arguments);
            assert!(text(&refusal["error"]).to_lowercase().contains(id), "{tool}: {refusal}");
        }
    }
    assert_eq!(records(&home), before);
}

#[test]
fn the_command_line_takes_any_start_that_only_one_record_has() {
    let home = home();
    let server = home.serve(&[]);
    let mut lead = server.client();
    let first = &lead.submit(json!({}));
    mentions(&home.script(&["ledger", "show", &first[..1]]).ok().into(), first);
    let second = home.script(&["task", "add", "Next", "--depends-on", &first[..1]]).ok();
    mentions(&lead.task(second.trim())["blocked_by"], first);

    // Of seventeen ids, two start alike.
    let ids: Vec<_> = (0..17).map(|_| lead.submit(json!({}))).collect();
    let is_shared = |start: &&str| ids.iter().filter(|id| id.starts_with(start)).count() > 1;
    let shared = ids.iter().map(|id| &id[..1]).find(is_shared).unwrap();
    let before = records(&home);
    for command in [&["task", "add", "Next", "--depends-on"][..], &["task", "show"], &["ledger", "show"]] {
        let complaint = home.script(&[command, &[shared, "--json"]].concat()).failed();
        assert!(complaint.contains("ambiguous"), "{complaint}");
    }
    assert_eq!(records(&home), before);
}

#[test]
fn a_custom_command_sees_the_records_that_it_names_and_gets_their_whole_ids() {
    let home = home();
    home.human(&["policy", "use", &component("faulty_policy"), "--project", "shop"]).ok();
    let server = home.serve(&[]);
    let mut lead = server.client_with("project=shop");
    let (subject, task) = (&lead.propose(json!({})), &lead.submit(json!({})));
    lead.ok("open_goal", json!({"title": "Sorted", "criteria": ["It is"]}));
    let foreign = &server.client_with("project=other").submit(json!({}));
    let mut described = |id: Option<&str>, values: &[&str]| {
        let arguments: Vec<_> = values.iter().map(|value| format!("it={value}")).collect();
        let refusal = lead.refused("custom_command", json!({"name": "describe", "id": id, "arguments": arguments}));
        format!("{} {}", text(&refusal["error"]), text(&refusal["hint"]))
    };
    for id in [None, Some(&subject[..8])] {
        assert_eq!(
            described(id, &[&task[..8], "TRK-001"]),
            format!("Given [it={task}, it=TRK-001] Shown [{task} is pending, TRK-001 is open]")
        );
        for other in [&task[..7], foreign, &foreign[..8], "a word"] {
            assert_eq!(described(id, &[other]), format!("Given [it={other}] Shown []"));
        }
    }
    let sent = ["policy", "send", "describe", "--with", &format!("it={}", &task[..8]), "--project", "shop"];
    mentions(&home.human(&sent).failed().into(), &format!("{task} is pending"));
}
