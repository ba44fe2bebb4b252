//! Where tools keep their programs, caches and credentials. `~` is the user's home, and `$NAME` a variable.

use std::path::{Path, PathBuf};

/// What each variable means when it is not set.
const DEFAULTS: [(&str, &str); 6] = [
    ("CARGO_HOME", "~/.cargo"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("GOPATH", "~/go"),
    ("GOMODCACHE", "$GOPATH/pkg/mod"),
];

/// The command gets empty ones, which end with it.
pub const HIDDEN: &str = "/tmp /var/tmp /run /var/run ~ $CARGO_HOME $XDG_CONFIG_HOME $XDG_DATA_HOME \
    $XDG_STATE_HOME $XDG_RUNTIME_DIR";

/// Shown read-only, though under what is hidden.
pub const TOOLCHAINS: &str = "/run/current-system /run/opengl-driver $CARGO_HOME/bin $CARGO_HOME/env ~/.rustup ~/.pyenv \
    ~/.virtualenvs ~/.conda/envs ~/.pixi ~/.rye ~/.nvm ~/.volta ~/.fnm ~/.nodenv ~/.bun/bin ~/.deno/bin ~/.npm-global \
    ~/.asdf ~/.tool-versions ~/.python-version ~/.sdkman ~/.jdks ~/.rbenv ~/.rvm ~/.ghcup ~/.opam ~/.elan ~/.nix-profile \
    ~/.linuxbrew ~/.local/bin ~/.local/lib ~/.local/include ~/.local/pipx $XDG_DATA_HOME/pipx $XDG_DATA_HOME/uv/python \
    $XDG_DATA_HOME/uv/tools $XDG_DATA_HOME/mise $XDG_DATA_HOME/fnm $XDG_DATA_HOME/virtualenvs $XDG_DATA_HOME/pypoetry \
    $XDG_DATA_HOME/hatch $XDG_DATA_HOME/gem $XDG_CONFIG_HOME/nvm $XDG_CONFIG_HOME/git/ignore \
    $XDG_CONFIG_HOME/git/attributes";

/// Shown without their secrets.
pub const SETTINGS: &str = "~/.gitconfig $XDG_CONFIG_HOME/git/config $CARGO_HOME/config.toml $CARGO_HOME/config \
    $XDG_CONFIG_HOME/go/env $XDG_CONFIG_HOME/mise/config.toml $XDG_CONFIG_HOME/pip/pip.conf ~/.pip/pip.conf \
    /etc/pip.conf $XDG_CONFIG_HOME/uv/uv.toml";

/// Tools fail if they cannot write these, so each tree has its own.
pub const OWN_CACHES: &str = "$XDG_CACHE_HOME ~/.gradle";

/// Downloads, which set-up may add to.
pub const PACKAGE_CACHES: &str = "$CARGO_HOME/registry $CARGO_HOME/git ~/.npm/_cacache $XDG_CACHE_HOME/pip \
    $XDG_CACHE_HOME/yarn ~/.yarn/berry/cache $GOMODCACHE $GOPATH/pkg/sumdb ~/.m2/repository ~/.nuget/packages";

/// Whoever writes a package cache must hold the same locks as the user's own tools.
pub const PACKAGE_LOCKS: &str = "$CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate";

/// Caches of installed programs, which the user runs unconfined. So set-up fills the tree's own instead.
pub const PROGRAM_CACHES: &str = "$XDG_CACHE_HOME/pre-commit $XDG_CACHE_HOME/node/corepack \
    $XDG_CACHE_HOME/pypoetry/virtualenvs $XDG_CACHE_HOME/ms-playwright $XDG_CACHE_HOME/puppeteer \
    $XDG_CACHE_HOME/Cypress $XDG_CACHE_HOME/huggingface/hub";

/// What tools write among installed packages, which may be read-only.
pub const SCRATCH_IN_PACKAGES: [&str; 4] = [".cache", ".tmp", ".vite", ".vite-temp"];

/// Most are hidden with the home already. This holds when a link leads out of it, or a parent is made writable.
pub const CREDENTIALS: &str = "~/.docket ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.netrc ~/.npmrc ~/.yarnrc.yml \
    ~/.pypirc ~/.git-credentials ~/.pgpass ~/.my.cnf ~/.vault-token ~/.terraformrc ~/.terraform.d ~/.password-store \
    ~/.gem/credentials ~/.m2/settings.xml ~/.gradle/gradle.properties ~/.mozilla ~/snap ~/.bash_history ~/.zsh_history \
    ~/.claude ~/.claude.json ~/.codex ~/.gemini ~/.cursor ~/.copilot \
    $CARGO_HOME/credentials $CARGO_HOME/credentials.toml $XDG_CACHE_HOME/huggingface/token \
    $XDG_CONFIG_HOME/gh $XDG_CONFIG_HOME/glab-cli $XDG_CONFIG_HOME/gcloud $XDG_CONFIG_HOME/git/credentials \
    $XDG_CONFIG_HOME/containers $XDG_CONFIG_HOME/github-copilot $XDG_CONFIG_HOME/opencode $XDG_CONFIG_HOME/op \
    $XDG_CONFIG_HOME/rclone $XDG_CONFIG_HOME/sops $XDG_CONFIG_HOME/pypoetry/auth.toml $XDG_CONFIG_HOME/google-chrome \
    $XDG_CONFIG_HOME/chromium $XDG_DATA_HOME/keyrings $XDG_DATA_HOME/opencode $XDG_DATA_HOME/uv/credentials \
    $GNUPGHOME $KUBECONFIG $DOCKER_CONFIG $NETRC $GH_CONFIG_DIR $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS \
    $AWS_SHARED_CREDENTIALS_FILE $AWS_WEB_IDENTITY_TOKEN_FILE $AZURE_CONFIG_DIR $NPM_CONFIG_USERCONFIG $CODEX_HOME \
    $CLAUDE_CONFIG_DIR $SSH_AUTH_SOCK $XAUTHORITY";

/// An ordinary user cannot read these in any case.
pub const ROOTS_CREDENTIALS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/ssh /etc/ssl/private /etc/kubernetes";

fn resolve(place: &str, user_home: Option<&Path>, variables: &[(String, String)]) -> Option<PathBuf> {
    let (first, rest) = place.split_once('/').unwrap_or((place, ""));
    let start = match first.strip_prefix('$') {
        Some(name) => {
            let given =
                super::environment::value_of(name, variables).and_then(|value| std::env::split_paths(&value).next());
            let usual = || resolve(DEFAULTS.iter().find(|(known, _)| *known == name)?.1, user_home, variables);
            given.filter(|path| path.is_absolute()).or_else(usual)?
        }
        None if first == "~" => user_home?.into(),
        None => return Some(place.into()),
    };
    Some(if rest.is_empty() { start } else { start.join(rest) })
}

/// The paths of a list, for one home. Those whose variable is not set are left out.
pub fn each(list: &str, user_home: Option<&Path>, variables: &[(String, String)]) -> Vec<PathBuf> {
    list.split_whitespace().filter_map(|place| resolve(place, user_home, variables)).collect()
}
