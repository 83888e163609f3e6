//! Each test's chance of being flaky, the reasons, and whether they are enough to run it again. Pure.

use std::collections::HashMap;

use serde::Serialize;

use super::lexer::Language;
use super::membership::{self, Names};
use super::reach::Found;
use super::scan::Scan;
use crate::domain::history::{History, UnitRecord};
use crate::domain::unit::UnitId;
use crate::flaky::model::flakiness::{Kin, Test};
use crate::flaky::model::signs::{Sign, Signs};

/// From this chance on, the flips around a test make a suspect of it without a strong sign of its own.
const LIKELY: f64 = 0.2;
const SLOW_SECONDS: f64 = 1.0;
const FLIPPED: &str = "has failed and then passed with the same inputs";

#[derive(Debug, Serialize)]
pub struct Suspicion {
    pub id: String,
    pub score: f64,
    /// Whether a failure of it is run again.
    pub suspect: bool,
    pub reasons: Vec<String>,
    /// Whether the score is from the model that labelled tests have checked, and not from rules.
    pub validated: bool,
    #[serde(skip)]
    signs: Signs,
}

pub struct Suspicions {
    pub tests: Vec<Suspicion>,
    names: Vec<Names>,
    members: HashMap<UnitId, Vec<usize>>,
}

impl Suspicions {
    /// `seconds_of` gives how long a unit usually takes, if that is known.
    pub fn new(scan: &Scan, history: &History, seconds_of: impl Fn(&UnitId) -> Option<f64>) -> Self {
        let names: Vec<Names> = scan.tests.iter().map(Names::from).collect();
        let members = membership::by_unit(&scan.tests, history);
        let mut classes = HashMap::new();
        let mut tests: Vec<Test> = Vec::new();
        for found in &scan.tests {
            let count = classes.len();
            let class = *classes.entry((&found.file, found.top_level())).or_insert(count);
            let (text, signs) = (found.text.clone(), found.signs);
            tests.push(Test { class, text, signs, seconds: None, has_flipped: false });
        }
        for (unit, places) in &members {
            let seconds = seconds_of(unit);
            for &place in places {
                let known = &mut tests[place].seconds;
                *known = known.iter().copied().chain(seconds).reduce(f64::max);
            }
            let flips = history.units[unit].failure_history.flips.iter();
            for place in flips.flat_map(|case| membership::of_case(case, places, &names)) {
                tests[place].has_flipped = true;
            }
        }
        let kin = Kin::of(&tests);
        let chances = scan.mix.chances(&tests, &kin);
        let weigh = |place: usize| {
            let twin = kin[place].twin.map(|twin| &scan.tests[twin]);
            Suspicion::new(&scan.tests[place], &tests[place], kin[place], twin, chances[place])
        };
        Self { tests: (0..tests.len()).map(weigh).collect(), names, members }
    }

    fn of(&self, unit: &UnitId) -> impl Iterator<Item = &Suspicion> {
        self.members.get(unit).into_iter().flatten().map(|&place| &self.tests[place])
    }

    /// Why a case may be flaky, if it may. One that is no test, as when set-up fails, is as suspect as all of them.
    pub fn against(&self, unit: &UnitId, record: &UnitRecord, case: &str) -> Option<String> {
        if record.failure_history.flips.contains(case) {
            return Some(FLIPPED.to_owned());
        }
        let all = self.members.get(unit)?;
        let named = membership::of_case(case, all, &self.names);
        let tests = || if named.is_empty() { all } else { &named }.iter().map(|&place| &self.tests[place]);
        let least = tests().min_by_key(|test| test.reasons.len())?;
        tests().all(|test| test.suspect).then(|| least.reasons.join(", "))
    }

    /// The score of a unit's most suspect test, if it has a suspect.
    pub fn worst(&self, unit: &UnitId, record: &UnitRecord) -> Option<f64> {
        let scores = self.of(unit).filter(|test| test.suspect).map(|test| test.score);
        scores.chain(record.failure_history.flips.first().map(|_| 1.0)).reduce(f64::max)
    }

    pub fn changes_global_state(&self, unit: &UnitId) -> bool {
        self.of(unit).any(|test| test.signs.has(Sign::GlobalState))
    }
}

impl Suspicion {
    fn new(found: &Found, test: &Test, kin: Kin, twin: Option<&Found>, chance: f64) -> Self {
        let validated = found.language != Language::Rust;
        let score = match () {
            () if test.has_flipped => 1.0,
            () if validated => chance,
            () => by_rule(test.signs, kin),
        };
        let is_slow = test.seconds.is_some_and(|seconds| seconds >= SLOW_SECONDS);
        let has_kin = kin.classmates > 0.0 || twin.is_some();
        // Company alone is not enough: a quick test that does nothing doubtful is never run again.
        let is_implicated = has_kin && score >= LIKELY && (test.signs.count() > 0 || is_slow);
        let history = [
            (kin.classmates > 0.0).then(|| "has a flaky classmate".to_owned()),
            twin.filter(|_| !test.has_flipped).map(|twin| format!("resembles the flaky {}", twin.id())),
            is_slow.then(|| "is in a slow class".to_owned()),
        ];
        let own = test.has_flipped.then_some(FLIPPED).into_iter().chain(test.signs.iter().map(Sign::reason));
        Self {
            id: found.id(),
            score,
            suspect: test.has_flipped || test.signs.strong().count() > 0 || is_implicated,
            reasons: own.map(str::to_owned).chain(history.into_iter().flatten()).collect(),
            validated,
            signs: test.signs,
        }
    }
}

/// Takes each piece of evidence as a chance of its own. The numbers are a judgement, and no measurement.
fn by_rule(signs: Signs, kin: Kin) -> f64 {
    let strong = f64::from(signs.strong().count());
    let weak = f64::from(signs.count()) - strong;
    let company = kin.classmates.max(kin.vote).sqrt();
    1.0 - 0.99 * 0.9_f64.powf(strong) * 0.98_f64.powf(weak) * (1.0 - 0.5 * company)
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

    /// Why each case of a unit is a suspect, after these have flipped.
    fn verdicts(unit: &str, flips: &[&str], cases: &[&str]) -> Vec<String> {
        let (id, mut record) = (UnitId::new(unit), UnitRecord::new(ModuleId::new("m")));
        record.path = unit.contains(':').then(|| "src/lib.rs".into());
        record.failure_history.flips = flips.iter().map(ToString::to_string).collect();
        let history = History { units: [(id.clone(), record.clone())].into(), ..History::default() };
        let scan = Scan::of_texts(&[("CartTest.java", CART), ("src/lib.rs", LIB)]);
        let suspicions = Suspicions::new(&scan, &history, |_| None);
        cases.iter().map(|case| suspicions.against(&id, &record, case).unwrap_or_default()).collect()
    }

    #[test]
    fn a_case_is_judged_by_its_own_method() {
        let cases = ["add", "addLater(int)[2] [2] 7", "Empty add", "saves", ""];
        assert_eq!(verdicts("core/a.CartTest@slow", &[], &cases), ["", "sleeps", "opens a socket", "", ""]);
    }

    #[test]
    fn a_flip_implicates_the_like_but_never_a_plain_test() {
        let [add, saves, loads] =
            verdicts("core/a.CartTest", &["saves"], &["add", "saves", "loads"]).try_into().unwrap();
        assert_eq!((add.as_str(), saves.as_str()), ("", FLIPPED));
        assert_eq!(loads, "uses files, has a flaky classmate, resembles the flaky a.CartTest#saves");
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
