//! What a request or a connection may cost the server, and who gets in where users cannot be told apart.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use docket_tests::http::Connection;

use crate::support::*;

const VALUES: usize = 150_000;
const MCP: [(&str, &str); 2] =
    [("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream")];

fn zeros(count: usize) -> String {
    format!("[{}0]", "0,".repeat(count - 1))
}

/// With the id last, where some clients put it.
fn request(method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params},"id":"mine"}}"#)
}

fn call(arguments: &str) -> String {
    request("tools/call", &format!(r#"{{"name":"create_review","arguments":{arguments}}}"#))
}

#[cfg(target_os = "linux")]
fn peak_mib(pid: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap() / 1024
}

fn connect(server: &Server, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

/// Promises 16 MiB and sends `sent` bytes.
fn stall(server: &Server, sent: usize) -> TcpStream {
    let header = format!("POST /mcp HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n\r\n", server.address, 16 << 20);
    connect(server, (header + &" ".repeat(sent)).as_bytes())
}

#[test]
fn a_costly_shape_is_refused_with_its_id_on_both_transports() {
    let (home, repo) = (home(), repo());
    let server = home.serve(&[]);
    let mut stdio = home.stdio(repo.path(), &[]);
    let (many, deep) = (zeros(4_000_000), "[".repeat(1_000_000) + &"]".repeat(1_000_000));
    let mut link = Connection::new(&server.address);
    for (message, fault) in [
        (call(&format!(r#"{{"paths":{many}}}"#)), "150000 JSON values"),
        (request("ping", &format!(r#"{{"_meta":{{"a\\":{}}}}}"#, zeros(VALUES))), "150000 JSON values"),
        (request("unknown", &format!(r#"{{"a":{}{}}}"#, &deep[..99], &deep[deep.len() - 99..])), "100 levels"),
        (call(&format!(r#"{{"intent":{deep}}}"#)), "over the limit"),
        (call(&format!(r#"{{"paths":{{"\u0024serde_json::private::RawValue" :"{many}"}}}}"#)), "RawValue"),
    ] {
        stdio.process().write_line(&message).unwrap();
        let over_http = link.request("POST", "/mcp", &MCP, message.as_bytes()).unwrap().body;
        for answer in [over_http, stdio.process().read_line().unwrap()] {
            let answer: Value = serde_json::from_str(&answer).unwrap();
            assert_eq!((&answer["id"], &answer["error"]["data"]["code"]), (&json!("mine"), &json!("too_large")));
            mentions(&answer["error"]["message"], fault);
        }
    }
    let no_id = link.request("POST", "/mcp", &MCP, many.as_bytes()).unwrap();
    assert!(no_id.status == 413 && no_id.body.contains("too_large"), "{no_id:?}");
    stdio.process().write_line(&many).unwrap();

    for client in [&mut server.client(), &mut stdio] {
        let refusal = client.refused("create_review", json!({"intent": "x", "paths": many}));
        assert_eq!(refusal["code"], "too_large");
        mentions(&refusal["error"], "paths is over the limit of 150000 JSON values");
    }
    let human = format!("Bearer {}", home.human(&["token", "create", "me", "--role", "human"]).ok().trim());
    let body = format!(r#"{{"paths":{many}}}"#);
    let acted = link.request("POST", "/act/create_review", &[("Authorization", &human)], body.as_bytes()).unwrap();
    assert!(acted.status == 413 && acted.body.contains("too_large"), "{acted:?}");
    #[cfg(target_os = "linux")]
    for pid in [server.pid(), stdio.process().id()] {
        assert!(peak_mib(pid) < 256, "{} MiB", peak_mib(pid));
    }
}

#[test]
fn full_lists_and_text_that_looks_like_json_pass() {
    let (home, repo) = (home(), repo());
    let server = home.serve(&[]);
    let comments = json!(vec![json!({"path": "list.txt", "line": 2, "body": "[{\"\\,"}); 1000]);
    let diff = new_file("a.json", &"\"[{,\\\n".repeat(VALUES));
    let parsed_text = json!(vec![0; (256 << 10) / 2 - 1]);
    let in_repo = || server.client_with(&format!("project={}", repo.dir()));
    for mut client in [in_repo(), home.stdio(repo.path(), &[])] {
        client.propose(json!({"diff": diff, "description": parsed_text}));
        client.ok("open_goal", json!({"title": "x", "criteria": "[".repeat(200)}));
        for comments in [comments.clone(), comments.to_string().into()] {
            let id = &in_repo().propose(json!({"diff": edit("2")}));
            client.ok("claim_review", just(id));
            client.ok("submit_verdict", on(id, json!({"verdict": "comment", "reason": "x", "comments": comments})));
        }
    }
}

#[test]
fn a_line_that_is_too_long_is_answered_and_the_next_is_read() {
    let (home, repo) = (home(), repo());
    let mut client = home.stdio(repo.path(), &[]);
    let refusal = client.request("ping", json!({"_meta": {"a": "x".repeat(17 << 20)}})).unwrap();
    assert_eq!(refusal["error"]["code"], -32600);
    client.propose(json!({}));
}

#[cfg(target_os = "linux")]
#[test]
fn large_requests_at_once_take_turns() {
    let home = home();
    let server = home.serve(&[]);
    let body = call(&format!(r#"{{"intent":"x","diff":"{}"}}"#, "x".repeat(15 << 20)));
    thread::scope(|scope| {
        for _ in 0..32 {
            let (address, body) = (&server.address, &body);
            scope.spawn(move || {
                let answer = Connection::new(address).request("POST", "/mcp", &MCP, body.as_bytes()).unwrap();
                assert!(answer.body.contains("over the limit of 8 MiB"), "{answer:?}");
            });
        }
    });
    assert!(peak_mib(server.pid()) < 400, "{} MiB", peak_mib(server.pid()));
}

#[test]
fn parked_waits_and_stalled_senders_leave_room_for_a_large_request() {
    let (home, repo) = (home(), repo());
    let server = home.serve(&[]);
    let padding = json!({"padding": "x".repeat(12 << 20)});
    let wait = json!({"name": "inbox", "arguments": {"wait": true, "timeout_s": 300}, "_meta": padding});
    let (mut stdio, mut waiting) = (home.stdio(repo.path(), &[]), [(); 3].map(|()| server.client()));
    for client in &mut waiting {
        client.send("tools/call", wait.clone()).unwrap();
        stdio.send("tools/call", wait.clone()).unwrap();
    }
    stdio.result("ping", json!({"_meta": padding}));
    let stalled = [(); 3].map(|()| stall(&server, 12 << 20));
    server.client().result("ping", json!({"_meta": padding}));
    let last = &stalled[2];
    last.set_nonblocking(true).unwrap();
    assert!(last.peek(&mut [0]).is_err(), "it got its turn only when the stalled senders were dropped");
}

#[test]
fn silent_connections_are_closed_and_idle_or_waiting_ones_are_not() {
    let home = home();
    let server = home.serve(&[]);
    let (mut idle, mut waiting) = (server.client(), server.client());
    let id = &waiting.propose(json!({}));
    waiting.begin("get_review_status", on(id, json!({"wait": true, "timeout_s": 300}))).unwrap();
    let_it_park();
    let health = format!("GET /health HTTP/1.1\r\nHost: {}\r\n", server.address);
    let mut second_request = connect(&server, format!("{health}\r\n").as_bytes());
    second_request.read_exact(&mut [0]).unwrap();
    second_request.write_all(health.as_bytes()).unwrap();
    for (mut stream, last_words) in [
        (connect(&server, b""), ""),
        (connect(&server, health.as_bytes()), ""),
        (second_request, "healthy"),
        (connect(&server, format!("{health}Authorization: Bearer made-up\r\n\r\n").as_bytes()), "healthy"),
        (stall(&server, 10), "incomplete_request"),
    ] {
        let mut answer = String::new();
        stream.read_to_string(&mut answer).expect("the server closes it");
        assert!(answer.contains(last_words), "{answer}");
    }
    // These clients never open a second connection for a call.
    idle.ok("claim_review", just(id));
    assert_eq!(waiting.reply()["status"], "claimed");
}

/// Runs `test` as in a sandbox that has no netlink sockets, so that its servers cannot ask who owns a connection.
#[cfg(target_os = "linux")]
fn without_socket_owners(test: impl FnOnce() + Send) {
    use seccompiler::{SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule};

    let netlink = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_NETLINK as u64).unwrap();
    let rules = [(libc::SYS_socket, vec![SeccompRule::new(vec![netlink]).unwrap()])].into();
    let (refuse, processor) = (SeccompAction::Errno(libc::EAFNOSUPPORT as u32), std::env::consts::ARCH.try_into());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, processor.unwrap()).unwrap();
    let program = seccompiler::BpfProgram::try_from(filter).unwrap();
    // The filter binds one thread and what that starts.
    thread::scope(|scope| {
        scope.spawn(|| {
            seccompiler::apply_filter(&program).unwrap();
            test();
        });
    });
}

/// A server, and the address, token and dashboard path that it printed.
#[cfg(target_os = "linux")]
fn serve_and_read(home: &Home) -> (Process, [String; 3]) {
    let mut process = Process::spawn(home.command(&["serve", "--listen", "127.0.0.1:0"]));
    let printed = [(); 4].map(|()| process.read_line().unwrap() + "\n").concat();
    let between = |start: &str, end: &str| printed.split_once(start).unwrap().1.split_once(end).unwrap().0.to_owned();
    let address = between("http://", "/");
    let link = between(&format!("dashboard at http://{address}"), "\n");
    (process, [address, between("Bearer ", "\""), link])
}

#[cfg(target_os = "linux")]
#[test]
fn where_users_cannot_be_told_apart_the_printed_token_is_required() {
    use std::os::unix::fs::PermissionsExt;

    let home = home();
    without_socket_owners(|| {
        let (mut first, [_, token, link]) = serve_and_read(&home);
        first.kill();
        let (_server, [address, again, _]) = serve_and_read(&home);
        assert_eq!(again, token);
        let file = home.path().join("local-token");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);

        let client = |query: &str| Client::http(&format!("http://{address}/mcp{query}")).bearer(&token).initialized();
        let id = &client("").propose(json!({}));
        assert_eq!(client("?role=reviewer").decide(id, "approved")["status"], "approved");

        let send = |method, path: &str, extra: &[(&str, &str)]| {
            let body = if method == "POST" { request("ping", "{}") } else { String::new() };
            Connection::new(&address).request(method, path, &[&MCP, extra].concat(), body.as_bytes()).unwrap()
        };
        let arrival = send("GET", &link, &[]);
        let cookie = ("Cookie", arrival.header("set-cookie").unwrap().split(';').next().unwrap());
        let (bearer, code) = (format!("Bearer {token}"), format!("Bearer {}", link.split_once('=').unwrap().1));
        let (bearer, forged) = (("Authorization", bearer.as_str()), format!("{}0", cookie.1));
        for (method, path, headers, status) in [
            ("POST", "/mcp", &[][..], 401),
            ("GET", "/", &[], 401),
            ("GET", "/view?code=guess", &[], 403),
            ("GET", "/", &[("Cookie", forged.as_str())], 401),
            ("GET", arrival.header("location").unwrap(), &[cookie], 200),
            ("POST", "/mcp", &[cookie], 401),
            ("POST", "/mcp", &[("Authorization", &code)], 401),
            ("POST", "/act/status", &[cookie, bearer], 403),
            ("POST", "/mcp?role=human", &[bearer], 400),
            ("POST", "/mcp", &[bearer, ("X-Forwarded-For", "127.0.0.1")], 401),
        ] {
            assert_eq!(send(method, path, headers).status, status, "{method} {path} {headers:?}");
        }
        let strict = home.serve(&["--require-token"]);
        assert_eq!(Connection::new(&strict.address).request("GET", "/", &[bearer, cookie], b"").unwrap().status, 401);

        std::fs::remove_file(file).unwrap();
        assert_ne!(serve_and_read(&home).1[1], token);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn where_users_cannot_be_told_apart_the_demo_lets_in_only_its_link() {
    let home = home();
    without_socket_owners(|| {
        let mut demo = Process::spawn(home.command(&["demo", "--pace", "60"]));
        let line = std::iter::repeat_with(|| demo.read_line().unwrap()).find(|line| line.contains("http://")).unwrap();
        let (address, path) = line.split_once("http://").unwrap().1.split_once('/').unwrap();
        let get = |path: &str, headers: &[(&str, &str)]| Connection::new(address).request("GET", path, headers, b"");
        let arrival = get(&format!("/{path}"), &[]).unwrap();
        let cookie = ("Cookie", arrival.header("set-cookie").unwrap().split(';').next().unwrap());
        assert_eq!((get("/", &[]).unwrap().status, get("/", &[cookie]).unwrap().status), (401, 200));
        demo.terminate();
    });
}
