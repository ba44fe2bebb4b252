//! The argument decoder never panics, keeps to the limits, and refuses briefly and with a way out.
#![no_main]
// The host's own files, taken alone so that the fuzzer need not instrument wasmtime.
#![allow(dead_code)]

extern crate self as docket_engine;

#[path = "../../../host/src/tools/arguments.rs"]
mod arguments;
#[path = "../../../host/engine/src/base"]
mod base {
    pub mod failure;
    pub mod json_shape;
    pub mod limits;
}
#[path = "../../../host/engine/src/service/inputs.rs"]
mod service;

mod tools {
    pub(crate) use crate::arguments;
}

use crate::arguments::{Argument, Shape, arguments};
use crate::base::failure::Result;
use crate::base::limits;
use crate::service::{Diff, KeyCursor, Limit, Timeout};

struct Comment {
    path: String,
    line: Option<u32>,
}

fn comment() -> Shape<Comment> {
    arguments!(Comment { path, line })
}

impl Argument for Comment {
    fn schema() -> serde_json::Value {
        comment().schema().into()
    }

    fn decode(name: &str, value: serde_json::Value) -> Result<Self> {
        comment().decode_inner(name, value)
    }
}

struct OneOfEachKind {
    text: Option<String>,
    diff: Option<Diff>,
    wait: bool,
    round: Option<u32>,
    timeout_s: Timeout,
    limit: Limit,
    cursor: Option<KeyCursor>,
    labels: Vec<String>,
    comments: Vec<Comment>,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(given) = serde_json::from_slice(input) else { return };
    match arguments!(OneOfEachKind { text, diff, wait, round, timeout_s, limit, cursor, labels, comments })
        .decode(given)
    {
        Ok(decoded) => {
            assert!(decoded.timeout_s.0 <= limits::LONGEST_WAIT);
            assert!((1..=limits::PAGE_ROWS as usize).contains(&decoded.limit.rows()));
            assert!(decoded.cursor.is_none_or(|cursor| cursor.0 >= 0));
            assert!(decoded.labels.len() <= limits::LIST_ARGUMENT_ITEMS);
            let paths = decoded.comments.iter().map(|comment| &comment.path);
            assert!(paths.chain(&decoded.text).all(|text| !text.trim().is_empty()));
        }
        Err(failure) => {
            assert!(failure.is("invalid_argument") || failure.is("too_large"));
            assert!(!failure.hint.is_empty() && failure.message.chars().count() < 300);
        }
    }
});
