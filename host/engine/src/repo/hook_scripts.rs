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

/// Git LFS does not install its hook where there is one already, so this does that hook's work.
const BEFORE_PUSH: &str = r#"docket_lines=$(cat)
if [ -n "$docket_lines" ]; then
  printf '%s\n' "$docket_lines" | docket_gate --pre-push "$1" || exit
  if command -v git-lfs >/dev/null && ! grep -qs '^[^#]*git.lfs pre-push [^$]*\$[@*1]' "$0" &&
    { [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || git config lfs.storage >/dev/null; }; then
    printf '%s\n' "$docket_lines" | git lfs 'pre-push' "$@" || exit
  fi
  exec <<DOCKET
$docket_lines
DOCKET
fi
"#;

/// git runs this for every change of any ref, so it starts no process unless a branch gets a new value.
const BEFORE_MOVE: &str = r#"if [ "${1-}" = prepared ]; then
  docket_lines= docket_moves=
  while read -r docket_old docket_new docket_ref; do
    docket_lines="$docket_lines${docket_lines:+
}$docket_old $docket_new $docket_ref"
    case $docket_ref in refs/heads/*)
      case $docket_new in "$docket_old") ;; *[!0]*) docket_moves=1 ;; esac
    esac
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

/// What goes at the top of the hook `name`. The rest of the file keeps its arguments and its input.
/// husky runs its scripts with `sh -e`, executable or not.
pub fn section(name: &str, is_huskys: bool) -> String {
    let steps = match name {
        PRE_PUSH => BEFORE_PUSH.into(),
        REFERENCE_TRANSACTION => BEFORE_MOVE.into(),
        _ => before_commit(name, if is_huskys { "sh -e " } else { "" }),
    };
    format!("{BEGIN} (the commit gate; `docket init` rewrites these lines)\n{}{steps}{END}\n", gate_function())
}
