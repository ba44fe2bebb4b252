//! The MCP front end: one handler, behind two transports.

mod elicitation;
pub mod http;
mod pipes;
mod refusal;
pub mod stdio;
mod told;
pub mod workflow;

use std::sync::{Arc, LazyLock};

use docket_engine::base::failure::{Failure, Result, STORE_CORRUPT, WRITER_BUSY};
use docket_engine::service::request_budget::Share;
use docket_engine::service::{Docket, fitting, prompts};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ErrorCode, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, Implementation, InitializeRequestParams, InitializeResult, ListPromptsResult, ListToolsResult,
    PaginatedRequestParams, Prompt, PromptMessage, ProtocolVersion, Role, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::tools::{self, Connection, Reply};

type Context = RequestContext<RoleServer>;

const INSTRUCTIONS: &str = "Docket referees a team of agents. Start with inbox. Author: create_review with from_git and \
wait, revise until approved, then commit. Reviewer: claim_review with wait, then submit_verdict. Worker: claim_task, then update_task. A wait lasts \
timeout_s (25, at most 300); if it times out, wait again. Follow each reply's next and each refusal's hint. Any tool \
takes project, a name or an absolute path.";

#[allow(deprecated)]
static INFO: LazyLock<ServerConfig> = LazyLock::new(|| {
    let mut capabilities = ServerCapabilities::builder().enable_logging().enable_prompts().enable_tools().build();
    capabilities.experimental = Some([(told::CODEX_SANDBOX.into(), Default::default())].into());
    ServerConfig::new(capabilities)
        .with_server_info(Implementation::new("docket", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
});

/// How a transport knows who is at the other end.
trait Transport: Send + Sync + 'static {
    fn greet(&self, client: &str, context: &Context) -> impl Future<Output = ()> + Send;

    fn connection(&self, context: &Context) -> impl Future<Output = Result<Connection>> + Send;

    fn share(context: &Context) -> Option<&Share>;
}

struct Handler<D> {
    docket: Arc<Docket>,
    transport: D,
}

fn is_stateless_revision(context: &Context) -> bool {
    context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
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
        self.negotiate_initialize(&request)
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

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Result<GetPromptResponse, ErrorData> {
        let prompt = prompts::ALL.into_iter().find(|prompt| prompt.name == request.name);
        let prompt =
            prompt.ok_or_else(|| ErrorData::invalid_params("The prompts are author, reviewer and worker.", None))?;
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, prompt.text)])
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
        Ok(ListToolsResult::with_all_items(
            visible.iter().map(|tool| Tool::new(tool.name, tool.description, tool.schema.clone())).collect(),
        ))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let dialog =
            if request.name == "ask_human" { elicitation::offered(&request, &context) } else { Default::default() };
        let CallToolRequestParams { name, arguments, .. } = request;
        let connection = self.transport.connection(&context).await;
        let (share, cancelled) = (D::share(&context).cloned().unwrap_or_default(), context.ct.clone());
        let is_stateless = is_stateless_revision(&context);
        let client = context.client_info().map(|client| client.name).unwrap_or_default();
        // It has the request's `_meta`, which may be large, and the call may wait for minutes.
        drop(context);
        let outcome = match connection {
            Ok(connection) => {
                let call = (&*name, arguments.unwrap_or_default());
                share.during(tools::invoke(self.docket.clone(), connection, call, cancelled, (&client, dialog))).await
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
