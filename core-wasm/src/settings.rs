//! The default policy's settings: names, defaults and valid values.

use std::cell::OnceCell;
use std::ops::{Deref, RangeInclusive};

use crate::index::{Index, distinct};
use crate::pattern::Pattern;
use crate::refusal::{Ruling, preview, refuse};
use crate::types::{Attribute, Setting};

/// What must differ between an author and a reviewer.
#[derive(Clone, Copy, PartialEq)]
pub enum Independence {
    Connection,
    Name,
}

fn independence(text: &str) -> Result<Independence, String> {
    match text {
        "connection" => Ok(Independence::Connection),
        "name" => Ok(Independence::Name),
        _ => Err("connection or name".into()),
    }
}

/// What a rejection does.
#[derive(Clone, Copy, PartialEq)]
pub enum Rejection {
    /// It takes as many rejections to send a review back as approvals to pass it.
    Advisory,
    /// One sends it back, but the author may ask for another opinion on the same diff.
    Veto,
    /// One sends it back, and stands for as long as the diff does.
    LastingVeto,
}

fn rejection(text: &str) -> Result<Rejection, String> {
    match text {
        "advisory" => Ok(Rejection::Advisory),
        "veto" => Ok(Rejection::Veto),
        "lasting_veto" => Ok(Rejection::LastingVeto),
        _ => Err("advisory, veto or lasting_veto".into()),
    }
}

/// When a revision is checked.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckOrder {
    /// No reviewer gets it until its checks have passed.
    Before,
    /// While it is reviewed. An approval then waits for the checks.
    Beside,
}

fn check_order(text: &str) -> Result<CheckOrder, String> {
    match text {
        "before" => Ok(CheckOrder::Before),
        "beside" => Ok(CheckOrder::Beside),
        _ => Err("before or beside".into()),
    }
}

/// Which kinds of reviewer must approve. With neither, any will do.
pub struct Stages {
    pub agent: bool,
    pub human: bool,
}

fn stages(text: &str) -> Result<Stages, String> {
    match text.replace(' ', "").as_str() {
        "any" => Ok(Stages { agent: false, human: false }),
        "agent" => Ok(Stages { agent: true, human: false }),
        "human" => Ok(Stages { agent: false, human: true }),
        "agent,human" => Ok(Stages { agent: true, human: true }),
        _ => Err("any, agent, human, or agent,human".into()),
    }
}

/// A pattern that could not mean what its writer meant would quietly guard or exempt the wrong files.
fn is_pattern(text: &str) -> bool {
    let path = text.trim_start_matches("./").trim_matches('/');
    !["", "."].contains(&path) && !path.starts_with('!') && !path.contains('"') && fast_glob::validate(path).is_ok()
}

pub fn patterns(text: &str) -> Result<Vec<Pattern>, String> {
    split(text).iter().map(|word| is_pattern(word).then(|| Pattern::new(word))).collect::<Option<_>>().ok_or_else(
        || "patterns like docs,*.{md,txt} or ** for everything, with no quotes, no ! and no open bracket".into(),
    )
}

/// A branch's name is matched from its start.
fn branches(text: &str) -> Result<Vec<Pattern>, String> {
    let pattern =
        |word: &String| is_pattern(word).then(|| Pattern::new(&format!("/{}", word.trim_start_matches("refs/heads/"))));
    split(text).iter().map(pattern).collect::<Option<_>>().ok_or_else(|| "branches like main,release/*".into())
}

fn own_commits(text: &str) -> Result<&'static str, String> {
    ["ask", "pass", "refuse"].into_iter().find(|known| *known == text).ok_or_else(|| "ask, pass or refuse".into())
}

/// Paths that need an approval from one of some reviewers.
pub struct Owned {
    pub pattern: Pattern,
    pub names: Vec<String>,
}

fn owners(text: &str) -> Result<Vec<Owned>, String> {
    let owned = |entry: &String| {
        let (pattern, names) = entry.rsplit_once('=').filter(|(pattern, _)| is_pattern(pattern.trim()))?;
        let names: Vec<_> = names.split('|').map(|name| name.trim().to_owned()).collect();
        (!names.contains(&String::new())).then(|| Owned { pattern: Pattern::new(pattern.trim()), names })
    };
    words(text)?
        .iter()
        .map(owned)
        .collect::<Option<_>>()
        .ok_or_else(|| "entries like src/auth/**=security|dana, separated by commas".into())
}

