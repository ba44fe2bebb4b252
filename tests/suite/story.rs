//! Whatever an agent reads tells it the same steps, and they are few.

use std::process::{Command, Stdio};

use crate::support::*;

struct Site {
    repo: Repo,
    home: Home,
}

impl Site {
    fn new(clients: &str, reviewer: &str) -> Self {
        let site = Self { repo: repo(), home: home() };
        let mut init = site.home.command(&["init", "--yes", "--client", clients, "--reviewer", reviewer]);
        init.current_dir(site.repo.path());
        Run::on_terminal(init).ok();
        site.commit().ok();
        site.repo.write("list.txt", "changed\n");
        site
    }

    /// Through the gate.
    fn commit(&self) -> Run {
        self.repo.git(&["add", "--all"]);
        let path = format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut git = Command::new("git");
        git.current_dir(self.repo.path()).env_clear().env("PATH", path).env("DOCKET_HOME", self.home.path());
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "Change"]);
        Run::of(git.stdin(Stdio::null()))
    }

    fn client(&self, name: &str, role: &str) -> Client {
        let mut command = self.home.command(&["stdio", "--role", role]);
        command.current_dir(self.repo.path());
        Client::stdio(command).named(name)
    }
}

fn prompt(client: &mut Client, name: &str) -> String {
    text(&client.result("prompts/get", json!({"name": name}))["messages"][0]["content"]["text"]).into()
}

/// The call that the first line of the instructions asks for.
fn first_call(instructions: &Value) -> Value {
    let line = text(instructions).lines().next().unwrap();
    assert!(line.contains("create_review with an intent and from_git \"worktree\"") && line.len() < 200, "{line}");
    json!({"intent": "Change the list", "from_git": "worktree", "wait": line.contains("wait true"), "timeout_s": 300})
}

#[test]
fn the_instructions_prompts_section_and_next_agree_for_each_reviewer() {
    for (reviewer, step) in [
        ("subagent", "Start the docket-reviewer subagent"),
        ("runner", "Docket starts a reviewer"),
        ("window", "An agent in another window"),
        ("human", "The user reviews"),
    ] {
        let site = Site::new("claude", reviewer);
        let mut author = site.client("claude-code", "lead");
        let instructions = author.initialize()["instructions"].take();
        let mut stateless = site.client("claude-code", "worker").revision(LATEST_REVISION);
        assert_eq!(stateless.result("server/discover", json!({}))["instructions"], instructions);

        let next = author.ok("create_review", json!({"intent": "Tidy", "from_git": "worktree"}))["next"].take();
        assert!(text(&next).starts_with(step), "{next}");
        assert_eq!(author.ok("inbox", json!({}))["pending"][0]["next"], next);
        let propose = text(&instructions).split_inclusive(". ").next().unwrap().trim();
        let told = [site.repo.read("CLAUDE.md"), prompt(&mut author, "author"), prompt(&mut stateless, "worker")];
        for told in &told {
            assert!(told.contains(propose) && told.contains(text(&next)), "{propose} {next} in {told}");
            assert!(told.contains("commit exactly that") && !told.contains("close_review"), "{told}");
        }
        if reviewer == "subagent" {
            for told in [&told[0], &told[1], text(&instructions)] {
                assert!(!told.to_lowercase().contains("wait"), "{told}");
            }
        }
    }
}

#[test]
fn a_finished_change_is_committed_after_four_calls_at_most() {
    for reviewer in ["subagent", "window"] {
        let site = Site::new("claude", reviewer);
        let (mut author, mut judge) = (site.client("claude-code", "lead"), site.client("claude-code", "reviewer"));
        let proposal = first_call(&author.initialize()["instructions"]);
        judge.initialize();
        let waits = proposal["wait"] == true;
        assert_eq!(waits, reviewer == "window");

        author.begin("create_review", proposal).unwrap();
        if !waits {
            mentions(&author.reply()["next"], "read its verdict with get_review_status");
        }
        let claim = judge.ok("claim_review", json!({"wait": waits}));
        mentions(&claim["next"], "submit_verdict");
        let id = text(&claim["review_id"]);
        assert_eq!(judge.ok("submit_verdict", approval(id)).get("next"), None);
        let verdict = if waits { author.reply() } else { author.ok("get_review_status", just(id)) };
        assert!(text(&verdict["next"]).starts_with("Commit exactly this"), "{verdict}");

        site.commit().ok();
        assert_eq!(author.status_of(id), "closed");
    }
}

#[test]
fn a_subagent_goes_on_only_while_reviews_are_pending() {
    let site = Site::new("claude", "subagent");
    let told = site.repo.read(".claude/agents/docket-reviewer.md");
    assert!(told.contains("Unless the reply has a next, report and stop") && !told.contains("wait true"), "{told}");
    let mut author = site.client("claude-code", "lead").initialized();
    let mut judge = site.client("claude-code", "reviewer").initialized();
    let ids = [author.propose(json!({})), author.propose(json!({}))];
    mentions(&judge.decide(&ids[0], "approved")["next"], "claim_review");
    assert_eq!(judge.decide(&ids[1], "changes_requested").get("next"), None);
    assert_eq!(judge.ok("claim_review", json!({}))["next"], "No review is pending. Stop.");
}

#[test]
fn no_wait_hangs_on_a_subagent_that_has_not_been_started() {
    let site = Site::new("claude", "subagent");
    let mut author = site.client("claude-code", "lead").initialized();
    let wait = json!({"wait": true, "timeout_s": 300});
    let proposed = author.ok("create_review", json!({"intent": "Tidy", "wait": true, "timeout_s": 300}));
    mentions(&proposed["next"], "Start the docket-reviewer subagent");
    let id = text(&proposed["review_id"]);
    assert_eq!(author.ok("get_review_status", on(id, wait.clone()))["next"], proposed["next"]);
    let inbox = author.ok("inbox", wait.clone());
    assert_eq!((&inbox["pending"][0]["next"], inbox.get("next")), (&proposed["next"], None));

    let mut judge = site.client("claude-code", "reviewer").initialized();
    judge.ok("claim_review", json!({}));
    mentions(&author.ok("get_review_status", on(id, wait))["next"], "holds it. Wait for its verdict");
}

#[test]
fn a_client_with_no_subagent_is_not_told_to_start_one() {
    let site = Site::new("claude", "subagent");
    for name in ["cursor-vscode", "a-program"] {
        let next =
            site.client(name, "lead").initialized().ok("create_review", json!({"intent": "Tidy"}))["next"].take();
        assert!(text(&next).contains("Wait for its verdict") && !text(&next).contains("subagent"), "{next}");
    }
}

#[test]
fn a_rejected_author_is_not_told_to_wait_and_an_answer_calls_the_subagent_again() {
    let site = Site::new("claude", "subagent");
    let (mut author, mut reviewer) = (site.client("claude-code", "lead"), site.client("claude-code", "reviewer"));
    author.initialize();
    reviewer.initialize();
    let id = &author.propose(json!({"from_git": "worktree"}));
    reviewer.decide(id, "changes_requested");
    let refusal = site.commit().failed();
    assert!(refusal.contains(&format!(r#"get_review_status {{"review_id":"{id}"}}"#)), "{refusal}");
    let answered = author.ok("add_message", on(id, json!({"body": "It is right as it is"})));
    mentions(&answered["next"], "Start the docket-reviewer subagent");
}
