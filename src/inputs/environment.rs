//! Tells the variables that may matter to a test from those that a terminal or a CI job keeps for itself.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::domain::unit::Fingerprint;

/// What a shell changes from one command to the next, and the next shell sets anew.
pub fn is_bookkeeping(name: &str) -> bool {
    ["_", "PWD", "OLDPWD", "SHLVL"].contains(&name) || name.starts_with("GREENTEST_")
}

/// These tell one terminal on a desk from another. Those that programs adapt to, such as `TERM` and `COLUMNS`,
/// are not among them.
const OF_THE_TERMINAL: &str = "WINDOW WINDOWID STY GPG_TTY TTY PS1 PS2 PROMPT_COMMAND HISTFILE SECURITYSESSIONID \
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MANAGERPID DESKTOP_STARTUP_ID GIT_ASKPASS INSIDE_EMACS NVIM \
    LC_TERMINAL LC_TERMINAL_VERSION XDG_ACTIVATION_TOKEN XDG_VTNR XDG_SEAT TERM_SESSION_ID TERM_PROGRAM* \
    TERMINAL_EMULATOR TMUX TMUX_PANE SSH_TTY SSH_CLIENT SSH_CONNECTION SSH_AUTH_SOCK SSH_AGENT_PID XDG_SESSION_* \
    XPC_* __CF* ITERM_* VSCODE_* KITTY_* ALACRITTY_* WEZTERM_* GHOSTTY_* KONSOLE_* GNOME_TERMINAL_* VTE_VERSION \
    WT_SESSION WT_PROFILE_ID WSL_INTEROP ZELLIJ* STARSHIP_* ATUIN_* DIRENV_* SHELL_SESSION_* __MISE_*";

/// A variable that tells of a CI system, and those that describe its job.
const OF_THE_JOB: [(&str, &str); 7] = [
    ("GITHUB_ACTIONS", "GITHUB_* RUNNER_* ACTIONS_*"),
    ("GITLAB_CI", "CI_* GITLAB_* RUNNER_* TRACEPARENT"),
    ("CIRCLECI", "CIRCLE_* BASH_ENV"),
    ("BUILDKITE", "BUILDKITE_*"),
    (
        "JENKINS_URL",
        "BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL BUILD_DISPLAY_NAME JOB_NAME JOB_BASE_NAME JOB_URL \
        JOB_DISPLAY_URL JENKINS_* HUDSON_* RUN_DISPLAY_URL RUN_ARTIFACTS_DISPLAY_URL RUN_CHANGES_DISPLAY_URL \
        RUN_TESTS_DISPLAY_URL NODE_NAME NODE_LABELS EXECUTOR_NUMBER WORKSPACE WORKSPACE_TMP GIT_COMMIT GIT_BRANCH \
        GIT_PREVIOUS_* STAGE_NAME",
    ),
    ("SLURM_JOB_ID", "SLURM_* SLURMD_*"),
    ("JOB_COMPLETION_INDEX", "JOB_COMPLETION_INDEX"),
];

/// In `names`, a `*` at the end of a name stands for anything.
fn is_among(name: &str, names: &str) -> bool {
    names
        .split(' ')
        .any(|known| known.strip_suffix('*').map_or(known == name, |prefix| name.starts_with(prefix)))
}

/// The variables that only identify this terminal or CI job.
pub fn incidental() -> BTreeMap<OsString, OsString> {
    let systems = OF_THE_JOB.iter().filter(|(sign, _)| env::var_os(sign).is_some());
    let lists: Vec<&str> =
        systems.flat_map(|&(_, names)| [names, "HOSTNAME"]).chain([OF_THE_TERMINAL]).collect();
    env::vars_os().filter(|(name, _)| lists.iter().any(|it| is_among(&name.to_string_lossy(), it))).collect()
}

/// All but the terminal's and the CI job's.
pub fn meaningful() -> BTreeMap<OsString, OsString> {
    let incidental = incidental();
    let is_meaningful =
        |name: &OsString| !incidental.contains_key(name) && !is_bookkeeping(&name.to_string_lossy());
    env::vars_os().filter(|(name, _)| is_meaningful(name)).collect()
}

/// What a build and its tests inherit, less the bookkeeping.
pub fn inherited() -> Fingerprint {
    let all: BTreeMap<_, _> =
        env::vars_os().filter(|(name, _)| !is_bookkeeping(&name.to_string_lossy())).collect();
    Fingerprint::of_all(
        all.iter().flat_map(|(name, value)| [name.as_encoded_bytes(), value.as_encoded_bytes()]),
    )
}

pub fn is_ci() -> bool {
    env::var_os("CI").is_some_and(|value| !["", "0", "false"].iter().any(|no| value.eq_ignore_ascii_case(no)))
}

/// The file that starting `name` in `folder` would run.
pub fn find_program(name: &OsStr, folder: &Path) -> Option<PathBuf> {
    let is_path = name.as_encoded_bytes().contains(&b'/');
    let search_path = if is_path { OsString::new() } else { env::var_os("PATH")? };
    let mut files = env::split_paths(&search_path).map(|place| folder.join(place).join(name));
    files.find(|file| file.is_file() && access(file, AccessFlags::X_OK).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_identifies_a_terminal_is_set_aside() {
        for name in ["TERM_SESSION_ID", "TMUX_PANE", "SSH_TTY", "KITTY_PID"] {
            assert!(is_among(name, OF_THE_TERMINAL), "{name}");
        }
        for name in ["TERM", "COLUMNS", "TERMS_URL", "SSH_HOST", "PATH", "TZ", "WINDOW_SIZE", ""] {
            assert!(!is_among(name, OF_THE_TERMINAL), "{name}");
        }
    }
}
