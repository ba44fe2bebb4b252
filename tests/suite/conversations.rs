//! An agent is a conversation, in whichever process and worktree it goes on.

use std::io::{Seek, Write};

use crate::support::*;

const CODEX: &str = "codex-mcp-client";

fn server(home: &Home, repo: &Repo, client: &str, arguments: &[&str], conversation: &str) -> Client {
    let mut command = home.command(&[&["stdio"], arguments].concat());
    command.current_dir(repo.path()).env("CLAUDE_CODE_SESSION_ID", conversation);
    let mut client = Client::stdio(command).named(client).revision(LATEST_REVISION);
    client.tools();
    client
}

fn codex(home: &Home, repo: &Repo) -> Client {
    server(home, repo, CODEX, &[], "")
}

fn claude(home: &Home, repo: &Repo, conversation: &str) -> Client {
    server(home, repo, "claude-code", &[], conversation)
}

fn thread(id: &str, root: &str, origin: Option<&str>) -> Value {
    json!({"threadId": id, "x-codex-turn-metadata": {"session_id": root, "forked_from_thread_id": origin}})
}

fn window(id: &str) -> Value {
    thread(id, id, None)
}

fn subagent(id: &str, parent: &str) -> Value {
    thread(id, parent, Some(parent))
}

fn who(client: &mut Client) -> Value {
    client.ok("status", json!({}))["you"]["id"].take()
}

#[track_caller]
fn is_author(client: &mut Client, id: &str) {
    assert_eq!(client.code("claim_review", just(id)), "self_review");
}

fn hook(home: &Home, event: &str, directory: &str, mut input: Value) -> String {
    input["cwd"] = directory.into();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.to_string().as_bytes()).and_then(|()| file.rewind()).unwrap();
    Run::of(home.command(&["hook", event]).stdin(file)).ok()
}

fn clear(home: &Home, repo: &Repo, conversation: &str) -> String {
    hook(home, "start", repo.dir(), json!({"session_id": conversation, "source": "clear"}))
}

/// Claude Code's hook before a call, and that call's `_meta`.
fn call_from(home: &Home, directory: &str, conversation: &str) -> Value {
    let call = format!("toolu_{}", fastrand::u64(..));
    assert_eq!(hook(home, "call", directory, json!({"session_id": conversation, "tool_use_id": call})), "");
    json!({"claudecode/toolUseId": call})
}

fn proposed_files(client: &mut Client, mut arguments: Value) -> Value {
    (arguments["intent"], arguments["from_git"]) = ("Mine".into(), "worktree".into());
    column(&client.ok("create_review", arguments)["affected_files"], "path")
}

#[track_caller]
fn is_asked_where(client: &mut Client, source: &str) -> Value {
    let mut refusal = client.refused("create_review", json!({"intent": "Mine", "from_git": source}));
    assert_eq!(refusal["code"], "unknown_worktree");
    refusal["hint"].take()
}

#[test]
fn a_subagent_reviews_on_its_parents_process_and_the_parent_cannot_finish_for_it() {
    let (home, repo) = (home(), repo());
    let mut shared = codex(&home, &repo);
    let id = &shared.telling(window("a")).propose(json!({"diff": edit("2")}));
    is_author(&mut shared, id);
    shared.telling(subagent("a1", "a")).ok("claim_review", just(id));
    shared.telling(window("a")).refused("submit_verdict", approval(id));
    assert_eq!(shared.telling(subagent("a1", "a")).ok("submit_verdict", approval(id))["status"], "approved");
}

#[test]
fn what_a_subagent_proposes_is_its_parents_too() {
    let (home, repo) = (home(), repo());
    let id = &codex(&home, &repo).telling(subagent("a1", "a")).propose(json!({}));
    is_author(codex(&home, &repo).telling(window("restarted")), id);
    let mut shared = codex(&home, &repo);
    is_author(shared.telling(subagent("a1", "a")), id);
    is_author(shared.telling(window("a")), id);
    assert_eq!(shared.telling(subagent("a2", "a")).decide(id, "approved")["status"], "approved");
}

#[test]
fn two_windows_on_one_process_are_two_agents_with_their_own_hooks() {
    let (home, repo) = (home(), repo());
    let mut shared = codex(&home, &repo);
    let stop = |conversation| hook(&home, "stop", repo.dir(), json!({"session_id": conversation}));
    shared.telling(window("a")).ok("open_goal", json!({"title": "Apples", "criteria": ["Ripe"]}));
    assert_eq!(stop("b"), "");
    let id = &shared.propose(json!({}));
    shared.telling(window("b")).decide(id, "changes_requested");
    assert_eq!(stop("b"), "");
    assert!(stop("a").contains(id));
}

