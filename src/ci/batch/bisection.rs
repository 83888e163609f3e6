//! Finds where each of several failures began, sharing the builds between them. Pure.

use std::collections::HashSet;
use std::ops::RangeInclusive;

/// Places count from 0 for the range's base, to its length for the tip.
#[derive(Debug, PartialEq)]
pub enum Origin {
    /// More than one place if some of them could not be judged.
    Among(RangeInclusive<usize>),
    Earlier,
    NotRepeated,
}

/// `probe` says which of some failures a place has, or `None` if it cannot tell.
pub fn bisect<F: Clone + PartialEq, E>(
    tip: usize,
    failures: Vec<F>,
    mut probe: impl FnMut(usize, &[F]) -> Result<Option<Vec<F>>, E>,
) -> Result<Vec<(Origin, Vec<F>)>, E> {
    let (mut found, mut unjudged) = (Vec::new(), HashSet::new());
    let mut open = vec![(0, tip, failures)];
    while let Some((good, bad, mut failures)) = open.pop() {
        if failures.is_empty() {
            continue;
        }
        let untried = (good + 1..bad).filter(|place| !unjudged.contains(place));
        if let Some(middle) = untried.min_by_key(|place| (2 * place).abs_diff(good + bad)) {
            if let Some(failing) = probe(middle, &failures)? {
                failures.retain(|failure| !failing.contains(failure));
                open.extend([(middle, bad, failures), (good, middle, failing)]);
            } else {
                unjudged.insert(middle);
                open.push((good, bad, failures));
            }
            continue;
        }
        // So far the base has only been taken to pass, and the tip to fail every time.
        if good == 0
            && let Some(failing) = probe(0, &failures)?
        {
            failures.retain(|failure| !failing.contains(failure));
            found.push((Origin::Earlier, failing));
        }
        if bad == tip
            && !failures.is_empty()
            && let Some(failing) = probe(tip, &failures)?
        {
            found.push((
                Origin::NotRepeated,
                failures.extract_if(.., |failure| !failing.contains(failure)).collect(),
            ));
        }
        found.push((Origin::Among(good + 1..=bad), failures));
    }
    found.retain(|(_, failures)| !failures.is_empty());
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each failure is the place where it begins. Also returns the number of probes.
    fn search(tip: usize, failures: &[usize], broken: &[usize]) -> (Vec<(Origin, Vec<usize>)>, usize) {
        let mut probes = 0;
        let found = bisect(tip, failures.to_vec(), |place, failures| {
            probes += 1;
            let failing = failures.iter().copied().filter(|&since| since <= place).collect();
            Ok::<_, ()>((!broken.contains(&place)).then_some(failing))
        });
        (found.unwrap(), probes)
    }

    #[test]
    fn any_one_of_sixteen_takes_five_probes_at_most() {
        for bad in 1..=16 {
            let (found, probes) = search(16, &[bad], &[]);
            assert_eq!(found, [(Origin::Among(bad..=bad), vec![bad])]);
            assert!(probes <= 5);
        }
    }

    #[test]
    fn each_failure_gets_its_own_origin() {
        let (found, _) = search(8, &[6, 0, 99, 3], &[]);
        let origins = [Origin::Earlier, Origin::Among(3..=3), Origin::Among(6..=6), Origin::NotRepeated];
        assert_eq!(found, origins.into_iter().zip([0, 3, 6, 99].map(|it| vec![it])).collect::<Vec<_>>());
    }

    #[test]
    fn a_commit_that_does_not_build_is_stepped_over_and_never_cleared() {
        assert_eq!(search(8, &[7], &[4]).0, [(Origin::Among(7..=7), vec![7])]);
        assert_eq!(search(8, &[4], &[4, 5]).0, [(Origin::Among(4..=6), vec![4])]);
    }
}
