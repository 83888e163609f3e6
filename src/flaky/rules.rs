//! The rules that recognise flakiness risks in source, from a name and the tokens around it.

use super::lexer::{Language, Token};
use crate::flaky::model::risks::{Risk, Risks};

/// One occurrence of a name, with its context.
struct Use<'t, 'a> {
    name: &'a str,
    /// The name before `.` or `::`.
    owner: Option<&'a str>,
    after: &'t [Token<'a>],
}

impl Use<'_, '_> {
    fn is_followed_by(&self, texts: &[&str]) -> bool {
        texts.len() <= self.after.len() && texts.iter().zip(self.after).all(|(text, token)| token.is(text))
    }

    fn is_called(&self) -> bool {
        self.is_followed_by(&["("]) || self.is_followed_by(&["{"])
    }
}

/// The qualifier of the name at `at`: `Thread` in `Thread.sleep`. The result is empty if the qualifier is an
/// expression, and `None` if there is no qualifier.
pub fn owner<'a>(tokens: &[Token<'a>], at: usize) -> Option<&'a str> {
    match tokens[..at] {
        [.., owner, dot] if dot.is(".") => Some(owner.name().unwrap_or_default()),
        [.., owner, one, two] if one.is(":") && two.is(":") => Some(owner.name().unwrap_or_default()),
        _ => None,
    }
}

pub fn risks(tokens: &[Token<'_>], language: Language) -> Risks {
    // The index at which the current annotation's arguments end.
    let mut annotation_end = 0;
    let risk = |(at, token): (usize, &Token<'_>)| {
        let used = Use { name: token.name()?, owner: owner(tokens, at), after: &tokens[at + 1..] };
        if at > 0 && tokens[at - 1].is("@") && used.is_followed_by(&["("]) {
            annotation_end = at + used.after[0].span;
        }
        if language == Language::Rust { rust_risk(&used) } else { jvm_risk(&used, at < annotation_end) }
    };
    tokens.iter().enumerate().filter_map(risk).collect()
}

fn jvm_risk(used: &Use<'_, '_>, is_in_annotation: bool) -> Option<Risk> {
    let is_type = used.name.starts_with(char::is_uppercase);
    match used.name {
        "Date" | "GregorianCalendar" if used.is_followed_by(&["(", ")"]) => Some(Risk::Clock),
        "getInstance" if used.owner == Some("Calendar") => Some(Risk::Clock),
        // A call with arguments is no risk: it is given a seed, or a clock that may be fixed, so its result is the
        // same each time.
        "Random" if !(used.is_followed_by(&["(", ")"]) || used.is_followed_by(&["."])) => None,
        "now" | "random" if !used.is_followed_by(&["(", ")"]) => None,
        // Today's date changes only at midnight, so a test that reads it twice hardly ever sees two.
        "now" if matches!(used.owner, Some("LocalDate" | "Year" | "YearMonth" | "MonthDay")) => None,
        // `Thread.sleep` and `Thread.currentThread` start no thread.
        "Thread" if used.is_followed_by(&["."]) => None,
        "thread" if used.owner.is_none() && used.is_followed_by(&["{"]) => Some(Risk::Threads),
        // A variable that is merely named `timeout` is no risk.
        name => Risk::of(name).filter(|_| is_type || is_in_annotation || used.is_called()),
    }
}

/// These rules are unvalidated, since there is no labelled data for Rust.
fn rust_risk(used: &Use<'_, '_>) -> Option<Risk> {
    let called =
        if used.is_followed_by(&["("]) || used.is_followed_by(&[":", ":", "<"]) { used.name } else { "" };
    Some(match (used.owner, called, used.name) {
        (_, "sleep" | "sleep_until" | "park_timeout", _) => Risk::Sleep,
        (Some("thread"), _, "spawn" | "scope" | "Builder")
        | (Some("tokio" | "task" | "rayon"), "spawn" | "spawn_blocking", _)
        | (_, "par_iter" | "into_par_iter", _) => Risk::Threads,
        (_, "timeout" | "recv_timeout" | "wait_timeout" | "set_read_timeout", _) => Risk::Timeout,
        (.., "TcpListener" | "TcpStream" | "UdpSocket" | "UnixListener" | "UnixStream" | "MockServer")
        | (Some("reqwest" | "ureq"), ..) => Risk::Socket,
        (_, "now" | "now_utc" | "elapsed", _) => Risk::Clock,
        (_, "thread_rng" | "from_entropy" | "from_os_rng", _)
        | (Some("rand"), "rng" | "random" | "random_range", _)
        | (Some("fastrand"), ..)
        | (.., "OsRng" | "quickcheck" | "proptest") => Risk::Random,
        (Some("Command"), "new" | "cargo_bin", _) => Risk::Process,
        (Some("fs" | "File"), ..) | (.., "tempdir" | "TempDir" | "NamedTempFile" | "temp_dir") => Risk::Files,
        (.., "HashMap" | "HashSet") => Risk::HashOrder,
        (_, "set_var" | "remove_var" | "set_current_dir", _) => Risk::GlobalState,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::super::lexer::tokens;
    use super::*;

    fn reasons(source: &str, language: Language) -> String {
        risks(&tokens(source, language), language).iter().map(Risk::reason).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn a_name_is_a_risk_only_where_it_is_used() {
        let steady = r#"int timeout = 5; long now = 0; say("Thread.sleep(1)"); new Random(42); new Date(0);
            Instant.now(clock); LocalDate.now(); Thread.currentThread(); // new Socket()"#;
        assert_eq!(reasons(steady, Language::Java), "");
        assert_eq!(reasons("Thread.sleep(5); new Socket();", Language::Java), "sleeps, opens a socket");
        assert_eq!(
            reasons("@Test(timeout = 5) void a() { new Date(); new Random(); }", Language::Java),
            "has a time limit, reads the clock, draws random numbers"
        );
        assert_eq!(reasons("thread { delay(5) }", Language::Kotlin), "sleeps, uses threads");
    }

    #[test]
    fn rust_has_its_own_rules() {
        assert_eq!(reasons("let timeout = job().await; StdRng::seed_from_u64(1);", Language::Rust), "");
        assert_eq!(
            reasons("thread::spawn(|| rand::random::<u8>()); Instant::now();", Language::Rust),
            "uses threads, reads the clock, draws random numbers"
        );
    }
}
