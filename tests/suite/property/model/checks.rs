//! What checks do to a review.

use super::{Model, Outcome, Rules, require};

fn is_met(status: &str) -> bool {
    ["passed", "flaky", "waived"].contains(&status)
}

impl Model {
    pub fn has_met_checks(&self) -> bool {
        self.checks.iter().flatten().all(|(_, status)| is_met(status))
    }

    pub(super) fn has_failed(&self) -> bool {
        self.checks.iter().flatten().any(|(_, status)| *status == "failed")
    }

    pub fn is_checked_first(&self, rules: &Rules) -> bool {
        !self.has_met_checks() && (!rules.checks_beside || self.failed_bytes.contains(&self.bytes))
    }

    /// A result is of one command.
    pub(super) fn follow_definitions(&mut self, rules: &Rules) {
        for (known, command) in self.checks.iter_mut().zip(rules.checks) {
            if known.map(|(command, _)| command) != command {
                *known = command.map(|command| (command, "pending"));
            }
        }
        self.follow_results();
    }

    pub(super) fn follow_results(&mut self) {
        if self.has_failed() && !self.has_ended() && self.status != "changes_requested" {
            self.enter("changes_requested");
            self.sent_back = true;
        } else if self.sent_back && !self.has_failed() {
            self.enter("pending");
        }
    }

    pub(super) fn report(
        &mut self,
        check: usize,
        (command, revision): (u32, u32),
        outcome: &'static str,
    ) -> &'static str {
        if self.checks[check] != Some((command, "pending")) || revision != self.revision {
            return "a stale result changes nothing";
        }
        self.checks[check] = Some((command, outcome));
        self.failed_bytes.extend((outcome == "failed").then_some(self.bytes));
        "a result counts"
    }

    pub(super) fn waive(&mut self, check: usize) -> Outcome {
        let (_, status) = self.checks[check].as_mut().ok_or("no such check")?;
        require(!is_met(status), "nothing to waive")?;
        *status = "waived";
        Ok("waived")
    }
}