#[test]
fn a_thread_is_one_agent_on_every_server_and_its_fork_is_an_author() {
    let (home, repo) = (home(), repo());
    let (mut own, mut second) = (codex(&home, &repo), server(&home, &repo, CODEX, &["--role", "reviewer"], ""));
    let id = &own.telling(window("a")).propose(json!({}));
    is_author(second.telling(window("a")), id);
    is_author(own.telling(thread("fork", "fork", Some("a"))), id);
    who(own.telling(subagent("f1", "other fork")));
    is_author(own.telling(thread("other fork", "other fork", Some("a"))), id);
    assert_eq!(second.telling(subagent("a1", "a")).decide(id, "approved")["status"], "approved");
}

#[test]
fn a_resumed_thread_has_its_seat_again() {
    let (home, repo) = (home(), repo());
    let mut shared = codex(&home, &repo);
    let before = ["a", "b"].map(|id| who(shared.telling(window(id))));
    let id = &shared.propose(json!({}));
    drop(shared);
    let elsewhere = repo.worktree("other");
    let mut shared = codex(&home, &elsewhere);
    is_author(shared.telling(window("b")), id);
    assert_eq!(["a", "b"].map(|id| who(shared.telling(window(id)))), before);
    assert_eq!(shared.telling(window("a")).decide(id, "approved")["status"], "approved");
}

#[test]
fn a_resumed_author_whose_seat_is_taken_is_still_an_author() {
    let (home, repo) = (home(), repo());
    let id = &claude(&home, &repo, "a").propose(json!({}));
    let mut newcomer = claude(&home, &repo, "b");
    clear(&home, &repo, "b, cleared");
    is_author(&mut newcomer, id);
    let second = &newcomer.propose(json!({}));
    is_author(&mut claude(&home, &repo, "a"), id);
    is_author(&mut claude(&home, &repo, "b, cleared"), second);

    let elsewhere = repo.worktree("other");
    let mut other_window = claude(&home, &elsewhere, "c");
    is_author(other_window.telling(call_from(&home, repo.dir(), "b")), second);
}

#[test]
fn a_cleared_thread_is_still_an_author() {
    let (home, repo) = (home(), repo());
    let mut shared = codex(&home, &repo);
    let id = &shared.telling(window("a")).propose(json!({}));
    let before = who(&mut shared);
    assert!(clear(&home, &repo, "a2").contains(id));
    assert_eq!(who(shared.telling(window("a2"))), before);

    // With two windows, nothing says which was cleared.
    let others = &shared.telling(window("b")).propose(json!({}));
    assert_eq!(clear(&home, &repo, "c"), "");
    [id, others].into_iter().for_each(|id| is_author(shared.telling(window("c")), id));
    let later = &shared.telling(window("b")).propose(json!({}));
    assert_eq!(shared.telling(window("c")).decide(later, "approved")["status"], "approved");
}

#[test]
fn a_window_that_has_ended_leaves_its_seat_though_the_process_lives() {
    let (home, repo) = (home(), repo());
    let mut shared = codex(&home, &repo);
    let end = |conversation| hook(&home, "end", repo.dir(), json!({"session_id": conversation}));
    let id = &shared.telling(window("a")).propose(json!({}));
    let author = who(&mut shared);
    clear(&home, &repo, "a2");
    end("a");
    assert_ne!(who(shared.telling(window("b"))), author);
    end("a2");
    assert!(hook(&home, "start", repo.dir(), json!({"session_id": "c", "source": "startup"})).contains(id));
    assert_eq!(who(shared.telling(window("c"))), author);
    assert_ne!(who(shared.telling(window("a"))), author);
    is_author(&mut shared, id);
}

#[test]
fn finished_threads_leave_a_bounded_number_of_seats() {
    let (home, repo) = (home(), repo());
    let mut shared = codex(&home, &repo);
    let files = |directory: &str| std::fs::read_dir(home.path().join(directory)).unwrap().count();
    let id = &shared.telling(window("author")).propose(json!({}));
    let before = [files("locks/seats"), files("conversations")];
    (0..50).for_each(|number| drop(who(shared.telling(subagent(&number.to_string(), "author")))));
    assert_eq!([files("locks/seats"), files("conversations")], before);
    (0..100).for_each(|number| drop(who(shared.telling(window(&number.to_string())))));
    assert_eq!(files("locks/seats"), 1 + 2 * 33);
    is_author(shared.telling(window("author")), id);
}

