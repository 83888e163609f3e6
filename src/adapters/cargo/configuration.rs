//! What the user has told Cargo in configuration files, variables and `--config` options.
//!
//! A stable Cargo cannot print its configuration, so it is read from the places that Cargo's manual lists. Nothing
//! is worked out from it. It is only fingerprinted, and searched for settings that rule out a shortcut.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::arguments::Arguments;

/// Parts of rustc's options that can make it inline functions, or that hide other options.
const OPTIMISING_FLAGS: [&str; 8] = ["opt-level", "-O", "-Z", "lto", "llvm-args", "passes", "inline", "@"];

pub struct Configuration {
    /// The text of each file, option and variable.
    pub texts: Vec<String>,
}

impl Configuration {
    /// `dir` is the folder in which Cargo runs.
    pub fn read(dir: &Path, arguments: &Arguments) -> Self {
        let home =
            env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
        let mut folders: Vec<PathBuf> = dir.ancestors().map(|folder| folder.join(".cargo")).collect();
        folders.extend(home.filter(|home| !folders.contains(home)));
        let files = folders.iter().flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name)));
        let options = arguments.values("--config").map(|value| {
            fs::read_to_string(dir.join(value)).unwrap_or_else(|_| value.to_string_lossy().into_owned())
        });
        // Write each variable as the setting that it stands for: `RUSTC_WRAPPER=x` as `rustc-wrapper = "x"`.
        let mut variables: Vec<String> = env::vars_os()
            .filter_map(|(name, value)| {
                let key = name.to_str()?.rsplit_once("RUST")?.1.to_lowercase().replace('_', "-");
                let value = toml::Value::from(value.to_string_lossy().as_ref());
                ["flags", "docflags", "c-wrapper"].contains(&&*key).then(|| format!("rust{key} = {value}"))
            })
            .collect();
        variables.sort();
        Self { texts: files.flat_map(fs::read_to_string).chain(options).chain(variables).collect() }
    }

    /// Whether rustc may be wrapped, as by sccache. Cargo takes only one wrapper.
    pub fn may_wrap_rustc(&self) -> bool {
        self.may_have(&["rustc-wrapper"], |_| true)
    }

    /// Whether the user may have given Cargo a target runner, or another program to use as rustdoc.
    pub fn may_set_runner_or_rustdoc(&self) -> bool {
        let sets_one = |name: &str| {
            (name.starts_with("CARGO_TARGET_") && name.ends_with("_RUNNER"))
                || ["RUSTDOC", "CARGO_BUILD_RUSTDOC"].contains(&name)
        };
        env::vars_os().any(|(name, _)| name.to_str().is_some_and(sets_one))
            || self.may_have(&["runner", "rustdoc"], |_| true)
    }

    /// Whether rustc may be given options that optimise, whatever the profile says.
    pub fn may_optimise(&self) -> bool {
        self.may_have(&["rustflags", "rustdocflags"], |value| {
            OPTIMISING_FLAGS.iter().any(|it| value.contains(it))
        })
    }

    /// Whether one of the `keys`, in any table, may have a value that `matches`. True if the configuration includes
    /// other files, or cannot be parsed.
    fn may_have(&self, keys: &[&str], matches: impl Fn(&str) -> bool) -> bool {
        let Ok(mut tables) =
            self.texts.iter().map(|text| text.parse()).collect::<Result<Vec<toml::Table>, _>>()
        else {
            return true;
        };
        while let Some(table) = tables.pop() {
            for (key, value) in table {
                if key == "include" || (keys.contains(&key.as_str()) && matches(&value.to_string())) {
                    return true;
                }
                tables.extend(value.as_table().cloned());
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_for_rustc_count_as_optimising() {
        let table = [
            ("[profile.dev.package.'*']\nopt-level = 3", false),
            ("build.rustflags = ['-D', 'warnings']", false),
            ("[target.'cfg(unix)']\nrustflags = ['-C', 'opt-level=1']", true),
            ("include = ['other.toml']", true),
            ("not TOML", true),
        ];
        for (text, expected) in table {
            assert_eq!(Configuration { texts: vec![text.to_owned()] }.may_optimise(), expected, "{text}");
        }
    }
}
