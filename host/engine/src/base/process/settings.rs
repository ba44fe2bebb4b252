//! Tools' settings, with the secrets taken out.

const SECRET_WORDS: [&str; 10] =
    ["token", "secret", "pass", "credential", "_auth", "oauth", "api_key", "apikey", "_key", "extraheader"];

/// They would send a build's output, or the build itself, outside, or need a key that is hidden.
const UNUSABLE: [&str; 6] = ["target-dir", "build-dir", "rustc-wrapper", "cache-dir", "gocache", "gpgsign"];

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Takes `user:password@` out of each web address.
pub fn without_passwords(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let host = piece.split(|letter: char| letter.is_whitespace() || "/\"',".contains(letter)).next().unwrap_or("");
        let user = host.rfind('@').filter(|_| !clean.ends_with("ssh") || host.matches(':').count() > 1);
        clean += "://";
        clean += &piece[user.map_or(0, |at| at + 1)..];
    }
    clean
}

fn key_of(line: &str) -> Option<String> {
    line.split_once('=').filter(|_| !line.trim_start().starts_with('[')).map(|(key, _)| key.trim().to_lowercase())
}

/// Lines, each with those that continue it.
fn entries(text: &str) -> Vec<String> {
    let (mut entries, mut is_list) = (Vec::<String>::new(), false);
    for line in text.split_inclusive('\n') {
        match entries.last_mut() {
            Some(entry) if is_list || entry.trim_end().ends_with('\\') => *entry += line,
            _ => entries.push(line.into()),
        }
        is_list = line.trim_end().ends_with("= [") || (is_list && !line.trim_end().ends_with(']'));
    }
    entries
}

/// For files of `key = value` lines, as git's, cargo's and pip's are.
pub fn without_secrets(text: &str) -> String {
    let is_kept = |entry: &String| match key_of(entry) {
        // A credential helper is a script, which may hold the password.
        Some(key) if key == "helper" => false,
        Some(key) => !names_a_secret(&key) && !UNUSABLE.iter().any(|name| key.rsplit('.').next() == Some(name)),
        None => true,
    };
    without_passwords(&entries(text).into_iter().filter(is_kept).collect::<String>())
}

/// For npm's file, which is mostly tokens.
pub fn only_registries(text: &str) -> String {
    let is_route = |key: String| ["registry", "proxy", "cafile", "strict-ssl"].iter().any(|end| key.ends_with(end));
    without_passwords(&text.split_inclusive('\n').filter(|line| key_of(line).is_some_and(is_route)).collect::<String>())
}
