//! The files that decide how Maven starts, as far as they can be named without starting it.

use std::env;
use std::path::{Path, PathBuf};

use crate::inputs::{environment, snapshot};
use crate::platform::own_paths::OwnPaths;

/// Version managers put a script on PATH, which reads these files to pick the JDK and Maven.
const VERSION_FILES: [&str; 5] = [".tool-versions", ".java-version", ".sdkmanrc", "mise.toml", ".mise.toml"];

/// The scripts that the `mvn` shell script sources as it starts.
pub fn start_up_scripts() -> impl Iterator<Item = PathBuf> {
    let user_script = env::home_dir().map(|home| home.join(".mavenrc"));
    ["/usr/local/etc/mavenrc", "/etc/mavenrc"].map(PathBuf::from).into_iter().chain(user_script)
}

/// `base` is the folder that contains `.mvn`. Missing files are listed too, since creating one is a change.
pub fn files(dir: &Path, base: &Path, wrapper: Option<&Path>, own_paths: &OwnPaths) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let user_files = [
        ".m2/settings.xml",
        ".m2/settings-security.xml",
        ".m2/toolchains.xml",
        // Only Maven 4 reads these four.
        ".m2/extensions.xml",
        ".m2/maven-system.properties",
        ".m2/maven-user.properties",
        ".m2/settings-security4.xml",
        ".jenv/version",
        ".config/mise/config.toml",
    ];
    let java =
        env::var_os("JAVA_HOME").and_then(|home| Path::new(&home).join("bin/java").canonicalize().ok());
    let mut files = snapshot::paths_below(&[base.join(".mvn")], &[], own_paths);
    files.extend(["jvm.config", "maven.config", "extensions.xml"].map(|name| base.join(".mvn").join(name)));
    files.extend(dir.ancestors().flat_map(|folder| VERSION_FILES.map(|name| folder.join(name))));
    files.extend(user_files.map(|name| home.join(name)).into_iter().chain(start_up_scripts()));
    let on_path = |name: &str| environment::find_program(name.as_ref(), dir)?.canonicalize().ok();
    files.extend([on_path("mvn"), on_path("java"), java].into_iter().flatten());
    files.extend(wrapper.map(Path::to_owned));
    files
}

/// The `target` folder of each module at or below `top`, as a guess until Maven has said where the build
/// folders are.
pub fn usual_build_folders(top: &Path) -> Vec<PathBuf> {
    let (mut folders, mut modules) = (Vec::new(), vec![top.to_owned()]);
    while let Some(module) = modules.pop() {
        folders.push(module.join("target"));
        let entries = module.read_dir().into_iter().flatten().flatten();
        let below = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path());
        modules.extend(below.filter(|folder| folder.join("pom.xml").is_file()));
    }
    folders
}
