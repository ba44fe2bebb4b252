//! The door for commands that only a replacement policy knows.

use serde_json::Value;

use super::arguments::arguments;
use super::ledger::reading::headline;
use super::motion::{Motion, Subject};
use super::{Call, Tool, inbox, put};
use crate::failure::Result;
use crate::policy::types::{Attribute, Command, Custom};

pub fn tool() -> Tool {
    Tool::new(
        "custom_command",
        "Send a command of this project's own policy, when a reply's next or a hint names one.",
        custom_command,
    )
    .sends("custom")
}

arguments! {
    struct CustomCommand {
        name: String,
        id: Option<String> = "The record it is about",
        arguments: Vec<String> = "Each as key=value",
    }
}

async fn custom_command(call: Call, CustomCommand { name, id, arguments }: CustomCommand) -> Result<Value> {
    let attribute = |text: &String| {
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        Attribute { key: key.trim().into(), value: value.into() }
    };
    let command = Command::Custom(Custom { name, arguments: arguments.iter().map(attribute).collect() });
    let outcome = match id {
        Some(id) => {
            let motion = Motion::new(&call, Subject::OfAnyKind(id), command, None).await?;
            call.write(move |referee, _| motion.carry_out(referee)).await?
        }
        None => call.write_here(move |referee, project| referee.create(project, command)).await?,
    };
    call.saw_own_change(&outcome)?;
    let mut reply = headline(&outcome.stored);
    put(&mut reply, "next", inbox::next_step(&outcome.stored, &call.actor));
    Ok(reply)
}
