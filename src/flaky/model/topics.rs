//! What a test is about, by the parts of its names. Looser than a sign, so it adds to a score and is never a reason.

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
