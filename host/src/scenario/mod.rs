//! Scenarios: tool calls with the replies that they must get, played on a store of their own.

mod file;
mod names;
mod pattern;
mod world;

use std::sync::Arc;

use docket_engine::base::failure::Result;
use docket_engine::sandbox::Components;
pub use file::Scenario;
use file::{Action, ToolCall};
use names::Names;
use serde::Serialize;
use serde_json::{Value, json};
pub use world::UnderTest;
use world::World;

/// The first step that did not go as written. Later ones build on it, so they are not played.
#[derive(Serialize)]
pub struct Mismatch {
    /// From 1.
    pub step: usize,
    pub action: String,
    pub expected: String,
    pub came: String,
    /// The whole reply or refusal.
    pub reply: Value,
}

/// It sets this process's clock, so play one at a time, and never in a server.
pub async fn play(scenario: &Scenario, tested: &UnderTest, components: Arc<Components>) -> Result<Option<Mismatch>> {
    let world = World::new(scenario, tested, components).await?;
    let outcome = play_on(&world, scenario).await;
    world.docket.close().await;
    outcome
}

async fn play_on(world: &World, scenario: &Scenario) -> Result<Option<Mismatch>> {
    let mut names = Names::default();
    for (index, step) in scenario.steps.iter().enumerate() {
        let in_step = |failure| file::in_step(index, &failure);
        let (outcome, name) = match &step.action {
            Action::Call(ToolCall { who, tool, arguments, name }) => {
                let arguments = names.fill_fields(arguments).map_err(in_step)?;
                (world.call(who, scenario.role_of(who), tool, arguments).await, name.as_ref())
            }
            Action::PassSeconds(seconds) => (world.pass_time(*seconds).await.map(|()| json!({})), None),
            Action::Set(settings) => (world.change_settings(settings).await.map(|()| json!({})), None),
        };
        let wanted = Value::Object(names.fill_fields(&step.fields).map_err(in_step)?);
        let is_refusal = outcome.is_err();
        let reply = outcome.unwrap_or_else(|failure| failure.to_json());
        let difference = match (step.is_refused, is_refusal) {
            (true, false) => Some((format!("a refusal with {wanted}"), "success".into())),
            (false, true) => Some(("success".into(), format!("the refusal {}", reply["code"]))),
            _ => pattern::first_difference(&wanted, &reply),
        };
        if let Some((expected, came)) = difference {
            return Ok(Some(Mismatch { step: index + 1, action: step.action.to_string(), expected, came, reply }));
        }
        names.keep(name, reply);
    }
    Ok(None)
}
