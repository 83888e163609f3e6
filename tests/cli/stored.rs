//! What each released format has stored opens whole.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::Value;

use crate::support::Sandbox;

fn formats() -> Vec<PathBuf> {
    let all = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/stored")).unwrap();
    let formats: Vec<PathBuf> = all.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!formats.is_empty());
    formats
}

/// Each table and view with its number of rows. It reads a copy, since SQLite would leave a journal beside the file.
fn rows(store: &Path) -> Vec<(String, u32)> {
    let scratch = tempfile::tempdir().unwrap();
    fs::copy(store, scratch.path().join("copy")).unwrap();
    let store = Connection::open(scratch.path().join("copy")).unwrap();
    let mut tables = store.prepare("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')").unwrap();
    let count = |table: &str| store.query_one(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
    let rows = tables.query_map([], |row| Ok((row.get(0)?, count(&row.get::<_, String>(0)?)?)));
    rows.unwrap().map(Result::unwrap).collect()
}

/// A later release may add fields.
fn assert_within(then: &Value, now: &Value, path: &str) {
    match (then, now) {
        (Value::Object(then), _) => {
            then.iter().for_each(|(key, value)| assert_within(value, &now[key], &format!("{path}.{key}")));
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).for_each(|(then, now)| assert_within(then, now, path));
        }
        (Value::Number(a), Value::Number(b)) => {
            assert!((a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-6, "{path}: {a} is now {b}");
        }
        _ => assert_eq!(then, now, "{path}"),
    }
}

fn assert_whole(project: &Sandbox, format: &Path) {
    let mut then: Value = serde_json::from_slice(&fs::read(format.join("report.json")).unwrap()).unwrap();
    let now = project.run("report --carbon-intensity 100").exits(0).json;
    then.as_object_mut().unwrap().retain(|key, _| key != "time" && key != "project");
    assert_within(&then, &now, "");
    let kept = rows(&project.store());
    for table in rows(&format.join("store.sqlite")) {
        assert!(kept.contains(&table), "{table:?} of {}", format.display());
    }
}

#[test]
fn every_released_store_opens_whole() {
    for format in formats() {
        let project = Sandbox::fixture("demo");
        fs::create_dir_all(project.store().parent().unwrap()).unwrap();
        fs::write(project.store(), fs::read(format.join("store.sqlite")).unwrap()).unwrap();
        assert_whole(&project, &format);
    }
}

#[test]
fn every_released_export_is_imported_whole() {
    for format in formats() {
        let project = Sandbox::fixture("demo");
        project.write("../export", fs::read(format.join("export.greentest")).unwrap());
        project.run("import ../export").exits(0);
        assert_whole(&project, &format);
    }
}

#[test]
fn todays_format_is_among_them() {
    let project = Sandbox::fixture("demo");
    project.say("export ../export").exits(0);
    let export = Connection::open(project.beside("export")).unwrap();
    let version: u32 = export.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
    assert!(
        formats().iter().any(|format| format.ends_with(format!("format-{version}"))),
        "run fixtures/stored/make"
    );
}
