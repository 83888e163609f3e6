//! Topics that a test touches, judged by the parts of its identifiers. A topic is weaker evidence than a risk, so
//! it adds to the score but is never shown as a reason.

/// The usual causes of flakiness.
pub const TOPICS: [&[&str]; 8] = [
    &["sleep", "wait", "await", "delay"],
    &["thread", "threads", "executor", "future", "async", "latch", "concurrent"],
    &["timeout", "seconds", "milliseconds"],
    &["socket", "server", "port", "http", "url", "connection", "connect", "localhost"],
    &["time", "date", "clock", "now", "millis"],
    &["random", "uuid", "shuffle"],
    &["file", "files", "dir", "temp"],
    &["hash", "iterator"],
];
