//! The runner, with real child processes.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::support::*;

const AGENT: &str = env!("CARGO_BIN_EXE_scripted-agent");

/// A repository, and a server that is asked to stop at the end so that it takes its agents along.
struct Shop<'home> {
    home: &'home Home,
    repo: Repo,
    server: Process,
    lead: Client,
    url: String,
}

fn serve(home: &Home, variables: &[(&str, &str)]) -> (Process, String) {
    let mut command = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.env("DOCKET_BIN", binary()).envs(variables.iter().copied());
    let mut server = Process::spawn(command);
    let url = server.read_line().unwrap().rsplit(' ').next().unwrap().to_owned();
    (server, url)
}

impl<'home> Shop<'home> {
    fn open(home: &'home Home) -> Self {
        Self::with(home, &[])
    }

    fn with(home: &'home Home, variables: &[(&str, &str)]) -> Self {
        let (repo, (server, url)) = (repo(), serve(home, variables));
        Self { home, lead: home.stdio(repo.path(), &[]), repo, server, url }
    }

    #[track_caller]
    fn human(&self, arguments: &[&str]) -> Value {
        let printed = self.home.human(&[&["--json", "--project", self.repo.dir()], arguments].concat()).ok();
        serde_json::from_str(&printed).unwrap()
    }

    fn set(&self, role: &str, options: &[&str], command: &[&str]) {
        self.human(&[&["runner", "set", role], options, &["--"], command].concat());
    }

    fn agents(&self) -> Vec<Value> {
        self.human(&["runner", "show"])["agents"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn agent_where(&self, what: &str, is_it: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || self.agents().into_iter().find(&is_it))
    }

    #[track_caller]
    fn ended(&self, name: &Value) -> Value {
        self.agent_where("the agent ends", |agent| agent["name"] == *name && agent["status"] == "terminated")
    }

    fn log(&self, agent: &Value) -> String {
        text(&self.human(&["runner", "log", text(&agent["name"])])["log"]).into()
    }

    /// The agent that holds `task`, once it has come to a `hang`.
    #[track_caller]
    fn hanging_on(&self, task: &Value) -> Value {
        self.agent_where("a worker hangs", |agent| {
            agent["holds"] == json!([task]) && self.log(agent).contains("hanging")
        })
    }

    fn submit(&mut self, steps: &str, depends_on: &[Value]) -> Value {
        self.lead.ok("submit_task", json!({"description": steps, "depends_on": depends_on}))["task_id"].take()
    }

    fn task(&mut self, id: &Value) -> Value {
        self.lead.ok("get_status", json!({"task_id": id}))
    }

    #[track_caller]
    fn await_review(&mut self, id: &str, status: &str) {
        eventually(status, || (self.lead.status_of(id) == status).then_some(()));
    }

    fn count(&self, query: &str) -> u64 {
        self.home.database().query_row(query, [], |row| row.get(0)).unwrap()
    }
}

impl Drop for Shop<'_> {
    fn drop(&mut self) {
        self.server.terminate();
        if std::thread::panicking() {
            for log in fs::read_dir(self.home.path().join("logs")).into_iter().flatten().flatten() {
                eprintln!("{:?}:\n{:.3000}", log.file_name(), fs::read_to_string(log.path()).unwrap_or_default());
            }
        }
    }
}

fn is_alive(pid: impl std::fmt::Display) -> bool {
    let is_zombie = fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    test_kill_process(Pid::from_raw(pid.to_string().parse().unwrap()).unwrap()).is_ok() && !is_zombie
}

