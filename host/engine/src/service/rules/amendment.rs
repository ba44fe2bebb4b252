//! One change to a project's rules, whether it is made or only tried.

use std::fs;
use std::path::Path;

use crate::base::failure::{At, Failure, NOT_FOUND, Result, quoted};
use crate::base::limits;
use crate::model::Attribute;
use crate::sandbox::Components;
use crate::store::{NamedRule, RuleSet};

const BUILT_IN: &str = "built-in";

/// A change to a rule set. A component in one has been compiled already.
pub enum Amendment {
    /// None returns the setting to its default.
    Set(String, Option<String>),
    Apply(Vec<Attribute>),
    Add(NamedRule, Vec<u8>),
    Remove(String),
    /// A component's hash and bytes, or none for the built-in policy.
    Use(Option<(String, Vec<u8>)>),
    Reset,
    /// Replaces everything. The components are given with their hashes.
    All(RuleSet, Vec<(String, Vec<u8>)>),
}

pub fn read_component(file: &Path) -> Result<Vec<u8>> {
    if fs::metadata(file).at(file)?.len() > limits::COMPONENT_BYTES {
        return Err(Failure::too_large(
            file.display(),
            limits::COMPONENT_BYTES as usize,
            "Build it in release mode, without debug information.",
        ));
    }
    fs::read(file).at(file)
}

/// What the rule in this file is called, unless it is given a name.
fn name_after(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".wasm").replace(['_', ' '], "-")
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Some(names.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty()).unwrap_or_else(|| "none".into())
}

/// A replacement policy's own settings would make the built-in one refuse the lot.
fn use_built_in(components: &Components, rule_set: &mut RuleSet) -> Result<String> {
    let built_in = components.built_in()?;
    let mut unknown = std::mem::take(&mut rule_set.settings);
    // Twice, because one setting may be valid only beside a later one.
    for _ in 0..2 {
        unknown.retain(|setting| {
            rule_set.settings.push(setting.clone());
            built_in.check_settings(&rule_set.settings).inspect_err(|_| drop(rule_set.settings.pop())).is_err()
        });
    }
    rule_set.policy = None;
    let dropped = if unknown.is_empty() {
        String::new()
    } else {
        format!(", without the settings {}", list(unknown.iter().map(|setting| setting.key.as_str())))
    };
    Ok(format!("use the built-in policy{dropped}"))
}

impl Amendment {
    pub fn add_rule(
        components: &Components,
        file: &Path,
        name: Option<String>,
        monitor: bool,
        settings: Vec<(String, String)>,
    ) -> Result<Self> {
        let name = name.unwrap_or_else(|| name_after(file));
        if name.is_empty()
            || name.len() > 64
            || !name.chars().all(|character| character.is_alphanumeric() || "-_.".contains(character))
        {
            return Err(Failure::invalid(
                format!("{} cannot be a rule's name.", quoted(&name)),
                "Pass --name with up to 64 letters, digits, dots and dashes.",
            ));
        }
        let content = read_component(file)?;
        let settings = settings.into_iter().map(|(key, value)| Attribute { key, value }).collect();
        Ok(Self::Add(
            NamedRule { name, hash: components.admit_rule(&content)?.hash().into(), monitor, settings },
            content,
        ))
    }

    pub fn use_policy(components: &Components, file: &Path) -> Result<Self> {
        if file == BUILT_IN {
            return Ok(Self::Use(None));
        }
        let content = read_component(file)?;
        Ok(Self::Use(Some((components.admit(&content)?.hash().into(), content))))
    }

    /// The hash and bytes of each component that it brings.
    pub fn components(&self) -> Vec<(&str, &[u8])> {
        match self {
            Self::Add(NamedRule { hash, .. }, content) | Self::Use(Some((hash, content))) => vec![(hash, content)],
            Self::All(_, contents) => contents.iter().map(|(hash, content)| (&**hash, &**content)).collect(),
            _ => vec![],
        }
    }

    /// Returns what it did, for the log.
    pub fn apply(&self, components: &Components, rule_set: &mut RuleSet) -> Result<String> {
        Ok(match self {
            Self::Set(key, None) if !rule_set.settings.iter().any(|setting| setting.key == *key) => {
                let set = list(rule_set.settings.iter().map(|setting| setting.key.as_str()));
                return Err(Failure::new(
                    NOT_FOUND,
                    format!("{} is not set.", quoted(key)),
                    format!("These are: {set}."),
                ));
            }
            Self::Set(key, value) => {
                rule_set.settings.retain(|setting| setting.key != *key);
                rule_set.settings.extend(value.clone().map(|value| Attribute { key: key.clone(), value }));
                value.as_ref().map_or_else(|| format!("unset {key}"), |value| format!("set {key} to {}", quoted(value)))
            }
            Self::Apply(settings) => {
                let old = std::mem::replace(&mut rule_set.settings, settings.clone());
                let set = settings
                    .iter()
                    .filter(|setting| !old.contains(setting))
                    .map(|setting| format!("set {} to {}", setting.key, quoted(&setting.value)));
                let unset = old
                    .iter()
                    .filter(|gone| !settings.iter().any(|setting| setting.key == gone.key))
                    .map(|gone| format!("unset {}", gone.key));
                Some(set.chain(unset).collect::<Vec<_>>().join("; "))
                    .filter(|changes| !changes.is_empty())
                    .unwrap_or_else(|| "no setting changes".into())
            }
            Self::Add(rule, _) => {
                rule_set.rules.retain(|known| known.name != rule.name);
                rule_set.rules.push(rule.clone());
                format!(
                    "add the rule {} ({}){}",
                    rule.name,
                    &rule.hash[..12],
                    if rule.monitor { " in monitor mode" } else { "" }
                )
            }
            Self::Remove(name) => {
                let position = |name: &str| rule_set.rules.iter().position(|rule| rule.name == name);
                let index = position(name).or_else(|| position(&name_after(Path::new(name)))).ok_or_else(|| {
                    Failure::new(
                        NOT_FOUND,
                        format!("There is no rule {}.", quoted(name)),
                        format!("The rules are: {}.", list(rule_set.rules.iter().map(|rule| rule.name.as_str()))),
                    )
                })?;
                format!("remove the rule {}", rule_set.rules.remove(index).name)
            }
            Self::Use(Some((hash, _))) => {
                rule_set.policy = Some(hash.clone());
                format!("use the policy {}", &hash[..12])
            }
            Self::All(wanted, _) => {
                rule_set.clone_from(wanted);
                "replace the policy, its settings and the rules".into()
            }
            Self::Use(None) => use_built_in(components, rule_set)?,
            Self::Reset => {
                let removed = std::mem::take(&mut rule_set.rules);
                format!(
                    "{}; rules removed: {}",
                    use_built_in(components, rule_set)?,
                    list(removed.iter().map(|rule| rule.name.as_str()))
                )
            }
        })
    }
}