#[test]
fn a_named_agent_keeps_its_hooks_without_a_handshake() {
    let (home, repo) = (home(), repo());
    let mut ann = server(&home, &repo, "claude-code", &["--agent", "ann"], "a");
    ann.ok("open_goal", json!({"title": "Apples", "criteria": ["Ripe"]}));
    assert!(hook(&home, "stop", repo.dir(), json!({"session_id": "a"})).contains("Apples"));
}

#[test]
fn after_gemini_has_reloaded_its_reviewer_server_is_the_parents() {
    let (home, repo) = (home(), repo());
    let gemini = |arguments| server(&home, &repo, "gemini-cli-mcp-client", arguments, "");
    let mut parent = gemini(&[]);
    let id = parent.propose(json!({}));
    assert_eq!(gemini(&["--role", "reviewer"]).decide(&id, "approved")["status"], "approved");
    drop(parent);
    let (mut reviewer, mut parent) = (gemini(&["--role", "reviewer"]), gemini(&[]));
    is_author(&mut reviewer, &parent.propose(json!({})));
}

#[test]
fn each_thread_works_where_its_client_says_until_it_moves() {
    let (home, repo) = (home(), repo());
    let other = repo.worktree("other");
    repo.write("main.txt", "main\n");
    other.write("other.txt", "other\n");
    let at = |id, repo: &Repo| json!({"threadId": id, "codex/sandbox-state-meta": {"sandboxCwd": format!("file://{}", repo.dir())}});
    let mut shared = codex(&home, &repo);
    assert_eq!(shared.telling(at("a", &other)).ok("status", json!({}))["project"]["tree"], other.dir());
    shared.telling(at("b", &repo)).ok("set_working_directory", json!({"directory": other.dir()}));
    assert_eq!(proposed_files(&mut shared, json!({})), json!(["other.txt"]));
    assert_eq!(shared.telling(at("c", &repo)).ok("status", json!({}))["project"]["tree"], repo.dir());
}

#[test]
fn a_call_follows_its_hook_into_a_worktree_and_without_one_is_refused() {
    let (home, repo, unrelated) = (home(), repo(), repo());
    repo.write(".git/info/exclude", ".claude\n");
    repo.git(&["worktree", "add", "-q", ".claude/worktrees/feature"]);
    repo.write("main.txt", "main\n");
    repo.write(".claude/worktrees/feature/src/feature.txt", "feature\n");
    let entered = format!("{}/.claude/worktrees/feature/src", repo.dir());
    let mut agent = claude(&home, &repo, "a");
    // Subagents in different worktrees call at once.
    let calls = [&entered, repo.dir(), unrelated.dir()].map(|directory| call_from(&home, directory, "a"));
    let files = calls.map(|call| proposed_files(agent.telling(call), json!({})));
    assert_eq!(json!(files), json!([["src/feature.txt"], ["main.txt"], ["main.txt"]]));
    assert_eq!(std::fs::read_dir(home.path().join("calls")).unwrap().count(), 0);

    agent.telling(json!({"claudecode/toolUseId": "unheard"}));
    let refusal = agent.refused("create_review", json!({"intent": "Mine", "from_git": "worktree"}));
    assert_eq!(refusal["code"], "unknown_worktree");
    mentions(&refusal["hint"], "project");
    assert_eq!(proposed_files(&mut agent, json!({"project": entered})), json!(["src/feature.txt"]));
    // The next call may be another subagent's.
    is_asked_where(&mut agent, "worktree");
}

#[test]
fn a_projects_name_does_not_say_which_worktree() {
    let (home, repo) = (home(), repo());
    repo.write("main.txt", "main\n");
    let mut local = home.stdio(repo.path(), &[]);
    local.propose(json!({}));
    let name = local.ok("status", json!({}))["project"]["name"].take();
    let server = home.serve(&[]);
    assert_eq!(proposed_files(&mut server.client(), json!({"project": name})), json!(["main.txt"]));
    let _other = repo.worktree("other");
    let proposal = json!({"intent": "Mine", "from_git": "worktree", "project": name});
    assert_eq!(server.client().code("create_review", proposal), "unknown_worktree");
}

