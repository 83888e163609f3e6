//! JVM options that make a short-lived JVM cheaper, for wherever the user has not chosen.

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
    // These name files, which may say anything.
    "-XX:Flags",
    "VMOptionsFile",
];

/// Whether `options`, or a variable that every JVM reads, contains one of the `signs` or names an `@` file,
/// which may contain anything.
fn chooses(options: &str, signs: &[&str]) -> bool {
    let variables = READ_BY_EVERY_JVM.map(|name| env::var(name).unwrap_or_default());
    let is_file = |word: &str| word.trim_start_matches("argLine=").starts_with('@') && !word.contains("@{");
    let mut words = variables.iter().map(String::as_str).chain([options]).flat_map(str::split_whitespace);
    words.any(|word| is_file(word) || signs.iter().any(|sign| word.contains(sign)))
}

/// For a test JVM, from Surefire's configuration.
pub fn has_chosen_jit(configuration: &[String]) -> bool {
    let lines = configuration
        .iter()
        .filter(|line| line.starts_with("argLine=") || line.starts_with("environmentVariables."));
    chooses(&lines.cloned().collect::<Vec<_>>().join(" "), &CHOOSES_JIT)
}

/// What to add to `MAVEN_OPTS`. `base` is the folder of `.mvn`.
pub fn for_maven(base: &Path) -> Vec<&'static str> {
    let files = super::set_up::start_up_scripts().chain([base.join(".mvn/jvm.config")]);
    let variables = ["MAVEN_OPTS", "MAVEN_DEBUG_OPTS"].into_iter().filter_map(|name| env::var(name).ok());
    let options =
        files.flat_map(fs::read).map(|text| String::from_utf8_lossy(&text).into_owned()).chain(variables);
    unchosen(&options.collect::<Vec<_>>().join(" "))
}

fn unchosen(options: &str) -> Vec<&'static str> {
    // A JVM that is given two collectors does not start.
    let ours = [(QUICK_JIT, &CHOOSES_JIT[..]), ("-XX:+UseSerialGC", &["GC", "-XX:Flags", "VMOptionsFile"])];
    ours.into_iter().filter(|(_, signs)| !chooses(options, signs)).map(|(option, _)| option).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_choice_stands() {
        assert_eq!(unchosen("-Xmx2g -XX:+UseG1GC -XX:-TieredCompilation"), [""; 0]);
        assert_eq!(unchosen("@options.txt"), [""; 0]);
        assert!(!unchosen("-XX:+UseParallelGC").contains(&"-XX:+UseSerialGC"));
        assert!(has_chosen_jit(&["argLine=-ea -XX:TieredStopAtLevel=4".to_owned()]));
    }
}
