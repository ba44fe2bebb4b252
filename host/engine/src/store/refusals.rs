//! The bounded log of refusals. It holds no diff and no message.

use rusqlite::params;
use serde::Serialize;

use super::columns::{Packed, pack};
use super::inputs::Input;
use super::journal::{Entry, Replay};
use super::{Tx, View};
use crate::base::failure::{Failure, Result};
use crate::base::limits;
use crate::model::Command;

/// A bigger input is not worth a place in a log that is only for looking back.
const INPUT_BYTES: usize = 64 << 10;

#[derive(Serialize)]
pub struct Refused {
    #[serde(skip)]
    project: i64,
    #[serde(skip)]
    item: Option<i64>,
    #[serde(skip)]
    input: Option<Vec<u8>>,
    pub id: Option<String>,
    #[serde(serialize_with = "crate::base::clock::serialize_plain")]
    pub at: u64,
    pub actor: String,
    pub action: String,
    pub code: String,
    pub message: String,
    pub rule: Option<String>,
    /// A rule in monitor mode objected, and the command went through.
    pub monitor: bool,
}

/// The command with its free text blanked, or none if it is nothing without its text or its diff.
fn without_words(mut command: Command) -> Option<Command> {
    let blank = |text: &mut Option<String>| {
        *text = text.take().filter(|text| !text.trim().is_empty()).map(|_| "(not kept)".into())
    };
    match &mut command {
        Command::Judge(judgement) if judgement.counter_patch.is_none() && judgement.comments.is_empty() => {
            blank(&mut judgement.reason)
        }
        Command::ReleaseReview(release) => blank(&mut release.reason),
        Command::UpdateTask(update) => blank(&mut update.note),
        Command::WithdrawReview(remark) | Command::CancelTask(remark) => blank(&mut remark.text),
        Command::ClaimReview(_)
        | Command::ClaimTask(_)
        | Command::CloseReview(_)
        | Command::AcceptCounterPatch(_)
        | Command::RejectCounterPatch(_)
        | Command::PromoteDraft(_)
        | Command::ReserveId(_) => {}
        _ => return None,
    }
    Some(command)
}

impl View<'_> {
    /// Newest first.
    pub fn refusals(&self, project: i64, limit: usize) -> Result<Vec<Refused>> {
        let sql = "SELECT (SELECT id FROM items WHERE key = item), at, actor_name, command, code, message, rule, monitor FROM refusals
                   WHERE project = ? ORDER BY key DESC";
        self.first_rows(if self.scope.includes(project) { limit } else { 0 }, sql, [project], |row| {
            let (id, at, actor, action, code, message, rule, monitor) = row.try_into()?;
            Ok(Refused { project, item: None, input: None, id, at, actor, action, code, message, rule, monitor })
        })
    }

    pub fn refusals_without_input(&self, project: i64) -> Result<usize> {
        let sql = "SELECT count(*) FROM refusals WHERE project = ? AND input IS NULL AND NOT monitor";
        Ok(self.row(sql, [project], |row| row.get(0))?.unwrap_or(0))
    }

    pub fn recorded_refusals(&self, project: i64) -> Result<Vec<Replay>> {
        let sql = "SELECT item, (SELECT id FROM items WHERE key = item), code, input FROM refusals WHERE project = ? AND input IS NOT NULL ORDER BY key";
        self.rows(sql, [project], |row| {
            Ok(Replay {
                record: row.get::<_, Option<_>>(0)?.zip(row.get(1)?),
                outcome: Err(row.get(2)?),
                input: row.get::<_, Packed<_>>(3)?.0,
            })
        })
    }
}

impl Tx<'_> {
    /// It is written when the transaction ends, so that it outlives the command's rollback.
    pub fn note_refusal(&mut self, project: i64, item: Option<i64>, entry: &Entry, input: &Input, failure: &Failure) {
        let monitor = failure.data.contains_key("monitor");
        let replayable = without_words(input.command.clone()).filter(|_| !monitor);
        let input = replayable.map(|command| pack(&(&input.context, &input.snapshot, command)));
        self.refusals.push(Refused {
            project,
            item,
            input: input.filter(|input| input.len() <= INPUT_BYTES),
            id: None,
            at: entry.at,
            actor: entry.actor.name.clone(),
            action: entry.command.into(),
            code: failure.code.clone(),
            message: failure.message.clone(),
            rule: failure.data.get("rule").and_then(|rule| rule.as_str()).map(String::from),
            monitor,
        });
    }

    pub(super) fn log_refusals(&mut self) -> Result {
        for Refused { project, item, input, at, actor, action, code, message, rule, monitor, .. } in
            std::mem::take(&mut self.refusals)
        {
            self.run(
                "INSERT INTO refusals VALUES (NULL, ?, ?, ?, substr(?, 1, 200), substr(?, 1, 200), substr(?, 1, 200), substr(?, 1, 1000), ?, ?, ?)",
                params![project, item, at, actor, action, code, message, rule, monitor, input],
            )?;
            self.run("DELETE FROM refusals WHERE key <= ?", [self.db.last_insert_rowid() - limits::REFUSALS_KEPT])?;
        }
        Ok(())
    }
}
