//! The MCP front end: one handler, behind two transports.

mod cancellation;
mod elicitation;
pub mod http;
mod pipes;
mod refusal;
pub mod stdio;
mod told;
pub mod workflow;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use docket_engine::base::failure::{Failure, Result, STORE_CORRUPT, WRITER_BUSY};
use docket_engine::base::limits;
use docket_engine::service::identity::token;
use docket_engine::service::projects::{hints, worktree_of};
use docket_engine::service::prompts::{self, Reviewer};
use docket_engine::service::request_budget::Share;
use docket_engine::service::{Docket, Request, fitting};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, DiscoverResult, ErrorCode, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, Implementation, InitializeRequestParams, InitializeResult, ListPromptsResult,
    ListToolsResult, MetaObject, PaginatedRequestParams, ProgressNotificationParam, ProgressToken, Prompt,
    PromptMessage, ProtocolVersion, Role, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler};

use crate::setup;
use crate::tools::nature::{self, Effect};
use crate::tools::{self, Connection, Habits, Reply};

type Context = RequestContext<RoleServer>;

#[allow(deprecated)]
static INFO: LazyLock<ServerConfig> = LazyLock::new(|| {
    let mut capabilities = ServerCapabilities::builder().enable_logging().enable_prompts().enable_tools().build();
    capabilities.experimental = Some([(told::CODEX_SANDBOX.into(), Default::default())].into());
    ServerConfig::new(capabilities).with_server_info(Implementation::new("docket", env!("CARGO_PKG_VERSION")))
});

/// How a transport knows who is at the other end.
trait Transport: Send + Sync + 'static {
    fn greet(&self, client: &str, context: &Context) -> impl Future<Output = ()> + Send;

    fn connection(&self, context: &Context) -> impl Future<Output = Result<Connection>> + Send;

    /// The connection of a request that calls a tool.
    fn calling(&self, docket: &Docket, context: &Context) -> impl Future<Output = Result<Connection>> + Send;

    fn share(context: &Context) -> Option<&Share>;

    fn habits(context: &Context) -> Habits {
        context.client_info().map(|client| Habits::of(&client.name)).unwrap_or_default()
    }

    /// Where the client works, as far as is known before its first call and without the store. None for the
    /// runner's agents, whom init's choices do not concern.
    fn first_directory(_: &Context) -> Option<PathBuf> {
        let is_runners = token::from_environment().is_some() && std::env::var_os("DOCKET_AGENT").is_some();
        hints::from_environment().or_else(hints::working_directory).filter(|_| !is_runners)
    }

    /// Lets a waiting call be cancelled, where rmcp does not see to that.
    fn list_wait(&self, _: &Context) -> Option<cancellation::Listed> {
        None
    }
}

struct Handler<D> {
    docket: Arc<Docket>,
    transport: D,
}

