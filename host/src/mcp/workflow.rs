//! Asking a workflow server, over MCP, which project is active.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use docket_engine::service::projects::{ActiveProject, AskActiveProject};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::{RoleClient, ServiceExt};
use tokio::sync::Mutex;

const PATIENCE: Duration = Duration::from_secs(2);
/// Short, because work filed under the last project is work misfiled.
const ANSWER_LASTS: Duration = Duration::from_millis(250);
/// A server that hangs must not cost every call its two seconds.
const SILENCE_LASTS: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Link {
    client: Option<RunningService<RoleClient, ()>>,
    last: Option<(Instant, Option<ActiveProject>)>,
}

struct Workflow {
    url: String,
    link: Mutex<Link>,
}

pub fn ask_at(url: String) -> AskActiveProject {
    let workflow = Arc::new(Workflow { url, link: Mutex::default() });
    Box::new(move || {
        let workflow = workflow.clone();
        Box::pin(async move { workflow.active_project().await })
    })
}

impl Workflow {
    /// Any failure is no answer.
    pub async fn active_project(&self) -> Option<ActiveProject> {
        let mut link = self.link.lock().await;
        if let Some((_, active)) = link.last.as_ref().filter(|(until, _)| Instant::now() < *until) {
            return active.clone();
        }
        let (active, lasts) = match tokio::time::timeout(PATIENCE, self.ask(&mut link)).await {
            Ok(answer) => (
                answer.inspect_err(|error| tracing::debug!("no answer from the workflow server: {error}")).ok(),
                ANSWER_LASTS,
            ),
            Err(_) => (None, SILENCE_LASTS),
        };
        let active = active.filter(|active| !active.project_id.is_empty());
        link.last = Some((Instant::now() + lasts, active.clone()));
        active
    }

    async fn ask(&self, link: &mut Link) -> Result<ActiveProject, Box<dyn Error + Send + Sync>> {
        let question = || CallToolRequestParams::new("get_active_project");
        // A server that restarted has forgotten the kept session, but still has an answer.
        if let Some(client) = link.client.take()
            && let Ok(reply) = client.call_tool(question()).await
        {
            link.client = Some(client);
            return Ok(reply.into_typed()?);
        }
        let client = ().serve(StreamableHttpClientTransport::from_uri(self.url.as_str())).await?;
        let reply = client.call_tool(question()).await?;
        link.client = Some(client);
        Ok(reply.into_typed()?)
    }
}
