//! Which method is improved, and which units test its variants.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::Testers;
use super::subject::Subject;
use super::variant_runner::Tester;
use crate::domain::exit::misuse;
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
    pub(super) subject: Subject,
    pub(super) compiler: Compiler,
}

impl Target {
    /// The hottest method that has statements to edit in a Java source under `root`, or the hottest of that name.
    pub fn choose(
        sampling: &Sampling,
        ranking: &Ranking,
        wanted: Option<&str>,
        lab: &Lab,
        root: &Path,
    ) -> Result<Self> {
        let cold: BTreeSet<&Method> = sampling.reach.keys().filter(|_| wanted.is_some()).collect();
        let all = ranking.methods.iter().chain(cold).filter(|method| !method.name().starts_with('<'));
        let named: Vec<&Method> =
            all.filter(|method| wanted.is_none_or(|wanted| method.is_called(wanted))).collect();
        if let Some((first, other)) =
            named.first().zip(named.iter().find(|it| it.class() != named[0].class()))
            && wanted.is_some()
        {
            misuse!("--method could mean {first} or {other}; give the package too");
        }
        // A lone statement, such as a call that returns a library's result, leaves edits nothing to work with.
        let mut lone = None;
        for &method in &named {
            match Self::open(sampling, method, lab, root)? {
                Some(target) if target.subject.statements.len() > 1 => return Ok(target),
                target => lone = lone.or(target),
            }
        }
        if let Some(target) = lone {
            return Ok(target);
        }
        match (wanted, named.is_empty()) {
            (Some(wanted), true) => misuse!(
                "no test reaches a method `{wanted}`; write it as pkg.Class#name, as `greentest hotspots` lists them"
            ),
            (Some(wanted), false) => {
                misuse!("`{wanted}` has no statements in a Java source of the project's main code")
            }
            (None, _) => bail!("no sample fell in the project's Java sources; name a method with --method"),
        }
    }

    fn open(sampling: &Sampling, method: &Method, lab: &Lab, root: &Path) -> Result<Option<Self>> {
        let facts =
            sampling.owner(method.class()).and_then(|it| ClassFacts::read(&it.classes.file(method.class())?));
        let Some(facts) = facts else { return Ok(None) };
        let within = Path::new(method.top_level_class()).with_extension("java");
        let within = facts.source_file.map_or_else(|| within.clone(), |name| within.with_file_name(name));
        let jvms = sampling.modules.iter().filter_map(|module| module.jvm.as_ref());
        let mut files = jvms.flat_map(|jvm| jvm.source_roots.iter().map(move |folder| (jvm, folder)));
        // A link may lead out of the copy, and nothing there is to be written.
        let found = files.find_map(|(jvm, folder)| {
            let file = folder.join(&within).canonicalize().ok()?;
            Some((jvm, file.strip_prefix(root).ok()?.to_owned()))
        });
        let Some((jvm, file)) = found.filter(|it| it.1.extension().is_some_and(|it| it == "java")) else {
            return Ok(None);
        };
        let source = fs::read(root.join(&file)).with_context(|| format!("cannot read {}", file.display()))?;
        let mut compiler = Compiler::start(lab, jvm, &root.join(&file))?;
        let subject = compiler.outline(&source, &method.0)?.map(|outline| Subject::new(source, outline));
        let subject = subject.filter(|subject| !subject.statements.is_empty());
        Ok(subject.map(|subject| Self { method: method.clone(), file, subject, compiler }))
    }

    /// The units that reach the method, and those that are chosen to test its variants.
    pub(super) fn testers(
        &self,
        sampling: &Sampling,
        select: Testers,
        random: &mut ChaCha8Rng,
    ) -> Vec<Tester> {
        let mut testers = Vec::new();
        for (place, sampled) in sampling.modules.iter().enumerate() {
            let classes = &sampled.classes;
            let providers = graph::providers(classes);
            for unit in sampled.module.units.iter().filter(|unit| sampling.passed.contains(&unit.id)) {
                let class = unit.id.as_str()[sampled.module.project.len() + 1..]
                    .split('@')
                    .next()
                    .unwrap_or_default();
                let reaches = sampling.reach.get(&self.method).is_some_and(|units| units.contains(&unit.id));
                let is_chosen = match select {
                    Testers::Affected => reaches,
                    Testers::Static => graph::inputs(classes, class, &providers)
                        .contains(&InputKind::Code.of(self.method.class())),
                    Testers::Random | Testers::All => true,
                };
                testers.push(Tester::new(unit.id.clone(), class, place, reaches, is_chosen));
            }
        }
        if select == Testers::Random && !testers.is_empty() {
            testers.shuffle(random);
            let size = random.random_range(1..=testers.len());
            testers[size..].iter_mut().for_each(|tester| tester.is_chosen = false);
        }
        testers.retain(|tester| tester.reaches || tester.is_chosen);
        testers
    }
}
