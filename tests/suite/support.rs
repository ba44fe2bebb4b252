//! Shorthand that most modules use.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::sync::LazyLock;
use std::time::Duration;

pub use docket_tests::*;
pub use serde_json::{Value, json};

pub const LIST: &str = "one\ntwo\nthree\n";

/// Compiling the policy is most of a first start, so the tests share the result.
static COMPILED: LazyLock<Vec<(OsString, Vec<u8>)>> = LazyLock::new(|| {
    let home = Home::new();
    home.human(&["policy", "show"]).ok();
    let files = fs::read_dir(home.path().join("cache")).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name(), fs::read(file.path()).unwrap())).collect()
});

pub fn home() -> Home {
    let home = Home::new();
    let cache = home.path().join("cache");
    DirBuilder::new().recursive(true).mode(0o700).create(&cache).unwrap();
    COMPILED.iter().for_each(|(name, code)| fs::write(cache.join(name), code).unwrap());
    home
}

pub fn repo() -> Repo {
    Repo::with(&[("list.txt", LIST)])
}

/// A diff that replaces the middle line of `list.txt`.
pub fn edit(line: &str) -> String {
    format!("--- a/list.txt\n+++ b/list.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+{line}\n three\n")
}

pub fn new_file(path: &str, content: &str) -> String {
    let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
    format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@\n{lines}", content.lines().count())
}

/// Arguments about one review.
pub fn on(id: &str, mut arguments: Value) -> Value {
    arguments["review_id"] = id.into();
    arguments
}

pub fn just(id: &str) -> Value {
    json!({"review_id": id})
}

pub fn approval(id: &str) -> Value {
    on(id, json!({"verdict": "approved"}))
}

pub fn message(id: &str, side: &str, body: &str) -> Value {
    on(id, json!({"sender_role": side, "body": body}))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

/// One field of each entry in a list.
#[track_caller]
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().expect("a list").iter().map(|entry| entry[field].clone()).collect()
}

/// Asserts that `reply` has each of these fields with this value. Null is not the same as absent.
#[track_caller]
pub fn has(reply: &Value, fields: Value) {
    for (name, wanted) in fields.as_object().unwrap() {
        assert_eq!(reply.get(name), Some(wanted), "{name} in {reply}");
    }
}

#[track_caller]
pub fn mentions(value: &Value, part: &str) {
    assert!(value.to_string().contains(part), "no {part:?} in {value}");
}

/// Gives a call that has begun time to start waiting. A test must pass even if that is too little.
pub fn let_it_park() {
    std::thread::sleep(Duration::from_millis(150));
}

/// Everything that a refusal must leave alone.
pub fn records(home: &Home) -> String {
    let query = "SELECT json_array((SELECT group_concat(hex(body)) FROM items), (SELECT count(*) FROM journal),
        (SELECT count(*) FROM messages), (SELECT count(*) FROM blobs), (SELECT count(*) FROM revisions))";
    home.database().query_row(query, [], |row| row.get(0)).unwrap()
}

pub trait Reviewing {
    /// Returns the new review's id.
    fn propose(&mut self, arguments: Value) -> String;
    fn status_of(&mut self, id: &str) -> Value;
    /// Claims a review and gives a verdict on it. Before an approval it reads the rest of a long diff.
    fn decide(&mut self, id: &str, verdict: &str) -> Value;
    /// The code of a call that must be refused.
    fn code(&mut self, tool: &str, arguments: Value) -> Value;
    /// The reply to a call that has begun and must succeed.
    fn reply(&mut self) -> Value;
}

impl Reviewing for Client {
    #[track_caller]
    fn propose(&mut self, mut arguments: Value) -> String {
        arguments.as_object_mut().unwrap().entry("intent").or_insert("Tidy the list".into());
        text(&self.ok("create_review", arguments)["review_id"]).to_owned()
    }

    #[track_caller]
    fn status_of(&mut self, id: &str) -> Value {
        self.ok("get_review_status", just(id))["status"].take()
    }

    #[track_caller]
    fn decide(&mut self, id: &str, verdict: &str) -> Value {
        let claim = self.ok("claim_review", just(id));
        if let Some(offset) = claim.get("next_offset").filter(|_| verdict == "approved") {
            self.ok("get_proposal", on(id, json!({"offset": offset, "max_bytes": u32::MAX})));
        }
        self.ok("submit_verdict", on(id, json!({"verdict": verdict, "reason": "I read it"})))
    }

    #[track_caller]
    fn code(&mut self, tool: &str, arguments: Value) -> Value {
        self.refused(tool, arguments)["code"].take()
    }

    #[track_caller]
    fn reply(&mut self) -> Value {
        self.finish().unwrap().unwrap()
    }
}
