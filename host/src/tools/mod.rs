//! The MCP tools. Each decodes its arguments, calls one service, and returns that one's reply as JSON.

mod arguments;
mod client;
mod general;
mod ledger;
pub mod nature;
pub mod reference;
mod reviews;
mod search;
mod tasks;

use std::str::FromStr;
use std::sync::{Arc, LazyLock};

pub use arguments::Object;
use arguments::Shape;
pub use client::Habits;
use docket_engine::base::failure::{Failure, Result, quoted};
use docket_engine::service::identity::Caller;
use docket_engine::service::projects::Named;
use docket_engine::service::runner::pool;
use docket_engine::service::tasks::{Dialog, Form};
use docket_engine::service::{Call, Docket, Request, fitting};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

/// With this argument, a repeat of a call returns the first one's result.
const ONCE: &str = "idempotency_key";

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

/// A caller, and the tools that it is offered.
#[derive(Clone)]
pub struct Connection {
    pub caller: Caller,
    pub tools: ToolSets,
}

pub enum Reply {
    Json(Value),
    /// The client is to put this to its user, and call again.
    Question(Form),
}

fn json(reply: impl Serialize) -> Result<Reply> {
    serde_json::to_value(reply).map(Reply::Json).map_err(Failure::internal)
}

type Handler = Box<dyn Fn(Request, Object, Dialog) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

pub struct Tool {
    pub name: &'static str,
    pub set: Option<&'static str>,
    pub description: &'static str,
    /// The policy's command behind it. A role that may not send that is not shown the tool.
    action: Option<&'static str>,
    /// It is shown only to those who can manage the runner's reviewers.
    needs_pool: bool,
    /// Its service keeps its replies short, and notes what it has sent. So nothing else may cut them.
    fits_itself: bool,
    pub schema: Arc<Object>,
    handler: Handler,
}

impl Tool {
    fn with_dialog<A, F>(
        name: &'static str,
        description: &'static str,
        shape: Shape<A>,
        run: impl Fn(Request, A, Dialog) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        A: Send + 'static,
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        let schema = Arc::new(shape.schema());
        let handler: Handler = Box::new(move |request, given, dialog| {
            let given = shape.decode(given);
            Box::pin(async move { run(request, given?, dialog).await })
        });
        Self { name, set: None, description, action: None, needs_pool: false, fits_itself: false, schema, handler }
    }

    /// A tool whose service finds the caller's project itself, or must work even when that cannot be found.
    fn bare<A, F, R>(name: &'static str, description: &'static str, run: fn(Request, A) -> F, shape: Shape<A>) -> Self
    where
        A: Send + 'static,
        F: Future<Output = Result<R>> + Send + 'static,
        R: Serialize,
    {
        Self::with_dialog(
            name,
            description,
            shape,
            move |request, given, _| async move { json(run(request, given).await?) },
        )
    }

    fn new<A, F, R>(name: &'static str, description: &'static str, run: fn(Call, A) -> F, shape: Shape<A>) -> Self
    where
        A: Send + 'static,
        F: Future<Output = Result<R>> + Send + 'static,
        R: Serialize,
    {
        let enter_and_run =
            move |request: Request, given, _| async move { json(run(request.enter().await?, given).await?) };
        Self::with_dialog(name, description, shape, enter_and_run)
    }

    fn sends(self, action: &'static str) -> Self {
        Self { action: Some(action), ..self }
    }

    fn fitting_itself(self) -> Self {
        Self { fits_itself: true, ..self }
    }

    fn for_pool(self) -> Self {
        Self { needs_pool: true, ..self }
    }
}

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let sets = SETS.into_iter().zip([reviews::tools(), tasks::tools(), ledger::tools(), search::tools()]);
    let in_sets = sets.flat_map(|(set, tools)| tools.into_iter().map(move |tool| Tool { set: Some(set), ..tool }));
    general::tools().into_iter().chain(in_sets).collect()
});

/// Reads the arguments that every tool takes.
fn request(docket: Arc<Docket>, caller: Caller, tool: &str, arguments: &Object) -> Result<Request> {
    let peek = |name| arguments::peek(arguments, name);
    let mut request =
        Request::from_agent(docket, caller, peek("reviewer_id")?.or(peek("agent_type")?).or(peek("caller_id")?))?;
    request.named = Named { project: peek("project")?, project_id: peek("project_id")? };
    let Some(key) = peek(ONCE)? else { return Ok(request) };
    let matters =
        |name: &str| !["wait", "timeout_s", "max_bytes", "caller_id", "project", "project_id"].contains(&name);
    let mut content: Vec<_> =
        arguments.iter().filter(|(name, value)| matters(name) && !value.is_null() && *value != "").collect();
    content.sort_by_key(|(name, _)| *name);
    Ok(request.once(&key, &serde_json::json!([tool, content]).to_string()))
}

pub async fn invoke(
    docket: Arc<Docket>,
    Connection { caller, tools }: Connection,
    (name, mut arguments): (&str, Object),
    cancelled: CancellationToken,
    (client, dialog): (Habits, Dialog),
) -> Result<Reply> {
    let tool = TOOLS.iter().find(|tool| tool.name == name && tools.includes(tool)).ok_or_else(|| {
        let hint = "List the tools again; --tools or ?tools= may leave some out.";
        Failure::new("unknown_tool", format!("This connection has no tool {}.", quoted(name)), hint)
    })?;
    let mut request = request(docket, caller, tool.name, &arguments)?;
    request.cancelled = cancelled;
    request.cuts_long_replies = client.cuts_long_replies();
    request.reviewer_in = Some(crate::setup::reviewer_for(client.name()));
    if let Some(longest) = client.longest_wait() {
        arguments::shorten_wait(&mut arguments, longest);
    }
    let max_bytes = arguments::peek_number(&arguments, "max_bytes")?;
    // A program that asks for a number of rows gets them. Dropping any would leave a gap before the cursor.
    let has_limit = arguments::peek_number(&arguments, "limit").is_ok_and(|rows| rows.is_some());
    let is_sized = tool.fits_itself || (has_limit && !request.cuts_long_replies);
    Ok(match (tool.handler)(request, arguments, dialog).await? {
        Reply::Json(reply) if !is_sized => Reply::Json(fitting::fit(reply, max_bytes)),
        reply => reply,
    })
}

/// Runs a tool for a caller in this process, which has no client to cancel it or to show a dialog.
pub async fn call(docket: Arc<Docket>, caller: Caller, name: &str, arguments: Object) -> Result<Value> {
    let connection = Connection { caller, tools: ToolSets::default() };
    match invoke(
        docket,
        connection,
        (name, arguments),
        CancellationToken::new(),
        (Habits::default(), Dialog::Unsupported),
    )
    .await?
    {
        Reply::Json(reply) => Ok(reply),
        Reply::Question(_) => Err(Failure::internal("a question has no client to show it")),
    }
}

/// The tools that a caller is shown. If its policy cannot say, that is all in its sets.
pub async fn visible(docket: Arc<Docket>, Connection { caller, tools }: Connection) -> Vec<&'static Tool> {
    let (allowed, has_pool) = match Request::new(docket, caller).enter().await {
        Ok(call) => (call.actions().await, pool::is_manageable(&call).await),
        Err(_) => (None, false),
    };
    let is_allowed = |tool: &Tool| {
        tool.action.zip(allowed.as_ref()).is_none_or(|(action, allowed)| allowed.iter().any(|name| name == action))
    };
    TOOLS.iter().filter(|tool| tools.includes(tool) && is_allowed(tool) && (has_pool || !tool.needs_pool)).collect()
}
