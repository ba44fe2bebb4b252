//! A scenario file. An unknown key is an error, since a misspelt expectation would always pass.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use docket_engine::base::failure::{At, Failure, Result};
use docket_engine::base::limits;
use docket_engine::model::{Attribute, HUMAN};
use docket_engine::service::identity::DEFAULT_ROLE;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::tools::Object;

const USUAL_START: &str = "2030-01-07T09:00:00Z";

pub struct Scenario {
    pub start: u64,
    pub settings: Vec<Attribute>,
    pub rule_settings: Vec<Attribute>,
    pub roles: BTreeMap<String, String>,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub action: Action,
    pub is_refused: bool,
    /// What the reply or the refusal must have.
    pub fields: Object,
}

pub enum Action {
    Call(ToolCall),
    PassSeconds(u32),
    Set(Vec<Attribute>),
}

pub struct ToolCall {
    pub who: String,
    pub tool: String,
    pub arguments: Object,
    /// What later steps call the reply.
    pub name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a scenario")]
struct WrittenScenario {
    #[serde(rename = "about")]
    _about: String,
    start: Option<String>,
    settings: Object,
    rule_settings: Object,
    roles: BTreeMap<String, String>,
    steps: Vec<WrittenStep>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a step")]
struct WrittenStep {
    #[serde(rename = "about")]
    _about: String,
    who: Option<String>,
    tool: Option<String>,
    arguments: Object,
    #[serde(rename = "as")]
    name: Option<String>,
    pass_seconds: Option<u32>,
    set: Option<Object>,
    expect: Option<Object>,
    refused: Option<Value>,
}

pub fn invalid(cause: impl Display) -> Failure {
    Failure::new("invalid_scenario", cause.to_string(), "`docket policy new` writes a scenario to start from.")
}

pub fn in_step(index: usize, failure: &Failure) -> Failure {
    Failure::new(&failure.code, format!("Step {}: {}", index + 1, failure.message), &failure.hint)
}

fn setting_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(setting_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn attributes(settings: Object) -> Vec<Attribute> {
    settings.into_iter().map(|(key, value)| Attribute { key, value: setting_text(&value) }).collect()
}

/// Escaping a diff into a JSON string is tedious, so `{"path": "text"}` stands for one that creates those files.
fn diff_creating(files: &Object) -> Result<Value> {
    let section = |(path, text): (&String, &Value)| {
        let text = text.as_str().ok_or_else(|| invalid(format_args!("The content of {path} is not text.")))?;
        let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
        Ok(format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@\n{lines}", text.lines().count()))
    };
    files.iter().map(section).collect::<Result<String>>().map(Value::from)
}

impl WrittenStep {
    fn check(self) -> Result<Step> {
        let Self { who, tool, mut arguments, name, pass_seconds, set, expect, refused, .. } = self;
        for key in ["diff", "counter_patch"] {
            if let Some(Value::Object(files)) = arguments.get(key) {
                arguments[key] = diff_creating(files)?;
            }
        }
        let action = match (who, tool, pass_seconds, set) {
            (Some(who), Some(tool), None, None) => Action::Call(ToolCall { who, tool, arguments, name }),
            (None, None, Some(seconds), None) => Action::PassSeconds(seconds),
            (None, None, None, Some(settings)) => Action::Set(attributes(settings)),
            _ => return Err(invalid("It needs exactly one of: who and tool, pass_seconds, set.")),
        };
        let (is_refused, fields) = match (expect, refused) {
            (expect, None) => (false, expect.unwrap_or_default()),
            (None, Some(Value::Object(fields))) => (true, fields),
            (None, Some(code @ Value::String(_))) => (true, Object::from_iter([("code".into(), code)])),
            (None, Some(_)) => return Err(invalid("refused is a code, or an object of the refusal's fields.")),
            (Some(_), Some(_)) => return Err(invalid("It has both expect and refused.")),
        };
        Ok(Step { action, is_refused, fields })
    }
}

impl Scenario {
    pub fn read(file: &Path) -> Result<Self> {
        if fs::metadata(file).at(file)?.len() > limits::REQUEST_BYTES as u64 {
            return Err(Failure::too_large("A scenario", limits::REQUEST_BYTES, "Split it into several."));
        }
        let text = fs::read_to_string(file).at(file)?;
        let written: WrittenScenario = docket_engine::base::typed_json::parse(&text)
            .map_err(|error| invalid(format_args!("It is not a scenario: {error}.")))?;
        if written.steps.is_empty() {
            return Err(invalid("It has no steps."));
        }
        let start = written.start.as_deref().unwrap_or(USUAL_START).parse::<Timestamp>().ok();
        let start = start.and_then(|start| u64::try_from(start.as_millisecond()).ok());
        let steps = written.steps.into_iter().enumerate();
        Ok(Self {
            start: start.ok_or_else(|| invalid(format_args!("start is not a time such as {USUAL_START}.")))?,
            settings: attributes(written.settings),
            rule_settings: attributes(written.rule_settings),
            roles: written.roles,
            steps: steps
                .map(|(index, step)| step.check().map_err(|failure| in_step(index, &failure)))
                .collect::<Result<_>>()?,
        })
    }

    pub fn role_of(&self, who: &str) -> &str {
        self.roles.get(who).map_or(if who == HUMAN { HUMAN } else { DEFAULT_ROLE }, String::as_str)
    }
}

impl Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Call(ToolCall { who, tool, .. }) => write!(formatter, "{who} calls {tool}"),
            Self::PassSeconds(seconds) => write!(formatter, "{seconds} s pass"),
            Self::Set(_) => write!(formatter, "the settings change"),
        }
    }
}
