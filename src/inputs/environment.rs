//! Decides which environment variables are inputs. All are, except a shell's bookkeeping and the variables that
//! only identify a terminal or a CI job, which would differ from run to run.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::domain::unit::Fingerprint;

/// Whether this is one of greentest's own variables, or a shell's bookkeeping: a variable such as `PWD`, which a
/// shell changes between commands and which every new shell sets again.
pub fn is_bookkeeping(name: &str) -> bool {
    ["_", "PWD", "OLDPWD", "SHLVL"].contains(&name) || name.starts_with("GREENTEST_")
}

/// Variables that only tell one terminal window from another. Those that programs adapt to, such as `TERM` and
/// `COLUMNS`, are not listed.
const TERMINAL_VARIABLES: &str = "WINDOW WINDOWID STY GPG_TTY TTY PS1 PS2 PROMPT_COMMAND HISTFILE SECURITYSESSIONID \
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MANAGERPID DESKTOP_STARTUP_ID GIT_ASKPASS INSIDE_EMACS NVIM \
    LC_TERMINAL LC_TERMINAL_VERSION XDG_ACTIVATION_TOKEN XDG_VTNR XDG_SEAT TERM_SESSION_ID TERM_PROGRAM* \
    TERMINAL_EMULATOR TMUX TMUX_PANE SSH_TTY SSH_CLIENT SSH_CONNECTION SSH_AUTH_SOCK SSH_AGENT_PID XDG_SESSION_* \
    XPC_* __CF* ITERM_* VSCODE_* KITTY_* ALACRITTY_* WEZTERM_* GHOSTTY_* KONSOLE_* GNOME_TERMINAL_* VTE_VERSION \
    WT_SESSION WT_PROFILE_ID WSL_INTEROP ZELLIJ* STARSHIP_* ATUIN_* DIRENV_* SHELL_SESSION_* __MISE_*";

/// For each CI system, the variable that shows that it is in use, and the variables that describe its job.
const CI_JOB_VARIABLES: [(&str, &str); 7] = [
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

/// Whether `name` is in the list `names`. The list is separated by spaces, and a `*` at the end of an entry
/// matches any suffix.
fn is_among(name: &str, names: &str) -> bool {
    names
        .split(' ')
        .any(|known| known.strip_suffix('*').map_or(known == name, |prefix| name.starts_with(prefix)))
}

/// The variables that only identify this terminal or CI job.
pub fn incidental() -> BTreeMap<OsString, OsString> {
    let systems = CI_JOB_VARIABLES.iter().filter(|(indicator, _)| env::var_os(indicator).is_some());
    let lists: Vec<&str> =
        systems.flat_map(|&(_, names)| [names, "HOSTNAME"]).chain([TERMINAL_VARIABLES]).collect();
    env::vars_os().filter(|(name, _)| lists.iter().any(|it| is_among(&name.to_string_lossy(), it))).collect()
}

pub fn without_bookkeeping() -> BTreeMap<OsString, OsString> {
    env::vars_os().filter(|(name, _)| !is_bookkeeping(&name.to_string_lossy())).collect()
}

/// The variables that are inputs: all but the [`incidental`] ones and the shell's bookkeeping.
pub fn meaningful() -> BTreeMap<OsString, OsString> {
    let incidental = incidental();
    without_bookkeeping().into_iter().filter(|(name, _)| !incidental.contains_key(name)).collect()
}

/// The fingerprint of all variables but the shell's bookkeeping. It includes the [`incidental`] ones.
pub fn inherited() -> Fingerprint {
    let all = without_bookkeeping();
    Fingerprint::of_all(
        all.iter().flat_map(|(name, value)| [name.as_encoded_bytes(), value.as_encoded_bytes()]),
    )
}

/// Whether Spring Boot may bind a variable or system property of this name to a property that starts with `prefix`.
/// Its relaxed binding ignores case and punctuation, so `MYAPP_URL` and `my_app.url` both set `my-app.url`.
pub fn may_bind(name: &str, prefix: &str) -> bool {
    let letters = |text: &str| text.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let (prefix, mut start) = (letters(prefix), String::new());
    prefix.is_empty()
        || name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
            start.push_str(&letters(word));
            start == prefix
        })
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
    fn a_name_binds_whatever_its_case_and_punctuation_but_only_by_whole_words() {
        for name in ["MYAPP_URL", "MY_APP_URL_0_", "my_app.url", "myApp.url[0]", "_MY-APP__URL"] {
            assert!(may_bind(name, "my-app.url") && may_bind(name, "my-app") && may_bind(name, ""), "{name}");
        }
        assert!(!may_bind("GITHUB_SHA", "git") && !may_bind("GITHUB_SHA", "github.token"));
    }

    #[test]
    fn only_what_identifies_a_terminal_is_set_aside() {
        for name in ["TERM_SESSION_ID", "TMUX_PANE", "SSH_TTY", "KITTY_PID"] {
            assert!(is_among(name, TERMINAL_VARIABLES), "{name}");
        }
        for name in ["TERM", "COLUMNS", "TERMS_URL", "SSH_HOST", "PATH", "TZ", "WINDOW_SIZE", ""] {
            assert!(!is_among(name, TERMINAL_VARIABLES), "{name}");
        }
    }
}