fn within(range: RangeInclusive<u32>) -> impl Fn(&str) -> Result<u32, String> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("a whole number from {} to {}", range.start(), range.end()))
    }
}

fn flag(text: &str) -> Result<bool, String> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    if is("true") || is("false") { Ok(is("true")) } else { Err("true or false".into()) }
}

fn words(text: &str) -> Result<Vec<String>, String> {
    Ok(split(text))
}

fn split(text: &str) -> Vec<String> {
    // A comma inside braces belongs to a pattern.
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        character == '\n' || (character == ',' && depth <= 0)
    };
    text.split(is_separator).map(str::trim).filter(|word| !word.is_empty()).map(String::from).collect()
}

fn some_words(text: &str) -> Result<Vec<String>, String> {
    let words = words(text)?;
    if words.is_empty() || distinct(&words).count() < words.len() {
        Err("one or more different names, separated by commas".into())
    } else {
        Ok(words)
    }
}

fn prefixes(text: &str) -> Result<Vec<String>, String> {
    let wanted = || "prefixes of one or two upper-case parts, such as REQ,IMP-TASK".to_owned();
    some_words(text)
        .ok()
        .filter(|words| words.iter().all(|word| crate::ledger::vocabulary::is_prefix(word)))
        .ok_or_else(wanted)
}

/// How a setting whose text parses as `T` is kept.
trait Field<T>: Sized {
    fn load(
        given: &[Attribute],
        key: &str,
        default: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Ruling<Self>;
}

impl<T> Field<T> for T {
    fn load(
        given: &[Attribute],
        key: &str,
        default: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Ruling<T> {
        read(given, key, default, parse)
    }
}

/// A list whose default is split on first use. Every decision reads the settings, and few need these.
pub struct Names {
    default: &'static str,
    names: OnceCell<Vec<String>>,
}

impl Field<Vec<String>> for Names {
    fn load(
        given: &[Attribute],
        key: &str,
        default: &'static str,
        parse: impl Fn(&str) -> Result<Vec<String>, String>,
    ) -> Ruling<Self> {
        let is_default = value(given, key, default) == default;
        let names = if is_default { OnceCell::new() } else { read(given, key, default, parse)?.into() };
        Ok(Self { default, names })
    }
}

impl Deref for Names {
    type Target = [String];

