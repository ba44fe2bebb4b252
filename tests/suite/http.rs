//! Which requests `docket serve` lets in.

use docket_tests::http::Connection;

use crate::support::*;

fn ping(server: &Server, path: &str, extra: &[(&str, &str)]) -> u16 {
    post(server, path, extra, r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#)
}

fn post(server: &Server, path: &str, extra: &[(&str, &str)], body: &str) -> u16 {
    let headers =
        [&[("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream")], extra].concat();
    Connection::new(&server.address).request("POST", path, &headers, body.as_bytes()).unwrap().status
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let home = home();
    let server = home.serve(&[]);
    let (by_name, own_origin) =
        (server.address.replace("127.0.0.1", "localhost"), format!("http://{}", server.address));
    for (header, status) in [
        (("Host", by_name.as_str()), 200),
        (("Origin", &own_origin), 200),
        (("Host", "site.invalid"), 403),
        (("Host", "localhost.site.invalid"), 403),
        (("Origin", "http://site.invalid"), 403),
        (("Origin", "http://127.0.0.1.site.invalid"), 403),
        (("Origin", "null"), 403),
    ] {
        assert_eq!(ping(&server, "/mcp", &[header]), status, "{header:?}");
        assert_eq!(
            Connection::new(&server.address).request("GET", "/health", &[header], b"").unwrap().status,
            status,
            "{header:?}"
        );
    }
}

#[test]
fn an_unknown_token_is_not_taken_for_none() {
    let home = home();
    assert_eq!(ping(&home.serve(&[]), "/mcp", &[("Authorization", "Bearer made-up")]), 401);
    assert_eq!(ping(&home.serve(&["--require-token"]), "/mcp", &[]), 401);
}

#[test]
fn a_bad_url_or_body_is_the_clients_error() {
    let home = home();
    let server = home.serve(&[]);
    for path in ["/mcp?role=human", "/mcp?role=host", "/mcp?tools=absent"] {
        assert_eq!(ping(&server, path, &[]), 400, "{path}");
    }
    assert!((400..500).contains(&post(&server, "/mcp", &[], "{not json")));
    has(&serde_json::from_str(&server.get("/health").body).unwrap(), json!({"status": "healthy"}));
}

#[test]
fn the_printed_lines_give_an_author_and_a_reviewer_whose_approval_opens_the_gate() {
    let (home, repo) = (home(), repo());
    let mut command = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.current_dir(repo.path());
    let mut server = Process::spawn(command);
    let [_, author, reviewer] = [(); 3].map(|()| server.read_line().unwrap());
    let window = |line: &str| {
        let url = line.split('"').find(|part| part.starts_with("http://")).unwrap();
        Client::http(url).revision(LATEST_REVISION)
    };
    repo.write("list.txt", "changed\n");
    repo.git(&["add", "--all"]);
    let id = &window(&author).propose(json!({"from_git": "worktree"}));
    let gate = || Run::of(home.command(&["gate"]).current_dir(repo.path()));
    gate().failed();
    assert_eq!(window(&author).code("claim_review", on(id, json!({"reviewer_id": "another"}))), "self_review");
    window(&reviewer).decide(id, "approved");
    gate().ok();
}
