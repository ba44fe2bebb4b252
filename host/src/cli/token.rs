//! `docket token`

use clap::Subcommand;
use docket_engine::base::failure::Result;
use docket_engine::service::identity::DEFAULT_ROLE;
use docket_engine::service::tokens::{self, Listed};
use serde_json::json;

use super::output::{cell, cell_or_dash, table};
use super::session::Session;

#[derive(Subcommand)]
pub enum Token {
    /// Make a token and print it, once
    Create {
        /// The holder's identity. A later token with the same name is the same caller.
        name: String,
        /// lead, worker, reviewer, human, or a role of your own policy
        #[arg(long, default_value = DEFAULT_ROLE)]
        role: String,
        /// The only projects it may enter, separated by commas; --project gives one [default: all]
        #[arg(long, value_delimiter = ',', value_name = "PROJECTS")]
        projects: Vec<String>,
    },
    /// List tokens, without their secrets
    List,
    /// Revoke a token, with effect on its next call
    Revoke { name: String },
}

fn row(token: &Listed) -> Vec<String> {
    let names = |names: &Vec<_>| names.iter().map(cell_or_dash).collect::<Vec<_>>().join(", ");
    let projects = token.projects.as_ref().map_or("all".into(), names);
    vec![cell(&token.name), cell(&token.role), projects, cell(&token.created_at), cell_or_dash(&token.revoked_at)]
}

impl Token {
    pub async fn run(self, session: &Session) -> Result {
        let as_owner = async || {
            session.require_owner().await?;
            session.enter(session.caller_everywhere().await?).await
        };
        match self {
            Self::Create { name, role, projects } => {
                let projects: Vec<_> =
                    projects.iter().chain(&session.projects).map(|given| super::absolute_if_relative(given)).collect();
                session.show(&tokens::create(as_owner().await?, &name, role, &projects).await?, |created| {
                    created.token.clone()
                })
            }
            Self::List => {
                let tokens = tokens::list(&session.docket).await?;
                session.show(&json!({"tokens": tokens}), |_| {
                    table(&["NAME", "ROLE", "PROJECTS", "CREATED", "REVOKED"], tokens.iter().map(row))
                })
            }
            Self::Revoke { name } => {
                tokens::revoke(as_owner().await?, name.clone()).await?;
                session.show(&json!({"revoked": name}), |_| format!("Revoked {}.", cell(&name)))
            }
        }
    }
}