fn is_stateless_revision(context: &Context) -> bool {
    context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

fn instructions<D: Transport>(client: Habits, context: &Context) -> String {
    let tree = D::first_directory(context).map(|directory| worktree_of(&directory).unwrap_or(directory));
    tree.map(|tree| setup::reviewer_for(client.name())(&tree)).unwrap_or_default().instructions()
}

/// A hint is left out where MCP's default is true of the tool, since every agent pays for the list.
fn listed(tool: &tools::Tool) -> Tool {
    let (title, effect) = nature::of(tool.name);
    let hints = ToolAnnotations::from_raw(
        None,
        (effect == Effect::Reads).then_some(true),
        (!matches!(effect, Effect::Reads | Effect::Destroys)).then_some(false),
        (effect == Effect::Settles).then_some(true),
        (effect != Effect::Launches).then_some(false),
    );
    let mut listed = Tool::new(tool.name, tool.description, tool.schema.clone()).with_title(title).annotate(hints);
    let always = || MetaObject([("anthropic/alwaysLoad".to_owned(), true.into())].into_iter().collect());
    listed.meta = nature::ALWAYS_LOADED.contains(&tool.name).then(always);
    listed
}

/// Runs beside a call. It shows the client that a long one is alive, and passes on a cancellation.
async fn attend(
    progress: Option<(ProgressToken, Peer<RoleServer>)>,
    listed: Option<cancellation::Listed>,
    cancelled: tokio_util::sync::CancellationToken,
) -> Infallible {
    let report = async {
        let Some((token, peer)) = progress else { return };
        for beat in 1.. {
            tokio::time::sleep(limits::PROGRESS_EVERY).await;
            let seconds = f64::from(beat) * limits::PROGRESS_EVERY.as_secs_f64();
            let _ = peer.notify_progress(ProgressNotificationParam::new(token.clone(), seconds)).await;
        }
    };
    let pass_on = async {
        let Some(listed) = &listed else { return };
        listed.cancelled.cancelled().await;
        cancelled.cancel();
    };
    tokio::join!(report, pass_on);
    std::future::pending().await
}

/// A locked or damaged store is a protocol error; every other failure is the tool's own result.
fn protocol_error(failure: &Failure, tool: &str, is_stateless: bool) -> Option<ErrorData> {
    let number = [WRITER_BUSY, STORE_CORRUPT].iter().position(|code| failure.is(code))? as i32 + 1;
    // Revision 2026-07-28 reserves the usual range.
    let code = if is_stateless { -31000 - number } else { -32000 - number };
    let data = failure.clone().with("kind", failure.code.as_str()).with("tool", tool).to_json();
    Some(ErrorData::new(ErrorCode(code), failure.to_string(), Some(data)))
}

impl<D: Transport> ServerHandler for Handler<D> {
    fn get_info(&self) -> ServerConfig {
        INFO.clone()
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        self.transport.greet(&request.client_info.name, &context).await;
        context.peer.set_peer_info(request.clone());
        let instructions = instructions::<D>(Habits::of(&request.client_info.name), &context);
        Ok(self.negotiate_initialize(&request)?.with_instructions(instructions))
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let info = self.get_info().with_instructions(instructions::<D>(D::habits(&context), &context));
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info))
    }

    /// Docket logs to standard error and sends clients no log messages, which suits every level.
    #[allow(deprecated)]
    async fn set_level(&self, _: rmcp::model::SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(
            prompts::ALL.map(|prompt| Prompt::new(prompt.name, Some(prompt.description), None)).into(),
        ))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let prompt = prompts::ALL.into_iter().find(|prompt| prompt.name == request.name);
        let prompt =
            prompt.ok_or_else(|| ErrorData::invalid_params("The prompts are author, reviewer and worker.", None))?;
        let reader = async {
            let mut request = Request::new(self.docket.clone(), self.transport.connection(&context).await?.caller);
            request.reviewer_in = Some(setup::reviewer_for(D::habits(&context).name()));
            request.enter().await.map(|call| (call.reviewer(), call.is_runners()))
        };
        let (reviewer, is_runners) = Box::pin(reader).await.unwrap_or((Reviewer::Anyone, false));
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, (prompt.text)(reviewer, is_runners))])
            .with_description(prompt.description)
            .into())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let connection = self
            .transport
            .connection(&context)
            .await
            .map_err(|failure| ErrorData::invalid_request(failure.to_string(), Some(failure.to_json())))?;
        let visible = Box::pin(tools::visible(self.docket.clone(), connection)).await;
        Ok(ListToolsResult::with_all_items(visible.into_iter().map(listed).collect()))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let dialog =
            if request.name == "ask_human" { elicitation::offered(&request, &context) } else { Default::default() };
        let CallToolRequestParams { name, arguments, .. } = request;
        let may_wait = arguments.as_ref().is_some_and(|given| given.contains_key("wait"));
        let listed = may_wait.then(|| self.transport.list_wait(&context)).flatten();
        let connection = self.transport.calling(&self.docket, &context).await;
        // rmcp sends no answer once its own token is cancelled, and an HTTP request must have one.
        let cancelled = if listed.is_some() { context.ct.child_token() } else { context.ct.clone() };
        let share = D::share(&context).cloned().unwrap_or_default();
        let progress = context.meta.get_progress_token().map(|token| (token, context.peer.clone()));
        let is_stateless = is_stateless_revision(&context);
        let client = D::habits(&context);
        // It has the request's `_meta`, which may be large, and the call may wait for minutes.
        drop(context);
        let outcome = match connection {
            Ok(connection) => {
                let call = (&*name, arguments.unwrap_or_default());
                let invoked = tools::invoke(self.docket.clone(), connection, call, cancelled.clone(), (client, dialog));
                tokio::select! {
                    biased;
                    outcome = share.during(invoked) => outcome,
                    never = attend(progress, listed, cancelled) => match never {},
                }
            }
            Err(failure) => Err(failure),
        };
        tracing::debug!(tool = ?name, refused = outcome.as_ref().err().map(|failure| failure.code.as_str()), "call");
        match outcome {
            Ok(Reply::Json(reply)) => Ok(CallToolResult::structured(reply).into()),
            Ok(Reply::Question(form)) => Ok(CallToolResponse::InputRequired(elicitation::input_required(form))),
            Err(failure) => match protocol_error(&failure, &name, is_stateless) {
                Some(error) => Err(error),
                None => Ok(CallToolResult::structured_error(fitting::fit(failure.to_json(), None)).into()),
            },
        }
    }
}
