//! Telling the policy that an approved review has been committed.

use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::gate::CommitGate;
use crate::base::failure::Result;
use crate::base::limits;
use crate::model::{Actor, Attribute, Custom, Kind};
use crate::repo::gate::find_committed;
use crate::store::{Filter, Order, Stored, View};
use crate::write::{Evaluator, Subject, Submission};

fn approved_and_open(view: &View) -> Result<Vec<Stored>> {
    // Those that wait for a reviewer are not even read.
    let filter = Filter { ready: Some(false), ..Filter::open(Kind::Review) };
    let mut reviews = view.list(&filter, Order::Recent, None, limits::PAGE_ROWS as usize)?.items;
    reviews.retain(|stored| stored.review().opens_gate);
    Ok(reviews)
}

fn finding(stored: &Stored, commit: String) -> Custom {
    let arguments = [("commit", commit), ("revision", stored.review().revision.number.to_string())];
    Custom {
        name: "committed".into(),
        arguments: arguments.map(|(key, value)| Attribute { key: key.into(), value }).into(),
    }
}

impl CommitGate {
    /// Has the policy close the approved reviews that one of the commits `tips` has all of. git is waiting, so
    /// this never fails and soon gives up: the next commit or push finds the same reviews.
    pub async fn close_committed(&self, tips: &[String]) {
        if let Err(failure) = self.report_committed(tips).await {
            tracing::debug!(%failure, "committed reviews were left open");
        }
    }

    async fn report_committed(&self, tips: &[String]) -> Result {
        let (docket, scope) = (&self.call.docket, self.scope());
        let reviews = docket.store.peek(&scope, approved_and_open)?;
        if reviews.is_empty() {
            return Ok(());
        }
        let (root, areas, tips) = (self.root.clone(), self.areas.clone(), tips.to_vec());
        let found = docket.store.read(&scope, move |view| find_committed(view, root, &areas, reviews, &tips)).await?;
        if found.is_empty() || !self.can_write_soon().await {
            return Ok(());
        }
        let respond = move |evaluator: &Evaluator| {
            let answer = |(stored, commit): (Stored, _)| {
                let (policy, rule_set) = evaluator.policy(stored.project).ok()?;
                Some((stored.key, policy.respond(&rule_set.settings, &finding(&stored, commit)).ok()??))
            };
            Ok(Vec::from_iter(found.into_iter().filter_map(answer)))
        };
        // Sent together, they share one transaction.
        let mut writes = JoinSet::new();
        for (key, command) in docket.writer.off_the_lock(respond).await? {
            let submission = Submission::new(Actor::host(), scope.clone(), Subject::Key(key), command);
            let writer = docket.writer.clone();
            writes.spawn(async move { drop(writer.submit(submission).await) });
        }
        drop(tokio::time::timeout(limits::CLOSING_WRITE, writes.join_all()).await);
        Ok(())
    }

    /// A write that is waiting for the lock cannot be called back, and would hold up the end of the process.
    async fn can_write_soon(&self) -> bool {
        let start = Instant::now();
        while self.call.docket.store.is_being_written() {
            if start.elapsed() > limits::CLOSING_LOCK_WAIT {
                return false;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        true
    }
}
