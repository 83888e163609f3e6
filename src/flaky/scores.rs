//! Scores each test's chance of being flaky, gives the reasons, and decides whether the test is a *suspect*: one
//! that is rerun when it fails. There is no I/O here.

use std::collections::HashMap;

use serde::Serialize;

use super::call_graph::FoundTest;
use super::lexer::Language;
use super::membership::{self, Names};
use super::scan::Scan;
use crate::domain::history::{History, UnitRecord};
use crate::domain::unit::UnitId;
use crate::flaky::model::flakiness::{NearbyFlips, Test};
use crate::flaky::model::risks::{self, Risk, Risks};

/// A test with no strong risk needs at least this score before flips of similar tests can make it a suspect.
const SUSPECT_SCORE: f64 = 0.2;
const SLOW_SECONDS: f64 = 1.0;
const FLIPPED: &str = "has failed and then passed with the same inputs";

#[derive(Debug, Serialize)]
pub struct FlakinessScore {
    pub id: String,
    pub score: f64,
    /// Whether the test is rerun when it fails.
    pub suspect: bool,
    pub reasons: Vec<String>,
    /// True if the score is from the model, which was checked against labelled tests. False if it is from the rules
    /// for Rust.
    pub validated: bool,
    #[serde(skip)]
    risks: Risks,
}

pub struct FlakinessScores {
    pub tests: Vec<FlakinessScore>,
    names: Vec<Names>,
    members: HashMap<UnitId, Vec<usize>>,
}

impl FlakinessScores {
    /// `seconds_of` gives how long a unit usually takes, if that is known.
    pub fn new(scan: &Scan, history: &History, seconds_of: impl Fn(&UnitId) -> Option<f64>) -> Self {
        let names: Vec<Names> = scan.tests.iter().map(Names::from).collect();
        let members = membership::by_unit(&scan.tests, history);
        let mut classes = HashMap::new();
        let mut tests: Vec<Test> = Vec::new();
        for found in &scan.tests {
            let count = classes.len();
            let class = *classes.entry((&found.file, found.top_level())).or_insert(count);
            let (text, risks) = (found.text.clone(), found.risks);
            tests.push(Test { class, text, risks, seconds: None, has_flipped: false });
        }
        for (unit, indices) in &members {
            let seconds = seconds_of(unit);
            for &index in indices {
                let known = &mut tests[index].seconds;
                *known = known.iter().copied().chain(seconds).reduce(f64::max);
            }
            let flips = history.units[unit].failure_history.flips.iter();
            for index in flips.flat_map(|case| membership::of_case(case, indices, &names)) {
                tests[index].has_flipped = true;
            }
        }
        let nearby = NearbyFlips::of(&tests);
        let chances = scan.coefficients.chances(&tests, &nearby);
        let score_test = |index: usize| {
            let nearest_flaky = nearby[index].nearest_flaky.map(|nearest_flaky| &scan.tests[nearest_flaky]);
            FlakinessScore::new(
                &scan.tests[index],
                &tests[index],
                nearby[index],
                nearest_flaky,
                chances[index],
            )
        };
        let mut tests: Vec<FlakinessScore> = (0..tests.len()).map(score_test).collect();
        let mut unproven: Vec<&mut FlakinessScore> =
            tests.iter_mut().filter(|it| it.suspect && it.score < 1.0).collect();
        unproven.sort_by(|a, b| b.score.total_cmp(&a.score));
        unproven
            .into_iter()
            .skip(risks::max_suspects(scan.tests.len()))
            .for_each(|test| test.suspect = false);
        Self { tests, names, members }
    }

    fn of(&self, unit: &UnitId) -> impl Iterator<Item = &FlakinessScore> {
        self.members.get(unit).into_iter().flatten().map(|&index| &self.tests[index])
    }

    /// Why a failed case may be flaky, or `None` if it is not a suspect. A case that matches no test, as when
    /// set-up fails, is a suspect only if all the unit's tests are.
    pub fn flaky_reason(&self, unit: &UnitId, record: &UnitRecord, case: &str) -> Option<String> {
        if record.failure_history.flips.contains(case) {
            return Some(FLIPPED.to_owned());
        }
        let all = self.members.get(unit)?;
        let named = membership::of_case(case, all, &self.names);
        let tests = || if named.is_empty() { all } else { &named }.iter().map(|&index| &self.tests[index]);
        let with_fewest_reasons = tests().min_by_key(|test| test.reasons.len())?;
        tests().all(|test| test.suspect).then(|| with_fewest_reasons.reasons.join(", "))
    }

    /// The highest score among a unit's suspects, or 1 if the unit has flipped. `None` if neither applies.
    pub fn highest_score(&self, unit: &UnitId, record: &UnitRecord) -> Option<f64> {
        let scores = self.of(unit).filter(|test| test.suspect).map(|test| test.score);
        scores.chain(record.failure_history.flips.first().map(|_| 1.0)).reduce(f64::max)
    }

    pub fn changes_global_state(&self, unit: &UnitId) -> bool {
        self.of(unit).any(|test| test.risks.has(Risk::GlobalState))
    }
}

