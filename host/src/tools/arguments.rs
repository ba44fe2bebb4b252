//! Tool arguments: one declaration gives both the schema and the lenient decoder.

use std::time::Duration;

use docket_engine::base::failure::{Failure, Result, bounded, quoted};
use docket_engine::base::json_shape::JsonShape;
use docket_engine::base::limits;
use docket_engine::service::{Diff, KeyCursor, Limit, Timeout};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

pub type Object = Map<String, Value>;

/// Every tool takes these, whether or not its schema spends bytes on them.
const SHARED: [&str; 5] = ["project", "project_id", "caller_id", "reviewer_id", "max_bytes"];

pub trait Argument: Sized {
    const IS_REQUIRED: bool = true;

    fn schema() -> Value;

    fn decode(name: &str, value: Value) -> Result<Self>;

    fn when_absent(name: &str) -> Result<Self> {
        Err(Failure::invalid(format!("{name} is missing."), format!("Pass {name}.")))
    }
}

/// Models send null or an empty string for an option that they do not want.
pub fn take<T: Argument>(arguments: &mut Object, name: &str) -> Result<T> {
    match arguments.swap_remove(name) {
        None | Some(Value::Null) => T::when_absent(name),
        Some(Value::String(text)) if text.trim().is_empty() => T::when_absent(name),
        Some(value) => T::decode(name, value),
    }
}

/// Reads an optional text argument and leaves it in place.
pub fn peek(arguments: &Object, name: &str) -> Result<Option<String>> {
    let Some(value) = arguments.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
    Ok(Some(String::decode(name, value.clone())?).filter(|text| !text.trim().is_empty()))
}

/// The same for a number, where zero is as good as none.
pub fn peek_number(arguments: &Object, name: &str) -> Result<Option<u32>> {
    let mut alone =
        arguments.get_key_value(name).map(|(name, value)| (name.clone(), value.clone())).into_iter().collect();
    Ok(take::<Option<u32>>(&mut alone, name)?.filter(|number| *number > 0))
}

/// Lowers `timeout_s` to what a client sits through. One that is over the limit is left, to be refused.
pub fn shorten_wait(arguments: &mut Object, longest: Duration) {
    let is_too_long = |seconds| seconds > longest.as_secs_f64() && seconds <= limits::LONGEST_WAIT.as_secs_f64();
    if let Some(timeout) = arguments.get_mut("timeout_s").filter(|given| number(given).is_some_and(is_too_long)) {
        *timeout = longest.as_secs().into();
    }
}

fn wrong(name: &str, value: &Value, wanted: &str) -> Failure {
    let shown = quoted(&value.as_str().map_or_else(|| value.to_string(), String::from));
    Failure::invalid(format!("{name} cannot be {shown}."), format!("Pass {wanted}."))
}

fn text(value: Value) -> String {
    // Some clients parse a string that looks like JSON before they send it.
    if let Value::String(text) = value { text } else { value.to_string() }
}

fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

impl Argument for String {
    fn schema() -> Value {
        json!({"type": "string"})
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        bounded(name, text(value))
    }
}

impl Argument for Diff {
    fn schema() -> Value {
        String::schema()
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        let too_large = || Failure::too_large(name, limits::DIFF_BYTES, "Split the change into several reviews.");
        Some(text(value)).filter(|diff| diff.len() <= limits::DIFF_BYTES).map(Self).ok_or_else(too_large)
    }
}

impl Argument for bool {
    const IS_REQUIRED: bool = false;

    fn schema() -> Value {
        json!({"type": "boolean"})
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        match value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_ascii_lowercase()).as_str() {
            "true" | "1" | "yes" => Ok(true),
            "false" | "0" | "no" => Ok(false),
            _ => Err(wrong(name, &value, "true or false")),
        }
    }

    fn when_absent(_: &str) -> Result<Self> {
        Ok(false)
    }
}

macro_rules! whole_number_arguments {
    ($($kind:ty),*) => {$(
        impl Argument for $kind {
            fn schema() -> Value {
                json!({"type": "integer"})
            }

            fn decode(name: &str, value: Value) -> Result<Self> {
                let whole = number(&value).filter(|number| number.fract() == 0.0 && *number <= Self::MAX as f64);
                whole.map(|number| number as Self).ok_or_else(|| wrong(name, &value, "a whole number, 0 or more"))
            }
        }
    )*};
}

whole_number_arguments!(u32, i64);

impl Argument for Timeout {
    const IS_REQUIRED: bool = false;

    fn schema() -> Value {
        json!({"type": "number"})
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        let longest = limits::LONGEST_WAIT.as_secs_f64();
        match number(&value) {
            Some(seconds) if seconds <= longest => Ok(Self(Duration::from_secs_f64(seconds))),
            Some(_) => Err(Failure::new(
                "too_large",
                format!("{name} is over the limit of {longest} s."),
                "Wait for less, and call again if need be.",
            )),
            None => Err(wrong(name, &value, "a number of seconds")),
        }
    }

    fn when_absent(_: &str) -> Result<Self> {
        Ok(Self::default())
    }
}

impl Argument for Limit {
    const IS_REQUIRED: bool = false;

    fn schema() -> Value {
        u32::schema()
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        u32::decode(name, value).map(Self::new)
    }

    fn when_absent(_: &str) -> Result<Self> {
        Ok(Self::default())
    }
}

impl Argument for KeyCursor {
    fn schema() -> Value {
        String::schema()
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        i64::decode(name, value).map(Self)
    }
}

impl<T: Argument> Argument for Option<T> {
    const IS_REQUIRED: bool = false;

