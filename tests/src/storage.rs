//! What one small write stores, on records of each kind and size.

use serde_json::{Value, json};

use crate::{Client, Home};

/// A kind of record that takes small writes.
#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// Messages on a review that decisions refer to.
    Review,
    /// Progress on a task with dependencies.
    Task,
    /// Notes on a goal that links to requests.
    Goal,
    /// New evidence for a goal that has some.
    Evidence,
}

/// How many times the usual a record's text and its links are.
#[derive(Clone, Copy)]
pub struct Scale {
    pub text: usize,
    pub links: usize,
}

impl Scale {
    pub const USUAL: Self = Self { text: 1, links: 1 };
    pub const LONG: Self = Self { text: 10, links: 1 };
    pub const LINKED: Self = Self { text: 1, links: 10 };
}

const USUAL_TEXT_BYTES: usize = 1000;
const USUAL_LINKS: usize = 10;

/// The bytes in use in the store's tables and indexes.
pub fn stored_bytes(home: &Home) -> usize {
    home.database().query_one("SELECT sum(pgsize - unused) FROM dbstat", [], |row| row.get(0)).unwrap()
}

fn create(client: &mut Client, tool: &str, arguments: Value, id: &str) -> Value {
    client.ok(tool, arguments)[id].take()
}

impl Workload {
    pub const ALL: [Self; 4] = [Self::Review, Self::Task, Self::Goal, Self::Evidence];

    /// Makes the record, and returns the tool that writes to it, its arguments, and the one that takes new text.
    fn prepare(self, client: &mut Client, scale: Scale) -> (&'static str, Value, &'static str) {
        let mut random = fastrand::Rng::with_seed(1);
        let text: String = (0..USUAL_TEXT_BYTES * scale.text).map(|_| random.alphabetic()).collect();
        let links = 0..USUAL_LINKS * scale.links;
        match self {
            Self::Review => {
                let id = create(client, "create_review", json!({"intent": "Sort", "description": text}), "review_id");
                links.for_each(|_| drop(client.ok("record_decision", json!({"title": "Sorted", "links": [id]}))));
                ("add_message", json!({"review_id": id, "sender_role": "proposer"}), "body")
            }
            Self::Task => {
                let finished = |_| {
                    let id = create(client, "submit_task", json!({"description": "A part"}), "task_id");
                    client.ok("claim_task", json!({"task_id": id}));
                    client.ok("update_task", json!({"task_id": id, "action": "complete"}));
                    id
                };
                let parts: Vec<_> = links.map(finished).collect();
                let id = create(client, "submit_task", json!({"description": text, "depends_on": parts}), "task_id");
                client.ok("claim_task", json!({"task_id": id}));
                ("update_task", json!({"task_id": id, "action": "progress"}), "note")
            }
            Self::Goal => {
                let links: Vec<_> =
                    links.map(|_| create(client, "file_request", json!({"title": "More"}), "id")).collect();
                let goal = json!({"title": "Sell", "description": text, "criteria": ["Sold"], "links": links});
                ("update_goal", json!({"goal_id": create(client, "open_goal", goal, "id")}), "note")
            }
            Self::Evidence => {
                let criteria: Vec<_> = text.as_bytes().chunks(200).map(String::from_utf8_lossy).collect();
                let id = create(client, "open_goal", json!({"title": "Sell", "criteria": criteria}), "id");
                let evidence = json!({"title": "Seen", "goal_id": id, "criteria": ["1"]});
                links.for_each(|_| drop(client.ok("record_evidence", evidence.clone())));
                ("record_evidence", evidence, "title")
            }
        }
    }

    /// The mean over `writes`, in an empty home.
    pub fn bytes_per_write(self, home: &Home, scale: Scale, writes: usize) -> usize {
        let server = home.serve(&["--rate-limit", "0"]);
        let mut client = server.client();
        let (tool, mut arguments, text) = self.prepare(&mut client, scale);
        let mut write = |number: usize| {
            arguments[text] = format!("Step {number} is done").into();
            client.ok(tool, arguments.clone());
        };
        write(0);
        let before = stored_bytes(home);
        (1..=writes).for_each(write);
        (stored_bytes(home) - before) / writes
    }
}
