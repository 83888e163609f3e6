//! Holds every JSON document that any test sees to the fields that have been promised.
//!
//! A line of a file in `tests/shapes/` is a field's path and its type; `?` marks one that may be absent.
//! Any field may be null. `UPDATE_SHAPES=1` adds the fields that are new, and takes none away.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

type Shape = BTreeMap<String, String>;

#[track_caller]
pub fn check(name: &str, document: &Value) {
    let name = if ["measure", "plan", "hunt"].contains(&name) { "run" } else { name };
    let file: PathBuf = [env!("CARGO_MANIFEST_DIR"), "tests/shapes", name].iter().collect();
    if std::env::var_os("UPDATE_SHAPES").is_some() {
        return update(&file, document);
    }
    let shape = read(&file);
    walk("", document, &mut |path, value| {
        let promised = shape.get(path).map(|kind| kind.trim_end_matches('?')).filter(|kind| *kind != "null");
        assert!(value.is_null() || promised.is_none_or(|it| it == kind(value)), "{name}: {path} is {value}");
        for (field, _) in shape.iter().filter(|(_, kind)| value.is_object() && !kind.ends_with('?')) {
            let (parent, key) = field.rsplit_once('.').unwrap();
            let is_missing = parent == path && !key.ends_with("[]") && value.get(key).is_none();
            assert!(!is_missing, "{name}: {field} has gone");
        }
    });
}

fn read(file: &Path) -> Shape {
    let text = fs::read_to_string(file).unwrap();
    text.lines()
        .map(|line| line.split_once(' ').unwrap())
        .map(|(path, kind)| (path.into(), kind.into()))
        .collect()
}

fn update(file: &Path, document: &Value) {
    let mut to = File::options().create(true).append(true).open(file).unwrap();
    to.lock().unwrap();
    let mut shape = read(file);
    walk("", document, &mut |path, value| {
        if !path.is_empty() && shape.get(path).is_none_or(|kind| kind == "null") {
            shape.insert(path.to_owned(), kind(value).to_owned());
        }
    });
    to.set_len(0).unwrap();
    shape.iter().try_for_each(|(path, kind)| writeln!(to, "{path} {kind}")).unwrap();
}

fn walk(path: &str, value: &Value, visit: &mut impl FnMut(&str, &Value)) {
    visit(path, value);
    for (key, field) in value.as_object().into_iter().flatten() {
        walk(&format!("{path}.{key}"), field, visit);
    }
    // More of a long list would show nothing new.
    for item in value.as_array().into_iter().flatten().take(50) {
        walk(&format!("{path}[]"), item, visit);
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