#[test]
fn a_new_window_is_an_author_of_what_closed_ones_wrote_in_any_worktree() {
    let (home, repo) = (home(), repo());
    let other = repo.worktree("other");
    let mut author = claude(&home, &repo, "a");
    let id = &author.propose(json!({}));
    let mut beside = claude(&home, &other, "beside");
    drop(author);
    is_author(&mut claude(&home, &other, "b"), id);
    assert_eq!(beside.decide(id, "approved")["status"], "approved");

    // A program does not move, so it is another agent in each worktree.
    let id = &home.stdio(repo.path(), &[]).propose(json!({}));
    assert_eq!(home.stdio(other.path(), &[]).decide(id, "approved")["status"], "approved");
}

#[test]
fn an_author_that_is_resumed_as_the_reviewer_is_still_an_author() {
    let (home, repo) = (home(), repo());
    let start = |client, role, variables: &[(&str, &str)]| {
        let mut command = home.command(&["stdio", "--role", role]);
        command.current_dir(repo.path()).envs(variables.iter().copied());
        let mut client = Client::stdio(command).named(client).revision(LATEST_REVISION);
        client.tools();
        client
    };
    let id = &claude(&home, &repo, "a").propose(json!({}));
    let own = ("CLAUDE_CODE_SESSION_ID", "a");
    is_author(&mut start("claude-code", "reviewer", &[own, ("CLAUDE_CODE_AGENT", "docket-reviewer")]), id);
    let mut reviewer = start("claude-code", "reviewer", &[own]);
    is_author(reviewer.telling(call_from(&home, repo.dir(), "a")), id);
    hook(&home, "call", repo.dir(), json!({"session_id": "a", "tool_use_id": "sub", "agent_id": "a1"}));
    reviewer.telling(json!({"claudecode/toolUseId": "sub"})).ok("claim_review", just(id));

    let copilot = |role, conversation| start("copilot-cli", role, &[("COPILOT_AGENT_SESSION_ID", conversation)]);
    let id = &copilot("lead", "b").propose(json!({}));
    is_author(&mut copilot("reviewer", "b"), id);
    // A new conversation's idle server takes the author's seat.
    let _idle = copilot("lead", "c");
    assert_eq!(copilot("reviewer", "c").decide(id, "approved")["status"], "approved");
}

#[test]
fn an_agent_that_no_hook_places_is_asked_once_when_another_worktree_has_changes() {
    let (home, repo) = (home(), repo());
    let other = repo.worktree("other");
    repo.write("main.txt", "main\n");
    let mut shared = codex(&home, &repo);
    assert_eq!(proposed_files(shared.telling(window("a")), json!({})), json!(["main.txt"]));
    is_asked_where(&mut shared, "HEAD");

    other.write("other.txt", "other\n");
    assert_eq!(proposed_files(&mut home.stdio(repo.path(), &[]), json!({})), json!(["main.txt"]));
    let mut gemini = server(&home, &repo, "gemini-cli-mcp-client", &[], "");
    for agent in [&mut shared, &mut gemini] {
        let hint = is_asked_where(agent, "worktree");
        [repo.dir(), other.dir()].into_iter().for_each(|choice| mentions(&hint, choice));
        assert_eq!(proposed_files(agent, json!({"project": other.dir()})), json!(["other.txt"]));
        assert_eq!(proposed_files(agent, json!({})), json!(["other.txt"]));
    }
    is_asked_where(shared.telling(window("b")), "worktree");
    let later = repo.worktree("later");
    later.write("later.txt", "later\n");
    mentions(&is_asked_where(&mut gemini, "worktree"), later.dir());
}

#[test]
fn over_http_a_call_follows_its_hook_and_without_one_is_refused() {
    let (home, repo) = (home(), repo());
    let other = repo.worktree("other");
    repo.write("main.txt", "main\n");
    other.write("other.txt", "other\n");
    let server = home.serve(&[]);
    let mut agent = server.client_with(&format!("agent=claude&project={}", repo.dir())).revision(LATEST_REVISION);
    assert_eq!(proposed_files(&mut agent, json!({})), json!(["main.txt"]));
    for (tree, file) in [(&other, "other.txt"), (&repo, "main.txt")] {
        assert_eq!(proposed_files(agent.telling(call_from(&home, tree.dir(), "a")), json!({})), json!([file]));
    }
    is_asked_where(agent.telling(json!({"claudecode/toolUseId": "unheard"})), "worktree");
    assert_eq!(proposed_files(&mut agent, json!({"project": other.dir()})), json!(["other.txt"]));
}
