//! Asks a test binary, or rustdoc, for the names of its tests.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::process::Stdio;

use anyhow::Result;

use super::arguments::LibtestArguments;
use super::capture::Launch;
use crate::domain::exit::Exit;
use crate::inputs::trace::Log;
use crate::platform::process;

/// A binary whose list of tests is longer than this runs as one unit, since the names might not fit on a command
/// line.
const MAX_LISTING_BYTES: usize = 200_000;

/// Returns `None` if the listing cannot be trusted, as when the user's runner prints something of its own.
pub fn tests(launch: &Launch) -> Result<Option<Vec<String>>> {
    let arguments = LibtestArguments::new(&launch.arguments);
    if arguments.are_understood() { list(launch, &arguments.for_listing(), None) } else { Ok(None) }
}

/// Like [`tests`], for the doctests of the crate `name`. With a `log`, rustdoc is traced.
pub fn doctests(launch: &Launch, name: &str, log: Option<&Log>) -> Result<Option<Vec<String>>> {
    // rustdoc compiles merged doctests even to list them, unless that fails. So withhold the crate that they test,
    // which makes it fail at once. rustdoc itself reads that crate's sources, and does not need it compiled.
    let mut arguments = launch.arguments.clone();
    let own_crate = format!("{name}=");
    let names_own_crate = |[option, value]: &[OsString; 2]| {
        option == "--extern" && value.as_encoded_bytes().starts_with(own_crate.as_bytes())
    };
    if let Some(index) = arguments.array_windows().position(names_own_crate) {
        arguments.drain(index..index + 2);
    }
    arguments.extend(["--test-args", "--list --format terse"].map(OsString::from));
    list(launch, &arguments, log)
}

/// The names are sorted, which is the order in which libtest runs the tests.
fn list(launch: &Launch, arguments: &[OsString], log: Option<&Log>) -> Result<Option<Vec<String>>> {
    let mut listing = tempfile::tempfile()?;
    let mut command = launch.command(arguments, log)?;
    command.stdin(Stdio::null()).stdout(listing.try_clone()?).stderr(Stdio::null());
    let mut text = String::new();
    let is_listed = process::run(&mut command, || {}).is_ok_and(Exit::is_success)
        && listing.rewind().and_then(|()| listing.read_to_string(&mut text)).is_ok();
    let name =
        |line: &str| Some(line.strip_suffix(": test").or(line.strip_suffix(": benchmark"))?.to_owned());
    let tests: Option<Vec<String>> = text.lines().map(name).collect();
    Ok(tests.filter(|_| is_listed && text.len() <= MAX_LISTING_BYTES).map(|mut tests| {
        tests.sort();
        tests
    }))
}
