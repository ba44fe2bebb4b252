//! A project's config file. It names the project and can do nothing else.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::failure::{Failure, Result};
use crate::base::{limits, typed_json};

/// The directories that may hold a `config.json`, in order of precedence.
pub const HOLDERS: [&str; 2] = [".docket", ".codebase-mcp"];

const HINT: &str = r#"Fix or delete it. It is UTF-8 JSON like {"version": "1.0", "project": {"name": "shop"}}."#;

pub struct Config {
    pub path: PathBuf,
    /// The directory that it speaks for.
    pub directory: PathBuf,
    pub name: String,
    pub id: Option<String>,
}

#[derive(Deserialize)]
struct File {
    version: serde_json::Value,
    project: Named,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    id: Option<String>,
}

impl Config {
    pub fn read(directory: &Path, path: PathBuf) -> Result<Self> {
        let broken = |cause: &dyn std::fmt::Display| {
            Failure::new(
                "invalid_config",
                format!("The project config {} cannot be used: {cause}.", path.display()),
                HINT,
            )
        };
        let metadata = fs::metadata(&path).map_err(|error| broken(&error))?;
        if !metadata.is_file() || metadata.len() > limits::CONFIG_BYTES {
            return Err(broken(&"it is not a file of at most 1 MiB"));
        }
        let text = fs::read_to_string(&path).map_err(|error| broken(&error))?;
        let File { version, project } = typed_json::parse(&text).map_err(|error| broken(&error))?;
        let spelled = version.as_str().map_or_else(|| version.to_string(), |text| text.trim().into());
        if spelled.split('.').next() != Some("1") {
            return Err(broken(&format_args!("its version is {version}, and Docket reads 1.0")));
        }
        let name = project.name.trim().to_owned();
        if name.is_empty() {
            return Err(broken(&"project.name is empty"));
        }
        let id =
            project.id.as_deref().map(str::trim).filter(|id| !id.is_empty()).map(uuid::Uuid::try_parse).transpose();
        let id = id.map_err(|_| broken(&"project.id is not a UUID"))?.map(|id| id.to_string());
        Ok(Self { directory: directory.into(), name, id, path })
    }
}
