//! What each single test of a test binary depends on: the declarations of the crates that it is compiled from, and
//! the functions that it can reach.

use std::cell::OnceCell;
use std::path::PathBuf;

use anyhow::Result;

use super::binary_record::BinaryRecord;
use super::capture::Launch;
use super::compilation::Compilation;
use super::inputs::{CaseCode, Inputs};
use super::listing;
use crate::domain::input::{Input, InputKind};
use crate::rust::call_graph::CallGraph;
use crate::rust::reach::BinaryReach;

pub struct TestInputs<'a> {
    pub compilation: Compilation<'a>,
    /// Sorted by name.
    pub tests: Vec<String>,
    name: String,
    binary: PathBuf,
    /// Worked out when it is first needed, which is never if the binary is unchanged and no test runs.
    reach: OnceCell<BinaryReach>,
}

impl<'a> TestInputs<'a> {
    /// Lists the tests of the binary `name`. If its build was skipped, they come from its record. `None` if they
    /// cannot be listed, or if the record turns out not to apply.
    pub fn new(
        name: &str,
        launch: &Launch,
        compilation: Compilation<'a>,
        inputs: &Inputs<'_>,
    ) -> Result<Option<Self>> {
        let (binary, input_state) = (launch.binary(), &inputs.input_state);
        let record = BinaryRecord::load(inputs.cache, &binary, input_state);
        let tests = if binary.exists() {
            listing::tests(launch)?
        } else {
            record.as_ref().map(|it| it.tests.clone())
        };
        let Some(tests) = tests else { return Ok(None) };
        let mut record = record.filter(|record| record.tests == tests);
        let this = Self { compilation, tests, name: name.to_owned(), binary, reach: OnceCell::new() };
        if record.is_none() {
            record =
                BinaryRecord::new(name, launch, this.tests.clone(), &this.compilation, this.reach(), inputs);
            if let Some(record) = &record {
                record.save(inputs.cache);
            }
        }
        let Some(record) = record else { return Ok(None) };
        if !this.binary.exists() {
            input_state.set_state(Inputs::variables_of_binary(name), record.variables);
        }
        for (test, &group) in &record.groups {
            input_state.set_state(this.group_input(test), group);
        }
        Ok(Some(this))
    }

    /// The input that changes when a test starts or stops sharing state with another.
    fn group_input(&self, test: &str) -> Input {
        InputKind::Product.of(format!("which tests in {} share state with {test}", self.name))
    }

    fn reach(&self) -> &BinaryReach {
        self.reach.get_or_init(|| {
            let (sources, own_crate) = (self.compilation.sources(), &self.compilation.own_crate().name);
            let paths: Vec<String> = self.tests.iter().map(|test| format!("{own_crate}::{test}")).collect();
            let graph = self.compilation.is_unoptimised.then(|| CallGraph::read(&self.binary)).flatten();
            let reach = graph.and_then(|graph| BinaryReach::of(graph, &paths, sources));
            reach.unwrap_or_else(|| BinaryReach::unknown(paths.len(), sources))
        })
    }

    /// The groups of two or more tests that share state, as indices into `tests`.
    pub fn groups(&self) -> impl Iterator<Item = &[usize]> {
        self.reach().groups.iter().map(|group| &group.tests[..]).filter(|tests| tests.len() > 1)
    }

    /// What each test's code depends on, besides the declarations. The list is in the order of `tests`.
    pub fn code(&self) -> Vec<CaseCode> {
        let mut code = vec![CaseCode::default(); self.tests.len()];
        for group in &self.reach().groups {
            let functions = self.compilation.sources().inputs(&group.functions);
            for &test in &group.tests {
                let inputs = functions.iter().cloned().chain([self.group_input(&self.tests[test])]).collect();
                code[test] = CaseCode { inputs, may_read_sources: group.effects.opens_files };
            }
        }
        code
    }
}
