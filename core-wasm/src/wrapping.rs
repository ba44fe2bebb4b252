//! Building a replacement policy on this one.

use crate::bindings::Guest;
use crate::bindings::exports::docket::policy::{findings, needs};
use crate::types::{Attribute, Command, Context, Custom, Decision, Inspection, Lookups, Refusal, Setting, Snapshot};

/// The exports of the world `whole-policy`. Each does what the default policy does, unless you write your own.
pub trait Policy {
    fn decide(context: Context, snapshot: Snapshot, command: Command) -> Result<Decision, Refusal> {
        crate::decide(&context, snapshot, command)
    }

    fn inspect_diff(diff: Vec<u8>, lenient: bool) -> Result<Inspection, Refusal> {
        crate::inspect_diff(&diff, lenient)
    }

    fn check_settings(settings: Vec<Attribute>) -> Result<Vec<Setting>, Refusal> {
        crate::check_settings(&settings)
    }

    fn actions(settings: Vec<Attribute>, role: String) -> Vec<String> {
        crate::actions(&settings, &role)
    }

    fn classify(settings: Vec<Attribute>, topic: String, values: Vec<String>) -> Vec<String> {
        crate::classify(&settings, &topic, values)
    }

    fn needs(_settings: Vec<Attribute>, command: Command, has_subject: bool) -> Lookups {
        crate::needs(command, has_subject)
    }

    fn respond(_settings: Vec<Attribute>, finding: Custom) -> Option<Command> {
        crate::respond(&finding)
    }
}

impl<P: Policy> needs::Guest for P {
    fn of(settings: Vec<Attribute>, command: Command, has_subject: bool) -> Lookups {
        P::needs(settings, command, has_subject)
    }
}

impl<P: Policy> findings::Guest for P {
    fn respond(settings: Vec<Attribute>, finding: Custom) -> Option<Command> {
        <P as Policy>::respond(settings, finding)
    }
}

impl<P: Policy> Guest for P {
    fn decide(context: Context, snapshot: Snapshot, command: Command) -> Result<Decision, Refusal> {
        <P as Policy>::decide(context, snapshot, command)
    }

    fn inspect_diff(diff: Vec<u8>, lenient: bool) -> Result<Inspection, Refusal> {
        <P as Policy>::inspect_diff(diff, lenient)
    }

    fn check_settings(settings: Vec<Attribute>) -> Result<Vec<Setting>, Refusal> {
        <P as Policy>::check_settings(settings)
    }

    fn actions(settings: Vec<Attribute>, role: String) -> Vec<String> {
        <P as Policy>::actions(settings, role)
    }

    fn classify(settings: Vec<Attribute>, topic: String, values: Vec<String>) -> Vec<String> {
        <P as Policy>::classify(settings, topic, values)
    }
}

/// Makes a [`Policy`] the component's. Depend on this crate with `default-features = false`.
#[macro_export]
macro_rules! export_policy {
    ($policy:ident) => {
        $crate::bindings::export!($policy with_types_in $crate::bindings);
    };
}
