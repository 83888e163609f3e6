//! The messages that consist of alternating keys and values. `KeyedMessage.java` has an enum of keys for each such
//! message.
//!
//! A key is the name of a field, in upper case. It repeats for each element of a list. A blank value counts as
//! missing, and a missing key leaves its field empty, false or `None`.

use std::path::PathBuf;

/// Declares a struct, and how to parse it from its keys and values.
macro_rules! keyed {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $name {
            #[cfg(test)]
            pub(super) const KEYS: &[&str] = &[$(stringify!($field)),*];

            pub(super) fn parse(pairs: &[&str]) -> Self {
                Self { $($field: FromValues::from_values(&values_of(stringify!($field), pairs)),)* }
            }
        }
    };
}

keyed! {
    /// A Surefire or Failsafe execution, as Maven has configured it.
    ModuleInfo {
        /// The artifactId, with the groupId only if another project has the same artifactId.
        project: String,
        execution_id: String,
        plugin_version: String,
        goal: String,
        /// This key and those down to `suite_xml_files` are Surefire's parameters of the same names.
        fork_count: String,
        fork_mode: String,
        reuse_forks: Option<bool>,
        parallel: String,
        run_order: String,
        test: String,
        debug_forked_process: String,
        arg_line: String,
        rerun_failing_tests_count: String,
        reports_directory: PathBuf,
        temp_dir: String,
        test_classes_directory: PathBuf,
        test_source_directory: PathBuf,
        suite_xml_files: Vec<String>,
        test_source_roots: Vec<PathBuf>,
        main_source_roots: Vec<PathBuf>,
        encoding: String,
        has_test_ng: bool,
        /// Whether this release of Surefire accepts `!pattern` in `-Dtest`.
        can_negate_tests: bool,
        /// The classes that Surefire's own scan finds.
        classes: Vec<String>,
        /// The module's test classes, its main classes, and then its dependencies.
        class_path: Vec<PathBuf>,
        basedir: PathBuf,
        build_directory: PathBuf,
        /// Every parameter of the mojo, as `name=value`.
        configuration: Vec<String>,
        /// The existing files that those parameters name.
        configured_files: Vec<PathBuf>,
        local_repository: PathBuf,
        /// The JDK that runs Maven.
        java_home: PathBuf,
        /// The program that starts a test JVM.
        java: PathBuf,
        /// The options of Maven's JVM, if the tests run in that JVM.
        maven_options: Vec<String>,
        /// The project's steps after the tests, each as `group:artifact:goal`; or "unknown".
        later_steps: Vec<String>,
        /// Whether a later project of the reactor has a step that checks test coverage (`jacoco:check`).
        has_later_gate: bool,
    }
}

keyed! {
    /// One execution of a plugin's goal.
    StepInfo {
        /// The name of the marks around this step in the trace.
        mark: String,
        group: String,
        plugin: String,
        goal: String,
        execution_id: String,
        build_directory: PathBuf,
        runs_tests: bool,
        is_skipped: bool,
        /// Whether greentest knows too little about the step to skip it in a later build.
        is_unknown: bool,
        /// Whether a thread that started during the step was still alive when the build ended.
        has_left_thread: bool,
        /// The files and folders that the step's parameters name.
        paths: Vec<PathBuf>,
        /// The XML of an antrun step.
        ant_tasks: Vec<String>,
        /// The output folder of a step that can be repeated, and its folders of sources or resources.
        output: PathBuf,
        source_roots: Vec<PathBuf>,
        /// Those folders of resources whose `includes` may match a class file.
        roots_for_classes: Vec<PathBuf>,
        /// This key and those below it describe a step of the compiler plugin.
        generated_sources: PathBuf,
        has_includes: bool,
        compiler_id: String,
        proc: String,
        annotation_processors: Vec<String>,
        processor_path: Vec<PathBuf>,
        compiler_arguments: Vec<String>,
        class_path: Vec<PathBuf>,
    }
}

keyed! {
    /// How a build ended, and what it read and wrote.
    BuildInfo {
        has_failed: bool,
        /// What failed, if that was neither an error in the sources nor a test: `group:artifact:goal`, or
        /// "Maven".
        failed_goal: Option<String>,
        /// Whether Maven's JVM ran out of stack or memory.
        is_exhausted: bool,
        stays_resident: bool,
        /// Whether a plugin has left a thread running in Maven's JVM.
        has_left_threads: bool,
        local_repository: PathBuf,
        /// `None` unless the build went through the whole lifecycle.
        build_id: Option<String>,
        /// The poms, the settings, the JDK's own files, and all that Maven took from repositories.
        set_up: Vec<PathBuf>,
        build_directories: Vec<PathBuf>,
        /// The folders of compiled classes.
        outputs: Vec<PathBuf>,
        /// The modules' folders, source roots and filter files.
        trees: Vec<PathBuf>,
        resource_folders: Vec<PathBuf>,
        /// When a new Maven would check a remote repository for updates, in milliseconds since 1970.
        expiry_millis: Option<u64>,
    }
}

fn values_of<'a>(field: &str, pairs: &[&'a str]) -> Vec<&'a str> {
    let matching = pairs.chunks_exact(2).filter(|pair| pair[0].eq_ignore_ascii_case(field));
    matching.map(|pair| pair[1]).filter(|value| !value.trim().is_empty()).collect()
}

/// The type of a field. A list takes all the values of its key as they are; any other type takes the first, trimmed.
trait FromValues {
    fn from_values(values: &[&str]) -> Self;
}

impl<T: for<'a> From<&'a str>> FromValues for Vec<T> {
    fn from_values(values: &[&str]) -> Self {
        values.iter().map(|&value| value.into()).collect()
    }
}

impl<T: std::str::FromStr> FromValues for Option<T> {
    fn from_values(values: &[&str]) -> Self {
        values.first()?.trim().parse().ok()
    }
}

impl FromValues for String {
    fn from_values(values: &[&str]) -> Self {
        Option::from_values(values).unwrap_or_default()
    }
}

impl FromValues for PathBuf {
    fn from_values(values: &[&str]) -> Self {
        Option::from_values(values).unwrap_or_default()
    }
}

impl FromValues for bool {
    fn from_values(values: &[&str]) -> Self {
        Option::from_values(values).unwrap_or_default()
    }
}
