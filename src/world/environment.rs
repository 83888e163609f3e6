//! Tells the variables that may matter to a test from those that a terminal or a CI job keeps for itself.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::unit::Fingerprint;

/// What a shell changes from one command to the next, and the next shell sets anew.
pub fn is_bookkeeping(name: &str) -> bool {
    ["_", "PWD", "OLDPWD", "SHLVL"].contains(&name) || name.starts_with("GREENTEST_")
}

/// These differ between two terminals on one desk. A test that asks for one by name still depends on it.
const OF_THE_TERMINAL: &str = "COLUMNS LINES COLORTERM COLORFGBG LS_COLORS LSCOLORS WINDOW \
    WINDOWID STY GPG_TTY TTY PS1 PS2 PROMPT_COMMAND HISTFILE SECURITYSESSIONID INVOCATION_ID JOURNAL_STREAM \
    SYSTEMD_EXEC_PID MANAGERPID DESKTOP_STARTUP_ID GIT_ASKPASS INSIDE_EMACS NVIM LC_TERMINAL LC_TERMINAL_VERSION \
    XDG_ACTIVATION_TOKEN XDG_VTNR XDG_SEAT";

const PREFIXES: &str = "TERM TMUX SSH_ XDG_SESSION_ XPC_ __CF ITERM_ VSCODE_ KITTY_ ALACRITTY_ WEZTERM_ \
    GHOSTTY_ KONSOLE_ GNOME_TERMINAL_ VTE_ WT_ WSL_INTEROP ZELLIJ STARSHIP_ ATUIN_ DIRENV_ SHELL_SESSION_ __MISE_";

fn is_the_terminals(name: &str) -> bool {
    // TERM is a prefix of much that is not the terminal's, such as TERMS_URL.
    let has_prefix = |prefix: &str| match (prefix, name.strip_prefix(prefix)) {
        ("TERM", Some(rest)) => {
            ["_", "INAL_", "INFO", "CAP"].iter().any(|it| rest.starts_with(it)) || rest.is_empty()
        }
        (_, rest) => rest.is_some(),
    };
    is_bookkeeping(name)
        || OF_THE_TERMINAL.split(' ').any(|known| known == name)
        || PREFIXES.split(' ').any(has_prefix)
}

/// A variable that tells of a CI system, and the prefixes of those that describe its job.
const OF_THE_JOB: [(&str, &str); 7] = [
    ("GITHUB_ACTIONS", "GITHUB_ RUNNER_ ACTIONS_ STATS_"),
    ("GITLAB_CI", "CI_ GITLAB_ RUNNER_ FF_ TRACEPARENT"),
    ("CIRCLECI", "CIRCLE_ BASH_ENV"),
    ("BUILDKITE", "BUILDKITE_"),
    (
        "JENKINS_URL",
        "BUILD_ JOB_ JENKINS_ HUDSON_ RUN_ NODE_NAME NODE_LABELS EXECUTOR_NUMBER WORKSPACE GIT_ STAGE_NAME",
    ),
    ("SLURM_JOB_ID", "SLURM_ SLURMD_"),
    ("JOB_COMPLETION_INDEX", "JOB_COMPLETION_INDEX"),
];

/// All but the terminal's and the CI job's.
pub fn meaningful() -> BTreeMap<OsString, OsString> {
    let systems = OF_THE_JOB.iter().filter(|(sign, _)| env::var_os(sign).is_some());
    let prefixes: Vec<&str> =
        systems.flat_map(|(_, prefixes)| prefixes.split(' ').chain(["HOSTNAME"])).collect();
    let is_meaningful =
        |name: &str| !is_the_terminals(name) && !prefixes.iter().any(|it| name.starts_with(it));
    env::vars_os().filter(|(name, _)| is_meaningful(&name.to_string_lossy())).collect()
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

/// The file that starting `name` would run, with links resolved.
pub fn program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())?.canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_terminals_own_variables_are_set_aside() {
        for name in ["TERM", "TERM_SESSION_ID", "TMUX_PANE", "OLDPWD", "SSH_TTY", "GREENTEST_JSON"] {
            assert!(is_the_terminals(name), "{name}");
        }
        for name in ["TERMS_URL", "PATH", "TZ", "DATABASE_URL", "WINDOW_SIZE", ""] {
            assert!(!is_the_terminals(name), "{name}");
        }
    }
}
