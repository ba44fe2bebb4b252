//! Refuses a change that adds a line with a marker in it.

wit_bindgen::generate!({ path: "../../wit", world: "rule" });

use docket::policy::diff::added_line;

struct Rule;

impl Guest for Rule {
    fn check(change: Change) -> Option<Refusal> {
        // Only these bring a new diff. Refusing others could keep an author from withdrawing it.
        if !["propose", "accept-counter-patch"].contains(&change.action.as_str()) {
            return None;
        }
        let setting = change.settings.iter().find(|setting| setting.key == "marker");
        let marker = setting.map_or("DO NOT COMMIT", |setting| &setting.value);
        let line = (0..).map_while(added_line).find(|line| line.text.contains(marker))?;
        Some(Refusal {
            code: "marker_found".into(),
            message: format!("{}:{} says {marker}.", line.path, line.number),
            hint: "Finish or remove that line, then propose again.".into(),
        })
    }
}

export!(Rule);
