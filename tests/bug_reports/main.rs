//! Situations in which another build cache or test selector gave a stale pass or broke a green build.
//!
//! Each test names the public report, builds a small project with the same kind of change, and compares
//! greentest's verdict with the plain command's.

#[path = "../support/mod.rs"]
mod support;

mod cargo;
mod command;
mod maven;

use support::Sandbox;

/// Runs greentest and then the plain command. Both must exit with `code`, and the plain command must print
/// `words`, which shows that it ended so for the intended reason.
#[track_caller]
fn both_end(project: &Sandbox, ours: &str, plain: &str, code: i32, words: &str) {
    let run = project.run(ours);
    let (program, arguments) = plain.split_once(' ').unwrap();
    let plain = project.plain(program, arguments);
    assert_eq!(plain.code, Some(code), "the test is broken: the plain command ended otherwise");
    assert!(
        plain.stdout.contains(words) || plain.stderr.contains(words),
        "the test is broken: the plain command never said: {words}"
    );
    if code == 0 {
        run.passes();
    } else {
        run.ends(code, "failed");
    }
}

/// Compiles C to `output`, which is relative to the project.
fn compile_c(project: &Sandbox, options: &str, output: &str, source: &str) {
    project.write("../source.c", source);
    project.plain("cc", &format!("{options} -o {output} ../source.c")).exits(0);
}
