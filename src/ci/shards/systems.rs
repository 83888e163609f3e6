//! Finds this job's index and the number of parallel jobs, from the CI system's environment variables.

/// Looks up an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The names of the environment variables in which a CI system numbers its parallel jobs.
struct CiSystem {
    /// A variable that is set in every job of this system, and so identifies the system.
    marker: &'static str,
    index: &'static str,
    count: &'static str,
    /// The index of the first job: 0 or 1.
    first_index: u32,
}

const SYSTEMS: [CiSystem; 3] = [
    CiSystem { marker: "GITLAB_CI", index: "CI_NODE_INDEX", count: "CI_NODE_TOTAL", first_index: 1 },
    CiSystem { marker: "CIRCLECI", index: "CIRCLE_NODE_INDEX", count: "CIRCLE_NODE_TOTAL", first_index: 0 },
    CiSystem {
        marker: "BUILDKITE",
        index: "BUILDKITE_PARALLEL_JOB",
        count: "BUILDKITE_PARALLEL_JOB_COUNT",
        first_index: 0,
    },
];

/// This job's index, from 1, and the number of jobs. `stated_count` is the N of `auto/N`.
pub fn job_index(variables: Environment<'_>, stated_count: Option<u32>) -> Result<(u32, u32), String> {
    let number = |name: &str| {
        let value = variables(name).ok_or_else(|| format!("{name} is not set"))?;
        value.trim().parse::<u32>().map_err(|_| format!("{name} is `{value}`, which is no number"))
    };
    let is_set = |name: &str| variables(name).is_some();
    // The marker is needed because other tools set CI_NODE_INDEX too, and count it from 0.
    let system = SYSTEMS.iter().find(|it| is_set(it.marker) && is_set(it.index));
    let (index, count) = if let Some(CiSystem { index, count, first_index, .. }) = system {
        (number(index)?.saturating_add(1 - first_index), number(count)?)
    } else if is_set("SLURM_ARRAY_TASK_ID") {
        let [id, min, max, step, count] =
            ["ID", "MIN", "MAX", "STEP", "COUNT"].map(|part| number(&format!("SLURM_ARRAY_TASK_{part}")));
        slurm(id?, min?, max?, step.unwrap_or(1).max(1), count?)?
    } else if is_set("JOB_COMPLETION_INDEX") {
        let count =
            stated_count.ok_or("Kubernetes does not tell a job how many there are; write `auto/N`")?;
        (number("JOB_COMPLETION_INDEX")?.saturating_add(1), count)
    } else if SYSTEMS.iter().any(|it| is_set(it.marker)) {
        // A job that is not parallel.
        (1, 1)
    } else {
        return Err(
            "this is no job of GitLab, CircleCI or Buildkite, no Slurm array and no indexed Kubernetes job; \
            write K/N, as GitHub Actions needs"
                .to_owned(),
        );
    };
    match stated_count {
        Some(stated_count) if stated_count != count => {
            Err(format!("the CI system runs {count} jobs, not {stated_count}"))
        }
        _ => Ok((index, count)),
    }
}

/// The index and count for a Slurm array, which may start anywhere and have a step. An array with gaps, such
/// as `1,2,7`, is refused, since a task cannot work out its position.
fn slurm(id: u32, min: u32, max: u32, step: u32, count: u32) -> Result<(u32, u32), String> {
    let position =
        |id: u32| id.checked_sub(min).filter(|past| past % step == 0)?.checked_div(step)?.checked_add(1);
    let position = position(id).filter(|_| position(max) == Some(count));
    position
        .map(|position| (position, count))
        .ok_or_else(|| "the Slurm array has gaps; use a range such as 1-4".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn under(variables: &str, stated_count: Option<u32>) -> Result<(u32, u32), String> {
        let pairs = || variables.split(' ').filter_map(|pair| pair.split_once('='));
        job_index(&|name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()), stated_count)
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
