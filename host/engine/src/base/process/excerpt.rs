//! The part of a log that says what failed.

const LINE_BYTES: usize = 400;
/// What the line that stands for a gap may take.
const GAP_BYTES: usize = 28;

/// How lines start, and what they contain, where tools report a failure.
const FAILURE_STARTS: [&str; 19] = [
    "npm error",
    "npm ERR!",
    "error",
    "Error",
    "ERROR",
    "FAIL",
    "--- FAIL",
    "---- ",
    "____",
    "E  ",
    "not ok",
    "● ",
    "✖ ",
    "✕ ",
    "× ",
    "panic:",
    "Traceback",
    "fatal",
    "Diff in ",
];
const FAILURE_PARTS: [&str; 8] =
    ["panicked at", ": error", "Error:", "Error [", "... FAILED", "...Failed", ": *** ", "Assertion"];

/// The same, where they report progress or their own insides.
const NOISE_STARTS: [&str; 14] = [
    "Compiling ",
    "Checking ",
    "Downloading ",
    "Downloaded ",
    "Fresh ",
    "=== RUN",
    "--- PASS",
    "PASS ",
    "ok ",
    "✓ ",
    "✔ ",
    "# Subtest",
    "duration_ms:",
    "note: run with `RUST_BACKTRACE",
];
const NOISE_PARTS: [&str; 6] = [" ... ok", " PASSED", "(node:", "at node:", "at /rustc/", "[no test files]"];

fn matches(line: &str, starts: &[&str], parts: &[&str]) -> bool {
    let line = line.trim_start();
    starts.iter().any(|start| line.starts_with(start)) || parts.iter().any(|part| line.contains(part))
}

/// A line as a terminal would leave it, without colours.
fn plain(line: &str) -> String {
    let mut letters = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default().chars();
    let mut plain = String::new();
    while let Some(letter) = letters.next() {
        match letter {
            '\x1b' => match letters.next() {
                Some('[') => _ = letters.find(|last| ('@'..='~').contains(last)),
                Some(']') => _ = letters.find(|last| *last == '\x07' || *last == '\\'),
                Some('(' | ')') => _ = letters.next(),
                _ => {}
            },
            _ if letter.is_control() && letter != '\t' => {}
            _ if plain.len() >= LINE_BYTES => return plain + "…",
            _ => plain.push(letter),
        }
    }
    plain.trim_end().into()
}

fn drop_noise(lines: &mut Vec<String>) {
    let (before, mut is_under_pass) = (lines.len(), false);
    lines.retain(|line| {
        // TAP indents a test's details, and ends them with dots.
        let is_detail = is_under_pass && line.starts_with(' ') && !matches(line, &FAILURE_STARTS, &[]);
        is_under_pass = line.trim_start().starts_with("ok ") || (is_detail && line.trim() != "...");
        !is_detail && (!matches(line, &NOISE_STARTS, &NOISE_PARTS) || matches(line, &FAILURE_STARTS, &[]))
    });
    if lines.len() + 1 < before {
        lines.insert(0, format!("[{} lines of progress left out]", before - lines.len()));
    }
    lines.dedup_by(|next, last| next.is_empty() && last.is_empty());
}

/// Lower is kept first: what is near a failure, an early failure before a late one, and the summary at the end.
fn ranks(lines: &[String]) -> Vec<usize> {
    let mut ranks: Vec<_> = (0..lines.len()).rev().map(|from_end| from_end * 3).collect();
    let failures = (0..lines.len()).filter(|at| matches(&lines[*at], &FAILURE_STARTS, &FAILURE_PARTS));
    for (earlier, at) in failures.enumerate() {
        ranks[at] = ranks[at].min(earlier);
    }
    for at in 1..ranks.len() {
        ranks[at] = ranks[at].min(ranks[at - 1] + 2);
    }
    for at in (1..ranks.len()).rev() {
        ranks[at - 1] = ranks[at - 1].min(ranks[at] + 5);
    }
    ranks
}

/// At most `bytes` of a log, as plain text. What is left out for room is marked.
pub fn excerpt(log: &[u8], bytes: usize) -> String {
    let mut lines: Vec<_> = String::from_utf8_lossy(log).lines().map(plain).collect();
    if lines.iter().any(|line| matches(line, &FAILURE_STARTS, &FAILURE_PARTS)) {
        drop_noise(&mut lines);
    }
    let whole = lines.join("\n");
    let whole = whole.trim_matches('\n');
    if whole.len() <= bytes {
        return whole.into();
    }
    let ranks = ranks(&lines);
    let mut order: Vec<_> = (0..lines.len()).collect();
    order.sort_by_key(|at| ranks[*at]);
    let (mut is_kept, mut used) = (vec![false; lines.len()], GAP_BYTES);
    for at in order {
        // A line splits a gap in two, shortens one, or closes one.
        let beside = [at.checked_sub(1), Some(at + 1)].map(|side| side.and_then(|side| is_kept.get(side)));
        let gaps = beside.iter().filter(|side| **side == Some(&false)).count();
        let with_it = used + lines[at].len() + 1 + gaps * GAP_BYTES - GAP_BYTES;
        if with_it > bytes {
            break;
        }
        (is_kept[at], used) = (true, with_it);
    }
    if !is_kept.contains(&true) {
        return whole[whole.ceil_char_boundary(whole.len() - bytes)..].into();
    }
    let marked: Vec<_> = lines.iter().zip(is_kept).collect();
    let spell = |run: &[(&String, bool)]| match run {
        [(_, true), ..] => run.iter().map(|(line, _)| line.as_str()).collect::<Vec<_>>().join("\n"),
        [_] => "[1 line left out]".into(),
        _ => format!("[{} lines left out]", run.len()),
    };
    marked.chunk_by(|one, next| one.1 == next.1).map(spell).collect::<Vec<_>>().join("\n")
}
