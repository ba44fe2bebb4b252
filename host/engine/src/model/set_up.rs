/// The human's command that prepares each of a project's worktrees.
#[derive(Clone)]
pub struct SetUp {
    pub command: Vec<String>,
    pub is_sandboxed: bool,
    /// Setting the same command again has it run again.
    pub set_at: u64,
    /// From `process::shell_variables`, so that it does the same whichever process runs it.
    pub environment: Vec<(String, String)>,
}
