//! The nodes that may start, as a set of ranks from which the lowest is taken.

const BITS: u32 = u64::BITS;

/// A bit for each rank. The lowest word in use is kept inline, so that most calls touch no other cache line.
#[repr(C)]
pub(super) struct ReadySet {
    /// The bits of word `first`, which is zero in `words`, as are all before it.
    head: u64,
    first: u32,
    len: u32,
    words: Box<[u64]>,
}

impl ReadySet {
    pub(super) fn new(ranks: usize) -> Self {
        Self { head: 0, first: 0, len: 0, words: vec![0; ranks.div_ceil(BITS as usize)].into() }
    }

    /// Makes this equal to a set of the same size, without allocating.
    pub(super) fn copy_from(&mut self, other: &Self) {
        if self.len != 0 || other.len != other.head.count_ones() {
            self.words.copy_from_slice(&other.words);
        }
        (self.head, self.first, self.len) = (other.head, other.first, other.len);
    }

    pub(super) fn clear(&mut self) {
        self.words.fill(0);
        (self.head, self.len) = (0, 0);
    }

    #[inline]
    pub(super) fn len(&self) -> u32 {
        self.len
    }

    /// Adds a rank that is not in the set.
    #[inline]
    pub(super) fn insert(&mut self, rank: u32) {
        let (word, bit) = (rank / BITS, 1 << (rank % BITS));
        if self.len == 0 {
            self.first = word;
        } else if word < self.first {
            self.words[self.first as usize] = std::mem::take(&mut self.head);
            self.first = word;
        }
        *if word == self.first { &mut self.head } else { &mut self.words[word as usize] } |= bit;
        self.len += 1;
    }

    #[inline]
    pub(super) fn lowest(&mut self) -> Option<u32> {
        if self.len == 0 {
            return None;
        }
        while self.head == 0 {
            self.first += 1;
            self.head = std::mem::take(&mut self.words[self.first as usize]);
        }
        Some(self.first * BITS + self.head.trailing_zeros())
    }

    #[inline]
    pub(super) fn take_lowest(&mut self) -> Option<u32> {
        self.lowest().inspect(|_| (self.head, self.len) = (self.head & (self.head - 1), self.len - 1))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::ReadySet;

    #[test]
    fn ranks_come_out_lowest_first_from_a_set_and_from_its_copies() {
        let (mut set, mut spare, mut expected) = (ReadySet::new(300), ReadySet::new(300), BTreeSet::new());
        let mut random = 1_u32;
        for step in 0..20_000 {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            // Phases in which the set fills alternate with phases in which it empties.
            if (random >> 28) < [11, 3][step / 200 % 2] {
                let rank = (random >> 8) % 300;
                expected.insert(rank).then(|| set.insert(rank));
            } else {
                assert_eq!(set.take_lowest(), expected.pop_first());
            }
            if step % 7 == 0 {
                spare.copy_from(&set);
                std::mem::swap(&mut set, &mut spare);
            }
            assert_eq!(set.len() as usize, expected.len());
        }
    }
}
