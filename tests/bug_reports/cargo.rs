//! Situations under Cargo.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::SystemTime;

use crate::support::Sandbox;
use crate::support::server::Server;
use crate::{both_end, compile_c};

/// A package with one test, which checks that a Rust expression is true.
fn checking(condition: &str) -> Sandbox {
    let mut project = Sandbox::new();
    project.selecting();
    project.write("Cargo.toml", "[package]\nname = 'p'\nedition = '2021'");
    project.write("tests/only.rs", format!(r#"#[test] fn it() {{ assert!({condition}, "check failed"); }}"#));
    project.plain("cargo", "generate-lockfile --offline").exits(0);
    project
}

/// Twice, since a run may store no pass for inputs that were written just before it.
#[track_caller]
fn is_green(project: &Sandbox) {
    project.run("run").passes();
    project.run("run").passes();
}

#[track_caller]
fn both_fail(project: &Sandbox) {
    both_end(project, "run", "cargo test", 101, "check failed");
}

/// An empty folder is removed from the test's data. No file has changed, so the tests are skipped.
///
/// Report: gradle/gradle issue 38803.
#[test]
fn an_empty_folder_is_removed_from_the_data() {
    let project = checking(r#"std::fs::read_dir("site").unwrap().count() == 2"#);
    let empty = project.write("site/index.html", "").root().join("site/drafts");
    fs::create_dir(&empty).unwrap();
    is_green(&project);

    fs::remove_dir(empty).unwrap();
    both_fail(&project);
}

/// A link is pointed at another file with the same modification time, and counts as unchanged. Here the
/// link is to a folder, both files also have the same content, and the test checks where the link leads.
///
/// Report: rust-lang/cargo issue 15134.
#[test]
fn a_link_is_pointed_at_a_file_with_the_same_time() {
    let project = checking(r#"std::fs::canonicalize("current/runtime").unwrap().ends_with("v1/runtime")"#);
    for path in ["versions/v1/runtime", "versions/v2/runtime"] {
        let file = File::open(project.write(path, "the same").root().join(path)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    let link = project.root().join("current");
    symlink("versions/v1", &link).unwrap();
    is_green(&project);

    fs::remove_file(&link).unwrap();
    symlink("versions/v2", &link).unwrap();
    both_fail(&project);
}

/// A program that a step calls is upgraded in place, and the step's old result is reused. Here the test
/// finds the program on PATH, outside the project.
///
/// Report: bazelbuild/bazel issue 3856.
#[test]
fn a_program_on_the_path_is_upgraded() {
    let mut project = checking(r#"std::process::Command::new("render").output().unwrap().stdout == b"1\n""#);
    project.script("../bin/render", "echo 1");
    project.use_stand_ins();
    is_green(&project);

    project.script("../bin/render", "echo 2");
    both_fail(&project);
}

/// Libraries outside the workspace are no part of the cache's key. Here a shared library that the test
/// binary links is replaced, and the binary itself stays the same.
///
/// Report: bazelbuild/bazel issue 4558.
#[test]
fn a_shared_library_outside_the_project_is_replaced() {
    let project = checking(r#"{ extern "C" { fn rate() -> i32; } unsafe { rate() == 1 } }"#);
    let folder = project.beside("lib");
    fs::create_dir(&folder).unwrap();
    project.write(
        "build.rs",
        format!(
            r#"fn main() {{
                println!("cargo::rerun-if-changed=build.rs");
                println!("cargo::rustc-link-arg={}/librate.so");
            }}"#,
            folder.display()
        ),
    );
    compile_c(&project, "-shared -fPIC", "../lib/librate.so", "int rate(void) { return 1; }");
    is_green(&project);

    compile_c(&project, "-shared -fPIC", "../lib/librate.so", "int rate(void) { return 2; }");
    both_fail(&project);
}

/// A test sends a request to a server. The server's answer changes, and the old pass is shown with no request
/// sent.
///
/// Report: microsoft/vscode-go issue 1597.
#[test]
fn a_local_server_gives_another_answer() {
    let status = Arc::new(AtomicU16::new(200));
    let current = status.clone();
    let server = Server::new(move |_| Some((current.load(Ordering::SeqCst), String::new())));
    let project = checking(&format!(
        r#"{{
            let mut stream = std::net::TcpStream::connect("{}").unwrap();
            std::io::Write::write_all(&mut stream, b"GET / HTTP/1.1\r\n\r\n").unwrap();
            std::io::read_to_string(stream).unwrap().starts_with("HTTP/1.1 200")
        }}"#,
        server.url.trim_start_matches("http://")
    ));
    is_green(&project);

    status.store(500, Ordering::SeqCst);
    both_fail(&project);
}

/// A test has a child process read a source file. The file is edited, the test binary stays the same, and
/// the old pass is reused. Here the child first changes to another folder, outside the project.
///
/// Report: golang/go issue 30313.
#[test]
fn a_file_that_only_a_child_process_reads_is_edited() {
    let project =
        checking(r#"std::process::Command::new("sh").arg("generate.sh").output().unwrap().stdout == b"one""#);
    project.write("generate.sh", "cd ../templates && cat page").write("../templates/page", "one");
    is_green(&project);

    project.write("../templates/page", "two");
    both_fail(&project);
}

/// A project has a link whose target is missing. Hashing the project's files fails on it, which breaks a
/// green build. Here the target then appears, which the test must notice.
///
/// Report: vercel/turborepo issue 6046.
#[test]
fn a_link_has_no_target_and_then_gets_one() {
    let project = checking(r#"std::fs::read(".env").is_err()"#);
    is_green(&project);

    symlink("../settings/local.env", project.root().join(".env")).unwrap();
    both_end(&project, "run", "cargo test", 0, "1 passed");

    project.write("../settings/local.env", "MODE=strict");
    both_fail(&project);
}
