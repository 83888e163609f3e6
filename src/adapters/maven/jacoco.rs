//! Gives `JaCoCo` the coverage of all of an execution's units, including those that are left out.
//!
//! The agent takes the hits in the build's own classes out of `JaCoCo`'s arrays and reports them, so that each can
//! be charged to the units that it belongs to. Once the execution is done, greentest adds all that it has taken to
//! `JaCoCo`'s file, together with the data in the passes of the units that did not run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::execution::Execution;
use super::test_jvm;
use crate::jvm::coverage::Coverage;

/// The options of `JaCoCo`'s agent.
pub struct JacocoAgent {
    /// `None` if the data does not go to a file, as with `output=tcpserver`.
    file: Option<PathBuf>,
    appends: bool,
}

impl JacocoAgent {
    /// `None` if the test JVM has no such agent.
    pub fn of(execution: &Execution) -> Option<Self> {
        let words = test_jvm::arg_line(execution)?;
        let mut agents = words.iter().filter_map(|word| word.strip_prefix("-javaagent:"));
        let options = agents.find_map(|agent| {
            let (jar, options) = agent.split_once('=').unwrap_or((agent, ""));
            Path::new(jar).file_name()?.to_str()?.contains("jacoco").then_some(options)
        })?;
        let file = test_jvm::of(execution).folder.join(option(options, "destfile").unwrap_or("jacoco.exec"));
        let writes_file = option(options, "output").is_none_or(|it| it == "file")
            && option(options, "dumponexit").is_none_or(|it| it == "true");
        let appends = option(options, "append").is_none_or(|it| it == "true");
        Some(Self { file: writes_file.then_some(file), appends })
    }

    pub fn writes_file(&self) -> bool {
        self.file.is_some()
    }
}

/// The value of one of the agent's options. As in `JaCoCo`, a comma ends a value only if a name and `=` follow it.
fn option<'a>(options: &'a str, name: &str) -> Option<&'a str> {
    let starts_option = |rest: &str| {
        rest.split_once('=')
            .is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)))
    };
    let mut start = 0;
    let ends = options.match_indices(',').map(|(at, _)| at).filter(|at| starts_option(&options[at + 1..]));
    let each = ends.chain([options.len()]).map(|end| &options[std::mem::replace(&mut start, end + 1)..end]);
    each.filter_map(|option| option.strip_prefix(name)?.strip_prefix('=')).last()
}

/// The coverage data that greentest holds for one execution.
pub struct HeldCoverage {
    agent: JacocoAgent,
    /// The file that tells greentest's agent which packages are the build's own.
    pub package_list: PathBuf,
    pub data: Coverage,
}

impl HeldCoverage {
    /// `classes` are the build's own classes, named with slashes.
    pub fn new<'a>(
        agent: JacocoAgent,
        classes: impl Iterator<Item = &'a str>,
        package_list: PathBuf,
    ) -> Result<Self> {
        let packages: BTreeSet<&str> =
            classes.map(|class| &class[..class.rfind('/').map_or(0, |at| at + 1)]).collect();
        let lines: Vec<String> = packages.iter().map(|package| format!("{package}\n")).collect();
        fs::write(&package_list, lines.concat())
            .with_context(|| format!("cannot write {}", package_list.display()))?;
        Ok(Self { agent, package_list, data: Coverage::default() })
    }

    /// Adds the data to `JaCoCo`'s file. If no test JVM has run, also empties the file first where a JVM would have.
    pub fn write(&self, has_jvm_run: bool) -> Result<()> {
        let Some(path) = &self.agent.file else { return Ok(()) };
        let appends = self.agent.appends || has_jvm_run;
        let write = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            let file =
                File::options().create(true).write(true).append(appends).truncate(!appends).open(path)?;
            // JaCoCo locks the file too, since the modules of a parallel build may share it.
            file.lock()?;
            self.data.write(&file)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_in_a_path_does_not_end_an_option() {
        let options = "destfile=/a,b/jacoco.exec,append=false";
        let values = ["destfile", "append", "output"].map(|name| option(options, name));
        assert_eq!(values, [Some("/a,b/jacoco.exec"), Some("false"), None]);
    }
}
