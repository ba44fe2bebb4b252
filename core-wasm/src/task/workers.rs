//! What a task shows of everyone who has held it, so that its reviews can count them as authors.

use crate::types::{Attribute, Involvement, Party, Summary};

const KEY: &str = "worker:";
/// Every record that watches the task is sent these, so claims must not be able to make them huge.
const NAME_BYTES_SHOWN: usize = 1 << 20;

pub fn show(workers: &[Involvement]) -> Vec<Attribute> {
    let mut bytes = 0;
    let fits = |Involvement { party, .. }: &&Involvement| {
        bytes += party.id.len() + party.name.len();
        bytes <= NAME_BYTES_SHOWN
    };
    let describe = |Involvement { party, at, .. }: &Involvement| Attribute {
        key: [KEY, &party.id].concat(),
        value: format!("{at} {} {}", party.known_by, party.name),
    };
    workers.iter().rev().take_while(fits).map(describe).collect()
}

/// Each with the time of its first claim.
pub fn shown_by(task: &Summary) -> impl Iterator<Item = (Party, u64)> {
    task.shown.iter().rev().filter_map(|Attribute { key, value }| {
        let (id, (at, rest)) = (key.strip_prefix(KEY)?, value.split_once(' ')?);
        let (known_by, name) = rest.split_once(' ')?;
        Some((Party { id: id.into(), name: name.into(), known_by: known_by.into() }, at.parse().ok()?))
    })
}
