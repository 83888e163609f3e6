//! Caches the modules and units that the last build reported, so that a run with no change can skip the
//! build.

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::failure_periods::FailurePeriods;
use crate::adapters::{AdapterEvent, Control, Module, Round, Scheduler, Step, Unit, rounds};
use crate::domain::build_kind::BuildKind;
use crate::domain::input::Input;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, Outcome, UnitId};
use crate::inputs::{Digests, SavedInputState};
use crate::jvm::bytecode::ClassPath;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CachedBuild {
    projects: Vec<String>,
    modules: Vec<CachedModule>,
    /// `Some` if static selection was announced. The value is true if it was used because the agent could not
    /// be, and false if the user asked for it.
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
    /// Sends the cached events to `scheduler`, provided that the scheduler would run no test. Returns whether
    /// the events were sent.
    pub fn replay(&self, digests: &Digests, scheduler: &mut dyn Scheduler) -> bool {
        let mut modules = Vec::new();
        for CachedModule { id, project, units, process_per_unit, saved_state } in self.modules.iter().cloned()
        {
            let control = Control { process_per_unit, ..Control::default() };
            let module = Module {
                id,
                project,
                units,
                control,
                is_named_or_debugged: false,
                reruns: false,
                has_coverage: false,
            };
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
        // Only a module with no tests gets a round here, and that round passed in the cached build.
        let skip_round = |_: Round, _: &mut dyn Scheduler| Ok(None::<()>);
        modules
            .into_iter()
            .all(|(module, input_state)| rounds::run_all(module, input_state, scheduler, skip_round).is_ok())
    }
}

/// Passes an adapter's events on to the scheduler, and records them as a [`CachedBuild`] and in `failures`.
pub struct BuildRecorder<'a> {
    scheduler: &'a mut dyn Scheduler,
    /// `None` once the build has done something that cannot be replayed, such as failing.
    pub cached_build: Option<CachedBuild>,
    failures: &'a RefCell<FailurePeriods>,
}

impl<'a> BuildRecorder<'a> {
    pub fn new(scheduler: &'a mut dyn Scheduler, failures: &'a RefCell<FailurePeriods>) -> Self {
        Self { scheduler, cached_build: Some(CachedBuild::default()), failures }
    }
}

impl Scheduler for BuildRecorder<'_> {
    fn handle(&mut self, event: AdapterEvent) {
        match (&event, &mut self.cached_build) {
            (AdapterEvent::Projects { names, .. }, Some(cached_build)) => {
                cached_build.projects.clone_from(names);
            }
            (AdapterEvent::ModuleReady(module, _), _)
                if module.is_named_or_debugged || module.control.has_unlisted_units =>
            {
                self.cached_build = None;
            }
            (AdapterEvent::ModuleReady(module, input_state), Some(cached_build)) => {
                cached_build.modules.push(CachedModule {
                    id: module.id.clone(),
                    project: module.project.clone(),
                    units: module.units.clone(),
                    process_per_unit: module.control.process_per_unit,
                    saved_state: input_state.saved_state(),
                });
            }
            (AdapterEvent::Notice(Notice::StaticSelection { is_fallback }), Some(cached_build)) => {
                cached_build.static_selection = Some(*is_fallback);
            }
            (AdapterEvent::Notice(notice), _) if notice.is_fallback() => self.cached_build = None,
            (AdapterEvent::RoundEnds { passed: false, .. }, _) => self.cached_build = None,
            _ => {}
        }
        self.failures.borrow_mut().note(&event);
        self.scheduler.handle(event);
    }

    fn next_step(&mut self, module: &ModuleId) -> Step {
        self.scheduler.next_step(module)
    }

    fn may_start(&mut self, unit: &UnitId) -> bool {
        self.scheduler.may_start(unit)
    }

    fn coverage_of_unaffected(&self, module: &ModuleId) -> Vec<Input> {
        self.scheduler.coverage_of_unaffected(module)
    }

    fn outcome(&self, unit: &UnitId) -> Option<Outcome> {
        self.scheduler.outcome(unit)
    }
}
