//! JVM options that make a short-lived JVM cheaper. Each is used only if the user has made no choice of their
//! own.

use std::path::Path;
use std::{env, fs};

use crate::jvm::QUICK_JIT;

const READ_BY_EVERY_JVM: [&str; 3] = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"];

const CHOOSES_JIT: [&str; 9] = [
    "Tiered",
    "CodeCache",
    "CompilationMode",
    "JVMCI",
    "CICompilerCount",
    "-Xint",
    "-Xcomp",
    // These two name files, which may contain any option.
    "-XX:Flags",
    "VMOptionsFile",
];

const CHOOSES_CLASS_LOADING: [&str; 9] = [
    "-Xshare",
    "Archive",
    "ClassList",
    "AOT",
    "-Xbootclasspath",
    "java.system.class.loader",
    "java.security.manager",
    "-javaagent",
    "-agent",
];

/// Whether `options`, or a variable that every JVM reads, contains one of the `signs` or names an `@` file,
/// which may contain anything.
fn has_chosen(options: &str, signs: &[&str]) -> bool {
    let variables = READ_BY_EVERY_JVM.map(|name| env::var(name).unwrap_or_default());
    let is_file = |word: &str| word.trim_start_matches("argLine=").starts_with('@') && !word.contains("@{");
    let mut words = variables.iter().map(String::as_str).chain([options]).flat_map(str::split_whitespace);
    words.any(|word| is_file(word) || signs.iter().any(|sign| word.contains(sign)))
}

/// Whether the user has chosen a JIT for the test JVM, judging by Surefire's configuration and the
/// environment.
pub fn has_chosen_jit(configuration: &[String]) -> bool {
    has_chosen_for_tests(configuration, &CHOOSES_JIT)
}

/// Whether the user has told the test JVM how to share or load classes, or has given it an agent. An agent such as
/// JaCoCo's rewrites classes as they load.
pub fn has_chosen_class_loading(configuration: &[String]) -> bool {
    has_chosen_for_tests(configuration, &CHOOSES_CLASS_LOADING)
}

fn has_chosen_for_tests(configuration: &[String], signs: &[&str]) -> bool {
    let lines = configuration
        .iter()
        .filter(|line| line.starts_with("argLine=") || line.starts_with("environmentVariables."));
    has_chosen(&lines.cloned().collect::<Vec<_>>().join(" "), signs)
}

/// What to add to `MAVEN_OPTS`. `base` is the folder that contains `.mvn`.
pub fn for_maven(base: &Path) -> Vec<&'static str> {
    let files = super::set_up::start_up_scripts().chain([base.join(".mvn/jvm.config")]);
    let variables = ["MAVEN_OPTS", "MAVEN_DEBUG_OPTS"].into_iter().filter_map(|name| env::var(name).ok());
    let options =
        files.flat_map(fs::read).map(|text| String::from_utf8_lossy(&text).into_owned()).chain(variables);
    options_to_add(&options.collect::<Vec<_>>().join(" "))
}

fn options_to_add(options: &str) -> Vec<&'static str> {
    // Any option with `GC` in it counts as a choice of collector, since a JVM that is given two does not
    // start.
    let candidates =
        [(QUICK_JIT, &CHOOSES_JIT[..]), ("-XX:+UseSerialGC", &["GC", "-XX:Flags", "VMOptionsFile"])];
    candidates
        .into_iter()
        .filter(|(_, signs)| !has_chosen(options, signs))
        .map(|(option, _)| option)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_choice_stands() {
        assert_eq!(options_to_add("-Xmx2g -XX:+UseG1GC -XX:-TieredCompilation"), [""; 0]);
        assert_eq!(options_to_add("@options.txt"), [""; 0]);
        assert!(!options_to_add("-XX:+UseParallelGC").contains(&"-XX:+UseSerialGC"));
        assert!(has_chosen_jit(&["argLine=-ea -XX:TieredStopAtLevel=4".to_owned()]));
    }
}
