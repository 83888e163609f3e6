//! What a build told its director. While nothing has changed, it can be told again without the build.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::adapters::{AdapterEvent, Control, Module, Round, Scheduler, Step, Unit, rounds};
use crate::domain::build_kind::BuildKind;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, Outcome, UnitId};
use crate::inputs::{Digests, SavedInputState};
use crate::jvm::bytecode::ClassPath;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CachedBuild {
    projects: Vec<String>,
    modules: Vec<CachedModule>,
    /// Whether static selection was announced, and if so whether as a fallback.
    static_selection: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
struct CachedModule {
    id: ModuleId,
    project: String,
    units: Vec<Unit>,
    process_per_unit: bool,
    saved_state: SavedInputState,
}

impl CachedBuild {
    /// Tells it, if `scheduler` would run no test. Returns whether it did.
    pub fn give(&self, digests: &Digests, scheduler: &mut dyn Scheduler) -> bool {
        let mut modules = Vec::new();
        for CachedModule { id, project, units, process_per_unit, saved_state } in self.modules.iter().cloned()
        {
            let control = Control { process_per_unit, ..Control::default() };
            let module =
                Module { id, project, units, control, asked_for: false, reruns: false, has_coverage: false };
            let input_state = Rc::new(
                saved_state
                    .input_state(digests.clone(), |root, folders| Rc::new(ClassPath::new(root, folders))),
            );
            if !scheduler.has_nothing_to_run(&module, &input_state) {
                return false;
            }
            modules.push((module, input_state));
        }
        scheduler.handle(AdapterEvent::Building(BuildKind::None));
        scheduler.handle(AdapterEvent::Projects { names: self.projects.clone(), builder: None });
        if let Some(is_fallback) = self.static_selection {
            scheduler.handle(AdapterEvent::Notice(Notice::StaticSelection { is_fallback }));
        }
        // Only a module with no tests gets a round, and the build has passed that.
        let nothing = |_: Round, _: &mut dyn Scheduler| Ok(None::<()>);
        modules
            .into_iter()
            .all(|(module, input_state)| rounds::play(module, input_state, scheduler, nothing).is_ok())
    }
}

/// Stands between an adapter and its director, and writes down the [`CachedBuild`].
pub struct BuildRecorder<'a> {
    scheduler: &'a mut dyn Scheduler,
    /// `None` once the build has done something that cannot be told again.
    pub answer: Option<CachedBuild>,
}

impl<'a> BuildRecorder<'a> {
    pub fn new(scheduler: &'a mut dyn Scheduler) -> Self {
        Self { scheduler, answer: Some(CachedBuild::default()) }
    }
}

impl Scheduler for BuildRecorder<'_> {
    fn handle(&mut self, report: AdapterEvent) {
        match (&report, &mut self.answer) {
            (AdapterEvent::Projects { names, .. }, Some(answer)) => answer.projects.clone_from(names),
            (AdapterEvent::ModuleReady(module, _), _)
                if module.asked_for || module.control.has_unlisted_units =>
            {
                self.answer = None;
            }
            (AdapterEvent::ModuleReady(module, input_state), Some(answer)) => {
                answer.modules.push(CachedModule {
                    id: module.id.clone(),
                    project: module.project.clone(),
                    units: module.units.clone(),
                    process_per_unit: module.control.process_per_unit,
                    saved_state: input_state.saved_state(),
                });
            }
            (AdapterEvent::Notice(Notice::StaticSelection { is_fallback }), Some(answer)) => {
                answer.static_selection = Some(*is_fallback);
            }
            (AdapterEvent::Notice(notice), _) if notice.is_fallback() => self.answer = None,
            (AdapterEvent::RoundEnds { passed: false, .. }, _) => self.answer = None,
            _ => {}
        }
        self.scheduler.handle(report);
    }

    fn next_step(&mut self, module: &ModuleId) -> Step {
        self.scheduler.next_step(module)
    }

    fn may_start(&mut self, unit: &UnitId) -> bool {
        self.scheduler.may_start(unit)
    }

    fn outcome(&self, unit: &UnitId) -> Option<Outcome> {
        self.scheduler.outcome(unit)
    }
}
