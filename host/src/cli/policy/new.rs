//! `docket policy new`

use std::fs;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use docket_engine::base::failure::{At, Failure, Result, quoted};
use docket_engine::model::WIT;
use serde_json::json;

use crate::cli::session::Session;

#[derive(Args)]
pub struct New {
    /// The directory to create. Its name is the rule's.
    name: PathBuf,
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    #[value(alias = "javascript")]
    Js,
    Python,
}

struct Template {
    files: &'static [(&'static str, &'static str)],
    /// Commands that leave the component at `component`.
    build: &'static str,
    component: &'static str,
}

// The rule and its scenario are the example's, so that what is handed out is what is linted.
const COMMON: [(&str, &str); 2] = [
    ("README.md", include_str!("../../../templates/README.md")),
    ("scenarios/markers.json", include_str!("../../../../examples/no-markers/scenario.json")),
];

const RUST: Template = Template {
    files: &[
        ("src/lib.rs", include_str!("../../../../examples/no-markers/rule.rs")),
        ("Cargo.toml", include_str!("../../../templates/rust/manifest.toml")),
        (".cargo/config.toml", include_str!("../../../templates/rust/config.toml")),
        (".gitignore", include_str!("../../../templates/rust/gitignore")),
    ],
    build: include_str!("../../../templates/rust/build.txt"),
    component: "target/wasm32-wasip2/release/{{crate}}.wasm",
};

const JS: Template = Template {
    files: &[
        ("rule.js", include_str!("../../../../examples/no-markers/rule.js")),
        ("package.json", include_str!("../../../templates/js/package.json")),
        (".gitignore", include_str!("../../../templates/js/gitignore")),
    ],
    build: include_str!("../../../templates/js/build.txt"),
    component: "{{name}}.wasm",
};

const PYTHON: Template = Template {
    files: &[
        ("rule.py", include_str!("../../../../examples/no-markers/rule.py")),
        ("requirements.txt", include_str!("../../../templates/python/requirements.txt")),
        (".gitignore", include_str!("../../../templates/python/gitignore")),
    ],
    build: include_str!("../../../templates/python/build.txt"),
    component: "{{name}}.wasm",
};

/// It must do for a crate, an npm package and a rule.
fn is_portable(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|character| matches!(character, 'a'..='z' | '0'..='9' | '-' | '_'))
}

impl New {
    pub fn run(self, session: &Session) -> Result {
        let directory = self.name;
        let absolute = std::path::absolute(&directory).at(&directory)?;
        let name = absolute.file_name().unwrap_or_default().to_string_lossy();
        if !is_portable(&name) {
            return Err(Failure::invalid(
                format!("{} cannot be a rule project's name.", quoted(&name)),
                "Use up to 64 small letters, digits and dashes, and start with a letter.",
            ));
        }
        if fs::read_dir(&directory).is_ok_and(|mut entries| entries.next().is_some()) {
            let message = format!("{} already has files in it, and nothing was written.", directory.display());
            return Err(Failure::new("already_exists", message, "Pick another name."));
        }
        let template = match self.lang {
            Language::Rust => RUST,
            Language::Js => JS,
            Language::Python => PYTHON,
        };
        let fill = |text: &str| {
            text.replace("{{build}}", template.build.trim_end())
                .replace("{{component}}", template.component)
                .replace("{{source}}", template.files[0].0)
                .replace("{{name}}", &name)
                .replace("{{crate}}", &name.replace('-', "_"))
                .replace("../../wit", "wit")
        };
        let own = template.files.iter().chain(&COMMON).map(|(path, text)| (path.to_string(), fill(text)));
        let files: Vec<_> = own.chain(WIT.map(|(path, text)| (format!("wit/{path}"), text.into()))).collect();
        for (path, text) in &files {
            let path = directory.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&directory)).at(&directory)?;
            fs::write(&path, text).at(&path)?;
        }

        let next = fill("{{build}}\ndocket policy test {{component}} scenarios");
        let paths: Vec<_> = files.iter().map(|(path, _)| path).collect();
        let reply =
            json!({"directory": directory.to_string_lossy(), "files": paths, "next": next.lines().collect::<Vec<_>>()});
        session.show(&reply, |_| {
            let commands: String = next.lines().map(|line| format!("    {line}\n")).collect();
            format!("Wrote a rule in {}. In that directory, run:\n\n{commands}", directory.display())
        })
    }
}
