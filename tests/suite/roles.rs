//! A role exists if the project's policy gives it actions. The faulty policy adds `auditor`.

use std::fs;
use std::process::Stdio;

use crate::rules::component;
use crate::support::*;

fn with_auditors() -> (Home, Repo) {
    let (home, repo) = (home(), repo());
    home.human(&["policy", "use", &component("faulty_policy"), "--project", repo.dir()]).ok();
    (home, repo)
}

#[test]
fn a_policys_own_role_is_taken_by_flag_url_and_token() {
    let (home, repo) = with_auditors();
    let token = home.human(&["token", "create", "aud", "--role", "auditor", "--projects", repo.dir()]).ok();
    let server = home.serve(&[]);
    let mut author = home.stdio(repo.path(), &[]);
    let reviewers_tools = home.stdio(repo.path(), &["--role", "reviewer"]).tools();
    for mut auditor in [
        home.stdio(repo.path(), &["--role", "auditor"]),
        server.client_with(&format!("role=auditor&project={}", repo.dir())),
        Client::http(&server.url()).bearer(token.trim()).initialized(),
    ] {
        assert_eq!(auditor.ok("status", json!({}))["you"]["role"], "auditor");
        assert_eq!(auditor.tools(), reviewers_tools);
        assert_eq!(auditor.decide(&author.propose(json!({})), "approved")["status"], "approved");
        assert_eq!(auditor.code("create_review", json!({"intent": "Mine"})), "forbidden");
    }
}

#[test]
fn a_role_that_no_policy_gives_actions_is_refused() {
    let (home, repo) = with_auditors();
    let server = home.serve(&[]);
    for role in ["wizard", "host"] {
        let complaint = format!("cannot take the role \"{role}\"");
        let mut stdio = home.command(&["stdio", "--role", role]);
        assert!(Run::of(stdio.current_dir(repo.path()).stdin(Stdio::null())).failed().contains(&complaint));
        let create = ["token", "create", "wiz", "--role", role, "--projects", repo.dir()];
        assert!(home.human(&create).failed().contains(&complaint));
        let mut client = Client::http(&format!("{}?role={role}&project={}", server.url(), repo.dir()));
        let answer = client.try_call("status", json!({}));
        assert!(format!("{answer:?}").contains("cannot take the role"), "{answer:?}");
    }
}

#[test]
fn a_role_of_one_project_writes_nothing_in_another() {
    let (home, _repo) = with_auditors();
    let server = home.serve(&[]);
    let id = &server.client_with("project=other").propose(json!({}));
    let before = records(&home);
    let answer =
        Client::http(&format!("{}?role=auditor&project=other", server.url())).try_call("claim_review", just(id));
    assert!(!matches!(answer, Ok(Ok(_))) && format!("{answer:?}").contains("auditor"), "{answer:?}");
    assert_eq!(records(&home), before);
}

#[test]
fn a_scenario_takes_the_roles_of_the_policy_that_it_tests() {
    let (home, policy) = (home(), &component("faulty_policy"));
    let scenario = |role: &str| {
        let steps = json!([
            {"who": "author", "tool": "create_review", "arguments": {"intent": "Sort"}},
            {"who": "checker", "tool": "status", "expect": {"you": {"role": role}}},
            {"who": "checker", "tool": "claim_review", "expect": {"status": "claimed"}},
        ]);
        let file = home.beside("scenario.json");
        fs::write(&file, json!({"roles": {"checker": role}, "steps": steps}).to_string()).unwrap();
        file
    };
    home.script(&["policy", "test", policy, &scenario("auditor")]).ok();
    for (role, components) in [("wizard", &[policy.as_str()][..]), ("auditor", &[])] {
        let run = home.script(&[&["policy", "test"], components, &[&scenario(role)]].concat());
        assert!(!run.success && format!("{run:?}").contains("cannot take the role"), "{run:?}");
    }
}
