//! The files that decide how Maven starts, as far as they can be named without starting it.

use std::env;
use std::path::{Path, PathBuf};

use crate::world::{environment, snapshot};

/// Version managers put a script on PATH, which picks the JDK and Maven from these.
const VERSION_FILES: [&str; 5] = [".tool-versions", ".java-version", ".sdkmanrc", "mise.toml", ".mise.toml"];

/// What `mvn` reads into its own shell.
pub fn start_up_scripts() -> impl Iterator<Item = PathBuf> {
    let own = env::home_dir().map(|home| home.join(".mavenrc"));
    ["/usr/local/etc/mavenrc", "/etc/mavenrc"].map(PathBuf::from).into_iter().chain(own)
}

/// `base` is the folder of `.mvn`. A file that is missing counts too.
pub fn files(dir: &Path, base: &Path, wrapper: Option<&Path>) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let users = [
        ".m2/settings.xml",
        ".m2/settings-security.xml",
        ".m2/toolchains.xml",
        ".jenv/version",
        ".config/mise/config.toml",
    ];
    let java =
        env::var_os("JAVA_HOME").and_then(|home| Path::new(&home).join("bin/java").canonicalize().ok());
    let mut files = snapshot::below(&[base.join(".mvn")], &[]);
    files.extend(["jvm.config", "maven.config", "extensions.xml"].map(|name| base.join(".mvn").join(name)));
    files.extend(dir.ancestors().flat_map(|folder| VERSION_FILES.map(|name| folder.join(name))));
    files.extend(users.map(|name| home.join(name)).into_iter().chain(start_up_scripts()));
    files.extend([environment::program("mvn"), environment::program("java"), java].into_iter().flatten());
    files.extend(wrapper.map(Path::to_owned));
    files
}
