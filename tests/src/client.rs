use std::io;
use std::process::Command;

use serde_json::{Value, json};

use crate::Process;
use crate::http::Connection;

/// The last protocol revision with `initialize` and sessions.
pub const SESSION_REVISION: &str = "2025-11-25";
/// The revision in which every request describes its own client.
pub const LATEST_REVISION: &str = "2026-07-28";

/// An MCP client with one request in flight at a time.
pub struct Client {
    transport: Transport,
    revision: String,
    name: String,
    meta: Value,
    headers: Vec<(String, String)>,
    capabilities: Value,
    last_id: u64,
    /// The `Mcp-Session-Id` that is sent with each request.
    pub session: Option<String>,
}

enum Transport {
    Http { connection: Connection, path: String },
    Stdio(Process),
}

impl Client {
    /// A client of any `http://HOST:PORT/PATH`. It has no session until `initialized`.
    pub fn http(url: &str) -> Self {
        let rest = url.strip_prefix("http://").expect("an http:// URL");
        let (address, path) = rest.split_once('/').unwrap_or((rest, ""));
        Self::over(Transport::Http { connection: Connection::new(address), path: format!("/{path}") })
    }

    pub fn stdio(command: Command) -> Self {
        Self::over(Transport::Stdio(Process::spawn(command)))
    }

    fn over(transport: Transport) -> Self {
        Self {
            transport,
            revision: SESSION_REVISION.to_owned(),
            name: "docket-tests".into(),
            meta: json!({}),
            headers: Vec::new(),
            capabilities: json!({}),
            last_id: 0,
            session: None,
        }
    }

    pub fn revision(mut self, revision: &str) -> Self {
        self.revision = revision.to_owned();
        self
    }

    /// The name that it gives for itself.
    pub fn named(mut self, name: &str) -> Self {
        self.name = name.to_owned();
        self
    }

    /// What its requests carry in `_meta` from now on.
    pub fn telling(&mut self, meta: Value) -> &mut Self {
        self.meta = meta;
        self
    }

    pub fn capabilities(mut self, capabilities: Value) -> Self {
        self.capabilities = capabilities;
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("Authorization", &format!("Bearer {token}"))
    }

    /// Shakes hands, if the revision has a handshake.
    #[track_caller]
    pub fn initialized(mut self) -> Self {
        if self.revision != LATEST_REVISION {
            self.initialize();
        }
        self
    }

    /// Shakes hands and returns the server's side of it.
    #[track_caller]
    pub fn initialize(&mut self) -> Value {
        let params = json!({"protocolVersion": self.revision, "capabilities": self.capabilities, "clientInfo": client_info(&self.name)});
        let result = self.result("initialize", params);
        self.notify("notifications/initialized", json!({})).unwrap();
        result
    }

    /// Drops the TCP connection and keeps the session. The next request opens another.
    pub fn disconnect(&mut self) {
        if let Transport::Http { connection, .. } = &mut self.transport {
            connection.close();
        }
    }

    /// The child behind a stdio client.
    pub fn process(&mut self) -> &mut Process {
        match &mut self.transport {
            Transport::Stdio(process) => process,
            Transport::Http { .. } => panic!("an HTTP client has no process"),
        }
    }

