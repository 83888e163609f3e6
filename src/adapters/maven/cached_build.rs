//! What a build told its director. While nothing has changed, it can be told again without the build.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::adapters::{Control, Director, Module, Report, Round, Step, Unit, rounds};
use crate::domain::build_kind::Build;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, Outcome, UnitId};
use crate::inputs::{Digests, Premises};
use crate::jvm::bytecode::ClassPath;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    projects: Vec<String>,
    modules: Vec<Told>,
    /// Whether static selection was announced, and if so whether as a fallback.
    static_selection: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Told {
    id: ModuleId,
    project: String,
    units: Vec<Unit>,
    process_per_unit: bool,
    premises: Premises,
}

impl Answer {
    /// Tells it, if `director` would run no test. Returns whether it did.
    pub fn give(&self, digests: &Digests, director: &mut dyn Director) -> bool {
        let mut modules = Vec::new();
        for Told { id, project, units, process_per_unit, premises } in self.modules.iter().cloned() {
            let control = Control { process_per_unit, ..Control::default() };
            let module =
                Module { id, project, units, control, asked_for: false, reruns: false, has_coverage: false };
            let world = Rc::new(
                premises.world(digests.clone(), |root, folders| Rc::new(ClassPath::new(root, folders))),
            );
            if !director.is_settled(&module, &world) {
                return false;
            }
            modules.push((module, world));
        }
        director.hear(Report::Building(Build::None));
        director.hear(Report::Projects { names: self.projects.clone(), builder: None });
        if let Some(is_fallback) = self.static_selection {
            director.hear(Report::Notice(Notice::StaticSelection { is_fallback }));
        }
        // Only a module with no tests gets a round, and the build has passed that.
        let nothing = |_: Round, _: &mut dyn Director| Ok(None::<()>);
        modules.into_iter().all(|(module, world)| rounds::play(module, world, director, nothing).is_ok())
    }
}

/// Stands between an adapter and its director, and writes down the [`Answer`].
pub struct Minutes<'a> {
    director: &'a mut dyn Director,
    /// `None` once the build has done something that cannot be told again.
    pub answer: Option<Answer>,
}

impl<'a> Minutes<'a> {
    pub fn new(director: &'a mut dyn Director) -> Self {
        Self { director, answer: Some(Answer::default()) }
    }
}

impl Director for Minutes<'_> {
    fn hear(&mut self, report: Report) {
        match (&report, &mut self.answer) {
            (Report::Projects { names, .. }, Some(answer)) => answer.projects.clone_from(names),
            (Report::ModuleReady(module, _), _) if module.asked_for || module.control.has_unlisted_units => {
                self.answer = None;
            }
            (Report::ModuleReady(module, world), Some(answer)) => answer.modules.push(Told {
                id: module.id.clone(),
                project: module.project.clone(),
                units: module.units.clone(),
                process_per_unit: module.control.process_per_unit,
                premises: world.premises(),
            }),
            (Report::Notice(Notice::StaticSelection { is_fallback }), Some(answer)) => {
                answer.static_selection = Some(*is_fallback);
            }
            (Report::Notice(notice), _) if notice.is_fallback() => self.answer = None,
            (Report::RoundEnds { passed: false, .. }, _) => self.answer = None,
            _ => {}
        }
        self.director.hear(report);
    }

    fn next_step(&mut self, module: &ModuleId) -> Step {
        self.director.next_step(module)
    }

    fn may_start(&mut self, unit: &UnitId) -> bool {
        self.director.may_start(unit)
    }

    fn outcome(&self, unit: &UnitId) -> Option<Outcome> {
        self.director.outcome(unit)
    }
}
