//! Finds where a run of good steps turns bad, when some steps cannot be tested.

use std::ops::Range;

use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Good,
    Bad,
    Skipped,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    /// Any steps between the two were skipped.
    Turn {
        last_good: usize,
        first_bad: usize,
    },
    /// The outermost steps that could be tested are not one good and a later bad one.
    NoTurn {
        first: (usize, Verdict),
        last: (usize, Verdict),
    },
    AllSkipped,
}

/// Tests both ends first, and no step twice.
pub fn search(steps: Range<usize>, mut test: impl FnMut(usize) -> Result<Verdict>) -> Result<Found> {
    let mut untested = Vec::from_iter(steps);
    let mut first_testable = |untested: &mut Vec<usize>, pick: fn(usize) -> usize| -> Result<_> {
        while !untested.is_empty() {
            let step = untested.remove(pick(untested.len()));
            match test(step)? {
                Verdict::Skipped => {}
                verdict => return Ok(Some((step, verdict))),
            }
        }
        Ok(None)
    };
    let Some(first) = first_testable(&mut untested, |_| 0)? else { return Ok(Found::AllSkipped) };
    let last = first_testable(&mut untested, |length| length - 1)?.unwrap_or(first);
    let ((mut last_good, Verdict::Good), (mut first_bad, Verdict::Bad)) = (first, last) else {
        return Ok(Found::NoTurn { first, last });
    };
    while let Some((step, verdict)) = first_testable(&mut untested, |length| length / 2)? {
        if verdict == Verdict::Good {
            last_good = step;
        } else {
            first_bad = step;
        }
        untested.retain(|step| (last_good..first_bad).contains(step));
    }
    Ok(Found::Turn { last_good, first_bad })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn agrees_with_testing_every_step(
            skipped in prop::collection::vec(prop::bool::weighted(0.2), 0..60),
            broken in 0..60usize,
        ) {
            let verdict = |step: usize| match (skipped[step], step < broken) {
                (true, _) => Verdict::Skipped,
                (_, true) => Verdict::Good,
                (_, false) => Verdict::Bad,
            };
            let mut tested = Vec::new();
            let found = search(0..skipped.len(), |step| {
                assert!(!tested.contains(&step));
                tested.push(step);
                Ok(verdict(step))
            });
            let last_good = (0..skipped.len()).rfind(|step| verdict(*step) == Verdict::Good);
            let first_bad = (0..skipped.len()).find(|step| verdict(*step) == Verdict::Bad);
            match (found.unwrap(), last_good.zip(first_bad)) {
                (Found::Turn { last_good, first_bad }, expected) => prop_assert_eq!(Some((last_good, first_bad)), expected),
                (_, expected) => prop_assert_eq!(expected, None),
            }
            prop_assert!(tested.iter().filter(|step| !skipped[**step]).count() <= 2 + 6);
        }
    }
}
