//! Recognising the line that a definition starts on.

use crate::lines::Language;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Function,
    /// A class or the like, whose members are definitions.
    Container,
    /// Rust's `impl`, which has members but defines no name.
    Extension,
    Data,
}

const MODIFIERS: [&str; 20] = [
    "pub",
    "export",
    "default",
    "async",
    "unsafe",
    "extern",
    "declare",
    "abstract",
    "public",
    "private",
    "protected",
    "internal",
    "static",
    "final",
    "override",
    "readonly",
    "sealed",
    "inline",
    "get",
    "set",
];
const NOT_NAMES: [&str; 14] = [
    "if", "for", "while", "switch", "catch", "return", "else", "do", "with", "new", "await", "throw", "super",
    "function",
];

fn is_identifier(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// The identifier that `text` starts with, and what follows it.
fn identifier(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(['*', '#']).trim_start();
    text.split_at(text.find(|character| !is_identifier(character)).unwrap_or(text.len()))
}

fn after(text: &str, opener: char, closer: char) -> &str {
    text.trim_start().strip_prefix(opener).and_then(|inside| inside.split_once(closer)).map_or(text, |(_, rest)| rest)
}

fn without_modifiers(mut text: &str) -> &str {
    loop {
        let (word, rest) = identifier(text);
        let rest = match word {
            "pub" => after(rest, '(', ')'),
            "extern" => after(rest, '"', '"'),
            _ => rest,
        };
        let is_modifier = MODIFIERS.contains(&word)
            || (word == "const" && ["fn", "unsafe", "async", "extern", "enum"].contains(&identifier(rest).0));
        // In Rust `static NAME` is a definition, and anywhere `get(` is a method.
        if !is_modifier
            || !rest.starts_with(' ')
            || rest.trim_start().starts_with(['(', '=', ':'])
            || (word == "static" && identifier(rest).1.starts_with(':'))
        {
            return text;
        }
        text = rest.trim_start();
    }
}

/// Whether what follows a name assigns it a function.
fn is_function_value(rest: &str) -> bool {
    let value = rest
        .split_once(" = ")
        .or(rest.strip_prefix(':').map(|value| ("", value)))
        .map_or("", |(_, value)| value.trim_start());
    let value = value.strip_prefix("async").unwrap_or(value).trim_start();
    let is_arrow = (value.starts_with(['(', '<']) && (value.contains("=>") || value.ends_with(['(', '{'])))
        || identifier(value).1.starts_with(" =>");
    is_arrow || identifier(value).0 == "function"
}

/// A method, or a function in a language that has no keyword for one.
fn callable(text: &str, is_member: bool) -> Option<&str> {
    let (head, arguments) = text.split_once('(')?;
    let head = head.trim_end().trim_end_matches('?');
    let head = if head.ends_with('>') { head.split('<').next()? } else { head };
    let name = head.rsplit(|character| !is_identifier(character)).next()?;
    let is_declared =
        !head.contains(['=', '.', '"', '\'', '@', '!', '?', '{', '}', ')']) && !NOT_NAMES.contains(&identifier(head).0);
    let opens_body = text.ends_with('{')
        && arguments.contains(')')
        && !arguments.contains("=> {")
        && !arguments.contains("function");
    (is_declared && !name.is_empty() && (opens_body || is_member)).then_some(name)
}

/// The name and shape of the definition that starts on this line, inside one of shape `parent`.
pub fn starting(line: &str, language: Language, parent: Option<Shape>) -> Option<(&str, Shape)> {
    if language == Language::Prose {
        return None;
    }
    let (text, is_member) = (without_modifiers(line), matches!(parent, Some(Shape::Container | Shape::Extension)));
    let (keyword, rest) = identifier(text);
    let rest = match keyword {
        "func" => after(rest, '(', ')'),
        "macro_rules" => rest.trim_start_matches('!'),
        "def" | "static" => rest.strip_prefix(" self.").or(rest.strip_prefix(" mut ")).unwrap_or(rest),
        _ => rest,
    };
    let (name, after_name) = identifier(rest.trim_start().trim_start_matches("r#"));
    let is_in_code = parent.is_some() && !is_member;
    let shape = match keyword {
        _ if text.starts_with('#') && language != Language::Script => return None,
        "impl" if language == Language::Rust => return Some(("", Shape::Extension)),
        "fn" | "def" | "defp" | "func" | "fun" | "function" | "macro_rules" => Some(Shape::Function),
        "mod" if text.ends_with(';') => return None,
        "class" | "trait" | "interface" | "mod" | "module" | "namespace" | "defmodule" => Some(Shape::Container),
        "struct" | "enum" | "union" | "type"
            if language != Language::CFamily || (!text.contains('(') && !is_in_code) =>
        {
            Some(Shape::Data)
        }
        "const" | "let" | "var" if language == Language::Script && is_function_value(after_name) => {
            Some(Shape::Function)
        }
        "const" | "let" | "var" | "static" if !is_in_code && !after_name.contains("require(") => Some(Shape::Data),
        _ => None,
    };
    if let Some(shape) = shape.filter(|_| !name.is_empty()) {
        return Some((name, shape));
    }
    match language {
        Language::Script => {
            let target = text
                .find(|character| !is_identifier(character) && character != '.' && character != '#')
                .map(|end| text.split_at(end));
            let assigned = target
                .filter(|(_, rest)| rest.starts_with([' ', ':']) && is_function_value(rest))
                .and_then(|(path, _)| path.rsplit(['.', '#']).next());
            assigned.filter(|name| !name.is_empty() && !NOT_NAMES.contains(name)).or_else(|| callable(text, is_member))
        }
        Language::CFamily if !is_in_code && !text.ends_with(';') => callable(text, true),
        Language::Python
            if parent.is_none()
                && rest.starts_with([' ', ':'])
                && rest.contains(" = ")
                && !keyword.is_empty()
                && keyword == keyword.to_uppercase() =>
        {
            return Some((keyword, Shape::Data));
        }
        _ => None,
    }
    .map(|name| (name, Shape::Function))
}
