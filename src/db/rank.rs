//! A row's rank: a keyed hash of its key, the same on every engine and in every release.
//!
//! Each value is first spelled in one way, whatever its type. The hash is SipHash-1-3 over each spelling followed
//! by its length as eight little-endian bytes; NULL is the length 2^64 - 1 alone.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

use crate::rows::{Part, spelled_real, trimmed};
use crate::schema::Kind;

/// The key of the hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seed([u8; 16]);

impl Seed {
    /// From the config's `seed`, as written. The default is `0`.
    pub fn new(text: &str) -> Self {
        let key = blake3::derive_key("offcut rank", text.as_bytes());
        Self(std::array::from_fn(|index| key[index]))
    }

    pub(super) fn rank<'a>(&self, parts: impl Iterator<Item = (&'a Kind, Part<'a>)>) -> u64 {
        let mut hasher = SipHasher13::new_with_key(&self.0);
        for (kind, part) in parts {
            let mut spelled = |bytes: &[u8]| {
                hasher.write(bytes);
                bytes.len() as u64
            };
            let length = match part {
                Part::Null => u64::MAX,
                Part::Int(int) => spelled(itoa::Buffer::new().format(int).as_bytes()),
                Part::Real(real) => spelled(spelled_real(kind, real).as_bytes()),
                Part::Text(text) => spelled(trimmed(kind, text)),
                Part::Bytes(bytes) => spelled(bytes),
            };
            hasher.write(&length.to_le_bytes());
        }
        hasher.finish()
    }
}
