//! Scenario files, new rule projects and the examples. `tests/interop` builds the projects.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use serde_json::from_value;

use crate::support::*;

fn in_workspace(path: &str) -> String {
    workspace().join(path).to_str().unwrap().into()
}

fn example(name: &str) -> String {
    let component = in_workspace(&format!("target/examples/{name}.wasm"));
    assert!(fs::exists(&component).unwrap(), "`make` builds {component}");
    component
}

fn play(home: &Home, components: &[&str], scenario: &Value) -> Run {
    let file = home.beside("scenario.json");
    fs::write(&file, scenario.to_string()).unwrap();
    home.script(&[&["policy", "test"], components, &[&file]].concat())
}

fn proposal(mut step: Value) -> Value {
    (step["who"], step["tool"]) = ("author".into(), "create_review".into());
    step.as_object_mut().unwrap().entry("arguments").or_insert(json!({"intent": "Greet"}));
    step
}

fn human_in(home: &Home, repo: &Repo, args: &[&str]) -> Run {
    home.human(&[args, &["--project", repo.dir()]].concat())
}

fn natively(function: &str, arguments: Value) -> serde_json::Result<Value> {
    Ok(match function {
        "decide" => {
            let (context, snapshot, command) = from_value(arguments)?;
            json!(docket_core::decide(&context, snapshot, command))
        }
        "inspect-diff" => {
            let (diff, lenient): (Vec<u8>, _) = from_value(arguments)?;
            json!(docket_core::inspect_diff(&diff, lenient))
        }
        "check-settings" => json!(docket_core::check_settings(&from_value::<(Vec<_>,)>(arguments)?.0)),
        "actions" => {
            let (settings, role): (Vec<_>, String) = from_value(arguments)?;
            json!(docket_core::actions(&settings, &role))
        }
        "classify" => {
            let (settings, topic, values): (Vec<_>, String, _) = from_value(arguments)?;
            json!(docket_core::classify(&settings, &topic, values))
        }
        _ => panic!("the contract has no {function}"),
    })
}

#[test]
fn the_native_core_decides_as_the_component_does() {
    let home = home();
    let transcript = home.beside("transcript.json");
    home.script(&["policy", "test", &in_workspace("tests/scenarios"), "--transcript", &transcript]).ok();
    assert!(!home.file().exists(), "the user's store plays no part");

    let scenarios: Vec<Value> = serde_json::from_slice(&fs::read(transcript).unwrap()).unwrap();
    let (mut commands, mut refusals) = (BTreeSet::new(), BTreeSet::new());
    for call in scenarios.iter().flat_map(|scenario| scenario["calls"].as_array().unwrap()) {
        assert_eq!(natively(text(&call["function"]), call["arguments"].clone()).unwrap(), call["result"], "{call}");
        commands.extend(call["arguments"][2].as_object().into_iter().flat_map(|command| command.keys()));
        refusals.extend(call["result"]["Err"]["code"].as_str());
    }
    assert!(commands.len() >= 20 && refusals.len() >= 15, "too little is covered: {commands:?} {refusals:?}");
}

