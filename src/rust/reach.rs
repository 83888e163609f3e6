//! What each test of a binary can reach, going by the binary's [`CallGraph`].

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::call_graph::{CallGraph, Node};
use super::sources::Sources;

/// The name that Apple's linker may give to equal functions that it has merged, in place of their own names.
const MERGED_FUNCTION: &str = "<deduplicated_symbol>";

/// What code can do that matters to selection, going by the functions of the standard library that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effects {
    pub opens_files: bool,
    pub starts_programs: bool,
    finds_own_program: bool,
    /// It changes something that all threads share: a variable, the working folder or the panic hook.
    changes_process: bool,
}

impl Effects {
    /// The effects of the functions that a node calls itself. The standard library's own calls do not count: it
    /// opens files to print a backtrace, and every test can panic.
    fn of_node(graph: &CallGraph, node: &Node) -> Self {
        let is_std = node.names.iter().all(|name| is_in_standard_library(name));
        let callees = || node.edges.iter().flat_map(|&callee| &graph.nodes[callee].names);
        let calls = |starts: &[&str]| {
            !is_std
                && callees().any(|name| starts.iter().any(|it| name.trim_start_matches('<').starts_with(it)))
        };
        if !calls(&["std::"]) {
            return Self::default();
        }
        let starts_programs = calls(&["std::process::Command"]);
        Self {
            opens_files: starts_programs || calls(&["std::fs::"]),
            starts_programs,
            finds_own_program: calls(&["std::env::current_exe", "std::env::args"]),
            changes_process: calls(&[
                "std::env::set_",
                "std::env::remove_var",
                "std::panic::set_hook",
                "std::panicking::set_hook",
            ]),
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            opens_files: self.opens_files || other.opens_files,
            starts_programs: self.starts_programs || other.starts_programs,
            finds_own_program: self.finds_own_program || other.finds_own_program,
            changes_process: self.changes_process || other.changes_process,
        }
    }
}

/// Whether a symbol is certain to be the standard library's own code. An implementation of `Fn` is not, since that is
/// how a function is called which other code has passed as a value.
fn is_in_standard_library(symbol: &str) -> bool {
    let paths = symbol.split(|it: char| !(it.is_alphanumeric() || it == '_' || it == ':'));
    let mut crates = paths.filter_map(|path| Some(path.split_once("::")?.0)).filter(|name| !name.is_empty());
    symbol.starts_with("std::")
        || (symbol.contains("std::")
            && !symbol.contains("ops::function")
            && crates.all(|name| ["std", "core", "alloc", "gimli", "addr2line"].contains(&name)))
}

/// The named code that a doctest can reach.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReachedSymbols {
    pub symbols: Vec<String>,
    pub effects: Effects,
}

impl ReachedSymbols {
    /// What the function whose name `is_entry` can reach. `None` if that cannot be told.
    pub fn from_function(graph: &CallGraph, is_entry: impl Fn(&str) -> bool) -> Option<Self> {
        let root = graph.nodes.iter().position(|node| node.names.iter().any(|name| is_entry(name)))?;
        let nodes: Vec<&Node> =
            graph.reachable(&[root]).into_iter().map(|index| &graph.nodes[index]).collect();
        let effects = nodes.iter().map(|node| Effects::of_node(graph, node)).reduce(Effects::and)?;
        let symbols: Vec<String> = nodes.iter().flat_map(|node| node.names.clone()).collect();
        (!symbols.iter().any(|name| name == MERGED_FUNCTION)).then_some(Self { symbols, effects })
    }
}

/// Tests that can affect each other through state in their process, and all that any of them can reach. Most
/// groups have one test.
#[derive(Debug, Default)]
pub struct TestGroup {
    /// Indices into the binary's list of tests.
    pub tests: Vec<usize>,
    /// Indices of functions in [`Sources`].
    pub functions: Vec<usize>,
    pub effects: Effects,
}

