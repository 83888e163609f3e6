//! Shares each unit's energy among the stacks that were sampled while it ran.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use meters::{Joules, Usage};

use super::Sampling;
use crate::domain::hotspot::{Hotspot, Hotspots, Mock};
use crate::domain::method::Method;
use crate::domain::unit::UnitId;
use crate::jvm::lab::{Lab, PERIOD};
use crate::platform::gauge::Gauge;

/// The sampler misses some of its turns. Beyond this many for one sample, the unit was not running Java.
const LONGEST_STANDING: u32 = 4;

/// A candidate for mocking has so many units passing through, for this share of the tests' energy.
const PASSERS_BY: usize = 3;
const WORTH_MOCKING: f64 = 0.02;

pub struct Ranking {
    pub hotspots: Hotspots,
    /// In the same order.
    pub methods: Vec<Method>,
}

#[derive(Default)]
struct Account {
    own: Joules,
    samples: usize,
    /// In and under it.
    by_unit: BTreeMap<UnitId, Joules>,
    /// The part of that in which it was called from another class, where a mock could stand in.
    entered: BTreeMap<UnitId, Joules>,
}

impl Sampling {
    pub fn rank(&self, gauge: &Gauge, lab: &Lab) -> Result<Ranking> {
        let stacks = self.stacks(lab)?;
        let rounds: HashMap<&UnitId, usize> = self
            .modules
            .iter()
            .flat_map(|it| it.module.units.iter().map(|unit| (&unit.id, it.rounds)))
            .collect();
        let (mut accounts, mut all) = (HashMap::<Method, Account>::new(), Joules::default());
        for (stint, stacks) in self.stints.iter().zip(&stacks) {
            let Some((joules, usage)) = stint.end.and_then(|_| gauge.usage(stint.span)) else { continue };
            let joules = joules / rounds.get(&stint.unit).map_or(1.0, |&rounds| rounds as f64);
            all += joules;
            for stack in stacks {
                book(&mut accounts, &stint.unit, stack, joules * share(&usage, stacks.len()));
            }
        }
        let mut methods: Vec<(Method, Hotspot)> = accounts
            .into_iter()
            .map(|(method, account)| (method.clone(), self.hotspot(&method, &account, all)))
            .collect();
        methods.sort_by(|a, b| b.1.own_joules.0.total_cmp(&a.1.own_joules.0).then(a.0.cmp(&b.0)));
        let (methods, ranked) = methods.into_iter().unzip();
        let hotspots = Hotspots {
            time: Timestamp::now(),
            meter: gauge.meter.into(),
            rounds: u32::try_from(rounds.into_values().max().unwrap_or_default())?,
            samples: stacks.iter().map(Vec::len).sum(),
            joules: all,
            methods: ranked,
        };
        Ok(Ranking { hotspots, methods })
    }

    /// For each stint, the project's frames of each sample.
    fn stacks(&self, lab: &Lab) -> Result<Vec<Vec<Vec<Method>>>> {
        let mut stacks = vec![Vec::new(); self.stints.len()];
        let Some(jvm) = self.modules.iter().find_map(|it| it.jvm.as_ref()) else { return Ok(stacks) };
        let mut known: HashMap<String, Option<Method>> = HashMap::new();
        lab.each_stack(&jvm.java, |stack| {
            let started = self.stints.partition_point(|stint| stint.start <= stack.time);
            let Some(place) = self.stints[..started].iter().rposition(|stint| stint.end > Some(stack.time))
            else {
                return;
            };
            // The probes' own time goes to no method.
            let is_ours = stack.frames.first().is_some_and(|frame| frame.starts_with("greentest/"));
            let frames = stack.frames.into_iter().filter(|_| !is_ours);
            let own = frames
                .filter_map(|it| known.entry(it.to_owned()).or_insert_with(|| self.declared(it)).clone());
            stacks[place].push(own.collect());
        })?;
        Ok(stacks)
    }

