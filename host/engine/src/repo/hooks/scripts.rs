//! The lines of shell that make git run the gate. They hold no path, so they may be committed.

pub const PRE_PUSH: &str = "pre-push";
pub const REFERENCE_TRANSACTION: &str = "reference-transaction";
pub const NAMES: [&str; 4] = ["pre-commit", "pre-merge-commit", PRE_PUSH, REFERENCE_TRANSACTION];
pub const BEGIN: &str = "# docket:begin";
pub const END: &str = "# docket:end";
/// A file in the git directory that says where Docket is. A clone has it only if init was run there.
pub const PROGRAM_FILE: &str = "docket-program";

/// An editor's git often has a shorter PATH than a terminal's. A teammate who never ran init is not
/// held up. Once Docket is uninstalled, a branch can still move, since `--no-verify` cannot skip that hook.
fn gate_function() -> String {
    format!(
        r#"docket_gate() {{
  docket_program=docket
  if ! command -v docket >/dev/null; then
    docket_file="$(git rev-parse --git-common-dir)/{PROGRAM_FILE}"
    [ -f "$docket_file" ] || return 0
    IFS= read -r docket_program <"$docket_file"
    if [ ! -x "$docket_program" ]; then
      echo "Docket's gate cannot run: put docket on PATH, or delete $docket_file to do without it." >&2
      [ "$2" = {REFERENCE_TRANSACTION} ]
      return
    fi
  fi
  "$docket_program" gate "$@"
}}
"#
    )
}

/// The script is run again for the rest of it, which may change what is staged, and whose `exit` or
/// `exec` must not skip the gate.
fn before_commit(name: &str, interpreter: &str) -> String {
    format!(
        r#"if [ "${{DOCKET_HOOK-}}" != "$PWD:{name}" ]; then
  DOCKET_HOOK="$PWD:{name}" {interpreter}"$0" "$@" || exit
  docket_gate --hook {name}
  exit
fi
"#
    )
}

/// Git LFS does not install its hook where there is one already, so this does that hook's work, unless
/// the rest of the file or lefthook does. The quotes keep `grep` from finding this very command.
const UPLOAD: &str = r#"  if command -v git-lfs >/dev/null && ! grep -Eqs '^[^#]*(git.lfs pre-push|call_lefthook)' "$0" &&
    { [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || git config lfs.storage >/dev/null; }; then
    printf '%s\n' "$docket_lines" | git lfs 'pre-push' "$@" || exit
  fi
"#;

fn before_push(upload: &str) -> String {
    format!(
        r#"docket_lines=$(cat)
if [ -n "$docket_lines" ]; then
  printf '%s\n' "$docket_lines" | docket_gate --pre-push "$1" || exit
{upload}  exec <<DOCKET
$docket_lines
DOCKET
fi
"#
    )
}

/// git runs this for every change of any ref, so it starts no process unless a branch gets a new value.
/// Only a long list is left to `cat`, since the shell reads one byte at a time.
const BEFORE_MOVE: &str = r#"if [ "${1-}" = prepared ]; then
  docket_lines= docket_moves=
  while read -r docket_old docket_new docket_ref; do
    docket_lines="$docket_lines${docket_lines:+
}$docket_old $docket_new $docket_ref"
    case $docket_ref in refs/heads/*)
      case $docket_new in "$docket_old") ;; *[!0]*) docket_moves=1 ;; esac
    esac
    if [ ${#docket_lines} -gt 4000 ]; then
      docket_lines=$(printf '%s\n' "$docket_lines"; cat)
      case $docket_lines in *' refs/heads/'*) docket_moves=1 ;; esac
    fi
  done
  if [ -n "$docket_moves" ]; then
    docket_gate --hook reference-transaction <<DOCKET || exit
$docket_lines
DOCKET
  fi
  [ -z "$docket_lines" ] || exec <<DOCKET
$docket_lines
DOCKET
fi
"#;

fn marked(steps: &str) -> String {
    format!("{BEGIN} (the commit gate; `docket init` rewrites these lines)\n{}{steps}{END}\n", gate_function())
}

fn steps(name: &str, interpreter: &str, upload: &str) -> String {
    match name {
        PRE_PUSH => before_push(upload),
        REFERENCE_TRANSACTION => BEFORE_MOVE.into(),
        _ => before_commit(name, interpreter),
    }
}

/// What goes at the top of the hook `name`. The rest of the file keeps its arguments and its input.
/// husky runs its scripts with `sh -e`, executable or not.
pub fn section(name: &str, is_huskys: bool) -> String {
    marked(&steps(name, if is_huskys { "sh -e " } else { "" }, UPLOAD))
}

/// For lefthook's `rc` file, which each of its hooks reads before anything else. A lefthook job would not
/// do: it is skipped when lefthook finds no files, and has no terminal to ask at.
pub fn lefthook_section() -> String {
    let cases = NAMES.map(|name| format!("{name})\n{};;\n", steps(name, "", "")));
    marked(&format!("case ${{0##*/}} in\n{}esac\n", cases.concat()))
}

/// For the entry in pre-commit's configuration, which matters once `pre-commit install -f` has deleted
/// `NAME.legacy`. An entry has no terminal, and is told only of a push's first ref.
pub fn pre_commit_section() -> String {
    marked(
        r#"docket_hook=pre-commit
[ -z "${PRE_COMMIT_REMOTE_NAME-}" ] || docket_hook=pre-push
docket_legacy="$(git rev-parse --git-common-dir)/hooks/$docket_hook.legacy"
if [ -x "$docket_legacy" ] && grep -q docket_gate "$docket_legacy"; then
  exit 0
elif [ $docket_hook = pre-commit ]; then
  docket_gate --hook pre-commit
else
  docket_new=${PRE_COMMIT_TO_REF:-$(git rev-parse "$PRE_COMMIT_LOCAL_BRANCH")}
  docket_old=${PRE_COMMIT_FROM_REF:-$(printf "%0${#docket_new}d" 0)}
  echo "$PRE_COMMIT_LOCAL_BRANCH $docket_new $PRE_COMMIT_REMOTE_BRANCH $docket_old" |
    docket_gate --pre-push "$PRE_COMMIT_REMOTE_NAME"
fi
"#,
    )
}
