//! Every ceiling, in one place. docs/limits.md lists them.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const DIFF_BYTES: usize = 8 * MIB;
/// New files past this are refused before git reads them.
pub const NEW_FILES: usize = 10_000;
/// What git may read and print for one diff. Binaries shrink, and the way back from them is dropped.
pub const CAPTURED_BYTES: usize = 4 * DIFF_BYTES;
/// A file of a revision that is read whole.
pub const WHOLE_FILE_BYTES: usize = 32 * MIB;
/// For each file of a capture, the newest reviews that are looked at to see whether another agent has it open.
pub const OVERLAP_REVIEWS_PER_FILE: usize = 100;
pub const PATH_BYTES: usize = 4 * KIB;
pub const TEXT_BYTES: usize = 256 * KIB;
pub const REQUEST_BYTES: usize = 16 * MIB;
/// More than the longest text has when a client sends it as JSON, with every list full beside it.
pub const JSON_VALUES: usize = 150_000;
pub const JSON_DEPTH: usize = 100;
/// A request over this waits until those in progress leave it room in `LARGE_REQUESTS_BYTES`.
pub const SMALL_REQUEST_BYTES: usize = 256 * KIB;
pub const LARGE_REQUESTS_BYTES: usize = 32 * MIB;
/// For a whole HTTP header, and for each piece of a body.
pub const SENDER_WAIT: Duration = Duration::from_secs(15);
pub const BODY_WAIT: Duration = Duration::from_secs(300);
pub const LIST_ARGUMENT_ITEMS: usize = 1000;
pub const CONFIG_BYTES: u64 = MIB as u64;

pub const COMPONENT_BYTES: u64 = 64 * MIB as u64;
pub const RECORD_BYTES: usize = 32 * MIB;
pub const RECORD_LIST_ITEMS: usize = 100_000;
/// What one decision sees of other records.
pub const RELATED_BYTES: usize = 64 * MIB;
/// Of the verdicts that a reply passes on, and again of the comments on earlier revisions.
pub const MISSED_BYTES: usize = 5 * KIB;
/// Once the reviews in one inbox have brought this much news, the others keep theirs for the next call.
pub const INBOX_NEWS_BYTES: usize = 4 * KIB;
pub const GUEST_MEMORY_BYTES: usize = 64 * MIB;
/// Enough for the largest record, its related records and the largest request together.
pub const GUEST_MEMORY_BYTES_AT_MOST: usize = 256 * MIB;
/// More memory and output for each byte that a guest is handed. Lists of short texts need this much.
pub const GUEST_ROOM_PER_BYTE: usize = 64;
pub const GUEST_OUTPUT_BYTES: usize = 16 * MIB;
pub const GUEST_STDERR_BYTES: usize = 4 * KIB;
/// For each part of a refusal, since an agent pays to read it.
pub const GUEST_REFUSAL_BYTES: usize = 4 * KIB;
pub const DECISION_FUEL: u64 = 100_000_000;
/// For each file of a diff and each related record.
pub const FUEL_PER_ENTRY: u64 = 100_000;
/// What a rule earns by reading an added line. One in JavaScript or Python builds an object for each, however short.
pub const RULE_FUEL_PER_LINE: u64 = 100_000;
pub const RULE_FUEL_PER_BYTE: u64 = 2000;
pub const RULE_FUEL_FOR_A_LONG_LINE: u64 = 400_000_000;
pub const FUEL_PER_BYTE: u64 = 400;
/// Settings are lists of short words, which every call reads anew.
pub const FUEL_PER_SETTING_BYTE: u64 = 20_000;
/// For each byte of a path with each byte of the settings, whose patterns it may be matched against.
pub const FUEL_PER_MATCHED_BYTE: u64 = 200;

pub const DEFAULT_WAIT: Duration = Duration::from_secs(25);
pub const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// How long an author waits for a subagent of its own to claim a review.
pub const SUBAGENT_START: Duration = Duration::from_secs(5);
/// How often a client that asks for progress hears from a call.
pub const PROGRESS_EVERY: Duration = Duration::from_secs(5);
pub const WRITE_LOCK_WAIT: Duration = Duration::from_secs(10);
pub const GIT_WAIT: Duration = Duration::from_secs(60);
pub const CALLS_PER_MINUTE: u32 = 60_000;

pub const DEFAULT_PAGE_ROWS: u32 = 50;
pub const PAGE_ROWS: u32 = 1000;
/// A whole reply, as JSON. Common clients cut a longer one.
pub const REPLY_BYTES: usize = 24_000;
/// The rows of a list whose caller gave no limit.
pub const PAGE_BYTES: usize = 22_000;
/// Of a review's comments in a reply about something else, and again of its messages.
pub const THREAD_BYTES: usize = 10_000;
/// A diff whose source takes no more of a reply than this always comes whole with its claim.
pub const WHOLE_DIFF_BYTES: usize = 18_000;
pub const FILES_IN_A_SUMMARY: usize = 200;
pub const FILE_SUMMARY_BYTES: usize = 6000;

