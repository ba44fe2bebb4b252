use crate::types::Refusal;

/// A result whose error is a refusal for the caller.
pub type Ruling<T = ()> = Result<T, Refusal>;

pub fn refuse(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Refusal {
    Refusal { code: code.into(), message: message.into(), hint: hint.into() }
}

pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Refusal {
    refuse("invalid_argument", message, hint)
}

/// Trimmed text, or nothing if it is blank.
pub fn filled(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The start of `text`, for quoting it in a refusal or an event.
pub fn preview(text: &str) -> String {
    text.chars().take(100).collect()
}
