//! Takes a project through a random series of edits, and compares each run with a clean build of a twin.

use std::collections::BTreeMap;
use std::env;
use std::time::SystemTime;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::edit::{Edit, State};
use crate::support::{Run, Sandbox, shapes};
use crate::tree::{self, Tree};

/// The flag under which the project does not compile.
pub const COMPILE_ERROR: &str = "compile error";

#[derive(Default)]
pub struct Outcome {
    pub code: Option<i32>,
    pub is_built: bool,
    pub tests: usize,
    /// Sorted. Each starts with the name of the number that it sees.
    pub failing: Vec<String>,
    pub classes: Vec<(String, blake3::Hash)>,
}

pub trait Tool {
    /// For greentest.
    const ARGUMENTS: &str;

    /// Each kind of edit once, in groups that keep their order.
    fn edits(random: &mut ChaCha8Rng) -> Vec<Vec<Edit>>;
    fn tree(&self, state: &State) -> Tree;
    /// greentest's copy of the project, and its twin.
    fn projects(&self) -> [&Sandbox; 2];
    /// How a run of greentest that built the project has ended.
    fn outcome(&self, run: &Run) -> Outcome;
    /// Runs the plain command in the twin, with nothing left of an earlier build.
    fn clean_build(&self, tree: &Tree) -> Outcome;
}

pub struct Series<T> {
    tool: T,
    random: ChaCha8Rng,
    state: State,
    /// The states between groups of edits, all of which compile.
    earlier: Vec<State>,
    /// What each of the two projects holds now.
    written: [Tree; 2],
    /// A clean build of the same files ends the same way, so none is taken twice.
    clean: BTreeMap<Tree, Outcome>,
    steps: usize,
    wrong: Vec<String>,
    skipped: usize,
    /// How often every kind of edit has been taken.
    pub rounds: usize,
    pub narrow_builds: usize,
}

impl<T: Tool> Series<T> {
    /// Goes on after a wrong step, so that one long series shows them all.
    pub fn take(tool: T) -> Self {
        let number = |name| env::var(name).ok().map(|text| text.parse::<usize>().unwrap());
        let (seed, limit) = (number("SEED").unwrap_or(1), number("STEPS"));
        let random = ChaCha8Rng::seed_from_u64(seed as u64);
        let mut series = Self {
            tool,
            random,
            state: State::default(),
            earlier: Vec::default(),
            written: [Tree::default(), Tree::default()],
            clean: BTreeMap::default(),
            steps: 0,
            wrong: Vec::default(),
            skipped: 0,
            rounds: 0,
            narrow_builds: 0,
        };
        series.step(None).builds("cold");
        while series.round(limit).is_some() && limit.is_some() {}

        let Self { steps, wrong, skipped, rounds, .. } = &series;
        println!("{steps} steps with seed {seed}: {} wrong, {skipped} units skipped", wrong.len());
        assert!(wrong.is_empty(), "greentest and a clean build differ:\n{}", wrong.join("\n"));
        // A series that was cut short may have had only edits that affect every unit.
        assert!(skipped >= steps || *rounds == 0, "only {skipped} units were skipped");
        series
    }

    /// `None` once the limit is reached.
    fn round(&mut self, limit: Option<usize>) -> Option<()> {
        let mut groups = T::edits(&mut self.random);
        groups.shuffle(&mut self.random);
        let step = |series: &mut Self, edit| {
            (Some(series.steps) != limit).then(|| {
                series.steps += 1;
                series.step(Some(edit));
            })
        };
        for group in groups {
            self.earlier.push(self.state.clone());
            for edit in group {
                step(self, edit)?;
                // A failing test forces a build, which would hide a change that greentest had missed.
                if !self.state.all_pass() && self.random.random_bool(0.85) {
                    step(self, Edit::Undo)?;
                }
            }
        }
        self.rounds += 1;
        Some(())
    }

    /// With no edit, it writes the project for the first time.
    fn step(&mut self, edit: Option<Edit>) -> Run {
        let tree = self.edit(edit);
        let [ours, twin] = self.tool.projects();
        let run = tree.run(ours.greentest(&format!("run --json {}", T::ARGUMENTS)));
        shapes::check("run", &run.json);
        let found = if run.json["verdict"] == "build-failed" {
            Outcome { code: run.code, ..Outcome::default() }
        } else {
            self.tool.outcome(&run)
        };
        let expected = self.clean.entry(tree).or_insert_with_key(|tree| {
            tree.write(&self.written[1], twin, None);
            self.written[1] = tree.clone();
            self.tool.clean_build(tree)
        });

        let (skipped, build) = (run.with("unaffected").len(), run.json["build"].as_str().unwrap_or("plain"));
        let step = format!("step {}: {}", self.steps, edit.map_or("first run".into(), |it| it.to_string()));
        println!("{step} (build {build}, {} failed, {skipped} skipped)", found.failing.len());
        expected.check_against(&self.state, edit);
        if let Some(difference) = found.difference(expected) {
            println!("  WRONG: {difference}");
            self.wrong.push(format!("{step}: {difference}"));
        }
        self.skipped += skipped;
        self.narrow_builds += usize::from(build == "narrow");
        run
    }

    /// Makes an edit in greentest's copy.
    fn edit(&mut self, edit: Option<Edit>) -> Tree {
        if let Some(edit) = edit {
            // Only a test that should now fail can show a wrong skip, and most series have just one round.
            let chance = if self.rounds == 0 { 1.0 } else { 0.65 };
            edit.apply(&mut self.state, &self.earlier, chance, &mut self.random);
        }
        let (tree, [ours, _]) = (self.tool.tree(&self.state), self.tool.projects());
        tree.write(&self.written[0], ours, edit);
        let some = tree.files.keys().filter(|_| self.random.random_bool(0.5));
        match edit {
            Some(Edit::Touch) => some.for_each(|path| tree::set_time(ours, path, SystemTime::now())),
            Some(Edit::SetBack) => some
                .filter(|path| !tree.timed.contains(*path))
                .for_each(|path| tree::set_time(ours, path, tree::long_ago())),
            Some(Edit::Beside(_, _, program)) => program(ours, &self.state),
            _ => {}
        }
        self.written[0] = tree.clone();
        tree
    }
}

impl Outcome {
    /// An edit that no test sees would agree with any greentest, so a clean build must end as the state says.
    fn check_against(&self, state: &State, edit: Option<Edit>) {
        assert_eq!(self.is_built, !state.has(COMPILE_ERROR), "whether the twin compiles");
        assert!(self.failing.is_empty() || !state.all_pass(), "{:?} fail in the twin", self.failing);
        if let Some(name) = edit.and_then(Edit::name) {
            let fails = self.failing.iter().any(|test| test.starts_with(name));
            assert!(fails || !state.fails(name), "no test fails for {name} in the twin");
        }
    }

    fn difference(&self, clean: &Self) -> Option<String> {
        let [ours, theirs] = [self, clean].map(|Self { code, is_built, tests, failing, .. }| {
            let tests = if *is_built { format!("{failing:?} of {tests} failing") } else { "no build".into() };
            format!("exit code {code:?} and {tests}")
        });
        if ours != theirs {
            return Some(format!("greentest has {ours}; a clean build has {theirs}"));
        }
        let all = self.classes.iter().chain(&clean.classes);
        let mut odd = all.filter(|class| self.classes.contains(class) != clean.classes.contains(class));
        odd.next().map(|(file, _)| format!("{file} is not as a clean build leaves it"))
    }
}
