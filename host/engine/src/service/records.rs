//! A record as any service shows it in a list.

use crate::model::Item;
use crate::replies;

replies! {
    /// A record of any kind in one line.
    #[derive(Default)]
    struct Headline {
        id: String,
        #[serde(rename = "type")]
        kind: String,
        status: String,
        title: String,
    }
}

impl From<&Item> for Headline {
    fn from(item: &Item) -> Self {
        Self { id: item.id.clone(), kind: item.type_name().into(), status: item.status.clone(), title: item.title() }
    }
}