pub struct BinaryReach {
    pub groups: Vec<TestGroup>,
    /// Every function that has code in the binary, as an index in [`Sources`].
    pub functions: Vec<usize>,
}

impl BinaryReach {
    /// For a binary whose code cannot be followed: each test may reach every function, and affect every test.
    pub fn unknown(test_count: usize, sources: &Sources) -> Self {
        let functions: Vec<usize> = sources.all_functions().collect();
        let effects = Effects { opens_files: true, ..Effects::default() };
        let group = TestGroup { tests: (0..test_count).collect(), functions: functions.clone(), effects };
        Self { groups: vec![group], functions }
    }

    /// `tests` are the tests' paths, each starting with the name of the crate. Returns `None` if the graph does not
    /// show what they reach, as when the binary is stripped or optimised.
    pub fn of(mut graph: CallGraph, tests: &[String], sources: &Sources) -> Option<Self> {
        let roots = take_test_roots(&mut graph, tests)?;
        if graph.names().any(|name| name == MERGED_FUNCTION) {
            return None;
        }
        let functions_of = |node: &Node| node.names.iter().flat_map(|it| sources.functions_of(it)).collect();
        let functions: Vec<Vec<usize>> = graph.nodes.iter().map(functions_of).collect();
        let effects: Vec<Effects> = graph.nodes.iter().map(|node| Effects::of_node(&graph, node)).collect();
        let is_shared_state: Vec<bool> =
            graph.nodes.iter().map(|node| is_shared_state(node, sources)).collect();
        let all_functions = distinct(functions.concat());

        let (mut tests, mut groups) = (Vec::new(), DisjointSets::new(roots.len()));
        let mut first_user: HashMap<usize, usize> = HashMap::new();
        for (test, roots) in roots.iter().enumerate() {
            let reached = graph.reachable(roots);
            for &variable in reached.iter().filter(|&&node| is_shared_state[node]) {
                groups.join(test, *first_user.entry(variable).or_insert(test));
            }
            let effects = reached.iter().map(|&node| effects[node]).reduce(Effects::and)?;
            // A test that starts its own binary may run any other test's code there.
            let functions = if effects.starts_programs && effects.finds_own_program {
                all_functions.clone()
            } else {
                reached.iter().flat_map(|&node| functions[node].iter().copied()).collect()
            };
            tests.push(TestGroup { tests: vec![test], functions, effects });
        }
        if tests.iter().any(|test| test.effects.changes_process) {
            (1..tests.len()).for_each(|test| groups.join(test, 0));
        }
        Some(Self { groups: merge(tests, &mut groups), functions: all_functions })
    }
}

/// Whether a node is a static of the workspace's own that can be changed. The `tracing` crate's macros define such
/// statics too, but only to cache whether a message is wanted.
fn is_shared_state(node: &Node, sources: &Sources) -> bool {
    node.is_variable && node.names.iter().any(|name| sources.defines(name) && !name.ends_with("::__CALLSITE"))
}

/// For each test, the nodes at which it starts: the closure that the test harness calls, which calls the test's
/// function and reports its result. In optimised code the two are merged, and the result is `None`.
///
/// The harness calls each closure through an adapter, and has pointers to those in unnamed constants, which may share
/// a node with any other constant. So this removes the edges to the adapters. Otherwise one test would seem to reach
/// all.
fn take_test_roots(graph: &mut CallGraph, tests: &[String]) -> Option<Vec<Vec<usize>>> {
    let mut closures: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        for name in &node.names {
            let function = name.strip_suffix("::{{closure}}").or(name.strip_suffix("::{closure#0}"));
            if let Some(function) = function {
                closures.entry(function).or_default().push(index);
            }
        }
    }
    let roots_of = |test: &String| {
        let test = test.replace("r#", "");
        let calls_test = |&closure: &usize| {
            graph.nodes[closure].edges.iter().any(|&callee| graph.nodes[callee].names.contains(&test))
        };
        let roots: Vec<usize> = closures.get(&*test)?.iter().copied().filter(calls_test).collect();
        (!roots.is_empty()).then_some(roots)
    };
    let roots: Vec<Vec<usize>> = tests.iter().map(roots_of).collect::<Option<_>>()?;
    let all_roots = distinct(roots.concat());
    let is_adapter = |node: &Node| {
        node.names.iter().any(|name| name.ends_with("::call_once"))
            && node.edges.iter().any(|callee| all_roots.binary_search(callee).is_ok())
    };
    let is_adapter: Vec<bool> = graph.nodes.iter().map(is_adapter).collect();
    for node in &mut graph.nodes {
        node.edges.retain(|&callee| !is_adapter[callee]);
    }
    Some(roots)
}

