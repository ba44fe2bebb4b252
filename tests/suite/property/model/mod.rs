//! One review as the documentation describes it. This file uses nothing of the core.

mod checks;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Known {
    Token,
    Connection,
    Terminal,
    Name,
    Host,
}

#[derive(Clone, Debug)]
pub struct Caller {
    /// Empty for a call with no session and no name.
    pub id: String,
    pub name: &'static str,
    pub known: Known,
    pub role: &'static str,
}

#[derive(Clone, Debug)]
pub struct Rules {
    pub approvals: usize,
    pub names_suffice: bool,
    pub lease_seconds: u64,
    pub max_rounds: u32,
    pub stages: &'static str,
    pub rejection: &'static str,
    pub must_read: bool,
    /// The command of each check that is set, as a number.
    pub checks: [Option<u32>; 2],
    pub checks_beside: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Approve,
    Reject,
    Comment,
}

#[derive(Clone, Copy, Debug)]
pub struct Proof {
    pub name: Option<&'static str>,
    pub generation: Option<u32>,
}

/// A number stands for the bytes of a diff.
#[derive(Clone, Copy, Debug)]
pub enum Move {
    Propose { bytes: Option<u32> },
    Claim,
    Judge { verdict: Verdict, proof: Proof, counter_patch: Option<u32>, revision: Option<u32>, has_read: bool },
    Release { proof: Proof },
    AcceptCounterPatch,
    RejectCounterPatch,
    Say { as_proposer: bool },
    Close,
    Withdraw,
    Renew,
    Refresh,
    Report { check: usize, command: u32, revision: u32, outcome: &'static str },
    Waive { check: usize },
    Rerun { check: usize },
}

/// What a move came to: the promise that forbids it, or the way it went through.
pub type Outcome = Result<&'static str, &'static str>;

#[derive(Clone, Debug)]
pub struct Model {
    pub status: &'static str,
    pub revision: u32,
    pub bytes: u32,
    pub generation: u32,
    /// With the end of the lease.
    pub holder: Option<(Caller, u64)>,
    pub approvers: Vec<Caller>,
    pub counter_patch: Option<u32>,
    /// Whether it ended on an approval.
    pub ended_approved: bool,
    /// Each check's command and status.
    pub checks: [Option<(u32, &'static str)>; 2],
    failed_bytes: Vec<u32>,
    /// Nothing but a check keeps it with its author.
    sent_back: bool,
    renewed_at: u64,
    authors: Vec<Caller>,
    claimants: Vec<(String, &'static str)>,
    offers: Vec<(u32, Caller)>,
    patch_writers: Vec<Caller>,
    objectors: Vec<Caller>,
    rejections: u32,
}

fn require(condition: bool, promise: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(promise) }
}

impl Caller {
    fn is_among(&self, others: &[Caller], rules: &Rules) -> bool {
        others.iter().any(|other| self.counts_as(other, rules))
    }

    fn counts_as(&self, other: &Caller, rules: &Rules) -> bool {
        let only_names_to_go_by = rules.names_suffice || [self.known, other.known].contains(&Known::Name);
        if only_names_to_go_by { self.name == other.name } else { self.id == other.id }
    }

    fn may_send(&self, step: &Move) -> bool {
        match step {
            Move::Refresh | Move::Report { .. } => self.role == "host",
            Move::Waive { .. } | Move::Rerun { .. } => self.role == "human",
            Move::Say { .. } | Move::Renew => ["lead", "worker", "reviewer", "human"].contains(&self.role),
            Move::Claim | Move::Judge { .. } | Move::Release { .. } => {
                ["lead", "reviewer", "human"].contains(&self.role)
            }
            _ => ["lead", "worker", "human"].contains(&self.role),
        }
    }
}

impl Model {
    pub fn proposed(author: &Caller, bytes: u32, rules: &Rules) -> Self {
        Self {
            status: "pending",
            revision: 1,
            bytes,
            generation: 0,
            holder: None,
            approvers: vec![],
            counter_patch: None,
            ended_approved: false,
            checks: rules.checks.map(|command| Some((command?, "pending"))),
            failed_bytes: vec![],
            sent_back: false,
            renewed_at: 0,
            authors: vec![author.clone()],
            claimants: vec![],
            offers: vec![],
            patch_writers: vec![],
            objectors: vec![],
            rejections: 0,
        }
    }

    pub fn has_ended(&self) -> bool {
        ["closed", "withdrawn"].contains(&self.status)
    }

    /// Plays a move. A refused one leaves the model as it was.
    pub fn play(&mut self, caller: &Caller, step: &Move, now: u64, rules: &Rules) -> Outcome {
        require(caller.may_send(step), "roles deny by default")?;
        if self.has_ended() {
            let is_upkeep = matches!(step, Move::Renew | Move::Refresh | Move::Report { .. });
            return require(is_upkeep, "closed never changes").map(|()| "upkeep");
        }
        let mut next = self.clone();
        let lease_end = now + rules.lease_seconds * 1000;
        // A shorter lease also applies to a claim made before.
        next.holder.iter_mut().for_each(|(_, end)| *end = (*end).min(self.renewed_at + rules.lease_seconds * 1000));
        match &mut next.holder {
            Some((_, end)) if *end <= now => next.enter("pending"),
            Some((holder, end)) if holder.id == caller.id => *end = lease_end,
            _ => {}
        }
        next.follow_definitions(rules);
        let outcome = next.apply(caller, step, lease_end, rules)?;
        next.follow_results();
        if next.status == "pending" && !next.approvers.is_empty() {
            next.apply(caller, &Move::Refresh, lease_end, rules)?;
        }
        if next.holder.as_ref().is_some_and(|(holder, _)| holder.id == caller.id) {
            next.renewed_at = now;
        }
        *self = next;
        Ok(outcome)
    }

    fn apply(&mut self, caller: &Caller, step: &Move, lease_end: u64, rules: &Rules) -> Outcome {
        let owns = caller.role == "lead" || caller.role == "human" || self.authors.iter().any(|a| a.id == caller.id);
        match *step {
            Move::Claim => return self.claim(caller, lease_end, rules),
            Move::Judge { verdict, proof, counter_patch, revision, has_read } => {
                require(revision.is_none_or(|read| read == self.revision), "a verdict is for the revision read")?;
                require(verdict != Verdict::Approve || counter_patch.is_none(), "an approval carries no patch")?;
                // An agent that holds the claim goes by the name on it.
                let holds = caller.role != "human" && self.holder.iter().any(|(holder, _)| holder.id == caller.id);
                require(holds || !caller.is_among(&self.authors, rules), "no author reviews")?;
                let sender = self.speaker(caller, proof, rules)?;
                let is_exempt = verdict != Verdict::Approve || !rules.must_read || caller.role == "human";
                require(has_read || is_exempt, "an approval is of what was read")?;
                return Ok(self.judge(sender, verdict, counter_patch, rules));
            }
            Move::Release { proof } => {
                self.speaker(caller, proof, rules)?;
                require(self.holder.is_some(), "only a claim can be released")?;
                self.enter("pending");
            }
            Move::Renew | Move::Say { as_proposer: false } => {}
            Move::Refresh => {
                self.approvers.retain(|approver| !approver.is_among(&self.authors, rules));
                if ["pending", "approved"].contains(&self.status) {
                    self.enter(self.by_approvals(rules).0);
                }
            }
            Move::Report { check, command, revision, outcome } => {
                return Ok(self.report(check, (command, revision), outcome));
            }
            Move::Waive { check } => return self.waive(check),
            Move::Rerun { check } => {
                self.checks[check].as_mut().ok_or("no such check")?.1 = "pending";
                self.apply(caller, &Move::Refresh, lease_end, rules)?;
            }
            _ if !owns => return Err("only an author or a lead steers a review"),
            Move::Propose { bytes } => self.revise(caller, bytes.unwrap_or(self.bytes), rules),
            Move::AcceptCounterPatch => {
                let bytes = self.counter_patch.take().ok_or("no counter-patch")?;
                self.revise(caller, bytes, rules);
            }
            Move::RejectCounterPatch => require(self.counter_patch.take().is_some(), "no counter-patch")?,
            Move::Say { .. } if self.has_failed() => {
                self.sent_back = true;
                return Ok("words do not answer a check");
            }
            Move::Say { .. } if self.status == "changes_requested" => self.enter("pending"),
            Move::Say { .. } => {}
            Move::Close => {
                require(["approved", "changes_requested"].contains(&self.status), "closing needs a verdict")?;
                self.ended_approved = self.status == "approved";
                self.enter("closed");
            }
            Move::Withdraw => self.enter("withdrawn"),
        }
        Ok("done")
    }

    fn enter(&mut self, status: &'static str) {
        (self.status, self.holder, self.sent_back) = (status, None, false);
    }

    fn revise(&mut self, author: &Caller, bytes: u32, rules: &Rules) {
        if rules.rejection != "lasting_veto" || bytes != self.bytes {
            self.objectors.clear();
        }
        self.authors.extend((!author.id.is_empty()).then(|| author.clone()));
        let writers = self.offers.iter().filter(|(offered, _)| *offered == bytes);
        self.patch_writers.extend(writers.map(|(_, writer)| writer.clone()));
        for (_, status) in self.checks.iter_mut().flatten() {
            *status = if *status == "waived" && bytes == self.bytes { "waived" } else { "pending" };
        }
        (self.revision, self.bytes, self.counter_patch) = (self.revision + 1, bytes, None);
        self.approvers.clear();
        self.enter("pending");
    }

    fn claim(&mut self, caller: &Caller, lease_end: u64, rules: &Rules) -> Outcome {
        require(!caller.id.is_empty(), "a claim has a name")?;
        require(!caller.is_among(&self.authors, rules), "no author reviews")?;
        require(self.holder.is_none(), "one holder")?;
        require(self.status == "pending", "only a pending review is claimed")?;
        require(caller.role == "human" || !self.is_checked_first(rules), "checks come first")?;
        require(caller.role == "human" || !self.awaits_human(rules), "endless rounds go to the human")?;
        require(!caller.is_among(&self.approvers, rules), "nobody approves twice")?;
        let is_of_use = self.lacks_approvals(rules)
            || self.lacks_outsider(rules)
            || self.vetoes(rules).iter().any(|objector| objector.id == caller.id)
            || self.by_approvals(rules).0 == "approved";
        require(caller.role == "human" || is_of_use, "a claim must be of use")?;
        if !self.claimants.contains(&(caller.id.clone(), caller.name)) {
            self.claimants.push((caller.id.clone(), caller.name));
        }
        (self.status, self.holder) = ("claimed", Some((caller.clone(), lease_end)));
        self.generation += 1;
        Ok("claimed")
    }

    /// Who a verdict or a release counts as coming from.
    fn speaker(&self, caller: &Caller, proof: Proof, rules: &Rules) -> Result<Caller, &'static str> {
        if caller.role == "human" {
            return Ok(caller.clone());
        }
        let has_held = self.claimants.iter().any(|(id, _)| *id == caller.id);
        let promise = if has_held { "a stale holder is refused" } else { "nobody answers for the holder" };
        let (holder, _) = self.holder.as_ref().ok_or(promise)?;
        require(proof.name.is_none_or(|name| name == holder.name), promise)?;
        require(proof.generation.is_none_or(|generation| generation == self.generation), promise)?;
        let shows_both = proof.name.is_some() && proof.generation.is_some();
        let unambiguous = proof.generation.is_some() || self.claimants.len() == 1;
        let nameless = caller.id.is_empty();
        require(
            caller.id == holder.id || shows_both || (nameless && holder.known == Known::Name && unambiguous),
            promise,
        )?;
        let speaker = if nameless { holder.clone() } else { Caller { name: holder.name, ..caller.clone() } };
        require(!speaker.is_among(&self.authors, rules), "no author reviews")?;
        Ok(speaker)
    }

    fn judge(&mut self, sender: Caller, verdict: Verdict, counter_patch: Option<u32>, rules: &Rules) -> &'static str {
        if let Some(bytes) = counter_patch {
            self.counter_patch = Some(bytes);
            self.offers.push((bytes, sender.clone()));
        }
        if verdict != Verdict::Comment {
            self.approvers.retain(|earlier| !earlier.counts_as(&sender, rules));
            self.objectors.retain(|earlier| !earlier.counts_as(&sender, rules));
        }
        self.objectors.extend((verdict == Verdict::Reject).then(|| sender.clone()));
        let is_advice =
            rules.rejection == "advisory" && sender.role != "human" && self.objectors.len() < rules.approvals;
        let (status, outcome) = match verdict {
            Verdict::Comment => return "commented",
            Verdict::Reject if is_advice => ("pending", "one rejection is only advice"),
            Verdict::Reject => {
                self.rejections += 1;
                self.approvers.clear();
                ("changes_requested", "rejected")
            }
            Verdict::Approve => {
                self.approvers.push(sender);
                self.by_approvals(rules)
            }
        };
        self.enter(status);
        outcome
    }

