//! The checks that `docket init` offers. A repository's files name them, so none is set without the human's yes.

use docket_engine::base::failure::Result;
use docket_engine::base::process;
use docket_engine::model::checks::Check;
use docket_engine::replies;
use docket_engine::service::{Call, checks, set_up};

use super::init::confirm;
use crate::setup::{Site, UsualCheck};

replies! {
    struct Offer {
        /// None for the worktrees' set-up.
        name?: Option<&'static str>,
        command: Vec<String>,
        set: bool,
        /// The command line that sets it.
        set_with: String,
    }

    #[derive(Default)]
    struct Offers {
        checks?: Vec<Offer>,
        worktree_setup?: Option<Offer>,
    }
}

fn words(command: &str) -> Vec<String> {
    command.split(' ').map(String::from).collect()
}

fn check_offer(usual: &UsualCheck) -> Offer {
    let set_with = format!("docket check set {} -- {}", usual.name, usual.command);
    Offer { name: Some(usual.name), command: words(&usual.command), set: false, set_with }
}

/// A project has one set-up command, so several steps need a shell.
fn set_up_offer<'a>(checks: impl Iterator<Item = &'a UsualCheck>) -> Option<Offer> {
    let steps: Vec<_> = checks.filter_map(|usual| usual.set_up).collect();
    let line = steps.join(" && ");
    let (command, typed) = match steps.len() {
        0 => return None,
        1 => (words(&line), line),
        _ => (vec!["sh".into(), "-c".into(), line.clone()], format!("sh -c '{line}'")),
    };
    Some(Offer { name: None, command, set: false, set_with: format!("docket worktree setup -- {typed}") })
}

/// The usual checks that no check of the project's has the name or the tool of.
async fn lacking(call: &Call, site: &Site) -> Result<Vec<UsualCheck>> {
    let mut usual = site.usual_checks();
    if usual.is_empty() || !site.root.join(".git").exists() {
        return Ok(vec![]);
    }
    let known = checks::list(call).await?.checks;
    let does_its_job = |check: &Check, usual: &UsualCheck| {
        let mut words = check.command.iter().flat_map(|word| word.split([' ', '/', '\\']));
        check.name == usual.name || words.any(|word| word == usual.tool)
    };
    usual.retain(|usual| !known.iter().any(|check| does_its_job(check, usual)));
    Ok(usual)
}

/// With no answer it is left to be set later, since init has made its other changes by now.
fn agrees(question: &str) -> bool {
    confirm(question).unwrap_or(false)
}

impl Offers {
    /// With `asks`, the human is there to say which to set.
    pub async fn make(call: &Call, site: &Site, asks: bool, warnings: &mut Vec<String>) -> Result<Self> {
        let usual = lacking(call, site).await?;
        if usual.is_empty() {
            return Ok(Self::default());
        }
        let unconfinable = if asks { process::require_confinement().await.err() } else { None };
        warnings.extend(
            unconfinable.iter().map(|failure| format!("No check was set. {} {}", failure.message, failure.hint)),
        );
        let asks = asks && unconfinable.is_none();
        let mut offers: Vec<_> = usual.iter().map(check_offer).collect();
        for (offer, UsualCheck { name, command, .. }) in offers.iter_mut().zip(&usual) {
            offer.set = asks && agrees(&format!("Have each revision pass `{command}`, as the check {name}?"));
        }
        let wanted = usual.iter().zip(&offers).filter(|(_, offer)| offer.set || !asks).map(|(usual, _)| usual);
        let mut worktree_setup = set_up_offer(wanted);
        if set_up::show(call)?.setup.is_some() {
            worktree_setup = None;
        }
        // Before the checks, which start on the open reviews at once.
        if let Some(offer) = worktree_setup.as_mut().filter(|_| asks) {
            let line = offer.set_with.split_once(" -- ").unwrap_or_default().1;
            offer.set = agrees(&format!("A check has no network. Prepare its worktree with `{line}`?"));
            if offer.set {
                set_up::set(call, offer.command.clone(), vec![], true).await?;
            }
        }
        for (offer, usual) in offers.iter().zip(&usual).filter(|(offer, _)| offer.set) {
            checks::set(call, Check::usual(usual.name, offer.command.clone())).await?;
        }
        Ok(Self { checks: offers, worktree_setup })
    }

    pub fn has_set_any(&self) -> bool {
        self.checks.iter().any(|offer| offer.set)
    }

    /// Empty if there was nothing to offer.
    pub fn describe(&self) -> String {
        let headings = [
            (true, "These are set. `docket check run` tries them:"),
            (false, "To have Docket check each revision, the human runs this in a terminal:"),
        ];
        let section = |(set, heading): (bool, &str)| {
            let offers = self.worktree_setup.iter().chain(&self.checks).filter(|offer| offer.set == set);
            let lines: String = offers.map(|offer| format!("  {}\n", offer.set_with)).collect();
            if lines.is_empty() { lines } else { format!("\n{heading}\n{lines}") }
        };
        headings.map(section).concat()
    }
}
