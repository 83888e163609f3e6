//! The files that decide what Cargo builds.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::artifact::{Artifact, Script};
use super::capture::Launch;
use crate::tools::memory::Footprint;
use crate::world::environment;

/// Cargo and rustup look for these in every folder above the one that they start in.
const SETTINGS: [&str; 4] = [".cargo/config.toml", ".cargo/config", "rust-toolchain.toml", "rust-toolchain"];

/// As much as can be told without a build. A file that is missing counts too.
pub fn guess(dir: &Path, root: &Path) -> Footprint {
    let home = |variable: &str, name: &str| {
        env::var_os(variable).map_or_else(|| env::home_dir().unwrap_or_default().join(name), PathBuf::from)
    };
    let mut set_up: Vec<PathBuf> =
        dir.ancestors().flat_map(|folder| SETTINGS.map(|name| folder.join(name))).collect();
    set_up.extend(["config.toml", "config"].map(|name| home("CARGO_HOME", ".cargo").join(name)));
    set_up.push(home("RUSTUP_HOME", ".rustup").join("settings.toml"));
    let named =
        ["RUSTC", "RUSTDOC", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER", "CC"].into_iter().flat_map(env::var);
    let programs = ["cargo", "rustc", "rustdoc", "cc"].map(str::to_owned).into_iter().chain(named);
    set_up.extend(programs.filter_map(|name| environment::program(&name)));
    Footprint {
        set_up,
        trees: vec![root.to_owned()],
        build_folders: vec![root.join("target")],
        // The first build writes it.
        outputs: vec![root.join("Cargo.lock")],
        expiry: None,
    }
}

pub fn of(
    mut guess: Footprint,
    root: &Path,
    target: &Path,
    artifacts: &[Artifact],
    scripts: &[Script],
    launches: &[Launch],
) -> Footprint {
    guess.build_folders.push(target.to_owned());
    // On PATH there may be only rustup's stand-ins.
    let cargo = launches.iter().find_map(|launch| launch.variable("CARGO")).map(Path::new);
    guess.set_up.extend(
        cargo
            .into_iter()
            .flat_map(|cargo| ["cargo", "rustc", "rustdoc"].map(|name| cargo.with_file_name(name))),
    );
    for artifact in artifacts.iter().filter(|artifact| artifact.is_local()) {
        let sources = artifact.sources(root).unwrap_or_default();
        let (generated, own): (Vec<_>, Vec<_>) =
            sources.into_iter().partition(|file| file.starts_with(target));
        guess.trees.extend(own.into_iter().chain([artifact.folder().to_owned()]));
        guess.outputs.extend(generated.into_iter().chain([artifact.file().to_owned()]));
        // A package outside the workspace may inherit from a workspace of its own.
        guess.set_up.extend(artifact.folder().ancestors().skip(1).map(|above| above.join("Cargo.toml")));
        guess.build_folders.push(artifact.folder().join("target"));
    }
    for script in scripts {
        let Some(package) = artifacts.iter().find(|artifact| script.is_of(artifact)).map(Artifact::folder)
        else {
            continue;
        };
        let said = fs::read_to_string(script.out_dir.with_file_name("output")).unwrap_or_default();
        let watched = said.lines().filter_map(|line| {
            line.strip_prefix("cargo:")?.trim_start_matches(':').strip_prefix("rerun-if-changed=")
        });
        for path in watched.map(|path| package.join(path)) {
            match path.canonicalize() {
                // A tree leaves out version control's folders.
                Ok(path) if path.is_file() => guess.set_up.push(path),
                Ok(path) => guess.trees.push(path),
                // That is how a script asks to be run every time.
                Err(_) => guess.expiry = Some(SystemTime::UNIX_EPOCH),
            }
        }
    }
    guess.tidy()
}