fn merge(tests: Vec<TestGroup>, groups: &mut DisjointSets) -> Vec<TestGroup> {
    let mut merged: Vec<TestGroup> = tests.iter().map(|_| TestGroup::default()).collect();
    for (index, test) in tests.into_iter().enumerate() {
        let group = &mut merged[groups.find(index)];
        group.tests.extend(test.tests);
        group.functions = distinct([std::mem::take(&mut group.functions), test.functions].concat());
        group.effects = group.effects.and(test.effects);
    }
    merged.retain(|group| !group.tests.is_empty());
    merged
}

fn distinct(mut indices: Vec<usize>) -> Vec<usize> {
    indices.sort_unstable();
    indices.dedup();
    indices
}

/// A union-find structure, which holds each element's parent.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    fn find(&mut self, mut element: usize) -> usize {
        while self.0[element] != element {
            self.0[element] = self.0[self.0[element]];
            element = self.0[element];
        }
        element
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a] = b;
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::{env, fs};

    use super::*;
    use crate::inputs::{Digests, InputState};
    use crate::rust::binary::Fingerprinter;
    use crate::rust::source_index::SourceIndex;
    use crate::rust::sources::Crate;

    const SOURCE: &str = r#"
        trait Shape { fn area(&self) -> u32; }
        struct Square;
        impl Shape for Square { fn area(&self) -> u32 { 4 } }
        struct Dot;
        impl Shape for Dot { fn area(&self) -> u32 { 0 } }
        const STEPS: &[fn(u32) -> u32] = &[double, halve];
        fn double(n: u32) -> u32 { n * 2 }
        fn halve(n: u32) -> u32 { n / 2 }
        fn first<T: Copy>(all: &[T]) -> T { all[0] }
        static mut COUNT: u16 = 0;
        fn count() -> u16 { unsafe { COUNT } }

        #[test] fn a_vtable() { let shape: Box<dyn Shape> = Box::new(Square); assert_eq!(shape.area(), 4); }
        #[test] fn b_table() { assert_eq!(STEPS.iter().fold(3, |n, step| step(n)), 3); }
        #[test] fn c_generic() { assert_eq!(first(&[Dot.area()]), 0); }
        #[test] fn d_writes() { unsafe { COUNT = 1 } }
        #[test] fn e_reads() { assert!(count() < 2); }
        #[test] fn f_opens() { assert!(["missing"].map(std::fs::read)[0].is_err()); }
    "#;

    /// Compiles `source` as a test binary in `folder`.
    fn compile(rustc: &OsString, options: &[&str], folder: &Path, source: &str) -> PathBuf {
        fs::write(folder.join("sample.rs"), source).unwrap();
        let mut command = Command::new(rustc);
        command.args(["--test", "-g", "--edition=2021", "sample.rs"]).args(options).current_dir(folder);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        folder.join("sample")
    }

    /// For each group of tests: the functions that it reaches, and whether it opens files.
    fn groups(binary: &Path) -> Option<Vec<String>> {
        let (folder, root) = (binary.parent().unwrap(), binary.with_extension("rs"));
        let krate = Crate { name: "sample".into(), files: vec![root.clone()], root, is_test: true };
        let index = SourceIndex::new(folder, folder.join("outlines"));
        let sources = Sources::new(&[&krate], &index, &InputState::new(folder, Digests::default()));
        let tests = ["a_vtable", "b_table", "c_generic", "d_writes", "e_reads", "f_opens"];
        let reach =
            BinaryReach::of(CallGraph::read(binary)?, &tests.map(|it| format!("sample::{it}")), &sources)?;
        let describe = |group: &TestGroup| {
            let inputs = sources.inputs(&group.functions);
            let mut names: Vec<&str> = inputs.iter().map(|it| it.name.split('(').next().unwrap()).collect();
            names.sort_unstable();
            names.extend(group.effects.opens_files.then_some("files"));
            names.join(", ")
        };
        Some(reach.groups.iter().map(describe).collect())
    }

    const EXPECTED: [&str; 5] = [
        "<Square as Shape>::area, a_vtable",
        "b_table, double, halve",
        "<Dot as Shape>::area, c_generic, first",
        "count, d_writes, e_reads",
        "f_opens, files",
    ];

    #[test]
    fn a_test_reaches_what_it_calls_or_points_to_and_shares_it_with_the_users_of_a_static() {
        let (folder, rustc) = (tempfile::tempdir().unwrap(), "rustc".into());
        for mangling in [&[][..], &["-Csymbol-mangling-version=v0"]] {
            assert_eq!(groups(&compile(&rustc, mangling, folder.path(), SOURCE)).unwrap(), EXPECTED);
        }
        for option in ["-Copt-level=1", "-Cstrip=symbols"] {
            assert_eq!(groups(&compile(&rustc, &[option], folder.path(), SOURCE)), None, "{option}");
        }
    }

    #[test]
    #[ignore = "needs MACOS_RUSTC, a rustc with the standard library for aarch64-apple-darwin; `.ci/run` sets it"]
    fn the_same_holds_for_a_mach_o_binary_whose_debug_map_does_not_count() {
        let (folder, rustc) = (tempfile::tempdir().unwrap(), env::var_os("MACOS_RUSTC").unwrap());
        // Empty stand-ins for the system's libraries are enough, since the binary never runs.
        for name in ["System", "c", "m"] {
            let stub = format!(
                "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: /usr/lib/lib{name}.dylib\n...\n"
            );
            fs::write(folder.path().join(format!("lib{name}.tbd")), stub).unwrap();
        }
        for fixups in ["-Clink-arg=-no_fixup_chains", "-Clink-arg=-fixup_chains"] {
            let options = [
                "--target=aarch64-apple-darwin",
                "-Clinker=rust-lld",
                "-Csplit-debuginfo=unpacked",
                "-Clink-args=-L.. -undefined dynamic_lookup",
                fixups,
            ];
            // The debug map holds the path of each object file, so it differs between folders.
            let build = |source: &str| {
                compile(&rustc, &options, &tempfile::tempdir_in(&folder).unwrap().keep(), source)
            };
            assert_eq!(groups(&build(SOURCE)).unwrap(), EXPECTED);

            let fingerprints = |source: &str| {
                let (binary, fingerprinter) = (build(source), Fingerprinter::new());
                let whole = Digests::default().content(&binary);
                [
                    whole,
                    fingerprinter.fingerprint(&binary).code,
                    fingerprinter.fingerprint_without_lines(&binary).code,
                ]
            };
            let program = "unsafe extern \"C\" { fn tanh(x: f64) -> f64; } #[test] fn t() { assert!(unsafe { tanh(0.) } < 1.) }";
            let original = fingerprints(program);
            let changes = |source: String| {
                std::iter::zip(original, fingerprints(&source)).map(|(a, b)| a != b).collect::<Vec<_>>()
            };
            assert_eq!(changes(program.to_owned()), [true, false, false]);
            assert_eq!(changes(program.replace("< 1.", "< 2.")), [true, true, true]);
            assert_eq!(changes(program.replace("tanh", "tanf")), [true, true, true]);
        }
    }
}