    pub fn notify(&mut self, method: &str, params: Value) -> io::Result<()> {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}))?;
        if let Transport::Http { connection, .. } = &mut self.transport {
            connection.receive()?;
        }
        Ok(())
    }

    /// Sends a request without reading its answer, and returns its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> io::Result<u64> {
        self.last_id += 1;
        if self.revision == LATEST_REVISION {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": LATEST_REVISION,
                "io.modelcontextprotocol/clientInfo": client_info(&self.name),
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            });
        }
        self.meta.as_object().into_iter().flatten().for_each(|(name, value)| params["_meta"][name] = value.clone());
        let mut message = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method});
        message["params"] = params;
        self.write(&message)?;
        Ok(self.last_id)
    }

    /// The whole JSON-RPC answer to the latest request.
    pub fn receive(&mut self) -> io::Result<Value> {
        let answers = |message: &Value| message["id"] == self.last_id && message.get("method").is_none();
        match &mut self.transport {
            Transport::Stdio(process) => loop {
                let line = process.read_line()?;
                let message: Value = serde_json::from_str(&line).unwrap_or_default();
                assert_eq!(message["jsonrpc"], "2.0", "a line on stdout is not JSON-RPC: {line}");
                if answers(&message) {
                    return Ok(message);
                }
            },
            Transport::Http { connection, .. } => {
                let response = connection.receive()?;
                if let Some(session) = response.header("mcp-session-id") {
                    self.session = Some(session.to_owned());
                }
                let message = if response.header("content-type").is_some_and(|kind| kind.contains("event-stream")) {
                    let events = response.body.lines().filter_map(|line| line.strip_prefix("data:"));
                    events.filter_map(|data| serde_json::from_str(data).ok()).find(answers)
                } else {
                    serde_json::from_str(&response.body).ok()
                };
                message.ok_or_else(|| io::Error::other(format!("HTTP {}: {}", response.status, response.body)))
            }
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.send(method, params)?;
        self.receive()
    }

    /// The `result` of a request that must have one.
    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let mut message = self.request(method, params).unwrap_or_else(|error| panic!("{method}: {error}"));
        assert!(message.get("result").is_some(), "{method}: {message}");
        message["result"].take()
    }

    #[track_caller]
    pub fn tools(&mut self) -> Vec<String> {
        let list = self.result("tools/list", json!({}));
        list["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Starts a tool call, usually one that waits. `finish` reads its reply.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> io::Result<u64> {
        let mut params = json!({"name": tool});
        params["arguments"] = arguments;
        self.send("tools/call", params)
    }

    /// The tool's reply, or its refusal. The outer error means that no tool result arrived.
    pub fn finish(&mut self) -> io::Result<Result<Value, Value>> {
        let mut message = self.receive()?;
        let Some(result) = message.get_mut("result") else { return Err(io::Error::other(message.to_string())) };
        let reply = result.get_mut("structuredContent").map(Value::take).unwrap_or_else(|| result["content"].take());
        Ok(if result["isError"] == true { Err(reply) } else { Ok(reply) })
    }

    pub fn try_call(&mut self, tool: &str, arguments: Value) -> io::Result<Result<Value, Value>> {
        self.begin(tool, arguments)?;
        self.finish()
    }

    /// The tool's reply, or its refusal.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, Value> {
        match self.try_call(tool, arguments) {
            Ok(outcome) => outcome,
            Err(error) => panic!("{tool}: {error}"),
        }
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        match self.call(tool, arguments) {
            Ok(reply) => reply,
            Err(refusal) => panic!("{tool} was refused: {refusal}"),
        }
    }

    /// A refusal, which must have `error`, `code` and `hint`.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        let refusal = match self.call(tool, arguments) {
            Ok(reply) => panic!("{tool} was not refused: {reply}"),
            Err(refusal) => refusal,
        };
        for field in ["error", "code", "hint"] {
            assert!(refusal[field].as_str().is_some_and(|text| !text.is_empty()), "{tool}: no {field} in {refusal}");
        }
        refusal
    }

    /// The JSON-RPC error that a tool call must end in.
    #[track_caller]
    pub fn error(&mut self, tool: &str, arguments: Value) -> Value {
        let mut message = self.begin(tool, arguments).and_then(|_| self.receive()).unwrap();
        assert!(message.get("error").is_some(), "{tool} gave no JSON-RPC error: {message}");
        message["error"].take()
    }

    fn write(&mut self, message: &Value) -> io::Result<()> {
        let (connection, path) = match &mut self.transport {
            Transport::Stdio(process) => return process.write_line(&message.to_string()),
            Transport::Http { connection, path } => (connection, path),
        };
        let mut headers = vec![
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
            ("MCP-Protocol-Version", &self.revision),
        ];
        headers.extend(self.session.as_deref().map(|session| ("Mcp-Session-Id", session)));
        if self.revision == LATEST_REVISION {
            headers.extend(message["method"].as_str().map(|method| ("Mcp-Method", method)));
            headers.extend(message["params"]["name"].as_str().map(|name| ("Mcp-Name", name)));
        }
        headers.extend(self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        connection.send("POST", path, &headers, &serde_json::to_vec(message)?)
    }
}

fn client_info(name: &str) -> Value {
    json!({"name": name, "version": env!("CARGO_PKG_VERSION")})
}
