//! Files that usually hold secrets, by name.

const NAMES: [&str; 17] = [
    ".env",
    ".envrc",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".htpasswd",
    ".git-credentials",
    ".dev.vars",
    "credentials",
    "kubeconfig",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_ecdsa_sk",
    "id_ed25519_sk",
];
const EXTENSIONS: [&str; 12] =
    ["env", "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "tfstate", "tfvars"];
const DATA_EXTENSIONS: [&str; 6] = ["json", "yaml", "yml", "toml", "ini", "txt"];
const DATA_STEMS: [&str; 6] =
    ["secret", "credentials", "service-account", "service_account", "serviceaccount", "client_secret"];
const DIRECTORIES: [&str; 3] = [".ssh", ".aws", ".gnupg"];
const TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];

/// Opening and closing one of these would drop this process's SQLite locks.
pub fn is_docket_store(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.to_ascii_lowercase().starts_with("docket.db"))
}

pub fn is_usually_secret(path: &str) -> bool {
    if is_docket_store(path) {
        return true;
    }
    let path = path.to_ascii_lowercase();
    let (directory, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_secret_data = DATA_EXTENSIONS.contains(&extension)
        && DATA_STEMS.iter().any(|stem| name.trim_start_matches('.').starts_with(stem));
    let is_named_so =
        NAMES.contains(&name) || EXTENSIONS.contains(&extension) || name.starts_with(".env.") || is_secret_data;
    (is_named_so && !name.split('.').any(|part| TEMPLATES.contains(&part)))
        || directory.split('/').any(|part| DIRECTORIES.contains(&part))
}
