//! Commands that only a replacement policy knows.

use super::call::Call;
use super::records::Headline;
use crate::base::failure::Result;
use crate::base::text::SHORT_ID;
use crate::model::{Attribute, Command, Custom};
use crate::replies;
use crate::store::RecordName;

pub struct CustomCommand {
    pub name: String,
    /// The record that it is about.
    pub id: Option<String>,
    /// Each as `key=value`.
    pub arguments: Vec<String>,
}

replies! {
    struct Sent {
        #[serde(flatten)]
        record: Headline,
        next?: Option<String>,
    }
}

pub async fn send(call: Call, CustomCommand { name, id, arguments }: CustomCommand) -> Result<Sent> {
    let attribute = |text: &String| {
        let (key, given) = text.split_once('=').unwrap_or((text, ""));
        // Any value may be an id, but only one that is too long to be a number or a word by chance.
        let name = RecordName { kind: None, text: given.into(), shortest: SHORT_ID };
        Attribute { key: key.trim().into(), value: call.whole_id_of(name).unwrap_or_else(|_| given.into()) }
    };
    let command = Command::Custom(Custom { name, arguments: arguments.iter().map(attribute).collect() });
    let submission = match id {
        Some(id) => call.about(None, &id, command),
        None => call.creating(command)?,
    };
    let item = call.submit(submission).await?.stored.item;
    Ok(Sent { record: (&item).into(), next: item.next_step(&call.actor) })
}