#[test]
fn a_failure_names_the_step_and_both_sides() {
    let home = home();
    let claim = json!({"who": "author", "tool": "claim_review", "arguments": {"review_id": "$first"}});
    for (step, expected, came) in [
        (proposal(json!({"expect": {"status": "approved"}})), r#"status = "approved""#, r#"status = "pending""#),
        (proposal(json!({"expect": {"status": "pend"}})), r#"status = "pend""#, r#"status = "pending""#),
        (proposal(json!({"expect": {"status": "p*x*g"}})), r#"status = "p*x*g""#, r#"status = "pending""#),
        (proposal(json!({"expect": {"colour": "*"}})), r#"colour = "*""#, "colour = null"),
        (proposal(json!({"refused": "nope"})), r#"a refusal with {"code":"nope"}"#, "success"),
        (claim, "success", r#"the refusal "self_review""#),
    ] {
        let run = play(&home, &[], &json!({"steps": [proposal(json!({"as": "first"})), step]}));
        let wanted =
            format!("step 2: author calls {}\n  expected  {expected}\n  came      {came}\n", text(&step["tool"]));
        assert!(!run.success && run.stdout.contains(&wanted), "{run:?}");
    }
}

#[test]
fn a_scenario_may_have_comments_and_a_slip_in_it_is_located() {
    let home = home();
    let (file, step) = (home.beside("typed.json"), proposal(json!({})));
    std::fs::write(&file, format!("\u{feff}// A note\r\n{{\"steps\": [{step},],}}")).unwrap();
    home.script(&["policy", "test", &file]).ok();
    std::fs::write(&file, format!("{{\n\"steps\": [{step}],\n\"roles\": 7\n}}")).unwrap();
    let run = home.script(&["policy", "test", &file]);
    assert!(!run.success && run.stdout.contains("line 3"), "{run:?}");
}

#[test]
fn a_scenario_that_could_not_mean_what_it_says_fails() {
    let home = home();
    for (scenario, complaint) in [
        (json!({"steps": []}), "no steps"),
        (json!({"steps": [proposal(json!({"expects": {}}))]}), "unknown field `expects`"),
        (json!({"steps": [proposal(json!({"expect": {}, "refused": "x"}))]}), "both"),
        (json!({"steps": [proposal(json!({"pass_seconds": 1}))]}), "exactly one"),
        (json!({"steps": [proposal(json!({"arguments": {"review_id": "$typo"}}))]}), "No earlier step"),
        (json!({"steps": [proposal(json!({}))], "roles": {"author": "host"}}), "role"),
        (json!({"steps": [proposal(json!({}))], "start": "Monday"}), "start"),
        (json!({"steps": [proposal(json!({}))], "settings": {"review.colour": 1}}), "review.colour"),
    ] {
        let run = play(&home, &[], &scenario);
        assert!(!run.success && run.stdout.contains(complaint), "{scenario}: {run:?}");
    }
    assert!(home.script(&["policy", "test", &example("no-secrets")]).failed().contains("no scenario"));
    let junk = home.beside("junk.wasm");
    fs::write(&junk, "junk").unwrap();
    assert!(play(&home, &[&junk], &json!({})).failed().contains("not a policy component"));
}

#[test]
fn a_scenario_sets_the_clock_and_never_waits() {
    let wait = json!({"review_id": "$it", "wait": true, "since": 9, "timeout_s": 300});
    let steps = json!([
        {"pass_seconds": 86400},
        proposal(json!({"as": "it", "arguments": {"intent": "$$5 off"}})),
        {"who": "author", "tool": "get_review_status", "arguments": wait, "expect": {"updated_at": "2031-05-03 12:00:00"}},
        {"who": "author", "tool": "get_proposal", "arguments": {"review_id": "$it"}, "expect": {"intent": "$$5 off"}},
    ]);
    play(&home(), &[], &json!({"start": "2031-05-02T12:00:00Z", "steps": steps})).ok();
}

#[test]
fn each_example_passes_its_scenario_which_fails_without_it() {
    let home = home();
    for name in ["no-markers", "no-secrets", "qa-stage", "tests-beside-source"] {
        let scenario = in_workspace(&format!("examples/{name}/scenario.json"));
        home.script(&["policy", "test", &example(name), &scenario]).ok();
        home.script(&["policy", "test", &scenario]).failed();
    }
}

#[test]
fn a_rule_is_given_the_scenarios_settings() {
    let adding = |line| json!({"intent": "Note", "diff": {"notes.txt": line}});
    let steps = [
        proposal(json!({"arguments": adding("DO NOT COMMIT")})),
        proposal(json!({"arguments": adding("FIXME"), "refused": {"rule": "no-markers"}})),
    ];
    play(&home(), &[&example("no-markers")], &json!({"rule_settings": {"marker": "FIXME"}, "steps": steps})).ok();
}

#[test]
fn a_new_project_has_the_contract_and_overwrites_nothing() {
    let home = home();
    for (language, source) in [("rust", "src/lib.rs"), ("js", "rule.js"), ("python", "rule.py")] {
        let project = home.beside(&format!("in-{language}"));
        let reply = home.script(&["--json", "policy", "new", &project, "--lang", language]).ok();
        let read = |file: &str| fs::read_to_string(format!("{project}/{file}")).unwrap();
        for file in serde_json::from_str::<Value>(&reply).unwrap()["files"].as_array().unwrap() {
            assert!(!read(text(file)).contains("{{") && !read(text(file)).contains("../"), "{file}");
        }
        assert_eq!(read("wit/rule.wit"), fs::read_to_string(in_workspace("wit/rule.wit")).unwrap());
        assert!(read(source).lines().count() <= 35, "it fits on a screen");

        fs::write(format!("{project}/{source}"), "mine").unwrap();
        assert!(home.script(&["policy", "new", &project, "--lang", language]).failed().contains("already has files"));
        assert_eq!(read(source), "mine");
    }
    let badly_named = home.beside("My Rule");
    home.script(&["policy", "new", &badly_named]).failed();
    assert!(!fs::exists(badly_named).unwrap());
}

#[test]
fn no_secrets_says_where_and_never_what() {
    let (home, repo) = (home(), repo());
    human_in(&home, &repo, &["policy", "add", &example("no-secrets")]).ok();
    let mut author = home.stdio(repo.path(), &[]);
    let setting =
        |value: &str| json!({"intent": "Configure", "diff": new_file("app.cfg", &format!("[app]\nkey=\"{value}\""))});
    let shapes =
        [("ghp_", 36), ("github_pat_", 82), ("glpat-", 20), ("xoxb-", 40), ("sk_live_", 24), ("sk-", 48), ("AIza", 35)];
    for (prefix, length) in shapes {
        let body = &"q7Z".repeat(30)[..length];
        let refusal = author.refused("create_review", setting(&format!("{prefix}{body}")));
        has(&refusal, json!({"code": "secret_found", "rule": "no-secrets"}));
        mentions(&refusal, "app.cfg:2");
        assert!(!refusal.to_string().contains(body), "{refusal}");
    }
    assert!(!human_in(&home, &repo, &["policy", "log"]).ok().contains("q7Z"));
    for harmless in ["ghp_short", "task-0123456789abcdef0123456789abcdef", "sk-learn-is-a-library-for-machine-learning"]
    {
        author.propose(setting(harmless));
    }
    let bundle = "some short words, and so on; ".repeat(250_000);
    mentions(&author.refused("create_review", setting(&format!("{bundle}AKIAIOSFODNN7EXAMPLE"))), "app.cfg:2");
}

#[test]
fn a_secret_from_before_the_rule_can_be_removed_but_not_approved() {
    let (home, repo) = (home(), repo());
    let (mut author, mut reviewer) = (home.stdio(repo.path(), &[]), home.stdio(repo.path(), &["--role", "reviewer"]));
    let leak = json!({"diff": edit("AKIAIOSFODNN7EXAMPLE")});
    let (revised, withdrawn) = (&author.propose(leak.clone()), &author.propose(leak));
    human_in(&home, &repo, &["policy", "add", &example("no-secrets")]).ok();

    author.ok("withdraw_review", just(withdrawn));
    reviewer.ok("claim_review", just(revised));
    assert_eq!(reviewer.code("submit_verdict", approval(revised)), "secret_found");
    reviewer.ok("submit_verdict", on(revised, json!({"verdict": "changes_requested", "reason": "A key"})));
    author.ok("create_review", on(revised, json!({"diff": edit("from the environment")})));
    has(&reviewer.decide(revised, "approved"), json!({"status": "approved"}));
}

#[test]
fn the_qa_stage_keeps_the_gate_shut() {
    let (home, repo) = (home(), repo());
    let (mut author, mut reviewer) = (home.stdio(repo.path(), &[]), home.stdio(repo.path(), &["--role", "reviewer"]));
    let gate = || Run::of(home.command(&["gate"]).current_dir(repo.path()).stdin(Stdio::null()));
    repo.write("list.txt", "one\n2\nthree\n");
    repo.git(&["add", "list.txt"]);
    let id = &author.propose(json!({"from_git": "staged"}));
    reviewer.decide(id, "approved");
    gate().ok();

    human_in(&home, &repo, &["policy", "use", &example("qa-stage")]).ok();
    assert_eq!(author.status_of(id), "in_qa");
    gate().failed();
    mentions(&reviewer.ok("inbox", json!({})), "pass-qa");
    assert_eq!(author.code("custom_command", json!({"name": "pass-qa", "id": id})), "forbidden");

    human_in(&home, &repo, &["policy", "send", "pass-qa", id]).ok();
    assert_eq!(author.status_of(id), "approved");
    gate().ok();
    let history = column(&author.ok("get_review_timeline", just(id))["events"], "new_status");
    assert_eq!(history, json!(["pending", "claimed", "approved", "in_qa", "approved"]));
}
