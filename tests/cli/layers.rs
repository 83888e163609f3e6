//! The source's top-level modules import each other one way only.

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

#[test]
fn no_modules_import_each_other() {
    let mut left = imports();
    while let Some(lowest) =
        left.keys().find(|module| left[*module].iter().all(|it| !left.contains_key(it))).cloned()
    {
        left.remove(&lowest);
    }
    assert_eq!(left, BTreeMap::new(), "these are in a cycle, or above one");
}

#[test]
fn only_the_command_line_knows_of_what_sits_on_top() {
    let on_top = ["batch", "carbon", "improve", "shards"];
    let mut knowing = imports();
    knowing.retain(|_, named| on_top.iter().any(|it| named.contains(*it)));
    assert_eq!(knowing.into_keys().collect::<Vec<_>>(), ["cli", "commands"]);
}
