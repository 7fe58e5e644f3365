//! A row's rank, computed the plain way.

use siphasher::sip::SipHasher13;

/// The rank of a key whose values are spelled like this.
pub fn rank(seed: &str, spellings: &[Option<Vec<u8>>]) -> u64 {
    let mut message = Vec::new();
    for spelling in spellings {
        message.extend(spelling.iter().flatten());
        message.extend(spelling.as_ref().map_or(u64::MAX, |bytes| bytes.len() as u64).to_le_bytes());
    }
    let key = blake3::derive_key("offcut rank", seed.as_bytes());
    SipHasher13::new_with_key(key.first_chunk().unwrap()).hash(&message)
}
