//! Works out which [`Shard`] a job is, from the settings, the CI system and a shared plan.

mod balance;
mod systems;

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;

use crate::domain::document::Document;
use crate::domain::exit::{UsageError, bail_usage};
use crate::domain::shard::Shard;

const MAX_SHARDS: u32 = 10_000;

/// The value of `--shard`: `none`, `K/N`, `auto` or `auto/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShardArg {
    None,
    Given { index: u32, count: u32 },
    Auto { count: Option<u32> },
}

impl FromStr for ShardArg {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse().ok().filter(|number| (1..=MAX_SHARDS).contains(number));
        let shard_arg = match (text.trim(), text.trim().split_once('/')) {
            ("none", _) => Some(Self::None),
            ("auto", _) => Some(Self::Auto { count: None }),
            (_, Some(("auto", count))) => number(count).map(|count| Self::Auto { count: Some(count) }),
            (_, Some((index, count))) => {
                let numbers = number(index).zip(number(count)).filter(|(index, count)| index <= count);
                numbers.map(|(index, count)| Self::Given { index, count })
            }
            _ => None,
        };
        shard_arg.ok_or_else(|| {
            format!("write K/N, where K counts from 1 to N and N is at most {MAX_SHARDS}; or `auto`")
        })
    }
}

/// This job's shard, or `None` if the suite is not split. With a `plan`, units are balanced by their costs.
pub fn resolve(shard_arg: ShardArg, plan: Option<&Path>) -> Result<Option<Shard>> {
    let (index, count) = match shard_arg {
        ShardArg::None => return Ok(None),
        ShardArg::Given { index, count } => (index, count),
        ShardArg::Auto { count } => {
            let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
            systems::job_index(&variable, count)
                .map_err(|error| UsageError(format!("--shard auto: {error}")))?
        }
    };
    if !(1..=count).contains(&index) || count > MAX_SHARDS {
        bail_usage!("--shard auto: the CI system calls this job {index} of {count}; give K/N yourself");
    }
    // An unreadable plan is an error. If this job assigned units by hash instead, as it does with no plan, it
    // would disagree with any job that could read the plan.
    let planned = match plan {
        Some(plan) => balance::assign(&Document::read(plan)?.tests, count),
        None => BTreeMap::new(),
    };
    Ok(Some(Shard { index, count, planned }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_count_from_one() {
        assert_eq!(" 2 / 4".parse(), Ok(ShardArg::Given { index: 2, count: 4 }));
        assert_eq!("auto/8".parse(), Ok(ShardArg::Auto { count: Some(8) }));
        for text in ["0/4", "5/4", "1/0", "1", "/", "-1/4", "1/4/4", "auto/0", "1/99999"] {
            assert!(text.parse::<ShardArg>().is_err(), "{text}");
        }
    }
}
