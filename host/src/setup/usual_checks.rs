//! Recognising a project's checks by its files. This only reads: nothing is run, and nothing is set.

use std::fs;

use docket_engine::repo::hooks::PRE_COMMIT_CONFIG;
use serde_json::Value;

use super::Site;

/// What the first test suite that is found is called. Any other goes by its tool.
const TESTS: &str = "tests";

/// A check that a project like this one usually has.
pub struct UsualCheck {
    pub name: &'static str,
    /// The word that any command for the same job has.
    pub tool: &'static str,
    pub command: String,
    /// What fetches its dependencies, since the check itself has no network.
    pub set_up: Option<&'static str>,
}

fn found(tool: &'static str, command: impl Into<String>, set_up: Option<&'static str>) -> UsualCheck {
    UsualCheck { name: tool, tool, command: command.into(), set_up }
}

impl Site {
    fn has(&self, path: &str) -> bool {
        self.root.join(path).is_file()
    }

    fn cargo(&self) -> Option<UsualCheck> {
        let is_workspace = self.glance("Cargo.toml").lines().any(|line| line.trim().starts_with("[workspace"));
        let command = if is_workspace { "cargo test --workspace" } else { "cargo test" };
        self.has("Cargo.toml").then(|| found("cargo", command, Some("cargo fetch")))
    }

    fn node(&self) -> Option<UsualCheck> {
        let package: Value = serde_json::from_str(self.glance("package.json").trim_start_matches('\u{feff}')).ok()?;
        let script = package["scripts"]["test"].as_str()?.trim();
        // `npm init` writes a script that only complains.
        let is_filler =
            |step: &str| matches!(step.split_whitespace().next(), None | Some("echo" | "exit" | "true" | ":"));
        if script.split(['&', ';', '|']).all(is_filler) {
            return None;
        }
        let has_some = |key: &&str| package[key].as_object().is_some_and(|entries| !entries.is_empty());
        let needs_packages =
            ["dependencies", "devDependencies"].iter().any(has_some) || !package["workspaces"].is_null();
        let locks = [
            ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
            ("package-lock.json", "npm", "npm ci"),
        ];
        let unlocked = ("", "npm", "npm install --no-package-lock");
        let (_, tool, install) = locks.into_iter().find(|(lock, ..)| self.has(lock)).unwrap_or(unlocked);
        Some(found(tool, format!("{tool} test"), needs_packages.then_some(install)))
    }

    fn pytest(&self) -> Option<UsualCheck> {
        let is_test = |name: &str| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"));
        let has_tests = |directory: &&str| {
            let mut entries = fs::read_dir(self.root.join(directory)).into_iter().flatten().flatten();
            entries.any(|entry| is_test(&entry.file_name().to_string_lossy()))
        };
        let is_used = ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|path| self.has(path))
            || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(|path| self.glance(path).contains("pytest"))
            || [".", "tests", "test"].iter().any(has_tests);
        let (inside, system) = if cfg!(windows) { ("Scripts/python", "python") } else { ("bin/python", "python3") };
        let venv = [".venv", "venv"].into_iter().find(|venv| self.has(&format!("{venv}/pyvenv.cfg")));
        let python = venv.map_or(system.into(), |venv| format!("{venv}/{inside}"));
        is_used.then(|| found("pytest", format!("{python} -m pytest"), None))
    }

    fn go(&self) -> Option<UsualCheck> {
        self.has("go.mod").then(|| found("go", "go test ./...", self.has("go.sum").then_some("go mod download")))
    }

    fn make(&self) -> Option<UsualCheck> {
        let text = self.glance(["GNUmakefile", "makefile", "Makefile"].into_iter().find(|path| self.has(path))?);
        let rules = text.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
        // `test := 1` and `a = test: b` set variables.
        let rules =
            rules.filter(|(targets, rest)| !targets.contains('=') && !rest.trim_start_matches(':').starts_with('='));
        let targets: Vec<_> = rules.flat_map(|(targets, _)| targets.split_whitespace()).collect();
        let target = ["test", "check"].into_iter().find(|target| targets.contains(target))?;
        Some(found("make", format!("make {target}"), None))
    }

    fn pre_commit(&self) -> Option<UsualCheck> {
        // Init puts the gate among these hooks, and that would refuse every revision that is not approved yet.
        let command = "env SKIP=docket-gate pre-commit run --all-files";
        self.has(PRE_COMMIT_CONFIG).then(|| found("pre-commit", command, Some("pre-commit install-hooks")))
    }

    pub fn usual_checks(&self) -> Vec<UsualCheck> {
        let suites = [self.cargo(), self.node(), self.pytest(), self.go(), self.make()];
        let mut checks: Vec<_> = suites.into_iter().flatten().collect();
        if let Some(first) = checks.first_mut() {
            first.name = TESTS;
        }
        checks.extend(self.pre_commit());
        checks
    }
}