    fn deref(&self) -> &[String] {
        self.names.get_or_init(|| split(self.default))
    }
}

const WEEK_SECONDS: u32 = 7 * 24 * 3600;

macro_rules! settings {
    ($($field:ident: $kind:ty = $key:literal, $default:literal, $parse:expr, $summary:literal;)*) => {
        pub struct Settings {
            $(pub $field: $kind,)*
        }

        const CATALOGUE: &[(&str, &str, &str)] = &[$(($key, $default, $summary),)*];

        impl Settings {
            pub fn read(given: &[Attribute]) -> Ruling<Self> {
                Ok(Self { $($field: Field::load(given, $key, $default, $parse)?,)* })
            }
        }
    };
}

settings! {
    approvals: u32 = "review.approvals", "1", within(1..=10),
        "How many reviewers must approve a revision.";
    independence: Independence = "review.independence", "connection", independence,
        "What must differ between an author and a reviewer: the connection, or only the name.";
    stages: Stages = "review.stages", "any", stages,
        "Who must approve: any reviewer, agents, the human, or agent,human for agents first and then the human.";
    human_paths: Vec<Pattern> = "review.human_paths", "", patterns,
        "Path patterns whose changes also need the human's approval.";
    named_reviewers: Vec<Owned> = "review.named_reviewers", "", owners,
        "Path patterns whose changes need a certain reviewer, as PATTERN=NAME.";
    rejection: Rejection = "review.rejection", "veto", rejection,
        "Whether one rejection is a veto: advisory, veto, or lasting_veto, which no second opinion overrides.";
    must_read: bool = "review.must_read", "true", flag,
        "Whether an agent must have been sent all of a change before it approves.";
    max_diff_bytes: u32 = "review.max_diff_bytes", "8388608", within(1..=8 << 20),
        "The largest diff that a review may have.";
    review_lease_seconds: u32 = "review.lease_seconds", "3600", within(1..=WEEK_SECONDS),
        "How long a claim on a review lasts after its holder's last call.";
    max_rounds: u32 = "review.max_rounds", "5", within(1..=1000),
        "How many rejections a review can have before only the human can decide it.";
    check_order: CheckOrder = "checks.order", "before", check_order,
        "Whether a revision is checked before any reviewer gets it, or beside the review.";
    check_max_rounds: u32 = "checks.max_rounds", "5", within(1..=1000),
        "How many revisions in a row can fail their checks before the human is called.";
    task_lease_seconds: u32 = "task.lease_seconds", "3600", within(1..=WEEK_SECONDS),
        "How long a claim on a task lasts after its holder's last call.";
    task_max_rejections: u32 = "task.max_rejections", "3", within(1..=1000),
        "How many rejected rounds end in a question for the human.";
    task_max_lost_claims: u32 = "task.max_lost_claims", "2", within(1..=1000),
        "How many lost claims end in a question for the human.";
    task_require_review: bool = "task.require_review", "false", flag,
        "Whether a task needs an approved review even if it has none.";
    task_phased: bool = "task.phased", "false", flag,
        "Whether tasks go through phases unless they say otherwise.";
    task_phases: Names = "task.phases", "refine,plan,implement,pr", some_words,
        "The phases of a phased task, in order.";
    task_gates: Names = "task.gates", "refine,plan", words,
        "The phases that end in a gate for the human.";
    task_leads_relay: bool = "task.leads_relay", "false", flag,
        "Whether leads may answer gates and escalations for the human.";
    ledger_prefixes: Names = "ledger.prefixes",
        "TRK,REQ,EV,DEC,CHG,DBR,HLT,PRD,PRD-ACC,ARCH,ARCH-COMP,ARCH-IF,IMP,IMP-PHASE,IMP-TASK,IMP-VAL", prefixes,
        "The prefixes that new ledger ids may have.";
    ledger_drafts_only: bool = "ledger.workers_draft_only", "true", flag,
        "Whether workers may write only the drafts assigned to them.";
    gate_exempt: Vec<Pattern> = "gate.exempt", "", patterns,
        "Path patterns that can be committed without a review.";
    gate_branches: Vec<Pattern> = "gate.branches", "", branches,
        "The branches that take only approved changes. With none, the repository's default branch.";
    gate_free_branches: Vec<Pattern> = "gate.free_branches", "wip/*", branches,
        "The branches that can be pushed without a review.";
    gate_own_commits: &'static str = "gate.own_commits", "ask", own_commits,
        "What the gate does about a person's unreviewed change at a terminal: ask, pass or refuse.";
    gate_accepts_names: bool = "gate.accept_name_only", "false", flag,
        "Whether an approval from a caller known only by name opens the commit gate.";
}

fn value<'a>(given: &'a [Attribute], key: &str, default: &'a str) -> &'a str {
    given.iter().find(|setting| setting.key == key).map_or(default, |setting| setting.value.trim())
}

fn read<T>(given: &[Attribute], key: &str, default: &str, parse: impl Fn(&str) -> Result<T, String>) -> Ruling<T> {
    let text = value(given, key, default);
    parse(text).map_err(|wanted| {
        refuse("invalid_setting", format!("{key} cannot be \"{}\".", preview(text)), format!("Set it to {wanted}."))
    })
}

/// A misspelt gate would never stop anyone. The default gates may outlive their phases.
fn check_gates(given: &[Attribute], phases: &[String]) -> Ruling {
    let known = Index::of(phases);
    match read(given, "task.gates", "", words)?.iter().find(|gate| !known.has(gate)) {
        Some(stray) => Err(refuse(
            "invalid_setting",
            format!("task.gates names \"{}\", which is not in task.phases.", preview(stray)),
            format!("The phases are {}. To change both at once, use `docket policy apply`.", phases.join(", ")),
        )),
        None => Ok(()),
    }
}

/// Refuses unknown keys and bad values, or lists every setting with the value in force.
pub fn check(given: &[Attribute]) -> Ruling<Vec<Setting>> {
    if let Some(unknown) = given.iter().find(|setting| !CATALOGUE.iter().any(|(key, ..)| *key == setting.key)) {
        let keys: Vec<_> = CATALOGUE.iter().map(|(key, ..)| *key).collect();
        return Err(refuse(
            "invalid_setting",
            format!("There is no setting \"{}\".", preview(&unknown.key)),
            format!("The settings are {}.", keys.join(", ")),
        ));
    }
    check_gates(given, &Settings::read(given)?.task_phases)?;
    let describe = |&(key, default, summary): &(&str, &str, &str)| Setting {
        key: key.into(),
        value: value(given, key, default).into(),
        default: default.into(),
        summary: summary.into(),
    };
    Ok(CATALOGUE.iter().map(describe).collect())
}