fn kill(agent: &Value) {
    kill_process(Pid::from_raw(agent["pid"].as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
}

/// Several of the runner's ticks. A test must pass even if that is too little.
fn let_it_tick() {
    std::thread::sleep(Duration::from_millis(700));
}

/// Starts a child that ignores SIGTERM and prints its pid, then becomes the scripted agent.
const WITH_A_CHILD: [&str; 4] = ["sh", "-c", "(trap '' TERM; exec sleep 60) & echo $!; exec \"$0\" http", AGENT];

fn child_of(shop: &Shop, agent: &Value) -> u32 {
    shop.log(agent).lines().next().unwrap().parse().unwrap()
}

#[test]
fn twenty_tasks_are_done_reviewed_and_landed() {
    let home = home();
    let mut shop = Shop::open(&home);
    let start = shop.repo.git(&["rev-parse", "HEAD"]);
    // Five chains of four. A chain's first task creates its file, and the others add to it.
    let mut tasks: Vec<Value> = vec![];
    for number in 0..20_usize {
        let step = format!("append chain{}.txt task {number}", number % 5);
        let steps = match number {
            6 => format!("{step}\nask colour.txt"),
            7 => format!("{step}\nhang once"),
            _ => step,
        };
        let mut after: Vec<_> = number.checked_sub(5).map(|earlier| tasks[earlier].clone()).into_iter().collect();
        after.extend((number == 19).then(|| tasks[15].clone()));
        tasks.push(shop.submit(&steps, &after));
    }
    shop.set("worker", &["--max", "4"], &[AGENT, "stdio"]);
    shop.set("reviewer", &["--max", "2"], &[AGENT, "http"]);
    // Two reviews may never wait at once, so the second reviewer is asked for.
    while shop.lead.call("spawn_reviewer", json!({})).is_ok() {}

    let victim = shop.hanging_on(&tasks[7]);
    kill(&victim);
    let question = eventually("the question", || shop.task(&tasks[6])["pending_decisions"].get(0).cloned());
    shop.human(&["answer", text(&question["id"]), "teal"]);
    for task in &tasks {
        eventually("the task is complete", || (shop.task(task)["status"] == "complete").then_some(()));
    }

    let completions = "FROM journal WHERE event = 'task_completed'";
    assert_eq!(shop.count(&format!("SELECT count(*) {completions}")), 20);
    assert_eq!(shop.count(&format!("SELECT count(DISTINCT item) {completions}")), 20);
    assert_eq!(shop.count("SELECT count(*) FROM journal WHERE event = 'task_claimed'"), 21);
    let most_at_once = |role| {
        shop.count(&format!(
            "SELECT max((SELECT count(*) FROM agents WHERE role = one.role AND started_at <= one.started_at
                         AND coalesce(ended_at > one.started_at, 1))) FROM agents AS one WHERE role = '{role}'"
        ))
    };
    assert_eq!((most_at_once("worker"), most_at_once("reviewer")), (4, 2));
    assert_eq!(shop.repo.git(&["rev-parse", "HEAD"]), start);

    // A worker stopped before its last call returns would leave files that look unsaved.
    for agent in shop.agents().iter().filter(|agent| agent["status"] == "active" && agent["role"] == "worker") {
        eventually("the last reply", || {
            shop.log(agent).lines().last().is_none_or(|line| line == "finished").then_some(())
        });
    }
    shop.server.terminate();
    assert_eq!(shop.human(&["task", "land"])["landed"].as_array().unwrap().len(), 20);
    for chain in 0..5 {
        let lines: String = (chain..20).step_by(5).map(|number| format!("task {number}\n")).collect();
        assert_eq!(shop.repo.git(&["show", &format!("main:chain{chain}.txt")]), lines);
    }
    assert_eq!(shop.repo.read("colour.txt"), "teal\n");
    assert_eq!(shop.repo.git(&["status", "--porcelain"]), "");
    // Only the killed worker's worktree is left, with the line that it never proposed.
    let left: Vec<_> = fs::read_dir(home.path().join("worktrees")).unwrap().map(|tree| tree.unwrap().path()).collect();
    assert_eq!(left.len(), 1);
    assert!(left[0].ends_with(text(&victim["name"])));
    assert_eq!(fs::read_to_string(left[0].join("chain2.txt")).unwrap(), "task 2\ntask 7\n");
}

