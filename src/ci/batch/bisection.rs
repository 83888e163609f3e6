//! Bisects a range of commits for several failures at once, so that one build of a commit tests for several
//! failures. No I/O.

use std::collections::HashSet;
use std::ops::RangeInclusive;

/// Where a failure began. Commits are given by position: 0 is the range's base, and the tip is last.
#[derive(Debug, PartialEq)]
pub enum Origin {
    /// At one of these commits. There are several if some commits could not be tested.
    Among(RangeInclusive<usize>),
    /// The base has the failure too.
    Earlier,
    /// The failure did not recur when the tip was tested again.
    NotRepeated,
}

/// Groups the tip's `failures` by origin. `test_commit` returns which of the given failures the commit at a
/// position has, or `None` if it cannot tell, as when the commit does not build.
pub fn bisect<F: Clone + PartialEq, E>(
    tip: usize,
    failures: Vec<F>,
    mut test_commit: impl FnMut(usize, &[F]) -> Result<Option<Vec<F>>, E>,
) -> Result<Vec<(Origin, Vec<F>)>, E> {
    let (mut found, mut untestable) = (Vec::new(), HashSet::new());
    let mut pending = vec![(0, tip, failures)];
    while let Some((good, bad, mut failures)) = pending.pop() {
        if failures.is_empty() {
            continue;
        }
        let untried = (good + 1..bad).filter(|position| !untestable.contains(position));
        if let Some(middle) = untried.min_by_key(|position| (2 * position).abs_diff(good + bad)) {
            if let Some(failing) = test_commit(middle, &failures)? {
                failures.retain(|failure| !failing.contains(failure));
                pending.extend([(middle, bad, failures), (good, middle, failing)]);
            } else {
                untestable.insert(middle);
                pending.push((good, bad, failures));
            }
            continue;
        }
        // The bisection only assumed that the base passes, and that the tip fails every time. So test the
        // base if the search ended next to it, and test the tip again if the search ended there.
        if good == 0
            && let Some(failing) = test_commit(0, &failures)?
        {
            failures.retain(|failure| !failing.contains(failure));
            found.push((Origin::Earlier, failing));
        }
        if bad == tip
            && !failures.is_empty()
            && let Some(failing) = test_commit(tip, &failures)?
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

    /// Each failure is given as the position where it begins. Also returns the number of builds.
    fn search(tip: usize, failures: &[usize], broken: &[usize]) -> (Vec<(Origin, Vec<usize>)>, usize) {
        let mut builds = 0;
        let found = bisect(tip, failures.to_vec(), |position, failures| {
            builds += 1;
            let failing = failures.iter().copied().filter(|&since| since <= position).collect();
            Ok::<_, ()>((!broken.contains(&position)).then_some(failing))
        });
        (found.unwrap(), builds)
    }

    #[test]
    fn any_one_of_sixteen_takes_five_builds_at_most() {
        for bad in 1..=16 {
            let (found, builds) = search(16, &[bad], &[]);
            assert_eq!(found, [(Origin::Among(bad..=bad), vec![bad])]);
            assert!(builds <= 5);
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
