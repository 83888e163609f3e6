//! Chooses the method to improve, and the units that test its variants.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::TestSelection;
use super::method_source::MethodSource;
use super::variant_runner::TestUnit;
use crate::domain::exit::bail_usage;
use crate::domain::input::InputKind;
use crate::domain::method::Method;
use crate::improve::sampling::{Ranking, Sampling};
use crate::jvm::class_file::ClassFacts;
use crate::jvm::graph;
use crate::jvm::lab::{Compiler, Lab};

pub struct Target {
    pub method: Method,
    /// Relative to the project's root.
    pub file: PathBuf,
    pub(super) method_source: MethodSource,
    pub(super) compiler: Compiler,
}

impl Target {
    /// Chooses the method that uses the most energy itself, among those with statements in a Java source
    /// under `root`. With `wanted`, only methods of that name are considered, including any that a test
    /// reaches but that no stack sample caught.
    pub fn choose(
        sampling: &Sampling,
        ranking: &Ranking,
        wanted: Option<&str>,
        lab: &Lab,
        root: &Path,
    ) -> Result<Self> {
        let reached_methods: BTreeSet<&Method> =
            sampling.units_by_method.keys().filter(|_| wanted.is_some()).collect();
        let all =
            ranking.methods.iter().chain(reached_methods).filter(|method| !method.name().starts_with('<'));
        let candidates: Vec<&Method> =
            all.filter(|method| wanted.is_none_or(|wanted| method.matches_name(wanted))).collect();
        if let Some((first, other)) =
            candidates.first().zip(candidates.iter().find(|it| it.class() != candidates[0].class()))
            && wanted.is_some()
        {
            bail_usage!("--method could mean {first} or {other}; give the package too");
        }
        let mut single_statement = None;
        for &method in &candidates {
            match Self::open(sampling, method, lab, root)? {
                Some(target) if target.has_room_for_edits() => return Ok(target),
                target => single_statement = single_statement.or(target),
            }
        }
        if let Some(target) = single_statement {
            return Ok(target);
        }
        match (wanted, candidates.is_empty()) {
            (Some(wanted), true) => bail_usage!(
                "no test reaches a method `{wanted}`; write it as pkg.Class#name, as `greentest hotspots` lists them"
            ),
            (Some(wanted), false) => {
                bail_usage!("`{wanted}` has no statements in a Java source of the project's main code")
            }
            (None, _) => bail!("no sample fell in the project's Java sources; name a method with --method"),
        }
    }

    /// False for a method of one statement that no rewrite applies to, such as one that returns a library's result.
    pub(super) fn has_room_for_edits(&self) -> bool {
        self.method_source.statements.len() > 1 || !self.method_source.rewrites.is_empty()
    }

    /// Finds and outlines the method's source. `None` if it has no statements in a Java source under `root`.
    pub(super) fn open(sampling: &Sampling, method: &Method, lab: &Lab, root: &Path) -> Result<Option<Self>> {
        let facts = sampling
            .owning_module(method.class())
            .and_then(|it| ClassFacts::read(&it.classes.file(method.class())?));
        let Some(facts) = facts.filter(|_| !method.name().starts_with('<')) else { return Ok(None) };
        let relative = Path::new(method.top_level_class()).with_extension("java");
        let relative =
            facts.source_file.map_or_else(|| relative.clone(), |name| relative.with_file_name(name));
        let jvms = sampling.modules.iter().filter_map(|module| module.jvm.as_ref());
        let mut files = jvms.flat_map(|jvm| jvm.source_roots.iter().map(move |folder| (jvm, folder)));
        // A symbolic link may lead out of the copy. Such a file is skipped, since it must never be written.
        let found = files.find_map(|(jvm, folder)| {
            let file = folder.join(&relative).canonicalize().ok()?;
            Some((jvm, file.strip_prefix(root).ok()?.to_owned()))
        });
        let Some((jvm, file)) = found.filter(|it| it.1.extension().is_some_and(|it| it == "java")) else {
            return Ok(None);
        };
        let source = fs::read(root.join(&file)).with_context(|| format!("cannot read {}", file.display()))?;
        let compiler = Compiler::new(lab, jvm, &root.join(&file));
        let method_source =
            compiler.outline(&source, &method.0)?.map(|outline| MethodSource::new(source, outline));
        let method_source = method_source.filter(|method_source| !method_source.statements.is_empty());
        Ok(method_source.map(|method_source| Self { method: method.clone(), file, method_source, compiler }))
    }

    /// The units that passed, and that either reach the method or are chosen by `select` to test its
    /// variants.
    pub(super) fn test_units(
        &self,
        sampling: &Sampling,
        select: TestSelection,
        random: &mut ChaCha8Rng,
    ) -> Vec<TestUnit> {
        let mut test_units = Vec::new();
        for (module_index, sampled) in sampling.modules.iter().enumerate() {
            let classes = &sampled.classes;
            let providers = graph::providers(classes);
            for unit in sampled.module.units.iter().filter(|unit| sampling.passed.contains(&unit.id)) {
                let class = sampled.class_of(&unit.id);
                let reaches_method =
                    sampling.units_by_method.get(&self.method).is_some_and(|units| units.contains(&unit.id));
                let is_chosen = match select {
                    TestSelection::Affected => reaches_method,
                    TestSelection::Static => graph::inputs(classes, class, &providers)
                        .contains(&InputKind::Code.of(self.method.class())),
                    TestSelection::Random | TestSelection::All => true,
                };
                test_units.push(TestUnit::new(
                    unit.id.clone(),
                    class,
                    module_index,
                    reaches_method,
                    is_chosen,
                ));
            }
        }
        if select == TestSelection::Random && !test_units.is_empty() {
            test_units.shuffle(random);
            let size = random.random_range(1..=test_units.len());
            test_units[size..].iter_mut().for_each(|test_unit| test_unit.is_chosen = false);
        }
        test_units.retain(|test_unit| test_unit.reaches_method || test_unit.is_chosen);
        test_units
    }
}
