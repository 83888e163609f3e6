//! What each single doctest depends on: its own text, the declarations of the crates that it can use, and the
//! functions that it can reach.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::capture::Launch;
use super::compilation::Compilation;
use super::doctest::{self, Doctest};
use super::doctest_observer::DoctestObserver;
use super::inputs::{CaseCode, Inputs};
use super::libtest::TestMode;
use super::listing;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::{InputState, SavedInputs};
use crate::platform::cache_file;
use crate::rust::reach::ReachedSymbols;

/// A listing of doctests, and what rustdoc read to make it.
#[derive(Serialize, Deserialize)]
struct CachedListing {
    names: Vec<String>,
    inputs: SavedInputs,
}

pub struct DoctestInputs<'a> {
    pub compilation: Compilation<'a>,
    /// Sorted by name.
    pub doctests: Vec<ListedDoctest>,
}

pub struct ListedDoctest {
    pub name: String,
    pub lasting_name: String,
    position: String,
    text: Input,
    /// The doctest may include a source file, or ask for a line number.
    may_read_sources: bool,
}

impl<'a> DoctestInputs<'a> {
    /// Lists the doctests of the unit `name`. `None` if they cannot be listed or told apart.
    pub fn new(
        name: &str,
        launch: &Launch,
        compilation: Compilation<'a>,
        inputs: &Inputs<'_>,
    ) -> Result<Option<Self>> {
        let Some(names) = list(name, launch, &compilation, inputs)? else { return Ok(None) };
        let Some(doctests) = names.iter().map(|it| Doctest::parse(it)).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let details = doctest::lasting_names(&doctests)
            .into_iter()
            .zip(doctest::code_blocks(&doctests, launch.folder()));
        let listed =
            names.iter().zip(&doctests).zip(details).map(|((full_name, doctest), (lasting_name, block))| {
                let text = block.as_ref().map_or_else(
                    || {
                        all_documentation(
                            &compilation,
                            &launch.folder().join(doctest.file),
                            &inputs.input_state,
                        )
                    },
                    |block| Fingerprint::of(block.as_bytes()),
                );
                ListedDoctest {
                    name: full_name.clone(),
                    position: doctest.position(),
                    text: inputs
                        .input_state
                        .set_state(InputKind::Product.of(format!("the doctest {lasting_name}")), text),
                    may_read_sources: block
                        .is_some_and(|it| ["include", "line!", ".rs"].iter().any(|word| it.contains(word))),
                    lasting_name,
                }
            });
        let doctests = listed.collect();
        Ok(Some(Self { compilation, doctests }))
    }

    /// What each doctest's code depends on, besides the declarations. The list is in the order of `doctests`, and
    /// is right for those that have just run. `modes` has the modes that their results showed.
    pub fn code(
        &self,
        observer: Option<&DoctestObserver>,
        modes: &HashMap<String, TestMode>,
    ) -> Vec<CaseCode> {
        let sources = self.compilation.sources();
        let observations = observer.map(DoctestObserver::observations).unwrap_or_default();
        let reach_of = |doctest: &ListedDoctest| -> Option<Vec<&ReachedSymbols>> {
            let executables = observations.get(&Some(doctest.position.clone())).or(observations.get(&None))?;
            executables.iter().map(Option::as_ref).collect()
        };
        let code_of = |doctest: &ListedDoctest| {
            let (mut functions, opens_files): (Vec<usize>, bool) =
                match (modes.get(&doctest.name), reach_of(doctest)) {
                    (Some(TestMode::Ignored | TestMode::Compile), _) => (Vec::new(), false),
                    // It may fail to compile because of a constant in a generic function.
                    (Some(TestMode::CompileFail), _) => (sources.all_functions().collect(), false),
                    (Some(TestMode::Run), Some(reach)) => (
                        reach
                            .iter()
                            .flat_map(|it| &it.symbols)
                            .flat_map(|it| sources.functions_of(it))
                            .collect(),
                        reach.iter().any(|it| it.effects.opens_files),
                    ),
                    _ => (sources.all_functions().collect(), true),
                };
            functions.extend(sources.functions_that_affect_callers());
            let inputs = [sources.inputs(&functions), vec![doctest.text.clone()]].concat();
            CaseCode { inputs, may_read_sources: opens_files || doctest.may_read_sources }
        };
        self.doctests.iter().map(code_of).collect()
    }
}

/// The fingerprint of all the text that a doctest in `file` could be in. If the file is no part of the compiled
/// library, as under `cfg(doctest)`, that includes the whole file.
fn all_documentation(compilation: &Compilation<'_>, file: &Path, input_state: &InputState) -> Fingerprint {
    let is_compiled = compilation.own_crate().files.iter().any(|it| it == file);
    let content = (!is_compiled).then(|| input_state.state(&input_state.path(InputKind::File, file)));
    Fingerprint::of_ids(content.into_iter().chain([compilation.sources().doc_comments]))
}

/// Asks rustdoc for the doctests, unless nothing that it read last time has changed. The bodies of functions in
/// other crates do not count.
fn list(
    name: &str,
    launch: &Launch,
    compilation: &Compilation<'_>,
    inputs: &Inputs<'_>,
) -> Result<Option<Vec<String>>> {
    let (file, input_state) = (inputs.cache.file("doctests", name.as_bytes()), &inputs.input_state);
    if let Some(cached) =
        cache_file::read::<CachedListing>(&file).filter(|it| it.inputs.are_unchanged(input_state))
    {
        return Ok(Some(cached.names));
    }
    let log = inputs.is_traced(name).then(|| inputs.tracing.log("doctest-listing"));
    let Some(names) = listing::doctests(launch, &compilation.own_crate().name, log.as_ref())? else {
        return Ok(None);
    };
    let mut used = inputs.of(name, launch)?;
    used.extend(log.iter().flat_map(|log| inputs.traced(&log.read())));
    used.retain(|input| !inputs.is_compiled_code(input));
    used.extend(compilation.package_files().map(|file| input_state.path(InputKind::File, file)));
    used.extend(compilation.set_up.iter().chain(&compilation.sources().declarations).cloned());
    let cached = CachedListing { names, inputs: SavedInputs::new(used, input_state) };
    cache_file::write(&file, &cached);
    Ok(Some(cached.names))
}
