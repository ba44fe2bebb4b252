//! The tool list is small, portable, and fits the caller.

use crate::support::*;

fn assert_portable(schema: &Value, place: &str) {
    for keyword in schema.as_object().unwrap().keys() {
        assert!(
            ["type", "description", "properties", "required", "items", "enum"].contains(&keyword.as_str()),
            "{keyword} in {place}"
        );
    }
    match text(&schema["type"]) {
        "object" => {
            let properties = schema["properties"].as_object().unwrap();
            properties.iter().for_each(|(name, property)| assert_portable(property, &format!("{place}.{name}")));
            assert!(
                schema["required"].as_array().into_iter().flatten().all(|name| properties.contains_key(text(name))),
                "{place}"
            );
        }
        "array" => assert_portable(&schema["items"], place),
        scalar => assert!(["string", "integer", "number", "boolean"].contains(&scalar), "{place}"),
    }
}

#[test]
fn the_review_tools_fit_in_nine_thousand_bytes() {
    let home = home();
    for server in [home.serve(&["--tools", "reviews"]), home.serve(&[])] {
        let answer = server.client_with("tools=reviews").request("tools/list", json!({})).unwrap();
        assert_eq!(answer["result"]["tools"].as_array().unwrap().len(), 21);
        assert!(answer.to_string().len() <= 9000, "{} bytes", answer.to_string().len());
    }
    assert!(home.script(&["stdio", "--tools", "absent"]).failed().contains("reviews"));
}

#[test]
fn every_schema_is_portable() {
    let home = home();
    for tool in home.serve(&[]).client().result("tools/list", json!({}))["tools"].as_array().unwrap() {
        assert!(!text(&tool["description"]).is_empty());
        assert_portable(&tool["inputSchema"], text(&tool["name"]));
    }
}

#[test]
fn the_brokers_parameters_are_all_listed() {
    let home = home();
    let list = home.serve(&[]).client().result("tools/list", json!({}));
    for (name, parameters) in [
        (
            "create_review",
            "intent agent_type agent_role phase plan task project category description diff review_id skip_diff_validation",
        ),
        ("list_reviews", "status category project projects wait caller_id"),
        ("claim_review", "review_id reviewer_id"),
        ("submit_verdict", "review_id verdict reason counter_patch claim_generation reviewer_id"),
        ("close_review", "review_id closer_role"),
        ("accept_counter_patch", "review_id"),
        ("reject_counter_patch", "review_id"),
        ("get_review_status", "review_id wait caller_id"),
        ("get_proposal", "review_id caller_id"),
        ("add_message", "review_id sender_role body metadata"),
        ("get_discussion", "review_id round caller_id"),
        ("get_activity_feed", "status category project caller_id"),
        ("get_audit_log", "review_id caller_id"),
        ("get_review_timeline", "review_id caller_id"),
        ("get_review_stats", "project caller_id"),
    ] {
        let tool = list["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).expect(name);
        for parameter in parameters.split(' ') {
            assert!(tool["inputSchema"]["properties"].get(parameter).is_some(), "{name}.{parameter}");
        }
    }
}

#[test]
fn a_role_is_shown_only_what_it_may_call() {
    let (home, repo) = (home(), repo());
    let server = home.serve(&[]);
    let all = server.client_with("tools=reviews").tools();
    for (role, hidden) in [
        ("worker", &["claim_review", "submit_verdict", "release_review"][..]),
        (
            "reviewer",
            &["create_review", "accept_counter_patch", "reject_counter_patch", "close_review", "withdraw_review"],
        ),
    ] {
        let shown: Vec<_> = all.iter().filter(|tool| !hidden.contains(&tool.as_str())).cloned().collect();
        assert_eq!(server.client_with(&format!("tools=reviews&role={role}")).tools(), shown);
        assert_eq!(home.stdio(repo.path(), &["--tools", "reviews", "--role", role]).tools(), shown);
    }
}

#[test]
fn all_sets_fit_in_twenty_two_thousand_bytes() {
    let home = home();
    let tools = home.serve(&[]).client().result("tools/list", json!({}));
    mentions(&tools, "search_code");
    assert!(tools.to_string().len() <= 22_000, "{} bytes", tools.to_string().len());
}

#[test]
fn the_manual_has_todays_tools() {
    let manual = std::fs::read_to_string(workspace().join("docs/tools.md")).unwrap();
    assert!(home().script(&["tools"]).ok() == manual, "run `make docs`");
}

#[test]
fn every_tool_has_a_title_and_those_marked_read_only_change_no_record() {
    let (home, repo) = (home(), repo());
    let mut client = home.stdio(repo.path(), &[]);
    let review = client.propose(json!({"diff": edit("2")}));
    let task = client.ok("submit_task", json!({"description": "Tidy"}))["task_id"].take();
    let goal = client.ok("open_goal", json!({"title": "Tidy", "criteria": ["It is"]}))["id"].take();
    let known = json!({"review_id": review, "task_id": task, "id": goal, "query": "two"});
    let (list, before) = (client.result("tools/list", json!({}))["tools"].take(), records(&home));
    let tools = list.as_array().unwrap();
    let marked = |pointer: &str| -> Vec<_> {
        tools
            .iter()
            .filter(|tool| tool.pointer(pointer) == Some(&true.into()))
            .map(|tool| text(&tool["name"]))
            .collect()
    };
    for tool in tools {
        assert!(!text(&tool["title"]).is_empty() && tool["annotations"]["openWorldHint"] == false, "{tool}");
        if tool["annotations"]["readOnlyHint"] == true {
            let required = tool["inputSchema"]["required"].as_array().into_iter().flatten().map(text);
            client.ok(
                text(&tool["name"]),
                Value::Object(required.map(|name| (name.into(), known[name].clone())).collect()),
            );
        }
    }
    assert_eq!(marked("/annotations/readOnlyHint").len(), 16);
    assert_eq!(records(&home), before);
    let always = ["inbox", "create_review", "claim_review", "submit_verdict", "get_review_status"];
    assert_eq!(marked("/_meta/anthropic~1alwaysLoad"), always);
}
