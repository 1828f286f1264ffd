//! What the segments of a prompt cost in the requests after their first.
//!
//! Charging every segment for every request would take quadratic time. So a request only leaves a
//! mark where each of its rates ends: "all tokens up to here cost this much once more". A rate
//! that holds from 1,000 to 5,000 is a mark at 5,000 and its negative at 1,000. When segments leave
//! the prompt, one pass from the end adds up the marks behind each.

use std::ops::Range;

use super::Amount;

/// The segments of one thread's present prompt.
#[derive(Default)]
pub(super) struct Rereads {
    places: Vec<Place>,
}

struct Place {
    /// The caller's number for the segment.
    item: usize,
    tokens: Range<u64>,
    /// Owed by each token of this place and of all before it.
    marks: SignedAmount,
    /// Owed by this place alone, for marks that fell inside it.
    inside: SignedAmount,
}

/// An [`Amount`] that can be negative. All fields hold whole numbers, so marks cancel exactly.
#[derive(Default, Clone, Copy)]
struct SignedAmount {
    billed: i128,
    unpriced: i128,
    lower_bounds: i128,
    picodollars: f64,
}

impl SignedAmount {
    fn add(&mut self, other: Self, times: i128) {
        self.billed += other.billed * times;
        self.unpriced += other.unpriced * times;
        self.lower_bounds += other.lower_bounds * times;
        self.picodollars += other.picodollars * times as f64;
    }
}

impl Rereads {
    /// The length of the prompt.
    pub(super) fn end(&self) -> u64 {
        self.places.last().map_or(0, |place| place.tokens.end)
    }

    pub(super) fn push(&mut self, item: usize, tokens: u64) {
        let (tokens, (marks, inside)) = (self.end()..self.end() + tokens, Default::default());
        self.places.push(Place { item, tokens, marks, inside });
    }

    /// Charges whatever lies within `tokens` once.
    pub(super) fn charge(&mut self, tokens: Range<u64>, rate: Option<f64>, lower_bound: bool) {
        let each = SignedAmount {
            billed: 1,
            unpriced: rate.is_none().into(),
            lower_bounds: lower_bound.into(),
            picodollars: (rate.unwrap_or(0.0) * 1e6).round(),
        };
        if !tokens.is_empty() {
            self.mark(tokens.end, each, 1);
            self.mark(tokens.start, each, -1);
        }
    }

    fn mark(&mut self, at: u64, each: SignedAmount, sign: i128) {
        let whole = self.places.partition_point(|place| place.tokens.end <= at);
        if let Some(place) = self.places[..whole].last_mut() {
            place.marks.add(each, sign);
        }
        if let Some(place) = self.places.get_mut(whole) {
            place.inside.add(each, sign * i128::from(at - place.tokens.start));
        }
    }

    /// Cuts the prompt back to `length`, and hands `settle` what each item beyond that has cost.
    pub(super) fn truncate(&mut self, length: u64, mut settle: impl FnMut(usize, Amount)) {
        let (mut each, mut straddling) = (SignedAmount::default(), None);
        while let Some(place) = self.places.pop_if(|place| place.tokens.end > length) {
            each.add(place.marks, 1);
            let mut owed = place.inside;
            owed.add(each, (place.tokens.end - place.tokens.start).into());
            let amount = Amount {
                billed: owed.billed as u64,
                usd: owed.picodollars / 1e12,
                unpriced: owed.unpriced as u64,
                lower_bound: owed.lower_bounds > 0,
            };
            settle(place.item, amount);
            straddling = (place.tokens.start < length).then_some(place.item);
        }
        if let Some(last) = self.places.last_mut() {
            last.marks.add(each, 1);
        }
        if let Some(item) = straddling {
            self.push(item, length - self.end());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testing::seeded())]

        #[test]
        fn marks_come_to_the_same_as_charging_every_token(
            moves in prop::collection::vec((0..3u8, 0..40usize, 0..40usize, 0..9u32), 0..40)
        ) {
            // The item of each token in the prompt, and each item's tokens and millionths.
            let (mut owners, mut expected) = (Vec::new(), vec![(0, 0); moves.len()]);
            let (mut rereads, mut settled) = (Rereads::default(), expected.clone());
            let mut settle = |item: usize, amount: Amount| {
                settled[item].0 += amount.billed;
                settled[item].1 += (amount.usd * 1e6).round() as u32;
            };
            for (item, (kind, a, b, rate)) in moves.into_iter().enumerate() {
                if kind == 0 {
                    owners.extend([item].repeat(a / 2));
                    rereads.push(item, a as u64 / 2);
                } else if kind == 1 {
                    for owner in owners.iter().take(a + b).skip(a) {
                        expected[*owner] = (expected[*owner].0 + 1, expected[*owner].1 + rate);
                    }
                    rereads.charge(a as u64..(a + b) as u64, Some(rate.into()), false);
                } else {
                    owners.truncate(a + b);
                    rereads.truncate((a + b) as u64, &mut settle);
                }
            }
            rereads.truncate(0, settle);
            prop_assert_eq!(settled, expected);
        }
    }
}
