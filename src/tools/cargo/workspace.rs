//! Finds a manifest's workspace by Cargo's rules. Asking Cargo would cost more than a whole run in
//! which nothing has changed.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

/// The workspace's folder. If a manifest cannot be read, the build will say why.
pub fn root(manifest: &Path) -> PathBuf {
    let package = manifest.parent().unwrap_or(manifest);
    let root_by = |folder: &Path| {
        let table: Table = fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse().ok()?;
        let Some(workspace) = table.get("workspace") else {
            return folder.join(table.get("package")?.get("workspace")?.as_str()?).canonicalize().ok();
        };
        let names = |key: &str| {
            let paths = workspace.get(key).and_then(Value::as_array).into_iter().flatten();
            paths.filter_map(Value::as_str).any(|path| package.starts_with(folder.join(path)))
        };
        (folder == package || names("members") || !names("exclude")).then(|| folder.to_owned())
    };
    let mut folders = package.ancestors().take_while(|folder| !folder.ends_with("target/package"));
    folders.find_map(root_by).unwrap_or_else(|| package.to_owned())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_root_is_the_one_that_cargo_finds() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let package =
            |name: &str, more: &str| format!("[package]\nname = '{name}'\n{more}\n[lib]\npath = 'lib.rs'");
        let manifests = [
            (
                "all",
                "[workspace]\nmembers = ['crates/*', 'old/kept', '../beside']\nexclude = ['old']".to_owned(),
            ),
            ("all/crates/a", package("a", "")),
            ("all/old/b", package("b", "")),
            ("all/old/kept", package("kept", "")),
            ("all/own", package("own", "[workspace]")),
            ("beside", package("beside", "workspace = '../all'")),
        ];
        for (name, text) in &manifests {
            fs::create_dir_all(top.join(name)).unwrap();
            fs::write(top.join(name).join("Cargo.toml"), text).unwrap();
        }
        for manifest in manifests.map(|(name, _)| top.join(name).join("Cargo.toml")) {
            let words = ["locate-project", "--workspace", "--message-format=plain", "--manifest-path"];
            let said = Command::new("cargo").args(words).arg(&manifest).output().unwrap().stdout;
            assert_eq!(
                root(&manifest).join("Cargo.toml"),
                Path::new(String::from_utf8(said).unwrap().trim())
            );
        }
    }
}
