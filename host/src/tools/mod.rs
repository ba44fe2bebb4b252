//! The tools. MCP and the command line both call them through [`invoke`].

mod arguments;
mod call;
mod claiming;
mod custom;
pub mod elicitation;
mod general;
pub mod inbox;
pub mod ledger;
mod motion;
mod pool;
pub mod reference;
pub mod reviews;
pub mod search;
pub mod tasks;
mod waiting;

use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use arguments::Object;
pub use call::{Call, Request, find, renew_leases};
pub use general::store_health;

use crate::caller::Caller;
use crate::docket::Docket;
use crate::failure::{Failure, Result, quoted};
use arguments::{Argument, Arguments};
use elicitation::Elicitation;

/// The sets that `--tools` and `?tools=` choose from. Tools in no set are always on.
const SETS: [&str; 4] = ["reviews", "tasks", "ledger", "search"];

#[derive(Clone, Copy)]
pub struct ToolSets([bool; SETS.len()]);

impl Default for ToolSets {
    fn default() -> Self {
        Self([true; SETS.len()])
    }
}

impl FromStr for ToolSets {
    type Err = Failure;

    fn from_str(list: &str) -> Result<Self> {
        let chosen: Vec<_> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        match chosen.iter().find(|name| !SETS.contains(name)) {
            Some(unknown) => Err(Failure::invalid(
                format!("There is no tool set {}.", quoted(unknown)),
                format!("The sets are {}.", SETS.join(", ")),
            )),
            None => Ok(Self(SETS.map(|set| chosen.is_empty() || chosen.contains(&set)))),
        }
    }
}

impl ToolSets {
    pub fn includes(self, tool: &Tool) -> bool {
        SETS.iter().zip(self.0).all(|(set, is_on)| is_on || tool.set != Some(set))
    }

    /// The sets that are on in both.
    pub fn within(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] && other.0[index]))
    }
}

type Handler = Box<dyn Fn(Request, Object) -> BoxFuture<'static, Result<Value>> + Send + Sync>;

pub struct Tool {
    pub name: &'static str,
    pub set: Option<&'static str>,
    pub description: &'static str,
    /// The policy's command behind it. A role that may not send that is not shown the tool.
    pub action: Option<&'static str>,
    pub schema: Arc<Object>,
    handler: Handler,
}

impl Tool {
    /// A tool that enters the caller's project itself, or must work even when that cannot be found.
    fn bare<A, F>(
        name: &'static str,
        description: &'static str,
        run: impl Fn(Request, A) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        A: Arguments + Send + 'static,
        F: Future<Output = Result<Value>> + Send + 'static,
    {
        let handler: Handler =
            Box::new(move |request, given| Box::pin(async move { run(request, arguments::decode(given)?).await }));
        Self { name, set: None, description, action: None, schema: Arc::new(arguments::schema(A::FIELDS)), handler }
    }

    fn new<A, F>(name: &'static str, description: &'static str, run: fn(Call, A) -> F) -> Self
    where
        A: Arguments + Send + 'static,
        F: Future<Output = Result<Value>> + Send + 'static,
    {
        Self::bare(
            name,
            description,
            move |request: Request, given| async move { run(request.enter().await?, given).await },
        )
    }

    fn sends(self, action: &'static str) -> Self {
        Self { action: Some(action), ..self }
    }

    /// Lists arguments that every tool takes in this one's schema.
    fn shows(mut self, shared: &[&str]) -> Self {
        for name in shared {
            Arc::make_mut(&mut self.schema)["properties"][name] = String::schema();
        }
        self
    }
}

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let in_set = |set, tools: Vec<Tool>| tools.into_iter().map(move |tool| Tool { set: Some(set), ..tool });
    general::tools()
        .into_iter()
        .chain(in_set("reviews", reviews::tools()))
        .chain(in_set("reviews", pool::tools()))
        .chain(in_set("tasks", tasks::tools()))
        .chain(in_set("ledger", ledger::tools()))
        .chain(in_set("search", search::tools()))
        .collect()
});

pub async fn invoke(
    docket: Arc<Docket>,
    caller: Caller,
    name: &str,
    arguments: Object,
    cancelled: CancellationToken,
    elicitation: Elicitation,
) -> Result<Value> {
    let tool = TOOLS.iter().find(|tool| tool.name == name && caller.tools.includes(tool)).ok_or_else(|| {
        Failure::new(
            "unknown_tool",
            format!("This connection has no tool {}.", quoted(name)),
            "List the tools again; --tools or ?tools= may leave some out.",
        )
    })?;
    let request = Request::admit(docket, caller, tool.name, &arguments, cancelled)?;
    (tool.handler)(Request { elicitation, ..request }, arguments).await
}

/// The tools that a caller is shown. If its policy cannot say, that is all in its sets.
pub async fn visible(docket: Arc<Docket>, caller: Caller) -> Vec<&'static Tool> {
    let sets = caller.tools;
    let (allowed, has_pool) = match Request::unmetered(docket, caller).enter().await {
        Ok(call) => (call.actions().await, pool::require_pools(&call).is_ok()),
        Err(_) => (None, false),
    };
    let is_allowed = |tool: &Tool| {
        tool.action.zip(allowed.as_ref()).is_none_or(|(action, allowed)| allowed.iter().any(|name| name == action))
    };
    TOOLS
        .iter()
        .filter(|tool| sets.includes(tool) && is_allowed(tool) && (has_pool || !pool::NAMES.contains(&tool.name)))
        .collect()
}

/// Adds a field to a reply, unless it has nothing to say.
fn put(reply: &mut Value, key: &str, value: impl serde::Serialize) {
    match serde_json::json!(value) {
        Value::Null | Value::Bool(false) => {}
        Value::Array(items) if items.is_empty() => {}
        value => reply[key] = value,
    }
}

/// Adds the fields of one object to another.
pub fn merge(reply: &mut Value, more: Value) {
    if let (Value::Object(reply), Value::Object(more)) = (reply, more) {
        reply.extend(more);
    }
}
