//! Checks that the Rust and Java sides of the protocol agree, by running `Samples.java`. Needs a JDK on `PATH`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use super::*;
use crate::jvm::{PROTOCOL, channel};

/// The names of an enum's variants, as [`words`]. It does not compile unless all of them are given.
macro_rules! variants {
    ($type:ident: $($variant:ident)*) => {{
        let _ = |value: &$type| match value { $($type::$variant { .. } => ()),* };
        words(stringify!($($variant)*))
    }};
}

/// At least one of each kind, with a different value in each field.
fn replies() -> Vec<Reply> {
    let list = || vec!["first".to_owned(), "second".to_owned()];
    let invoke = |serial: bool, maven_options: Option<&str>| Reply::InvokeSurefire {
        first_options: "before".to_owned(),
        last_options: "after".to_owned(),
        serial,
        may_run_nothing: !serial,
        exclude: "pattern".to_owned(),
        maven_options: maven_options.map(str::to_owned),
    };
    vec![
        Reply::Ack,
        Reply::Resolve { coordinates: r"back\slash".to_owned() },
        Reply::RunUnmanaged,
        Reply::SkipTests,
        invoke(true, None),
        invoke(false, Some("")),
        invoke(false, Some("own")),
        Reply::Done { failed_invocation: None },
        Reply::Done { failed_invocation: Some(2) },
        Reply::Compile { step: 3, scratch: "folder".into(), sources: vec!["A".into(), "B".into()] },
        Reply::Repeat { step: 4 },
        Reply::RunTests,
        Reply::Build { filters: list() },
        Reply::ClassOrder { reorder: true, timeout_millis: 5, classes: list() },
        Reply::Gate { may_start: true, members: list() },
        Reply::Gate { may_start: false, members: Vec::new() },
        Reply::StaticFields { names: list() },
        Reply::StaticFields { names: Vec::new() },
    ]
}

/// The values that `Samples.java` prints with this label.
fn from_java(label: &str) -> impl Iterator<Item = &'static str> {
    static OUTPUT: LazyLock<String> = LazyLock::new(|| {
        let folder = tempfile::tempdir().unwrap();
        let run = |command: &mut Command| {
            let output = command.current_dir(&folder).output().expect("this test needs a JDK on PATH");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        };
        let mut javac = Command::new("javac");
        for (name, text) in PROTOCOL.iter().chain(&[("Samples", include_str!("Samples.java"))]) {
            let file = format!("{}.java", name.rsplit('/').next().unwrap());
            fs::write(folder.path().join(&file), text).unwrap();
            javac.arg(file);
        }
        run(javac.args(["-J-XX:TieredStopAtLevel=1", "-parameters", "-d", "."]));
        let lines = replies().into_iter().map(|reply| channel::encode(reply.encode()).replace('\n', ""));
        run(Command::new("java").args(["-cp", ".", "greentest.protocol.Samples"]).args(lines))
    });
    OUTPUT.lines().filter_map(move |line| line.strip_prefix(label)?.strip_prefix('\t'))
}

/// The names and values in a description, without the differences in spelling between the languages: both
/// `Gate { may_start: true }` and `gate mayStart true` give `gate`, `maystart`, `true`.
fn words(text: &str) -> Vec<String> {
    let text = text.replace("Some(", "").replace('_', "").to_lowercase();
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[test]
fn rust_parses_every_java_message_and_has_no_other() {
    // The first word is the variant of `Message`, which Java does not have.
    let describe = |message: &Message| words(&format!("{message:?}")).split_off(1);
    let mut kinds = BTreeSet::new();
    let mut all_words = BTreeSet::new();
    for sample in from_java("message") {
        let (description, line) = sample.split_once('\t').unwrap();
        let parsed = describe(&Message::parse(&channel::decode(line)));
        assert_eq!(parsed, words(description));
        kinds.insert(parsed[0].clone());
        all_words.extend(parsed);
    }
    for line in from_java("keyed") {
        let fields = channel::decode(line);
        let message = Message::parse(&fields);
        let keys = match &message {
            Message::Extension(ExtensionMessage::Module(_)) => ModuleInfo::KEYS,
            Message::Build(BuildMessage::Step(_)) => StepInfo::KEYS,
            Message::Build(BuildMessage::BuildEnded(_)) => BuildInfo::KEYS,
            other => panic!("{line} is parsed as {other:?}"),
        };
        assert_eq!(fields[1..].iter().step_by(2).map(|key| key.to_lowercase()).collect::<Vec<_>>(), keys);
        assert!(describe(&message).contains(&"sample".to_owned()));
        kinds.insert(describe(&message).remove(0));
    }
    let in_rust = [
        variants!(ExtensionMessage: Reactor Resolved Module UnknownSetUp SurefireEnded),
        variants!(BuildMessage: Awake Compiled Step BuildEnded),
        variants!(AgentMessage: ForkStarted NoTests MayStart ClassStarted ClassEnded CaseStarted CaseEnded
            Halting Context WhichStatics),
        variants!(UsageEvent: JvmStarted Probes Hits ScopeOpened ScopeClosed ScopeUsed ScopeChanged ClassLookup
            Bundle Variable Environment VariableNames Property AllProperties BoundProperties Coverage Outside
            Exposure File Scan Scanned Unprobed Incomplete),
    ];
    assert_eq!(kinds, BTreeSet::from_iter(in_rust.concat()));
    let constants = [
        variants!(CaseStatus: Passed Failed Skipped TimedOut),
        variants!(ContextEvent: Used Loading Loaded),
        variants!(FileAccess: Read Scan Check List Overwrite Append),
    ];
    for constant in constants.concat() {
        assert!(all_words.contains(&constant), "Java never sends {constant}");
    }
}

#[test]
fn java_parses_every_rust_reply_and_has_no_other() {
    let sent = replies().iter().map(|reply| words(&format!("{reply:?}"))).collect::<Vec<_>>();
    assert_eq!(from_java("reply").map(words).collect::<Vec<_>>(), sent);
    let in_rust =
        BTreeSet::from_iter(variants!(Reply: Ack Resolve RunUnmanaged SkipTests InvokeSurefire Done
        Compile Repeat RunTests Build ClassOrder Gate StaticFields));
    assert_eq!(from_java("reply class").flat_map(words).collect::<BTreeSet<_>>(), in_rust);
    assert_eq!(sent.iter().map(|reply| reply[0].clone()).collect::<BTreeSet<_>>(), in_rust);
}

#[test]
fn both_sides_give_scopes_the_same_names() {
    let mut in_java = from_java("scope").collect::<Vec<_>>();
    assert!(scope::is_context(in_java.pop().unwrap()));
    let (class, field, bundle) = (scope::of_class("a/B"), scope::field("a/B", "c"), scope::bundle("texts"));
    assert_eq!(
        in_java,
        [scope::NONE, scope::LIBRARY, scope::LIBRARY_STATE, scope::SPRING, &class, &field, &bundle]
    );
}

#[test]
fn a_message_that_cannot_be_parsed_is_a_gap_in_the_usage_log() {
    for fields in [&[][..], &["news"], &["variable"], &["hits", "1 x"], &["file", "PEEK", "/a", "true", ""]] {
        assert!(
            matches!(Message::parse(fields), Message::Usage(UsageEvent::Incomplete { .. })),
            "{fields:?}"
        );
    }
}
