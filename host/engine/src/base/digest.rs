use sha2::{Digest, Sha256};

pub fn bytes(content: impl AsRef<[u8]>) -> [u8; 32] {
    Sha256::digest(content).into()
}

/// SHA-256 in hex.
pub fn hex(content: impl AsRef<[u8]>) -> String {
    hex::encode(bytes(content))
}

/// Enough of a hash to name something without revealing it.
pub fn short(content: impl AsRef<[u8]>) -> String {
    hex::encode(&bytes(content)[..8])
}

/// A UUID that follows from the content.
pub fn uuid(content: impl AsRef<[u8]>) -> String {
    uuid::Builder::from_custom_bytes(*bytes(content).first_chunk().expect("32 bytes")).into_uuid().to_string()
}

/// A positive number that follows from the content.
pub fn number(content: impl AsRef<[u8]>) -> i64 {
    (i64::from_le_bytes(*bytes(content).first_chunk().expect("32 bytes")) & i64::MAX).max(1)
}
