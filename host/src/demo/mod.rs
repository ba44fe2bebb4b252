//! `docket demo`: scripted agents at work in a temporary repository, through the real tools.

mod shop;
mod story;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use docket_engine::base::failure::{At, Failure, Result};
use docket_engine::model::HUMAN;
use docket_engine::repo::Git;
use docket_engine::service::Docket;
use docket_engine::service::identity::{Caller, Identity};
use serde_json::Value;
pub use story::tell;

use crate::tools;

/// Who the story says acts, when it is no caller.
pub const DOCKET: &str = "docket";

/// Is told who acts, and what they do.
type Narrator = dyn Fn(&str, &str) -> Result + Send + Sync;

/// Where the story is played.
pub struct Stage {
    pub docket: Arc<Docket>,
    pub repository: PathBuf,
    /// The pause between steps, for someone who is watching.
    pub pace: Duration,
    /// How long a person gets to act before the script does it for them.
    pub patience: Duration,
    pub narrate: Box<Narrator>,
}

impl Stage {
    /// None is the human.
    pub fn caller(&self, agent: Option<(&str, &str)>) -> Caller {
        let (identity, role) =
            agent.map_or((Identity::Terminal, HUMAN), |(name, role)| (Identity::Agent(name.into()), role));
        Caller::new(identity, role, Some(self.repository.clone()))
    }

    async fn call(&self, caller: &Caller, tool: &str, arguments: Value) -> Result<Value> {
        let Value::Object(arguments) = arguments else { return Err(Failure::internal("arguments are an object")) };
        tools::call(self.docket.clone(), caller.clone(), tool, arguments).await
    }

    async fn say(&self, caller: &Caller, line: &str) -> Result {
        self.say_as(&caller.actor(None).party.name, line).await
    }

    async fn say_as(&self, who: &str, line: &str) -> Result {
        (self.narrate)(who, line)?;
        tokio::time::sleep(self.pace).await;
        Ok(())
    }

    fn write(&self, path: &str, content: &str) -> Result {
        let path = self.repository.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))
            .and_then(|()| std::fs::write(&path, content))
            .at(&path)
    }

    async fn commit(&self, message: &str) -> Result {
        let git = || {
            Git::at(&self.repository).args([
                "-c",
                "user.name=Docket",
                "-c",
                "user.email=docket@localhost",
                "-c",
                "commit.gpgSign=false",
            ])
        };
        git().args(["add", "--all"]).run().await?;
        git().args(["commit", "--quiet", "--allow-empty", "--message", message]).run().await.map(drop)
    }

    pub async fn set_up(&self) -> Result {
        shop::START.iter().try_for_each(|(path, content)| self.write(path, content))?;
        Git::at(&self.repository).args(["init", "--quiet", "--template="]).run().await?;
        self.commit("Start the shop").await
    }
}
