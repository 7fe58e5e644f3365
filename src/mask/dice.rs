//! From the secret and a value to as many random choices as a mask needs.

use std::fmt;
use std::hash::Hasher;

use siphasher::sip::SipHasher13;
use siphasher::sip128::{Hasher128, SipHasher24};

use crate::config::With;
use crate::error::{Error, Result};

/// What every mask's key is derived from.
#[derive(Clone)]
pub struct Secret([u8; 32]);

/// One mask's key, so that the results of one mask say nothing of another's.
#[derive(Clone)]
pub struct MaskKey([u8; 16]);

/// A stream of numbers that is fixed by a keyed hash.
pub struct Dice([u64; 2]);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(blake3::derive_key("offcut mask", text.as_bytes()))
    }

    pub fn random() -> Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| Error::failed(format!("making a random secret: {error}")))?;
        Ok(Self(bytes))
    }

    pub(super) fn key(&self, with: With) -> MaskKey {
        let key = blake3::keyed_hash(&self.0, with.to_string().as_bytes());
        MaskKey(std::array::from_fn(|index| key.as_bytes()[index]))
    }
}

impl fmt::Debug for MaskKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

impl MaskKey {
    pub fn dice(&self, spelling: &[u8], attempt: u32) -> Dice {
        let mut hasher = SipHasher24::new_with_key(&self.0);
        hasher.write(spelling);
        hasher.write(&attempt.to_le_bytes());
        let hash = hasher.finish128();
        Dice([hash.h1, hash.h2])
    }

    /// A keyed hash of two numbers.
    #[inline]
    pub fn mix(&self, first: u64, second: u64) -> u64 {
        SipHasher13::new_with_key(&self.0).hash(&(u128::from(first) << 64 | u128::from(second)).to_le_bytes())
    }
}

/// Scales a 64-bit hash down to `0..count`.
#[inline]
pub fn scaled(hash: u64, count: u64) -> u64 {
    ((u128::from(hash) * u128::from(count)) >> 64) as u64
}

impl Dice {
    /// SplitMix64 on each half of the hash. It need not be strong: all that it could give away is the hash.
    #[inline]
    pub fn roll(&mut self) -> u64 {
        let [first, second] = &mut self.0;
        *first = first.wrapping_add(0x9e37_79b9_7f4a_7c15);
        *second = second.wrapping_add(0xd1b5_4a32_d192_ed03);
        let stir = |mut word: u64| {
            word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            word ^ word >> 31
        };
        stir(*first) ^ stir(*second)
    }

    #[inline]
    pub fn below(&mut self, count: u64) -> u64 {
        scaled(self.roll(), count)
    }

    #[inline]
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize]
    }

    /// Appends `count` characters of an ASCII alphabet.
    pub fn spell(&mut self, alphabet: &[u8], count: usize, out: &mut String) {
        out.extend((0..count).map(|_| char::from(self.pick(alphabet))));
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        std::iter::repeat_with(|| self.roll().to_le_bytes()).flatten().take(count).collect()
    }
}
