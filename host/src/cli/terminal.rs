//! Colour, the pager and progress. All are only for a terminal.

use std::io::{IsTerminal, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use docket_engine::base::failure::Result;
use docket_engine::base::text::inert;
use docket_engine::model::diff::{Mark, Row, rows};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::output;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn wants_colour() -> bool {
    let is_capable = std::io::stdout().is_terminal() && variable("TERM").as_deref() != Some("dumb");
    variable("NO_COLOR").is_none() && (is_capable || variable("CLICOLOR_FORCE").is_some())
}

/// A diff that is safe to print, in git's colours.
pub fn coloured_diff(diff: &str) -> String {
    let diff = inert(diff);
    if !wants_colour() {
        return diff;
    }
    let paint = |row: Row| {
        let line = String::from_utf8_lossy(row.line.strip_suffix(b"\n").unwrap_or(row.line));
        let colour = match row.mark {
            Mark::Header => 1,
            Mark::Hunk => 36,
            Mark::Added => 32,
            Mark::Removed => 31,
            Mark::Context | Mark::Note => return format!("{line}\n"),
        };
        format!("\x1b[{colour}m{line}\x1b[0m\n")
    };
    rows(diff.as_bytes()).map(paint).collect()
}

/// Shows text that is already safe to print through `DOCKET_PAGER`, `PAGER` or less.
pub fn page(text: &str) -> Result {
    let pager = std::env::var("DOCKET_PAGER").or(std::env::var("PAGER")).unwrap_or_else(|_| "less".into());
    let mut words = pager.split_whitespace().filter(|_| std::io::stdout().is_terminal());
    let options = variable("LESS").unwrap_or_else(|| "FRX".into());
    let started = words
        .next()
        .and_then(|program| Command::new(program).args(words).env("LESS", options).stdin(Stdio::piped()).spawn().ok());
    let Some(mut pager) = started else { return output::write(text) };
    // The reader may quit before the end.
    let _ = pager.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    let _ = pager.wait();
    Ok(())
}

/// Shows on standard error, from half a second on, until it is dropped.
pub struct Progress(pub ProgressBar);

impl Progress {
    /// It is a spinner until it is given a length.
    pub fn start(what: &'static str) -> Self {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()).with_message(what);
        let waiting = bar.downgrade();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(500));
            let Some(bar) = waiting.upgrade().filter(|bar| !bar.is_finished()) else { return };
            let template = if bar.length().is_some() {
                "{msg} [{bar:30}] {human_pos}/{human_len} {eta}"
            } else {
                "{spinner} {msg} {elapsed}"
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> "));
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.enable_steady_tick(Duration::from_millis(100));
        });
        Self(bar)
    }

    pub fn during<T>(what: &'static str, work: impl FnOnce() -> T) -> T {
        let _shown = Self::start(what);
        work()
    }

    /// For work that counts as it goes.
    pub fn report(&self, done: usize, total: usize) {
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// The terminal itself. A hook's input is git's, and a hook manager may hold its output back.
fn own_terminal() -> std::io::Result<std::fs::File> {
    std::fs::File::options().write(true).open(docket_engine::base::platform::TERMINAL)
}

/// Whether someone could be asked a question.
pub fn is_attended() -> bool {
    std::io::stderr().is_terminal() && own_terminal().is_ok()
}

/// Asks for one key, which is yes only if it is `y`.
pub async fn confirm_with_key(question: String) -> Result<bool> {
    let ask = move || {
        let mut terminal = own_terminal()?;
        terminal.write_all(question.as_bytes())?;
        // An Enter may be left from an earlier answer.
        let mut keys = std::iter::repeat_with(|| console::Term::stderr().read_key());
        let key = keys.find(|key| !matches!(key, Ok(console::Key::Enter))).transpose()?;
        let is_yes = matches!(key, Some(console::Key::Char('y' | 'Y')));
        writeln!(terminal, "{}", if is_yes { "y" } else { "n" }).map(|()| is_yes)
    };
    Ok(tokio::task::spawn_blocking(ask).await?.unwrap_or(false))
}
