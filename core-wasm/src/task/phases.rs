//! Phases, and the gates between them.

use super::{Task, questions};
use crate::change::Change;
use crate::index::Index;
use crate::refusal::{Ruling, invalid, preview};
use crate::settings::Settings;

const ONLY_PHASE: &str = "implement";

pub fn first(settings: &Settings, phased: bool) -> &str {
    settings.task_phases.first().filter(|_| phased).map_or(ONLY_PHASE, String::as_str)
}

/// A phase that the settings no longer have counts as the first.
fn position(settings: &Settings, task: &Task) -> usize {
    settings.task_phases.iter().position(|phase| *phase == task.body.phase).unwrap_or(0)
}

pub fn is_last(settings: &Settings, task: &Task) -> bool {
    !task.body.phased || position(settings, task) + 1 == settings.task_phases.len()
}

pub fn enter(change: &mut Change, task: &mut Task, phase: String) {
    let old = std::mem::replace(&mut task.body.phase, phase.clone());
    change.event(task, "phase_changed", &change.party().name).with("from", old).with("to", phase);
}

pub fn advance(change: &mut Change, task: &mut Task, target: Option<String>, note: Option<&str>) -> Ruling {
    let (phases, from) = (&change.settings.task_phases, position(change.settings, task));
    let to = match &target {
        _ if !task.body.phased => {
            return Err(invalid("This task has only one phase.", "Finish it with the action complete."));
        }
        Some(target) => phases.iter().position(|phase| phase == target).filter(|to| *to != from),
        None if from + 1 == phases.len() => {
            return Err(invalid("This is the last phase.", "Finish it with the action complete."));
        }
        None => Some(from + 1),
    };
    let to = to.ok_or_else(|| {
        let message =
            format!("Cannot go from {} to \"{}\".", task.body.phase, preview(target.as_deref().unwrap_or_default()));
        invalid(message, format!("The phases are {}.", phases.join(", ")))
    })?;
    if to != from + 1 && note.is_none() {
        return Err(invalid("Skipping a phase or going back needs a reason.", "Pass it as note."));
    }
    // Skipping a phase does not skip its gate.
    let gates = Index::of(change.settings.task_gates.iter());
    let is_gated = to > from && phases[from..to].iter().any(|phase| gates.has(phase));
    if is_gated && !change.actor().is_human() {
        questions::open_gate(change, task, &phases[to], note);
    } else {
        enter(change, task, phases[to].clone());
    }
    Ok(())
}
