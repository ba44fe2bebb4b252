//! The person's own commits.
#![cfg(target_os = "linux")]

use std::io::Write;

use super::*;

impl Shop {
    /// Runs a shell line on a terminal, on which `keys` are typed. Returns whether it succeeded, and the screen.
    fn at_terminal(&self, line: &str, keys: &str) -> (bool, String) {
        let git = self.git_command(self.repo.path(), &[]);
        let mut script = Command::new("script");
        script
            .current_dir(self.repo.path())
            .env_clear()
            .envs(git.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let line = format!("git config user.name Test && git config user.email test@example.invalid && {line}");
        let mut child =
            script.args(["-qec", &line, "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        let _keyboard = child.stdin.take();
        let output = child.wait_with_output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

#[test]
fn one_key_makes_a_commit_the_persons_own_for_good() {
    let mut shop = Shop::new();
    shop.repo.write("long.txt", numbered(&[(3, "typo")]));
    let (passed, screen) = shop.at_terminal("git commit -am Typo", "n");
    says(&screen, &["[y/n]", "run docket review create"]);
    assert!(!passed && !screen.contains("create_review"), "{screen}");
    let (passed, screen) = shop.at_terminal("git commit -am Typo", "y");
    assert!(passed && screen.matches("[y/n]").count() == 1, "{screen}");
    has(&shop.why("HEAD")["overrides"][0], json!({"by": "human"}));

    shop.git("switch -c other origin/main").ok();
    shop.land("long.txt", numbered(&[(25, "late")]));
    shop.git("rebase other main").ok();
    shop.push().ok();
}

#[test]
fn an_agent_at_a_terminal_is_not_asked() {
    let shop = Shop::new();
    shop.human(&["policy", "set", "gate.own_commits", "pass"]).ok();
    shop.stage("list.txt", "mine\n");
    let (passed, screen) = shop.at_terminal("CLAUDECODE=1 git commit -m Mine", "y");
    assert!(!passed && screen.contains("call create_review"), "{screen}");
    shop.commit().failed();
}

#[test]
fn a_setting_skips_the_question_or_forbids_the_pass() {
    let shop = Shop::new();
    shop.stage("list.txt", "mine\n");
    for (setting, passes) in [("refuse", false), ("pass", true)] {
        shop.human(&["policy", "set", "gate.own_commits", setting]).ok();
        let (passed, screen) = shop.at_terminal("git commit --no-verify -m Mine", "y");
        assert!(passed == passes && !screen.contains("[y/n]"), "{screen}");
    }
    shop.push().ok();
}

#[test]
fn without_a_terminal_the_refusal_has_the_one_command_that_lets_it_through() {
    let shop = Shop::new();
    for (word, attempt) in [("all", "commit -a -m All"), ("unverified", "commit -a --no-verify -m Unverified")] {
        shop.repo.write("list.txt", word);
        let refusal = shop.git(attempt).failed();
        let (passed, screen) = shop.at_terminal(refusal.split('`').nth(1).unwrap(), "");
        assert!(passed, "{screen}");
        shop.git(attempt).ok();
    }
    shop.push().ok();
}
