//! What secrets look like. Only shapes that announce themselves are here, so that a false alarm is rare.

use std::sync::LazyLock;

struct Shape {
    name: &'static str,
    prefixes: &'static [&'static str],
    /// The prefix is followed by at least `length` of these.
    alphabet: fn(&u8) -> bool,
    length: usize,
}

const fn shape(
    name: &'static str,
    prefixes: &'static [&'static str],
    alphabet: fn(&u8) -> bool,
    length: usize,
) -> Shape {
    Shape { name, prefixes, alphabet, length }
}

fn capitals(byte: &u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit()
}

fn url_safe(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_".contains(byte)
}

const TOKENS: &[Shape] = &[
    shape("an AWS access key", &["AKIA", "ASIA"], capitals, 16),
    shape("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], u8::is_ascii_alphanumeric, 36),
    shape("a GitHub token", &["github_pat_"], url_safe, 40),
    shape("a GitLab token", &["glpat-"], url_safe, 20),
    shape("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], url_safe, 24),
    shape("a Stripe key", &["sk_live_", "rk_live_"], u8::is_ascii_alphanumeric, 20),
    shape("a Google API key", &["AIza"], url_safe, 35),
    shape("an API key", &["sk-ant-", "sk-proj-"], url_safe, 24),
    shape("an API key", &["sk-"], u8::is_ascii_alphanumeric, 32),
    shape("an npm token", &["npm_"], u8::is_ascii_alphanumeric, 36),
    shape("a PyPI token", &["pypi-AgE"], url_safe, 50),
    shape("a Hugging Face token", &["hf_"], u8::is_ascii_alphanumeric, 34),
    shape("a Docket token", &["dkt_"], u8::is_ascii_hexdigit, 64),
];

/// For each first byte of a prefix, a bit for each second byte. It spares nearly every word the list above.
static OPENINGS: LazyLock<[u64; 256]> = LazyLock::new(|| {
    let mut openings = [0; 256];
    for prefix in TOKENS.iter().flat_map(|shape| shape.prefixes).map(|prefix| prefix.as_bytes()) {
        openings[usize::from(prefix[0])] |= 1 << (prefix[1] % 64);
    }
    openings
});

impl Shape {
    fn begins(&self, text: &[u8]) -> bool {
        let mut bodies =
            self.prefixes.iter().filter_map(|prefix| text.strip_prefix(prefix.as_bytes())?.get(..self.length));
        bodies.any(|body| body.iter().all(self.alphabet))
    }
}

fn has_private_key(line: &str) -> bool {
    let mut labels = line.split("-----BEGIN ").skip(1).filter_map(|rest| Some(rest.split_once("-----")?.0));
    labels.any(|label| label.contains("PRIVATE KEY")) || line.starts_with("PuTTY-User-Key-File-")
}

/// The kind of secret that a line seems to hold.
pub fn secret_in(line: &str) -> Option<&'static str> {
    if has_private_key(line) {
        return Some("a private key");
    }
    let (bytes, openings) = (line.as_bytes(), &*OPENINGS);
    let may_start_token = |at: &usize| {
        openings[usize::from(bytes[*at])] >> (bytes[at + 1] % 64) & 1 == 1
            && (*at == 0 || !bytes[at - 1].is_ascii_alphanumeric())
    };
    let token_at = |at| TOKENS.iter().find(|shape| shape.begins(&bytes[at..]));
    (0..bytes.len().saturating_sub(1)).filter(may_start_token).find_map(token_at).map(|shape| shape.name)
}
