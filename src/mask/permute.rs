//! A keyed cycle through a range of integers.
//!
//! A Feistel network shuffles the range. A number's successor is the one that comes next in the shuffled order, so
//! no two share a successor, none is its own, and repeating the step visits the whole range.

use super::dice::{MaskKey, scaled};

const ROUNDS: u64 = 8;

pub struct Cycle<'a> {
    key: &'a MaskKey,
    /// Sets this range apart from the others under the same key.
    label: u64,
    count: u64,
    /// The network works on pairs of numbers below this.
    side: u64,
}

impl<'a> Cycle<'a> {
    /// A cycle through `0..count`, where `count` is at most 2^63.
    pub fn new(key: &'a MaskKey, label: u64, count: u64) -> Self {
        Self { key, label, count, side: (count - 1).isqrt() + 1 }
    }

    /// The number that is `steps` further on.
    pub fn after(&self, number: u64, steps: u64) -> u64 {
        let place = self.within(number, |number| self.shuffle(number));
        self.within((place + steps) % self.count, |number| self.unshuffle(number))
    }

    /// Repeats a permutation of the square until it lands in the range, which makes it one of the range.
    fn within(&self, mut number: u64, step: impl Fn(u64) -> u64) -> u64 {
        loop {
            number = step(number);
            if number < self.count {
                return number;
            }
        }
    }

    fn offset(&self, round: u64, half: u64) -> u64 {
        scaled(self.key.mix(self.label, round << 32 | half), self.side)
    }

    fn wrapped(&self, sum: u64) -> u64 {
        if sum < self.side { sum } else { sum - self.side }
    }

    fn shuffle(&self, number: u64) -> u64 {
        let step = |(left, right), round| (right, self.wrapped(left + self.offset(round, right)));
        let (left, right) = (0..ROUNDS).fold((number / self.side, number % self.side), step);
        left * self.side + right
    }

    fn unshuffle(&self, number: u64) -> u64 {
        let step = |(left, right), round| (self.wrapped(right + self.side - self.offset(round, left)), left);
        let (left, right) = (0..ROUNDS).rev().fold((number / self.side, number % self.side), step);
        left * self.side + right
    }
}