    fn schema() -> Value {
        T::schema()
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        T::decode(name, value).map(Some)
    }

    fn when_absent(_: &str) -> Result<Self> {
        Ok(None)
    }
}

/// The JSON inside a string that holds an array or an object.
fn unquote(name: &str, value: Value) -> Result<Value> {
    let is_json =
        |text: &&str| text.trim_start().starts_with(['[', '{']) && serde_json::from_str::<IgnoredAny>(text).is_ok();
    let Some(json) = value.as_str().filter(is_json) else { return Ok(value) };
    // The transport measured it as one string.
    JsonShape::of(json.as_bytes()).require_within_limits(name)?;
    Ok(serde_json::from_str(json).unwrap_or(value))
}

impl<T: Argument> Argument for Vec<T> {
    const IS_REQUIRED: bool = false;

    fn schema() -> Value {
        json!({"type": "array", "items": T::schema()})
    }

    fn decode(name: &str, value: Value) -> Result<Self> {
        let items = match unquote(name, value)? {
            Value::Array(items) => items,
            single => vec![single],
        };
        if items.len() > limits::LIST_ARGUMENT_ITEMS {
            return Err(Failure::new(
                "too_large",
                format!("{name} is over the limit of {} items.", limits::LIST_ARGUMENT_ITEMS),
                "Send fewer.",
            ));
        }
        items.into_iter().filter(|item| !item.is_null() && item != "").map(|item| T::decode(name, item)).collect()
    }

    fn when_absent(_: &str) -> Result<Self> {
        Ok(vec![])
    }
}

pub struct Field {
    name: &'static str,
    description: &'static str,
    is_required: bool,
    schema: fn() -> Value,
}

impl Field {
    pub fn new<T: Argument>(name: &'static str, description: &'static str) -> Self {
        Self { name, description, is_required: T::IS_REQUIRED, schema: T::schema }
    }

    /// Takes its type from the field of a request that `_field` picks.
    pub fn like<A, T: Argument>(_field: fn(&A) -> &T, name: &'static str, description: &'static str) -> Self {
        Self::new::<T>(name, description)
    }
}

/// How the arguments of a tool, or an object among them, become the request `A`.
pub struct Shape<A> {
    pub fields: Vec<Field>,
    pub take: fn(&mut Object) -> Result<A>,
}

impl<A> Shape<A> {
    /// Also lists these text arguments, which are about the call and not the request.
    pub fn and(mut self, names: &[&'static str]) -> Self {
        self.fields.extend(names.iter().map(|name| Field::new::<Option<String>>(name, "")));
        self
    }

    pub fn decode(&self, mut arguments: Object) -> Result<A> {
        // A misspelt argument would otherwise be lost without a word.
        let is_known = |name: &str| SHARED.contains(&name) || self.fields.iter().any(|field| field.name == name);
        if let Some((unknown, _)) = arguments.iter().find(|(name, value)| !is_known(name) && !value.is_null()) {
            let names: Vec<_> = self.fields.iter().map(|field| field.name).collect();
            let hint = if names.is_empty() {
                "Pass no arguments.".into()
            } else {
                format!("The arguments are {}.", names.join(", "))
            };
            return Err(Failure::invalid(format!("There is no argument {}.", quoted(unknown)), hint));
        }
        (self.take)(&mut arguments)
    }

    pub fn decode_inner(&self, name: &str, value: Value) -> Result<A> {
        match unquote(name, value)? {
            Value::Object(fields) => self.decode(fields),
            other => Err(wrong(name, &other, "objects with the fields in the schema")),
        }
    }

    pub fn schema(&self) -> Object {
        let property = |field: &Field| {
            let mut schema = (field.schema)();
            if !field.description.is_empty() {
                schema["description"] = field.description.into();
            }
            (field.name.to_owned(), schema)
        };
        let properties = Value::Object(self.fields.iter().map(property).collect());
        let mut schema = Object::from_iter([("type".into(), "object".into()), ("properties".into(), properties)]);
        let required: Vec<_> = self.fields.iter().filter(|field| field.is_required).map(|field| field.name).collect();
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
        schema
    }
}

/// Makes a [`Shape`]. `= "text"` describes an argument in the schema.
///
/// `Request { field, other as name }` takes each field of a service's request from the argument of its
/// name. `|argument: Type| request` is for a request that has another form than its arguments.
macro_rules! arguments {
    (|$($name:ident: $kind:ty $(= $description:literal)?),+| $request:expr) => {
        $crate::tools::arguments::Shape {
            fields: vec![$($crate::tools::arguments::Field::new::<$kind>(stringify!($name), concat!("" $(, $description)?))),+],
            take: |given| {
                $(let $name: $kind = $crate::tools::arguments::take(given, stringify!($name))?;)+
                Ok($request)
            },
        }
    };
    ($request:path { $($field:ident $(as $name:ident)? $(= $description:literal)?),+ $(,)? }) => {
        $crate::tools::arguments::Shape {
            fields: vec![$($crate::tools::arguments::Field::like(
                |request: &$request| &request.$field,
                [$(stringify!($name),)? stringify!($field)][0],
                concat!("" $(, $description)?),
            )),+],
            take: |given| {
                type Request = $request;
                Ok(Request { $($field: $crate::tools::arguments::take(given, [$(stringify!($name),)? stringify!($field)][0])?),+ })
            },
        }
    };
}
pub(crate) use arguments;

pub fn nothing() -> Shape<()> {
    Shape { fields: vec![], take: |_| Ok(()) }
}
