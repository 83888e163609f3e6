//! The entries of the usage log. `UsageEvent.java` has a factory method for each.

use std::path::PathBuf;

/// An entry of the usage log. No entry gets a reply. `retained_by` is the scope that may keep what was read and
/// hand it to later tests, such as a library; it is empty if there is none.
#[derive(Debug)]
pub enum UsageEvent {
    /// Recording starts.
    JvmStarted { java_home: String, temporary_folder: PathBuf, epoch_millis: u64 },
    /// A class has been given the next free probe numbers: one for reflection on the class, then one for each
    /// method.
    Probes { class_name: String, file: PathBuf, methods: Vec<String> },
    /// The probes that were hit since the last such event.
    Hits { probes: Vec<usize> },
    /// The work of a scope starts. Whatever is used until the scope closes also counts for every class that uses
    /// the scope.
    ScopeOpened { scope: String },
    /// The work of a scope has ended.
    ScopeClosed { scope: String },
    /// The running classes depend on all that the scope depends on.
    ScopeUsed { scope: String },
    /// The running classes have left state in the scope, so later users of the scope depend on all that those
    /// classes used.
    ScopeChanged { scope: String },
    /// A class was asked for by name.
    ClassLookup { class_name: String, retained_by: String },
    /// A resource bundle was asked for.
    Bundle { name: String },
    /// One environment variable was read.
    Variable { name: String, retained_by: String },
    /// The environment variables were listed.
    Environment { retained_by: String },
    /// A library has looked for the variables whose names end in this suffix.
    VariableNames { suffix: String },
    /// One system property was read.
    Property { name: String, retained_by: String },
    /// The system properties were listed.
    AllProperties { retained_by: String },
    /// Spring Boot has looked for a property that starts with this prefix.
    BoundProperties { prefix: String },
    /// `JaCoCo`'s probes that were hit in a class since the last such event.
    Coverage { class_name: String, id: i64, probe_count: u32, probes: Vec<u32> },
    /// A test used something that cannot be recorded, as in "connects to db:5432".
    Outside { description: String },
    /// A test may use something that another test left behind, such as an open connection, and the agent would not
    /// see that use.
    Exposure { description: String, retained_by: String },
    /// A file or folder was used. `exists` is false for every write.
    File { access: FileAccess, path: PathBuf, exists: bool, retained_by: String },
    /// Spring scans a package and those below it. A standard scan looks only for components, entities or
    /// repositories. Any other may match any class.
    Scan { package_name: String, is_standard: bool, retained_by: String },
    /// A standard scan has listed, checked or read a path.
    Scanned { path: PathBuf },
    /// A class from a folder could not be given probes.
    Unprobed { class_name: String, cause: String },
    /// The log has a gap, so no class of this JVM may get a pass.
    Incomplete { cause: String },
}

impl UsageEvent {
    pub(super) fn parse(fields: &[&str]) -> Option<Self> {
        let own = str::to_owned;
        Some(match *fields {
            ["jvm-started", java_home, temporary_folder, epoch_millis] => Self::JvmStarted {
                java_home: own(java_home),
                temporary_folder: temporary_folder.into(),
                epoch_millis: epoch_millis.parse().ok()?,
            },
            ["probes", class_name, file, ref methods @ ..] => Self::Probes {
                class_name: own(class_name),
                file: file.into(),
                methods: methods.iter().copied().map(own).collect(),
            },
            ["hits", probes] => Self::Hits {
                probes: probes.split_whitespace().map(|probe| probe.parse().ok()).collect::<Option<_>>()?,
            },
            ["scope-opened", scope] => Self::ScopeOpened { scope: own(scope) },
            ["scope-closed", scope] => Self::ScopeClosed { scope: own(scope) },
            ["scope-used", scope] => Self::ScopeUsed { scope: own(scope) },
            ["scope-changed", scope] => Self::ScopeChanged { scope: own(scope) },
            ["class-lookup", class_name, retained_by] => {
                Self::ClassLookup { class_name: own(class_name), retained_by: own(retained_by) }
            }
            ["bundle", name] => Self::Bundle { name: own(name) },
            ["variable", name, retained_by] => {
                Self::Variable { name: own(name), retained_by: own(retained_by) }
            }
            ["environment", retained_by] => Self::Environment { retained_by: own(retained_by) },
            ["variable-names", suffix] => Self::VariableNames { suffix: own(suffix) },
            ["property", name, retained_by] => {
                Self::Property { name: own(name), retained_by: own(retained_by) }
            }
            ["all-properties", retained_by] => Self::AllProperties { retained_by: own(retained_by) },
            ["bound-properties", prefix] => Self::BoundProperties { prefix: own(prefix) },
            ["coverage", class_name, id, probe_count, probes] => Self::Coverage {
                class_name: own(class_name),
                id: id.parse().ok()?,
                probe_count: probe_count.parse().ok()?,
                probes: probes.split_whitespace().map(|probe| probe.parse().ok()).collect::<Option<_>>()?,
            },
            ["outside", description] => Self::Outside { description: own(description) },
            ["exposure", description, retained_by] => {
                Self::Exposure { description: own(description), retained_by: own(retained_by) }
            }
            ["file", access, path, exists, retained_by] => Self::File {
                access: FileAccess::parse(access)?,
                path: path.into(),
                exists: exists.parse().ok()?,
                retained_by: own(retained_by),
            },
            ["scan", package_name, is_standard, retained_by] => Self::Scan {
                package_name: own(package_name),
                is_standard: is_standard.parse().ok()?,
                retained_by: own(retained_by),
            },
            ["scanned", path] => Self::Scanned { path: path.into() },
            ["unprobed", class_name, cause] => {
                Self::Unprobed { class_name: own(class_name), cause: own(cause) }
            }
            ["incomplete", cause] => Self::Incomplete { cause: own(cause) },
            _ => return None,
        })
    }
}

/// How a file or folder was used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileAccess {
    Read,
    /// A class file was read for its annotations only, as Spring does.
    Scan,
    /// Its existence or its attributes were asked for.
    Check,
    List,
    /// It was created, truncated or deleted, so what it held before no longer matters.
    Overwrite,
    /// It was changed in a way that may keep what it held before.
    Append,
}

impl FileAccess {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "READ" => Self::Read,
            "SCAN" => Self::Scan,
            "CHECK" => Self::Check,
            "LIST" => Self::List,
            "OVERWRITE" => Self::Overwrite,
            "APPEND" => Self::Append,
            _ => return None,
        })
    }
}