#[test]
fn only_the_human_configures_it() {
    let home = home();
    let shop = Shop::open(&home);
    let set = ["--project", shop.repo.dir(), "runner", "set", "worker", "--", "true"];
    assert!(home.script(&set).failed().contains("Only the human"));
    let lead = home.human(&["token", "create", "boss"]).ok();
    assert!(Run::of(home.command(&set).env("DOCKET_TOKEN", lead.trim())).failed().contains("Only the human"));
    assert!(home.human(&set[2..]).failed().contains("git repository"));
    home.human(&["runner", "set", "reviewer"]).failed();
    home.human(&["runner", "set", "reviewer", "--max", "0", "--", "true"]).failed();
    assert_eq!(shop.count("SELECT count(*) FROM runners"), 0);

    for (preset, role, wanted) in [
        ("claude", "worker", "--permission-mode acceptEdits"),
        ("claude", "reviewer", "--permission-mode dontAsk --allowedTools mcp__docket --add-dir /"),
        ("codex", "worker", "--sandbox workspace-write"),
        ("codex", "reviewer", "--sandbox read-only"),
    ] {
        let shown = shop.human(&["runner", "set", role, "--preset", preset, "--", "--model", "small"]);
        let command = shown["runners"][0]["command"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(" ");
        assert!(command.starts_with(preset) && command.contains(wanted) && command.ends_with("--model small"));
        assert_eq!(shop.human(&["runner", "off", role])["runners"], json!([]));
    }
}

#[test]
fn agents_follow_the_queue_up_to_the_cap() {
    let home = home();
    let mut shop = Shop::open(&home);
    let mut second_server = home.serve(&[]);
    shop.set("reviewer", &["--max", "2", "--idle", "1"], &[AGENT, "http"]);
    home.stdio(repo().path(), &[]).propose(json!({}));
    let_it_tick();
    assert_eq!(shop.agents(), [] as [Value; 0]);

    let go = shop.repo.path().join("go");
    let slow = json!({"intent": format!("after {}", go.display())});
    let first = shop.lead.propose(slow.clone());
    shop.await_review(&first, "claimed");
    let_it_tick();
    assert_eq!(shop.agents().len(), 1);
    let second = shop.lead.propose(slow);
    shop.await_review(&second, "claimed");
    let third = shop.lead.propose(json!({}));
    let_it_tick();
    assert_eq!((shop.agents().len(), shop.lead.status_of(&third)), (2, "pending".into()));

    shop.lead.ok("withdraw_review", just(&third));
    fs::write(go, "").unwrap();
    for agent in shop.agents() {
        assert_eq!(shop.ended(&agent["name"])["reason"], "it was idle");
        assert!(!is_alive(&agent["pid"]));
    }
    assert_eq!((shop.lead.status_of(&first), shop.lead.status_of(&second)), ("approved".into(), "approved".into()));
    second_server.terminate();
}

#[test]
#[cfg(target_os = "linux")]
fn every_connection_of_an_agent_is_that_agent() {
    let home = home();
    let secret = home.human(&["token", "create", "owner", "--role", "human"]).ok().trim().to_owned();
    let header = format!("Bearer {secret}");
    let inherited = [
        ("DOCKET_TOKEN", secret.as_str()),
        ("HEADER", &header),
        ("CLAUDE_PROJECT_DIR", "/"),
        ("GIT_DIR", "/absent"),
        ("MODEL_KEY", "kept"),
    ];
    let mut shop = Shop::with(&home, &inherited);
    shop.submit("hang", &[]);
    shop.set("worker", &[], &[AGENT, "identify", &secret]);
    let agent = shop.agent_where("an agent ends", |agent| agent["status"] == "terminated");
    let report: Value = serde_json::from_str(&shop.log(&agent)).unwrap();

    let name = text(&agent["name"]);
    let worktree = home.path().canonicalize().unwrap().join("worktrees").join(name);
    assert_eq!(report["directory"], json!(worktree));
    let prompt = text(&report["prompt"]);
    assert!(prompt.starts_with("You are a worker") && prompt.contains("Do not commit"), "{prompt}");
    assert!(!prompt.contains("commit exactly") && !prompt.contains("subagent"), "{prompt}");
    for status in report["statuses"].as_array().unwrap() {
        has(&status["you"], json!({"id": format!("runner:{name}"), "role": "worker"}));
        has(&status["project"], json!({"name": "shop", "tree": worktree}));
    }
    report["refusals"].as_array().unwrap().iter().for_each(|refusal| mentions(refusal, "Only the human"));
    let environment = &report["environment"];
    has(
        environment,
        json!({"DOCKET_AGENT": name, "DOCKET_HOME": home.path(), "DOCKET_URL": shop.url, "MODEL_KEY": "kept"}),
    );
    assert!(!environment.to_string().contains(&secret));
    assert_eq!((environment.get("CLAUDE_PROJECT_DIR"), environment.get("GIT_DIR")), (None, None));

    let mut late = Client::http(&shop.url).bearer(text(&environment["DOCKET_TOKEN"]));
    assert_eq!(late.request("tools/list", json!({})).unwrap()["code"], "invalid_token");
    assert_eq!(column(&shop.human(&["token", "list"])["tokens"], "name"), json!(["owner"]));
}

#[test]
fn a_failing_command_is_tried_less_and_less_often() {
    let commands = [&["false"][..], &["true"], &["/absent/agent"], &[AGENT, "http"]];
    let check = |command: &[&str]| {
        let home = home();
        let mut shop = Shop::open(&home);
        shop.submit("release", &[]);
        shop.set("worker", &[], command);
        eventually("three failures", || {
            (shop.human(&["runner", "show"])["runners"][0]["failures"].as_u64() >= Some(3)).then_some(())
        });
        let pauses = "SELECT started_at - lag(ended_at) OVER (ORDER BY started_at) FROM agents LIMIT 1 OFFSET";
        assert!(shop.count(&format!("{pauses} 1")) >= 990 && shop.count(&format!("{pauses} 2")) >= 1990);
        shop.server.terminate();
        assert_eq!(shop.repo.git(&["worktree", "list"]).lines().count(), 1);
        assert_eq!(shop.repo.git(&["branch", "--list", "docket/worker-*"]), "");
        assert_eq!(shop.human(&["runner", "set", "worker", "--", "true"])["runners"][0]["failures"], 0);
    };
    std::thread::scope(|scope| commands.into_iter().for_each(|command| drop(scope.spawn(move || check(command)))));
}

#[test]
fn cancelling_a_task_ends_its_workers_group_and_keeps_its_work() {
    let home = home();
    let mut shop = Shop::open(&home);
    let task = shop.submit("append draft.txt half done\nhang", &[]);
    shop.set("worker", &[], &WITH_A_CHILD);
    let agent = shop.hanging_on(&task);
    let child = child_of(&shop, &agent);
    assert!(is_alive(child));
    shop.lead.ok("cancel_task", json!({"task_id": task}));
    let ended = shop.ended(&agent["name"]);
    has(&ended, json!({"reason": "its task was cancelled", "kept": "it has uncommitted work"}));
    assert!(!is_alive(&agent["pid"]) && !is_alive(child));
    assert_eq!(fs::read_to_string(Path::new(text(&ended["worktree"])).join("draft.txt")).unwrap(), "half done\n");
    assert!(home.human(&["--project", shop.repo.dir(), "runner", "show"]).ok().contains(text(&ended["worktree"])));
}

#[test]
fn a_worktree_with_a_commit_of_its_own_is_kept() {
    for prelude in ["true", "git checkout -q --detach"] {
        let home = home();
        let mut shop = Shop::open(&home);
        shop.submit("hang", &[]);
        let commit = "git -c user.name=Test -c user.email=test@example.invalid commit -q --allow-empty -m Mine";
        shop.set("worker", &[], &["sh", "-c", &format!("{prelude} && {commit}")]);
        let agent = shop.agent_where("an agent ends", |agent| agent["status"] == "terminated");
        assert_eq!(agent["kept"], "it has commits that no other branch has");
        assert_eq!(shop.repo.git(&["-C", text(&agent["worktree"]), "log", "-1", "--format=%s"]), "Mine\n");
    }
}

#[test]
fn stops_by_the_human_or_the_server_free_the_task_without_blame() {
    let home = home();
    let mut shop = Shop::open(&home);
    let task = shop.submit("hang", &[]);
    shop.set("worker", &[], &[AGENT, "stdio"]);
    let first = shop.hanging_on(&task);
    shop.human(&["runner", "stop", text(&first["name"])]);
    has(&shop.ended(&first["name"]), json!({"reason": "the human stopped it", "worktree": null}));

    let second = shop.hanging_on(&task);
    shop.human(&["runner", "off"]);
    assert_eq!(shop.ended(&second["name"])["reason"], "its runner was turned off");

    shop.set("worker", &[], &WITH_A_CHILD);
    let third = shop.hanging_on(&task);
    assert!(shop.server.terminate().success());
    assert!(
        ![&first, &second, &third].iter().any(|agent| is_alive(&agent["pid"])) && !is_alive(child_of(&shop, &third))
    );
    has(&shop.task(&task), json!({"status": "pending", "ready": true, "pending_decisions": []}));
}

#[test]
#[cfg(target_os = "linux")]
fn the_next_server_retires_what_a_killed_one_left() {
    let home = home();
    let mut shop = Shop::open(&home);
    let task = shop.submit("hang", &[]);
    shop.set("worker", &[], &WITH_A_CHILD);
    let left = shop.hanging_on(&task);
    shop.set("worker", &[], &[AGENT, "http"]);
    shop.server.kill();
    assert!(is_alive(&left["pid"]));
    (shop.server, shop.url) = serve(&home, &[]);
    assert_eq!(shop.ended(&left["name"])["reason"], "its server was lost");
    assert!(!is_alive(&left["pid"]) && !is_alive(child_of(&shop, &left)));
    assert_ne!(shop.hanging_on(&task)["name"], left["name"]);
}

#[test]
fn a_log_is_bounded_and_keeps_its_end() {
    let home = home();
    let mut shop = Shop::open(&home);
    shop.lead.propose(json!({}));
    shop.set("reviewer", &[], &["sh", "-c", "yes chatter | head -c 16000000; echo last words >&2"]);
    let agent = shop.agent_where("an agent ends", |agent| agent["status"] == "terminated");
    assert_eq!(shop.human(&["runner", "log", text(&agent["name"]), "-n", "2"])["log"], "chatter\nlast words\n");
    for suffix in ["", ".1"] {
        assert!(fs::metadata(format!("{}{suffix}", text(&agent["log"]))).unwrap().len() <= 5 << 20);
    }
    assert!(home.human(&["runner", "log", "../docket"]).failed().contains("not found"));
}

#[test]
fn the_pool_tools_are_for_the_leads_of_a_project_with_a_runner() {
    let home = home();
    let mut shop = Shop::open(&home);
    let is_shown = |client: &mut Client| client.tools().iter().filter(|tool| tool.contains("_reviewer")).count() == 3;
    let calls =
        [("spawn_reviewer", json!({})), ("list_reviewers", json!({})), ("kill_reviewer", json!({"reviewer_id": "x"}))];
    assert!(!is_shown(&mut shop.lead));
    shop.set("reviewer", &[], &[AGENT, "http"]);
    assert!(is_shown(&mut shop.lead));
    let other = repo();
    let (mut stranger, mut worker) =
        (home.stdio(other.path(), &[]), home.stdio(shop.repo.path(), &["--role", "worker"]));
    assert!(!is_shown(&mut stranger) && !is_shown(&mut worker));
    for (tool, arguments) in calls {
        mentions(&stranger.refused(tool, arguments.clone())["error"], "Reviewer pool not configured");
        assert_eq!(worker.code(tool, arguments), "forbidden");
    }

    let id = shop.lead.ok("spawn_reviewer", json!({}))["reviewer_id"].take();
    home.human(&["--project", other.dir(), "runner", "set", "reviewer", "--", "/absent/agent"]).ok();
    assert_eq!(stranger.code("kill_reviewer", json!({"reviewer_id": id})), "not_found");
    assert_eq!(stranger.ok("list_reviewers", json!({}))["reviewers"], json!([]));
    mentions(&stranger.refused("spawn_reviewer", json!({}))["error"], "/absent/agent");
    has(&shop.lead.ok("kill_reviewer", json!({"reviewer_id": id})), json!({"remaining_claims": 0, "terminated": true}));
    shop.server.terminate();
    assert_eq!(shop.lead.code("spawn_reviewer", json!({})), "no_runner");
}

#[test]
fn a_killed_reviewer_finishes_what_it_holds_and_claims_no_more() {
    let home = home();
    let mut shop = Shop::open(&home);
    shop.set("reviewer", &["--max", "1"], &[AGENT, "stdio"]);
    let spawned = shop.lead.ok("spawn_reviewer", json!({}));
    has(&spawned, json!({"status": "active", "project_scope": "shop", "workspace_path": shop.repo.dir()}));
    assert!(is_alive(&spawned["pid"]));
    assert_eq!(shop.lead.refused("spawn_reviewer", json!({}))["max_pool_size"], 1);
    let rejected = shop.lead.propose(json!({"intent": "reject"}));
    shop.await_review(&rejected, "changes_requested");
    let go = shop.repo.path().join("go");
    let held = shop.lead.propose(json!({"intent": format!("after {}", go.display())}));
    shop.await_review(&held, "claimed");
    let waiting = shop.lead.propose(json!({}));

    let id = &spawned["reviewer_id"];
    let killed = shop.lead.ok("kill_reviewer", json!({"reviewer_id": id}));
    has(
        &killed,
        json!({"status": "draining", "remaining_claims": 1, "remaining_open_reviews": 1, "terminated": false}),
    );
    assert_eq!(shop.lead.ok("list_reviewers", json!({}))["pool_size"], 0);
    fs::write(go, "").unwrap();
    assert!(shop.log(&shop.ended(id)).contains("cannot claim new work"));
    shop.await_review(&waiting, "approved");
    let listed = shop.lead.ok("list_reviewers", json!({}));
    let entry = listed["reviewers"].as_array().unwrap().iter().find(|entry| entry["id"] == *id).unwrap();
    has(entry, json!({"status": "terminated", "reviews_completed": 2, "approvals": 1, "rejections": 1}));
    assert!(entry["total_review_seconds"].as_f64().unwrap() > 0.0);
}