    fn human_approved(&self) -> bool {
        self.approvers.iter().any(|approver| approver.role == "human")
    }

    fn awaits_human(&self, rules: &Rules) -> bool {
        self.rejections >= rules.max_rounds && !self.human_approved()
    }

    fn lacks_approvals(&self, rules: &Rules) -> bool {
        let counts = |approver: &&Caller| rules.stages == "any" || approver.role != "human";
        let is_overruled = self.rejections >= rules.max_rounds && self.human_approved();
        rules.stages != "human" && !is_overruled && self.approvers.iter().filter(counts).count() < rules.approvals
    }

    fn lacks_outsider(&self, rules: &Rules) -> bool {
        !self.patch_writers.is_empty()
            && self.approvers.iter().all(|approver| approver.is_among(&self.patch_writers, rules))
    }

    fn vetoes(&self, rules: &Rules) -> &[Caller] {
        if rules.rejection == "lasting_veto" && !self.human_approved() { &self.objectors } else { &[] }
    }

    fn by_approvals(&self, rules: &Rules) -> (&'static str, &'static str) {
        if self.lacks_approvals(rules) {
            ("pending", "needs more approvals")
        } else if self.lacks_outsider(rules) {
            ("pending", "a counter-patch's writer is not enough")
        } else if !self.vetoes(rules).is_empty() {
            ("pending", "a veto stands")
        } else if self.awaits_human(rules) || (rules.stages.ends_with("human") && !self.human_approved()) {
            ("pending", "needs the human")
        } else if !self.has_met_checks() {
            ("pending", "an approval waits for the checks")
        } else {
            ("approved", "approved")
        }
    }
}
