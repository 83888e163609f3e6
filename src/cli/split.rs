//! Splits a command line into greentest's arguments and the build tool's, which may be interleaved.

use std::ffi::OsString;

use clap::{Arg, CommandFactory};

use super::Cli;
use crate::domain::exit::UsageError;

/// Long options of Maven, Cargo and libtest that look like a typo of a greentest option, or that might when
/// greentest gains more options. They always go to the build tool, and never get a "did you mean" error.
const TOOL_OPTIONS: &str = "all bench bin bins builder color config debug doc errors example examples file \
    format frozen help jobs lib list offline package profile projects quiet raw-streams release resume skip \
    settings target test tests threads timings verbose version";

#[derive(Debug, Default, PartialEq)]
pub struct SplitArguments {
    /// The subcommand, if the first word is one.
    pub command: Option<OsString>,
    /// greentest's options, each as one argument: `--name` or `--name=value`.
    pub greentest_args: Vec<OsString>,
    /// The build tool's arguments, in their original order.
    pub tool_args: Vec<OsString>,
}

impl SplitArguments {
    pub fn split(words: impl IntoIterator<Item = OsString>) -> Result<Self, UsageError> {
        let mut cli = Cli::command();
        cli.build();
        let mut words = words.into_iter().peekable();
        let command = words.next_if(|word| cli.find_subcommand(word).is_some());
        let chosen = command.as_ref().and_then(|name| cli.find_subcommand(name)).unwrap_or(&cli);
        let takes_tool_args = chosen.get_positionals().any(|arg| arg.get_id() == "arguments");
        // Another subcommand's option still counts as greentest's, so that clap rejects it.
        let options: Vec<&Arg> =
            cli.get_subcommands().chain([&cli]).flat_map(clap::Command::get_arguments).collect();

        let mut split = Self { command, ..Self::default() };
        while let Some(mut word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            if text == "--" && takes_tool_args {
                split.tool_args.extend([word].into_iter().chain(words));
                break;
            }
            let name = text.strip_prefix("--").and_then(|option| option.split('=').next());
            if let Some(option) = options.iter().find(|option| name.is_some() && option.get_long() == name) {
                let needs_value = option.get_action().takes_values() && !option.is_require_equals_set();
                if let Some(value) = words.next_if(|next| {
                    needs_value && !text.contains('=') && !next.as_encoded_bytes().starts_with(b"--")
                }) {
                    word.extend(["=".into(), value]);
                }
                split.greentest_args.push(word);
            } else if text == "-h" || !takes_tool_args {
                split.greentest_args.push(word);
            } else if let Some(meant) = name
                .and_then(|name| likely_typo_of(name, options.iter().filter_map(|option| option.get_long())))
            {
                return Err(UsageError(format!(
                    "neither greentest nor the build tool has `{text}`; did you mean `--{meant}`?"
                )));
            } else {
                split.tool_args.push(word);
            }
        }
        Ok(split)
    }

    /// The command line for clap to parse: everything but the build tool's arguments.
    pub fn for_clap(&self) -> impl Iterator<Item = OsString> {
        ["greentest".into()].into_iter().chain(self.command.clone()).chain(self.greentest_args.clone())
    }
}

/// The greentest option that the user probably meant, if `name` looks like a typo of one.
fn likely_typo_of<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let edit_distance = |option: &str| strsim::damerau_levenshtein(name, option);
    let nearest = known
        .min_by_key(|option| edit_distance(option))
        .filter(|_| !TOOL_OPTIONS.split(' ').any(|it| it == name));
    nearest.filter(|option| edit_distance(option) <= if option.len() > 5 { 2 } else { 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Result<[String; 3], String> {
        let words =
            SplitArguments::split(line.split_whitespace().map(Into::into)).map_err(|error| error.0)?;
        let join = |words: &[OsString]| words.join(" ".as_ref()).into_string().unwrap();
        Ok([join(words.command.as_slice()), join(&words.greentest_args), join(&words.tool_args)])
    }

    #[test]
    fn the_tools_words_keep_their_order_around_ours() {
        let words = split("clean --budget 800mWh test -pl core --bail --fail-fast -Dtest=Cart* --json=false");
        assert_eq!(
            words.unwrap(),
            ["", "--budget=800mWh --bail --json=false", "clean test -pl core --fail-fast -Dtest=Cart*"]
        );
    }

    #[test]
    fn a_subcommand_counts_only_as_the_first_word() {
        assert_eq!(split("run --workspace plan").unwrap(), ["run", "", "--workspace plan"]);
        assert_eq!(split("--json plan").unwrap(), ["", "--json", "plan"]);
    }

    #[test]
    fn nothing_after_two_dashes_is_ours() {
        assert_eq!(
            split("plan -- --color never --budgte").unwrap(),
            ["plan", "", "-- --color never --budgte"]
        );
    }

    #[test]
    fn a_near_miss_gets_a_suggestion_unless_the_tool_knows_it() {
        assert!(split("--budgte 1J").unwrap_err().contains("did you mean `--budget`"));
        assert!(split("--run=5").unwrap_err().contains("did you mean `--runs`"));
        let known =
            "--builder x --bin a --doc --no-run --all --errors --offline --threads 2 --release --locked -V";
        assert_eq!(split(known).unwrap()[2], known);
    }

    #[test]
    fn every_long_option_of_maven_and_cargo_reaches_its_tool() {
        for (program, words) in [("mvn", &["--help"][..]), ("cargo", &["test", "--help"])] {
            let help = std::process::Command::new(program).args(words).output().unwrap().stdout;
            let help = String::from_utf8(help).unwrap();
            let words = help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
            let is_shared = |word: &str| ["--help", "--color", "--version"].contains(&word);
            let options: Vec<&str> =
                words.filter(|word| word.starts_with("--") && !is_shared(word)).collect();
            assert!(options.len() > 20);
            for option in options {
                assert_eq!(split(option).unwrap()[2], option);
            }
        }
    }
}
