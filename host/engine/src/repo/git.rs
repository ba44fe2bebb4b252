//! The one way to run git. It ignores the hooks and the settings that would change its output, and it has a timeout.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::base::failure::{Failure, Result};
use crate::base::limits;

/// A hook or a shell may have set these for some other repository.
pub const INHERITED: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
    "DOCKET_TOKEN",
];

const COMPLAINT_BYTES: usize = 2000;

/// One run of git, being put together.
pub struct Git<'a> {
    command: Command,
    input: &'a [u8],
    other_success: Option<i32>,
    output_limit: usize,
    patience: Duration,
}

/// git's output, or what it said when it failed.
pub type Ran = std::result::Result<Vec<u8>, String>;

async fn read_up_to(source: &mut (impl AsyncRead + Unpin), limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![];
    source.take(limit as u64).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

fn unavailable(cause: impl std::fmt::Display) -> Failure {
    Failure::new(
        "git_failed",
        format!("git could not be run: {cause}."),
        "Check that git is on Docket's PATH and works in this repository. A typed diff can do without it: pass skip_diff_validation.",
    )
}

fn not_started(error: std::io::Error) -> Failure {
    // Windows reports a long command line as a long file name.
    if matches!(error.kind(), ErrorKind::ArgumentListTooLong | ErrorKind::InvalidFilename) {
        return Failure::new(
            "too_large",
            "The paths or the revision are over this system's limit for one git command.",
            "In paths, name directories or patterns in place of their files. Or stage the change and pass from_git staged.",
        );
    }
    unavailable(error)
}

async fn in_time<T>(patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let too_long = if patience == limits::GIT_WAIT { "it took over a minute" } else { "it took too long" };
    tokio::time::timeout(patience, work).await.map_err(|_| unavailable(too_long))?
}

/// Waits for git on one of the runtime's blocking threads.
pub fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(work)
}

/// A running `git cat-file --batch`. It ends when this is dropped.
pub struct Conversation {
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    _child: Child,
}

impl Conversation {
    /// An object's id and bytes, or none if the repository lacks it.
    pub async fn object(&mut self, name: &str) -> Result<Option<(String, Vec<u8>)>> {
        let exchange = async {
            self.questions.write_all(format!("{name}\n").as_bytes()).await?;
            let mut header = String::new();
            if self.answers.read_line(&mut header).await? == 0 {
                return Err(std::io::Error::other("it cannot read this repository's objects"));
            }
            let [id, _, size] = header.split_whitespace().collect::<Vec<_>>()[..] else { return Ok(None) };
            let Ok(size) = size.parse::<usize>() else { return Ok(None) };
            let mut content = vec![0; size + 1];
            self.answers.read_exact(&mut content).await?;
            content.pop();
            Ok(Some((id.into(), content)))
        };
        in_time(limits::GIT_WAIT, async { exchange.await.map_err(unavailable) }).await
    }
}

impl<'a> Git<'a> {
    pub fn at(tree: &Path) -> Self {
        let mut command = Command::new("git");
        for variable in INHERITED {
            command.env_remove(variable);
        }
        command
            .current_dir(tree)
            .env("GIT_CEILING_DIRECTORIES", tree.parent().unwrap_or(tree))
            .envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0"), ("LC_ALL", "C")])
            .args(["-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "core.quotePath=false"])
            .args(["-c", "core.hooksPath=/dev/null", "-c", "diff.suppressBlankEmpty=false"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        Self { command, input: &[], other_success: None, output_limit: limits::DIFF_BYTES, patience: limits::GIT_WAIT }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: &'a [u8]) -> Self {
        Self { input, ..self }
    }

    /// For commands whose exit code is an answer rather than an error.
    pub fn also_accepting(self, code: i32) -> Self {
        Self { other_success: Some(code), ..self }
    }

    /// For lists of names and ids, which follow the size of the repository and not that of a diff.
    pub fn unbounded(self) -> Self {
        Self { output_limit: usize::MAX, ..self }
    }

    /// For output that is larger than what is kept of it.
    pub fn up_to(self, output_limit: usize) -> Self {
        Self { output_limit, ..self }
    }

    /// For writing a whole tree, where a filter may have much to download.
    pub fn patiently(self) -> Self {
        Self { patience: limits::SET_UP_WAIT, ..self }
    }

    /// Sends new objects to `scratch`, and still reads those in `objects`.
    pub fn with_scratch_objects(self, scratch: &Path, objects: &Path) -> Self {
        self.with_objects_of(scratch, &[objects.into()])
    }

    /// The same, for several directories of objects.
    pub fn with_objects_of(self, scratch: &Path, objects: &[PathBuf]) -> Self {
        let quoted =
            |it: &PathBuf| format!("\"{}\"", it.display().to_string().replace('\\', "\\\\").replace('"', "\\\""));
        let alternates = objects.iter().map(quoted).collect::<Vec<_>>().join(if cfg!(windows) { ";" } else { ":" });
        self.env("GIT_OBJECT_DIRECTORY", scratch).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates)
    }

    /// Starts a git that answers one question after another.
    pub fn converse(mut self) -> Result<Conversation> {
        let mut child = self.command.stderr(Stdio::null()).spawn().map_err(unavailable)?;
        let (questions, answers) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(|| unavailable("it has no pipes"))?;
        Ok(Conversation { questions, answers: BufReader::new(answers), _child: child })
    }

    pub async fn attempt(mut self) -> Result<Ran> {
        let mut child = self.command.spawn().map_err(not_started)?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(mut stdout), Some(mut stderr)) = pipes else {
            return Err(unavailable("it has no pipes"));
        };
        let feed = async move {
            // git may rightly stop reading early.
            let _ = stdin.write_all(self.input).await;
            Ok(())
        };
        let output = async {
            let output = read_up_to(&mut stdout, self.output_limit.saturating_add(1)).await.map_err(unavailable)?;
            if output.len() > self.output_limit {
                return Err(Failure::too_large("The change", limits::DIFF_BYTES, "Narrow it with paths, or split it."));
            }
            Ok(output)
        };
        let complaint = async {
            let complaint = read_up_to(&mut stderr, COMPLAINT_BYTES).await.map_err(unavailable)?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.map_err(unavailable)?;
            Ok(complaint)
        };
        let finished =
            async { tokio::try_join!(feed, output, complaint, async { child.wait().await.map_err(unavailable) }) };
        let ((), output, complaint, status) = in_time(self.patience, finished).await?;
        Ok(if status.success() || status.code().is_some_and(|code| Some(code) == self.other_success) {
            Ok(output)
        } else {
            Err(String::from_utf8_lossy(&complaint).trim().into())
        })
    }

    pub async fn run(self) -> Result<Vec<u8>> {
        self.attempt().await?.map_err(|complaint| {
            Failure::new("git_failed", format!("git failed: {complaint}"), "Check the repository and the arguments.")
        })
    }

    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run().await?).trim_end().into())
    }
}

pub fn scratch_directory() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|error| Failure::file(&std::env::temp_dir(), &error))
}

/// The entries of git's `-z` output.
pub fn names(output: &[u8]) -> impl Iterator<Item = String> {
    output
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| String::from_utf8_lossy(name).into_owned())
}
