//! Tokens and roles: making them, and telling whether a caller's are good.

use std::sync::Arc;

use super::call::Call;
use super::docket::Docket;
use super::identity::{DEFAULT_ROLE, Origin, require_human, token};
use crate::base::clock;
use crate::base::failure::{Failure, NOT_FOUND, Result, quoted};
use crate::model::{Actor, HUMAN};
use crate::replies;
use crate::store::{RuleSet, Scope, Token};
use crate::write::Evaluator;

impl Docket {
    /// The live token with this secret.
    pub async fn token(&self, secret: &str) -> Result<Token> {
        self.store.ready().await?;
        self.token_by_hash(&token::hash(secret))
    }

    pub fn token_by_hash(&self, hash: &str) -> Result<Token> {
        token::look_up(&self.store, hash)
    }

    /// The token of the runner's agent that a connection comes from, whatever the connection shows.
    pub async fn agents_token(&self, origin: &Origin) -> Result<Option<Token>> {
        origin.token(&self.home, &self.store).await
    }

    /// Refuses a role that an agent may not take on its own word: the human's, the host's, and any
    /// that no policy in the store gives a command.
    pub async fn require_agent_role(&self, role: &str) -> Result {
        let (wanted, is_reserved) = (role.to_owned(), role == HUMAN || role == Actor::host().role);
        let has_some = |actions: Option<Arc<[String]>>| actions.is_some_and(|actions| !actions.is_empty());
        let remembered = || self.components.if_loaded(None)?.remembered_actions(&[], role)?;
        let in_any_policy = move |Evaluator { view, components, source }: &Evaluator| {
            let gives_actions = |rules: &RuleSet| {
                let policy = components.policy(rules.policy.as_deref(), *source);
                policy.is_ok_and(|policy| has_some(policy.actions(&rules.settings, &wanted)))
            };
            Ok(gives_actions(&RuleSet::default()) || view.rule_sets()?.iter().any(|(_, rules)| gives_actions(rules)))
        };
        // A store that cannot be read takes no writes either, and `status` must still answer.
        let is_known = async || self.writer.off_the_lock(in_any_policy).await.unwrap_or(true);
        if role == DEFAULT_ROLE || (!is_reserved && (has_some(remembered()) || is_known().await)) {
            return Ok(());
        }
        Err(Failure::invalid(
            format!("A connection cannot take the role {}.", quoted(role)),
            "Use lead, worker, reviewer, or a role that your own policy gives actions. The human role needs a token.",
        ))
    }
}

replies! {
    struct Created {
        name: String,
        role: String,
        projects: Vec<String>,
        /// Its secret, which is not kept.
        token: String,
    }

    struct Listed {
        name: String,
        role: String,
        /// None for all.
        projects: Option<Vec<Option<String>>>,
        created_at: String,
        revoked_at: Option<String>,
    }
}

/// `projects` are names or directories, and none means all.
pub async fn create(call: Call, name: &str, role: String, projects: &[String]) -> Result<Created> {
    require_human(&call.actor)?;
    if projects.iter().any(|project| project.trim().is_empty()) {
        return Err(Failure::invalid("A project's name is empty.", "Name one, or omit the option for all projects."));
    }
    if role != HUMAN {
        call.docket.require_agent_role(&role).await?;
    }
    let found = call.peek(|view| {
        let here = std::env::current_dir().ok().filter(|_| !projects.is_empty());
        let resolver = call.resolver(view, here.as_deref())?;
        projects.iter().map(|project| resolver.by_text(project)).collect::<Result<Vec<_>>>()
    })?;
    for new in found.iter().filter(|found| !found.is_registered && found.tree.is_none()) {
        tracing::warn!(
            "{} is a new project, tied to no repository; for a repository, give its path",
            quoted(&new.project.name)
        );
    }
    let name = name.trim().to_owned();
    let issued = call.write(move |transaction, _| {
        let keys = found.iter().map(|found| found.register(transaction.tx)).collect::<Result<Vec<_>>>()?;
        let token = token::issue(transaction.tx, &name, &role, Some(keys).filter(|keys| !keys.is_empty()))?;
        let projects = found.iter().map(|found| found.project.name.clone()).collect();
        Ok(Created { name: name.clone(), role: role.clone(), projects, token })
    });
    issued.await
}

pub async fn list(docket: &Docket) -> Result<Vec<Listed>> {
    docket.store.ready().await?;
    docket.store.peek(&Scope::Everything, |view| {
        let names = |keys: Vec<i64>| {
            keys.into_iter().map(|key| Ok(view.project(key)?.map(|project| project.name))).collect::<Result<_>>()
        };
        let describe = |Token { name, role, projects, created_at, revoked_at, .. }| {
            let (created_at, revoked_at) = (clock::plain(created_at), revoked_at.map(clock::plain));
            Ok(Listed { name, role, projects: projects.map(names).transpose()?, created_at, revoked_at })
        };
        view.tokens()?.into_iter().map(describe).collect()
    })
}

pub async fn revoke(call: Call, name: String) -> Result {
    require_human(&call.actor)?;
    let unknown = Failure::new(
        NOT_FOUND,
        format!("No live token is named {}.", quoted(&name)),
        "`docket token list` shows the names.",
    );
    call.docket.store.write(move |tx| if tx.revoke_token(&name, clock::now())? { Ok(()) } else { Err(unknown) }).await
}
