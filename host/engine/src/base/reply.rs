//! Declaring replies. A reply is a plain struct, and its JSON is what MCP and `--json` show.

/// A value that may have nothing to say. An agent pays for every byte, so such a field is left out.
pub trait Blank {
    fn is_blank(&self) -> bool;
}

impl Blank for bool {
    fn is_blank(&self) -> bool {
        !self
    }
}

impl<T> Blank for Option<T> {
    fn is_blank(&self) -> bool {
        self.is_none()
    }
}

impl<T> Blank for Vec<T> {
    fn is_blank(&self) -> bool {
        self.is_empty()
    }
}

/// Declares public structs that serialize. A field written `name?: Type` is left out of the JSON while it is [`Blank`].
#[macro_export]
macro_rules! replies {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident { $($(#[$field_attribute:meta])* $field:ident $(: $always:ty,)? $(?: $optional:ty,)?)* }
    )*) => {$(
        #[derive(serde::Serialize)]
        $(#[$attribute])*
        pub struct $name {$(
            $(#[$field_attribute])*
            $(pub $field: $always,)?
            $(#[serde(skip_serializing_if = "docket_engine::base::reply::Blank::is_blank")] pub $field: $optional,)?
        )*}
    )*};
}