/// Larger files are not kept as a revision's base; counter-patches meet them in the worktree.
pub const BASE_FILE_BYTES: u64 = MIB as u64;
pub const BASE_BYTES: usize = 32 * MIB;
pub const INDEXED_FILE_BYTES: u64 = MIB as u64;
/// The rest of a longer query is not read.
pub const QUERY_BYTES: usize = 2000;
pub const SEARCH_RESULTS: u32 = 50;
pub const REFUSALS_KEPT: i64 = 2000;
pub const COMMANDS_PER_COMMIT: usize = 256;

/// When an agent's worktree is in doubt, this many others are searched for changes, for this long.
pub const WORKTREES_LOOKED_AT: usize = 8;
pub const WORKTREE_LOOK: Duration = Duration::from_secs(1);

/// A client's hook gives up after this long, and lets the client go on.
pub const HOOK_WAIT: Duration = Duration::from_secs(3);
/// How long an idle window is watched for news, and how often.
pub const WAKE_WAIT: Duration = Duration::from_secs(24 * 3600);
pub const WAKE_LOOK: Duration = Duration::from_secs(1);
pub const HOOK_ITEMS: usize = 10;
pub const HOOK_TEXT_CHARACTERS: usize = 120;
/// How many turns in a row the stop hook holds back for work that has not moved.
pub const STOP_REMINDERS: u32 = 3;

pub const GATE_REVIEWS_PER_FILE: usize = 500;
/// An older override of a file holds only for its exact blobs.
pub const GATE_OVERRIDES_PATCHED: usize = 8;
/// How far back to look for the commit that spent an approval whose base is not known.
pub const GATE_COMMITS_WITHOUT_BASE: usize = 500;
/// What the search for one file's chain may patch, beyond three tries of each approval that could be in it.
pub const GATE_SEARCH_BYTES: usize = 4 * MIB;

/// How many commits of a review's files are read to see that it is committed, and how many by more than their blobs.
pub const CLOSING_COMMITS: usize = 1000;
pub const CLOSING_COMMITS_PATCHED: usize = 32;
/// After these, git goes on and the reviews are left for the next commit or push.
pub const CLOSING_SEARCH: Duration = Duration::from_millis(500);
pub const CLOSING_LOCK_WAIT: Duration = Duration::from_millis(50);
pub const CLOSING_WRITE: Duration = Duration::from_secs(1);
/// On each side of a commit, in looking for the branch that was approved as a whole.
pub const WHY_COMMITS_AROUND: usize = 200;
pub const WHY_SEARCH: Duration = Duration::from_secs(2);
/// How many commits `docket why FILE` goes back.
pub const COMMITS_EXPLAINED: usize = 5;

/// What is kept of the output of a check or a set-up command: its start and its end.
pub const JOB_LOG_BYTES: usize = MIB;
/// The part of a failed check's log that its author is sent.
pub const CHECK_EXCERPT_BYTES: usize = 3500;
/// For each try, unless the check says otherwise.
pub const CHECK_SECONDS: u32 = 600;
pub const CHECKS_PER_PROJECT: usize = 16;
/// Reviews being checked, among all of a home's processes: one for every two cores, within this.
pub const CHECKS_AT_ONCE: std::ops::RangeInclusive<usize> = 2..=8;
/// For each project.
pub const CHECK_RESULTS_KEPT: usize = 1000;
pub const CHECK_LOGS_KEPT: usize = 50;
pub const CHECKED_REVIEWS_SHOWN: usize = 10;

/// The warm trees that checks run in. In milliseconds, how long an unused one is kept.
pub const WORKSPACES_PER_CHECKOUT: usize = 3;
pub const WORKSPACE_KEPT_FOR: u64 = 14 * 24 * 3600 * 1000;
pub const SET_UP_EXCERPT_BYTES: usize = 600;
pub const SET_UP_WAIT: Duration = Duration::from_secs(1800);

pub const AGENTS_PER_RUNNER: i64 = 64;
pub const AGENT_LOG_BYTES: usize = 5 * MIB;
/// For each project, with their tokens and logs.
pub const ENDED_AGENTS_KEPT: usize = 50;
/// In milliseconds: for dead seats, hooks' reminders, compiled code, and closed records' idempotency keys.
pub const UNUSED_KEPT_FOR: u64 = 30 * 24 * 3600 * 1000;
pub const COMPILED_COMPONENTS_KEPT: usize = 64;
pub const LONGEST_BACK_OFF: Duration = Duration::from_secs(600);

pub fn describe(bytes: usize) -> String {
    if bytes >= MIB { format!("{} MiB", bytes / MIB) } else { format!("{} KiB", bytes / KIB) }
}

/// Of the ledger records that inform one record and look the same to it, its decisions see this many.
pub const ALIKE_RECORDS_SEEN: usize = 32;
