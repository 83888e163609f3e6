//! Each folder of `src/` imports only from the layers below it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::files_in;

/// Each module, with the others that it names.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let first_word =
        |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned();
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for file in
        files_in(&source).iter().filter(|file| Path::new(file).extension().is_some_and(|it| it == "rs"))
    {
        let (module, text) = (first_word(file), fs::read_to_string(source.join(file)).unwrap());
        let code = text.lines().take_while(|line| *line != "mod tests {");
        let code: String = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').map(str::trim).collect(),
            None => vec![rest],
        });
        let named: Vec<String> = paths.map(first_word).filter(|it| *it != module).collect();
        imports.entry(module).or_default().extend(named);
    }
    imports
}

/// From the top down, as in `docs/architecture.md`.
const LAYERS: [&[&str]; 13] = [
    &["main", "bin"],
    &["cli"],
    &["carbon", "ci", "improve", "self_test"],
    &["report"],
    &["evaluation", "store"],
    &["run"],
    &["plan"],
    &["select"],
    &["adapters"],
    &["jvm", "rust"],
    &["flaky", "inputs"],
    &["platform"],
    &["domain"],
];

#[test]
fn each_folder_imports_only_from_the_layers_below_it() {
    let depth = |module: &str| {
        let depth = LAYERS.iter().position(|layer| layer.contains(&module));
        depth.unwrap_or_else(|| panic!("`{module}` is in no layer; src/ has no room for loose files"))
    };
    for (module, imported) in imports() {
        let own = depth(&module);
        for other in imported {
            assert!(depth(&other) > own, "`{module}` imports `{other}`, which is not below it");
        }
    }
}

#[test]
fn the_adapters_contract_names_nothing_of_the_jvm() {
    let contract = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/adapters/contract.rs"));
    let contract = contract.unwrap().to_lowercase();
    for word in ["jvm", "java", "jacoco", "surefire", "flight recorder"] {
        assert!(!contract.contains(word), "it names {word}");
    }
}