impl FlakinessScore {
    fn new(
        found: &FoundTest,
        test: &Test,
        nearby: NearbyFlips,
        nearest_flaky: Option<&FoundTest>,
        chance: f64,
    ) -> Self {
        let validated = found.language != Language::Rust;
        let score = match () {
            () if test.has_flipped => 1.0,
            () if validated => chance,
            () => rule_based_score(test.risks, nearby),
        };
        let is_slow = test.seconds.is_some_and(|seconds| seconds >= SLOW_SECONDS);
        let has_nearby_flips = nearby.classmates > 0.0 || nearest_flaky.is_some();
        // Nearby flips are not enough: to become a suspect through them, a test must also have a risk or be in a
        // slow class.
        let is_implicated = has_nearby_flips && score >= SUSPECT_SCORE && (test.risks.count() > 0 || is_slow);
        let history = [
            (nearby.classmates > 0.0).then(|| "has a flaky classmate".to_owned()),
            nearest_flaky
                .filter(|_| !test.has_flipped)
                .map(|nearest_flaky| format!("resembles the flaky {}", nearest_flaky.id())),
            is_slow.then(|| "is in a slow class".to_owned()),
        ];
        let own_reasons =
            test.has_flipped.then_some(FLIPPED).into_iter().chain(test.risks.iter().map(Risk::reason));
        Self {
            id: found.id(),
            score,
            suspect: test.has_flipped || test.risks.strong().count() > 0 || is_implicated,
            reasons: own_reasons.map(str::to_owned).chain(history.into_iter().flatten()).collect(),
            validated,
            risks: test.risks,
        }
    }
}

/// The score of a Rust test. Each piece of evidence counts as an independent chance of flaking. The numbers are
/// chosen by judgement, not measured.
fn rule_based_score(risks: Risks, nearby: NearbyFlips) -> f64 {
    let strong = f64::from(risks.strong().count());
    let weak = f64::from(risks.count()) - strong;
    let nearby_share = nearby.classmates.max(nearby.vote).sqrt();
    1.0 - 0.99 * 0.9_f64.powf(strong) * 0.98_f64.powf(weak) * (1.0 - 0.5 * nearby_share)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::unit::ModuleId;

    const CART: &str = "package a; class CartTest {
        @Test void add() { assertEquals(2, 1 + 1); }
        @Test void addLater() { Thread.sleep(5); }
        @Test void saves() { Files.write(path, bytes); }
        @Test void loads() { Files.write(path, bytes); }
        @Nested class Empty { @Test void add() { new Socket(); } } }";
    const LIB: &str = "#[test] fn top() {}
        mod tests { #[test] fn top() { sleep(D); } #[rstest] fn table() { Instant::now(); } }";

    /// For each of `cases`, why it is a suspect, given that `flips` have flipped.
    fn verdicts(unit: &str, flips: &[&str], cases: &[&str]) -> Vec<String> {
        let (id, mut record) = (UnitId::new(unit), UnitRecord::new(ModuleId::new("m")));
        record.path = unit.contains(':').then(|| "src/lib.rs".into());
        record.failure_history.flips = flips.iter().map(ToString::to_string).collect();
        let history = History { units: [(id.clone(), record.clone())].into(), ..History::default() };
        let scan = Scan::of_texts(&[("CartTest.java", CART), ("src/lib.rs", LIB)]);
        let flakiness_scores = FlakinessScores::new(&scan, &history, |_| None);
        cases
            .iter()
            .map(|case| flakiness_scores.flaky_reason(&id, &record, case).unwrap_or_default())
            .collect()
    }

    #[test]
    fn a_case_is_judged_by_its_own_method() {
        let cases = ["add", "addLater(int)[2] [2] 7", "Empty add", "saves", ""];
        assert_eq!(verdicts("core/a.CartTest@slow", &[], &cases), ["", "sleeps", "opens a socket", "", ""]);
    }

    #[test]
    fn a_flip_makes_suspects_of_similar_tests_unless_they_have_no_risk() {
        let [add, saves, loads] =
            verdicts("core/a.CartTest", &["saves"], &["add", "saves", "loads"]).try_into().unwrap();
        assert_eq!((add.as_str(), saves.as_str()), ("", FLIPPED));
        assert_eq!(loads, "uses files, has a flaky classmate, resembles the flaky a.CartTest#saves");
    }

    #[test]
    fn only_the_likeliest_tenth_of_a_suite_are_suspects() {
        let test = |number: u32| {
            let more = if number.is_multiple_of(10) { "thread::spawn(f);" } else { "" };
            format!("#[test] fn t{number}() {{ Instant::now(); {more} }}")
        };
        let source: Vec<String> = (0..80).map(test).collect();
        let scan = Scan::of_texts(&[("src/lib.rs", &source.concat())]);
        let tests = FlakinessScores::new(&scan, &History::default(), |_| None).tests;
        assert!(tests.iter().all(|test| test.suspect == test.id.ends_with('0')));
    }

    #[test]
    fn a_rust_unit_has_the_tests_of_its_own_module() {
        assert_eq!(verdicts("p/lib:p", &[], &["top"]), [""]);
        assert_eq!(verdicts("p/lib:p/tests", &[], &["tests::top"]), ["sleeps"]);
        assert_eq!(verdicts("p/lib:p/tests::table", &[], &["tests::table::case_1"]), ["reads the clock"]);
        assert_eq!(verdicts("p/doc:tests", &[], &["src/lib.rs - top (line 1)"]), [""]);
    }

    #[test]
    fn a_unit_with_no_source_is_a_suspect_once_it_has_flipped() {
        assert_eq!(verdicts("check.sh", &[], &[""]), [""]);
        assert_eq!(verdicts("check.sh", &[""], &[""]), [FLIPPED]);
    }
}
