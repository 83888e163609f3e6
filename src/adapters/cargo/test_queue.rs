//! Works out which of a process's tests are running.
//!
//! libtest does not say when a test starts. But it starts tests in the order of their names and keeps its threads
//! busy, so the running tests are the first ones that have not ended.

use std::collections::VecDeque;
use std::time::Duration;

use anstream::adapter::strip_str;

use super::binary::Test;
use crate::platform::stopwatch::Stopwatch;

pub struct TestQueue<'a> {
    threads: usize,
    waiting: VecDeque<Test<'a>>,
    running: Vec<(Test<'a>, Stopwatch)>,
    /// The tests that have ended with a result line that other output has broken up.
    garbled: Vec<Test<'a>>,
}

impl<'a> TestQueue<'a> {
    /// `tests` are sorted by name.
    pub fn new(tests: &[Test<'a>], threads: usize) -> Self {
        Self { threads, waiting: tests.iter().copied().collect(), running: Vec::new(), garbled: Vec::new() }
    }

    /// Gives each free thread a waiting test, and returns those tests.
    pub fn start_next(&mut self) -> Vec<Test<'a>> {
        let count = self.threads.saturating_sub(self.running.len()).min(self.waiting.len());
        let started: Vec<Test<'a>> = self.waiting.drain(..count).collect();
        self.running.extend(started.iter().map(|&test| (test, Stopwatch::start())));
        started
    }

    pub fn running(&self) -> impl Iterator<Item = Test<'a>> {
        self.running.iter().map(|&(test, _)| test)
    }

    /// The tests with no known result that are not running.
    pub fn others(&self) -> impl Iterator<Item = Test<'a>> {
        self.garbled.iter().chain(&self.waiting).copied()
    }

    /// All the tests with no known result.
    pub fn without_result(&self) -> impl Iterator<Item = Test<'a>> {
        self.running().chain(self.others())
    }

    /// Removes the test that a result line names. Returns the test, and how long it ran if that is known.
    pub fn remove(&mut self, name: &str) -> Option<(Test<'a>, Option<Duration>)> {
        if let Some((test, stopwatch)) = self.running.extract_if(.., |(test, _)| test.0 == name).next() {
            return Some((test, Some(stopwatch.elapsed())));
        }
        let garbled = self.garbled.extract_if(.., |test| test.0 == name).next();
        let test =
            garbled.or_else(|| self.waiting.remove(self.waiting.iter().position(|it| it.0 == name)?))?;
        Some((test, None))
    }

    /// Returns the running test, if any, whose end shows in a line that is not a well-formed result. Otherwise such
    /// a test would seem to hang.
    pub fn end_garbled(&mut self, line: &str) -> Option<Test<'a>> {
        let line = strip_str(line.trim_end()).to_string();
        let is_named =
            |test: Test<'_>| line.contains(" ...") && line.contains(&format!("test {} ...", test.0));
        let index = if self.threads > 1 {
            self.running().position(is_named)?
        } else {
            // With one thread, libtest prints `test NAME ... ` before the test, and the result after it.
            let is_current = is_named(self.running().next()?);
            let has_result = ["ok", "FAILED"]
                .iter()
                .any(|&result| line == result || (is_current && line.ends_with(result)));
            (has_result || self.waiting.front().is_some_and(|next| is_named(next))).then_some(0)?
        };
        let (test, _) = self.running.remove(index);
        self.garbled.push(test);
        Some(test)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running_after(threads: usize, output: &str) -> String {
        let tests = ["a", "b", "c", "d"].map(|name| (name.to_owned(), 0));
        let mut queue = TestQueue::new(&tests.each_ref(), threads);
        queue.start_next();
        for line in output.lines() {
            queue.end_garbled(line);
            queue.start_next();
        }
        assert_eq!(queue.without_result().count(), tests.len());
        queue.running().map(|test| test.0.as_str()).collect()
    }

    #[test]
    fn a_test_with_a_garbled_result_does_not_seem_to_hang() {
        assert_eq!(running_after(1, "test a ... chatter\nall ok"), "a");
        assert_eq!(running_after(1, "test a ... chatter\nok"), "b");
        assert_eq!(
            running_after(1, "test a ... chatterok\ntest b ... one\ntwoFAILED\ntest c ... three"),
            "c"
        );
        assert_eq!(running_after(2, "ok\nchattertest b ... ok"), "ac");
    }
}
