//! The one error type: a stable code, the cause, and the way out.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use serde_json::{Map, Value};

use super::limits;

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

pub const WRITER_BUSY: &str = "writer_busy";
pub const STORE_CORRUPT: &str = "store_corrupt";
pub const POLICY_FAILED: &str = "policy_failed";
pub const RECORD_UNREADABLE: &str = "record_unreadable";
pub const NOT_FOUND: &str = "not_found";

/// Why a call did nothing. It is a refusal by the policy or a rule, or a fault that the host met.
#[derive(Clone, Debug)]
pub struct Failure(Box<Parts>);

#[derive(Clone, Debug)]
pub struct Parts {
    pub code: String,
    pub message: String,
    pub hint: String,
    pub data: Map<String, Value>,
    /// A policy or a rule chose the code.
    is_refusal: bool,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let (message, hint) = (message.into(), hint.into());
        Self(Box::new(Parts { code: code.into(), message, hint, data: Map::new(), is_refusal: false }))
    }

    /// What a policy or a rule refused with.
    pub fn refusal(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let mut refusal = Self::new(code, message, hint);
        refusal.0.is_refusal = true;
        refusal
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new("invalid_argument", message, hint)
    }

    pub fn too_large(what: impl Display, limit: usize, hint: &str) -> Self {
        Self::new("too_large", format!("{what} is over the limit of {}.", limits::describe(limit)), hint)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(
            "internal_error",
            format!("Docket failed: {cause}."),
            "Try again. If it persists, run `docket doctor`.",
        )
    }

    pub fn file(path: &Path, error: &io::Error) -> Self {
        let (code, hint) = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                ("disk_full", "Free some space, then try again.")
            }
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                ("read_only", "Give this user access to it, then try again.")
            }
            _ => ("file_error", "Check the path, then try again."),
        };
        Self::new(code, format!("Cannot use {}: {error}.", path.display()), hint)
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.data.insert(key.into(), value.into());
        self
    }

    /// Whether the host failed with this code. A refusal can have any code, so it is never a match.
    pub fn is(&self, code: &str) -> bool {
        !self.is_refusal && self.code == code
    }

    pub fn to_json(&self) -> Value {
        let Parts { code, message, hint, data, .. } = self.0.as_ref().clone();
        let named = [("error", message), ("code", code), ("hint", hint)].map(|(key, text)| (key.into(), text.into()));
        Value::Object(named.into_iter().chain(data).collect())
    }
}

impl std::ops::Deref for Failure {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.message, self.hint)
    }
}

impl std::error::Error for Failure {}

impl serde::Serialize for Failure {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

/// Names the file in an I/O error.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Failure::file(path, &error))
    }
}

/// Passes text that is within the limit for an argument.
pub fn bounded(name: &str, text: String) -> Result<String> {
    if text.len() > limits::TEXT_BYTES {
        Err(Failure::too_large(name, limits::TEXT_BYTES, "Shorten it."))
    } else {
        Ok(text)
    }
}

/// The start of a caller's text, for quoting it back.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.chars().take(200).collect::<String>())
}
