//! A Docket that lasts for one scenario, with a clock that moves only when told.

use std::sync::Arc;

use docket_engine::base::clock;
use docket_engine::base::failure::{At, Result};
use docket_engine::base::home::Home;
use docket_engine::model::{Attribute, HUMAN};
use docket_engine::sandbox::Components;
use docket_engine::service::identity::{Caller, Identity};
use docket_engine::service::rules::{self, Amendment};
use docket_engine::service::{Call, Docket, NamedRule, Options, Request, RuleSet, upkeep};
use serde_json::Value;
use tempfile::TempDir;

use super::file::Scenario;
use crate::tools::{self, Object};

const PROJECT: &str = "scenario";

/// What is under test. The default is the built-in policy alone.
#[derive(Default)]
pub struct UnderTest {
    pub rule_set: RuleSet,
    /// The hash and bytes of each component.
    pub contents: Vec<(String, Vec<u8>)>,
}

pub struct World {
    pub docket: Arc<Docket>,
    _directory: TempDir,
}

/// Pinned to a project with no directory, so a diff is parsed but meets no tree.
fn caller(who: &str, role: &str) -> Caller {
    let identity = if role == HUMAN { Identity::Terminal } else { Identity::Agent(who.into()) };
    Caller { pin: Some(PROJECT.into()), ..Caller::new(identity, role, None) }
}

impl World {
    pub async fn new(scenario: &Scenario, tested: &UnderTest, components: Arc<Components>) -> Result<Self> {
        clock::stop_at(scenario.start);
        let directory = tempfile::Builder::new().prefix("docket-scenario-").tempdir().at(&std::env::temp_dir())?;
        let options = Options { components: Some(components), ..Options::default() };
        let docket = Docket::open(Home::locate(Some(directory.path().join("home")))?, options);
        // Nothing can happen during a wait here, so each one times out at once.
        docket.stopping.cancel();
        let world = Self { docket, _directory: directory };

        let with_settings = |rule: &NamedRule| NamedRule { settings: scenario.rule_settings.clone(), ..rule.clone() };
        let wanted = RuleSet {
            policy: tested.rule_set.policy.clone(),
            settings: scenario.settings.clone(),
            rules: tested.rule_set.rules.iter().map(with_settings).collect(),
        };
        rules::amend(&world.as_human().await?, Amendment::All(wanted, tested.contents.clone())).await?;
        for role in scenario.roles.values().filter(|role| *role != HUMAN) {
            world.docket.require_agent_role(role).await?;
        }
        Ok(world)
    }

    async fn as_human(&self) -> Result<Call> {
        Request::new(self.docket.clone(), caller(HUMAN, HUMAN)).enter().await
    }

    pub async fn change_settings(&self, changed: &[Attribute]) -> Result {
        let call = self.as_human().await?;
        let mut settings = rules::in_force(&call)?.settings;
        settings.retain(|old| !changed.iter().any(|new| new.key == old.key));
        settings.extend_from_slice(changed);
        rules::amend(&call, Amendment::Apply(settings)).await.map(drop)
    }

    pub async fn call(&self, who: &str, role: &str, tool: &str, arguments: Object) -> Result<Value> {
        // No two calls share a moment, since rules ask which came first.
        clock::stop_at(clock::now() + 1);
        // A server does this beside the call, in either order. A scenario must go the same way each time.
        Request::new(self.docket.clone(), caller(who, role)).renew_leases().await?;
        let reply = tools::call(self.docket.clone(), caller(who, role), tool, arguments).await;
        // The call's own look at its leases finds nothing to do, if it runs before the clock moves.
        tokio::task::yield_now().await;
        reply
    }

    /// Does what a server would have done by then, such as ending leases.
    pub async fn pass_time(&self, seconds: u32) -> Result {
        clock::stop_at(clock::now() + u64::from(seconds) * clock::SECOND);
        upkeep::refresh_due(&self.docket, usize::MAX).await
    }
}
