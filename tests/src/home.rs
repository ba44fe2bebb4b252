use std::env;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rusqlite::{Connection, OpenFlags};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use tempfile::TempDir;

use crate::{Client, PATIENCE, Server};

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `DOCKET_BIN`, else the release build.
pub fn binary() -> PathBuf {
    env::var_os("DOCKET_BIN").map_or_else(|| workspace().join("target/release/docket"), PathBuf::from)
}

/// A temporary user, with a store and a home directory of its own.
pub struct Home {
    root: TempDir,
}

/// What a finished command left.
#[derive(Debug)]
pub struct Run {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self::inside(&env::temp_dir())
    }

    /// For when the file system matters.
    pub fn inside(directory: &Path) -> Self {
        let root = tempfile::Builder::new().prefix("docket-").tempdir_in(directory).unwrap();
        fs::create_dir(root.path().join("user")).unwrap();
        Self { root }
    }

    /// `DOCKET_HOME`.
    pub fn path(&self) -> PathBuf {
        self.root.path().join("store")
    }

    /// The store's file.
    pub fn file(&self) -> PathBuf {
        self.path().join("docket.db")
    }

    /// A path beside the home, as text for an argument.
    pub fn beside(&self, name: &str) -> String {
        self.root.path().join(name).to_str().unwrap().to_owned()
    }

    /// Compiles one of the workspace's C files for `LD_PRELOAD`, and returns the library's path.
    pub fn library_from(&self, source: &str) -> String {
        let library = self.beside("preloaded.so");
        Run::of(Command::new("cc").args(["-shared", "-fPIC", "-o", &library]).arg(workspace().join(source))).ok();
        library
    }

    /// The home and everything in it.
    pub fn entries(&self) -> Vec<PathBuf> {
        let (mut entries, mut next) = (vec![self.path()], 0);
        while let Some(entry) = entries.get(next) {
            entries.extend(fs::read_dir(entry).into_iter().flatten().map(|child| child.unwrap().path()));
            next += 1;
        }
        entries
    }

    /// `docket ARGS` with a clean environment, in a directory that is no repository. Logs go to `log()`.
    pub fn command(&self, args: &[&str]) -> Command {
        self.command_under(&[], args)
    }

    /// `WRAPPER docket ARGS`, for a wrapper that ends by becoming its command.
    pub fn command_under(&self, wrapper: &[&str], args: &[&str]) -> Command {
        let mut words = wrapper.iter().map(PathBuf::from).chain([binary()]);
        let user = self.root.path().join("user");
        let log = File::options().create(true).append(true).open(self.root.path().join("stderr")).unwrap();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(args).current_dir(&user).stderr(log).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", user).env("DOCKET_HOME", self.path());
        command
    }

    /// Everything that servers have written to stderr.
    pub fn log(&self) -> String {
        fs::read_to_string(self.root.path().join("stderr")).unwrap_or_default()
    }

    /// `docket serve ARGS` on a free loopback port.
    pub fn serve(&self, args: &[&str]) -> Server<'_> {
        Server::start(self, args)
    }

    /// An initialized client of `docket stdio ARGS`, started in `directory`.
    pub fn stdio(&self, directory: &Path, args: &[&str]) -> Client {
        let mut command = self.command(&["stdio"]);
        command.args(args).current_dir(directory);
        Client::stdio(command).initialized()
    }

    /// Runs the CLI on a terminal, as the person in charge does.
    pub fn human(&self, args: &[&str]) -> Run {
        Run::on_terminal(self.command(args))
    }

    /// Runs the CLI without a terminal, as an agent's shell tool does.
    pub fn script(&self, args: &[&str]) -> Run {
        Run::of(self.command(args).stdin(Stdio::null()))
    }

    /// A read-only view of the store.
    pub fn database(&self) -> Connection {
        let database = Connection::open_with_flags(self.file(), OpenFlags::SQLITE_OPEN_READ_ONLY);
        let database = database.unwrap();
        database.busy_timeout(PATIENCE).unwrap();
        database
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("docket's stderr:\n{}", self.log());
        }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.stderr(Stdio::piped()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { success: output.status.success(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Runs a command whose stdin is a new pseudo-terminal.
    pub fn on_terminal(mut command: Command) -> Self {
        let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&controller).unwrap();
        pty::unlockpt(&controller).unwrap();
        let name = pty::ptsname(&controller, Vec::new()).unwrap();
        let path = Path::new(std::ffi::OsStr::from_bytes(name.as_bytes()));
        let terminal = rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        Self::of(command.stdin(terminal))
    }

    /// The stdout of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.success, "{self:?}");
        self.stdout
    }

    /// The stderr of a command that must have failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.success, "{self:?}");
        self.stderr
    }
}
