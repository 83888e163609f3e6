//! How each CI system numbers the jobs that it runs side by side.

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A variable that tells of the system, those with a job's number and the count, and the first number.
const SYSTEMS: [(&str, &str, &str, u32); 3] = [
    ("GITLAB_CI", "CI_NODE_INDEX", "CI_NODE_TOTAL", 1),
    ("CIRCLECI", "CIRCLE_NODE_INDEX", "CIRCLE_NODE_TOTAL", 0),
    ("BUILDKITE", "BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT", 0),
];

/// This job's number from 1, and the count. `stated` is the N of `auto/N`.
pub fn place(variables: Variables<'_>, stated: Option<u32>) -> Result<(u32, u32), String> {
    let number = |name: &str| {
        let value = variables(name).ok_or_else(|| format!("{name} is not set"))?;
        value.trim().parse::<u32>().map_err(|_| format!("{name} is `{value}`, which is no number"))
    };
    let is_set = |name: &str| variables(name).is_some();
    // Other tools have a CI_NODE_INDEX too, and count it from 0.
    let system = SYSTEMS.iter().find(|it| is_set(it.0) && is_set(it.1));
    let (index, count) = if let Some((_, index, count, first)) = system {
        (number(index)?.saturating_add(1 - first), number(count)?)
    } else if is_set("SLURM_ARRAY_TASK_ID") {
        let [id, min, max, step, count] =
            ["ID", "MIN", "MAX", "STEP", "COUNT"].map(|part| number(&format!("SLURM_ARRAY_TASK_{part}")));
        slurm(id?, min?, max?, step.unwrap_or(1).max(1), count?)?
    } else if is_set("JOB_COMPLETION_INDEX") {
        let count = stated.ok_or("Kubernetes does not tell a job how many there are; write `auto/N`")?;
        (number("JOB_COMPLETION_INDEX")?.saturating_add(1), count)
    } else if SYSTEMS.iter().any(|it| is_set(it.0)) {
        // A job that is not parallel.
        (1, 1)
    } else {
        return Err(
            "this is no job of GitLab, CircleCI or Buildkite, no Slurm array and no indexed Kubernetes job; \
            write K/N, as GitHub Actions needs"
                .to_owned(),
        );
    };
    match stated {
        Some(stated) if stated != count => Err(format!("the CI system runs {count} jobs, not {stated}")),
        _ => Ok((index, count)),
    }
}

/// An array may start anywhere and have a step. From one such as `1,2,7`, a task cannot tell its place.
fn slurm(id: u32, min: u32, max: u32, step: u32, count: u32) -> Result<(u32, u32), String> {
    let place =
        |id: u32| id.checked_sub(min).filter(|past| past % step == 0)?.checked_div(step)?.checked_add(1);
    let place = place(id).filter(|_| place(max) == Some(count));
    place
        .map(|place| (place, count))
        .ok_or_else(|| "the Slurm array has gaps; use a range such as 1-4".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn under(variables: &str, stated: Option<u32>) -> Result<(u32, u32), String> {
        let pairs = || variables.split(' ').filter_map(|pair| pair.split_once('='));
        place(&|name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()), stated)
    }

    fn array(id: u32, min: u32, max: u32, step: u32, count: u32) -> Result<(u32, u32), String> {
        let all = format!("#ID={id} #MIN={min} #MAX={max} #STEP={step} #COUNT={count}");
        under(&all.replace('#', "SLURM_ARRAY_TASK_"), None)
    }

    #[test]
    fn each_systems_first_job_is_shard_one() {
        for variables in [
            "GITLAB_CI=true CI_NODE_INDEX=1 CI_NODE_TOTAL=4",
            "CIRCLECI=true CIRCLE_NODE_INDEX=0 CIRCLE_NODE_TOTAL=4",
            "BUILDKITE=true BUILDKITE_PARALLEL_JOB=0 BUILDKITE_PARALLEL_JOB_COUNT=4",
            "JOB_COMPLETION_INDEX=0",
        ] {
            assert_eq!(under(variables, Some(4)), Ok((1, 4)), "{variables}");
        }
    }

    #[test]
    fn a_job_that_is_not_parallel_has_everything() {
        assert_eq!(under("GITLAB_CI=true CI_NODE_TOTAL=1", None), Ok((1, 1)));
    }

    #[test]
    fn a_slurm_array_may_start_anywhere_and_have_a_step_but_no_gaps() {
        assert_eq!([array(0, 0, 3, 1, 4), array(20, 10, 30, 5, 5)], [Ok((1, 4)), Ok((3, 5))]);
        assert!(array(2, 1, 7, 1, 3).unwrap_err().contains("gaps"));
    }

    #[test]
    fn what_cannot_be_told_is_refused() {
        assert!(under("JOB_COMPLETION_INDEX=2", None).unwrap_err().contains("auto/N"));
        assert!(under("GITHUB_ACTIONS=true", None).unwrap_err().contains("K/N"));
        assert!(
            under("GITLAB_CI=true CI_NODE_INDEX=1 CI_NODE_TOTAL=3", Some(4)).unwrap_err().contains("3 jobs")
        );
        assert!(
            under("GITLAB_CI=true CI_NODE_INDEX=x CI_NODE_TOTAL=3", None).unwrap_err().contains("no number")
        );
    }
}
