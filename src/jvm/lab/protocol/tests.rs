//! Exchanges one sample of each message with `Protocol.java`, through `Peer.java`. Needs JDK 11 or later.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use super::*;

/// Has every kind of character that JSON escapes, and some beyond ASCII. `Peer.java` has the same text.
const AWKWARD: &str = "a\"b\\c\td\ne\u{1} é🌱";

/// Compiles and runs `Peer.java`, and returns its output.
fn exchange(requests: &[Request<'_>], options: &SamplingOptions<'_>) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let sources = [
        ("Protocol.java", include_str!("../../../../java/lab/greentest/lab/Protocol.java")),
        ("Json.java", include_str!("../../../../java/lab/greentest/lab/Json.java")),
        ("Peer.java", include_str!("Peer.java")),
    ];
    for (name, text) in sources {
        fs::write(scratch.path().join(name), text).unwrap();
    }
    let input = scratch.path().join("requests");
    fs::write(&input, requests.iter().map(Request::encode).collect::<String>()).unwrap();
    let run = |command: &mut Command| {
        let output = command.current_dir(&scratch).output().expect("a JDK is on PATH");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    run(Command::new("javac").args(["-proc:none", "-d", "."]).args(sources.map(|(name, _)| name)));
    run(Command::new("java")
        .args(["-cp", ".", "greentest.lab.Peer", &options.to_string()])
        .stdin(File::open(input).unwrap()))
}

#[test]
fn rust_and_java_agree_on_every_message() {
    let classes = |name: &str| ClassFiles::from([(name.to_owned(), "AP8=".to_owned())]);
    let (original, variant, calls) = (classes("a.A"), classes("a.A$1"), [RecordedCall("AP8=".into())]);
    let requests = [
        Request::StartCompiler { file: AWKWARD, encoding: "", class_path: vec!["a".into(), "b.jar".into()] },
        Request::Compile { source: b"class \xff" },
        Request::OutlineMethod { source: b"class A {}", method: "a/A.f()V" },
        Request::StartRunner { reloaded_path: vec!["classes".into()], shared_path: Vec::new() },
        Request::LoadVariant { classes: &variant },
        Request::RunTestClass { name: "a.ATest" },
        Request::GetCoverage,
        Request::CompareCalls { method: "a/A.f()V", original: &original, variant: &variant, calls: &calls },
    ];
    let folder = Path::new("/a b,folder=c");
    let output = exchange(&requests, &SamplingOptions { period: Duration::from_millis(5), folder });

    let mut lines = output.split_inclusive('\n');
    let mut next_json = || serde_json::from_str::<Value>(lines.next().unwrap()).unwrap();
    for request in &requests {
        assert_eq!(next_json(), json!(request));
    }
    let recording = folder.join("7").with_extension(RECORDING_EXTENSION);
    assert_eq!(next_json(), json!([5, recording, jar_list_file(folder, 7), context_list_file(folder, 7)]));

    let sample = StackSample {
        unix_millis: 1_800_000_000_000,
        slept_millis: 9,
        frames: vec!["a/A.f()V".into(), AWKWARD.into()],
    };
    assert_eq!(StackSample::decode(lines.next().unwrap()), Some(sample));

    let context =
        SpringContext { test_class: "a.ATest".into(), base: 1, settings: [("profiles".into(), 2)].into() };
    assert_eq!(SpringContext::decode(lines.next().unwrap()), Some(context));

    let statements = vec![OutlineStatement {
        start: 4,
        end: 9,
        is_removable: true,
        fits_before: vec![0],
        fits_in_place_of: vec![1],
    }];
    let splices = vec![Splice { start: 5, end: 6, text: vec![0, 255], is_shared: true }];
    let rewrites = vec![Rewrite { description: "hoist".into(), statement: 0, splices }];
    let replies = [
        Reply::Done,
        Reply::Error { message: AWKWARD.into() },
        Reply::Compiled { classes: variant },
        Reply::Outline(Outline {
            body_start: 3,
            receiver_and_parameters: "this, n".into(),
            statements,
            rewrites,
        }),
        Reply::MethodNotFound,
        Reply::TestResult { passed: false, has_stray_thread: true },
        Reply::Coverage { executed_statements: vec![0, 2], calls: calls.into() },
        Reply::Compared { differs: true, matching_calls: 5, has_stray_thread: false },
    ];
    assert_eq!(lines.filter_map(|line| Reply::decode(line.as_bytes())).collect::<Vec<_>>(), replies);
}

#[test]
fn other_output_and_a_line_that_is_cut_short_are_not_replies() {
    assert_eq!(Reply::decode(b"{\"type\":\"Done\"}\n"), None);
    assert_eq!(Reply::decode(b"greentest\t{\"type\":\"Done\"}"), None);
    assert!(matches!(Reply::decode(b"greentest\tnonsense\n"), Some(Reply::Error { .. })));
}