    /// The method of the project's main code that a frame is in. A lambda is in the one that declares it.
    fn declared(&self, frame: &str) -> Option<Method> {
        let method = Method(frame.into());
        let class = self.owner(method.class())?.classes.get(method.class())?;
        let name = match method.name().strip_prefix("lambda$").and_then(|name| name.split('$').next()) {
            None => return Some(method),
            Some("static") => "<clinit>",
            Some("new") => "<init>",
            Some(name) => name,
        };
        let hosts =
            class.methods.iter().map(|body| Method(format!("{}.{}", method.class(), body.name).into()));
        let hosts: Vec<Method> = hosts.filter(|host| host.name() == name).collect();
        // Among overloads, its name does not tell.
        Some(if let [host] = &hosts[..] { host.clone() } else { method })
    }

    fn hotspot(&self, method: &Method, account: &Account, all: Joules) -> Hotspot {
        let mut units: Vec<UnitId> =
            self.reach.get(method).into_iter().flatten().chain(account.by_unit.keys()).cloned().collect();
        let spent = |unit: &UnitId| account.by_unit.get(unit).map_or(0.0, |joules| joules.0);
        units.sort_by(|a, b| spent(b).total_cmp(&spent(a)).then(a.cmp(b)));
        units.dedup();
        let subject = method.top_level_class().rsplit('/').next().unwrap_or_default();
        let is_passing_by =
            |unit: &UnitId| !unit.as_str().rsplit(['.', '/']).next().unwrap_or_default().contains(subject);
        let saved: Vec<Joules> =
            account.entered.iter().filter(|it| is_passing_by(it.0)).map(|it| *it.1).collect();
        let mock = Mock { units: saved.len(), saved_joules: saved.into_iter().sum() };
        let is_worth_it = mock.units >= PASSERS_BY && mock.saved_joules >= all * WORTH_MOCKING;
        Hotspot {
            id: method.to_string(),
            own_joules: account.own,
            total_joules: account.by_unit.values().copied().sum(),
            samples: account.samples,
            units,
            mock: (is_worth_it && method.name() != "<clinit>").then_some(mock),
        }
    }
}

/// One sample's share of a stint's energy. Time asleep goes to no method.
fn share(usage: &Usage, samples: usize) -> f64 {
    let wall = usage.wall.max(Duration::from_millis(1));
    let busy = usage.cpu.div_duration_f64(wall).min(1.0);
    (busy / samples as f64).min((PERIOD * LONGEST_STANDING).div_duration_f64(wall))
}

fn book(accounts: &mut HashMap<Method, Account>, unit: &UnitId, stack: &[Method], joules: Joules) {
    for (depth, method) in stack.iter().enumerate() {
        let account = accounts.entry(method.clone()).or_default();
        if depth == 0 {
            account.own += joules;
            account.samples += 1;
        }
        // A recursive method counts once, at its outermost frame.
        let callers = &stack[depth + 1..];
        if !callers.contains(method) {
            *account.by_unit.entry(unit.clone()).or_default() += joules;
            if callers.first().is_none_or(|caller| caller.top_level_class() != method.top_level_class()) {
                *account.entered.entry(unit.clone()).or_default() += joules;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recursive_method_is_billed_once_and_only_the_top_frame_for_itself() {
        let [inner, outer] = ["a/A.inner()V", "a/A.outer()V"].map(|name| Method(name.into()));
        let (mut accounts, unit) = (HashMap::new(), UnitId::new("u"));
        book(&mut accounts, &unit, &[inner.clone(), outer.clone(), outer.clone()], Joules(2.0));
        let figures = |it: &Account| (it.own, it.by_unit[&unit], it.entered.len());
        assert_eq!(figures(&accounts[&inner]), (Joules(2.0), Joules(2.0), 0));
        assert_eq!(figures(&accounts[&outer]), (Joules(0.0), Joules(2.0), 1));
    }
}
