//! Splits a printed Java stack trace into its exceptions, and finds where a test failed.

use super::class_file::top_level;

/// The packages of the JDK and of test libraries. A frame in one of them does not say where a test failed.
const FRAMEWORKS: [&str; 11] = [
    "java.",
    "jdk.",
    "sun.",
    "junit.",
    "org.junit.",
    "org.opentest4j.",
    "org.testng.",
    "org.assertj.",
    "org.hamcrest.",
    "org.mockito.",
    "org.apache.maven.surefire.",
];

#[derive(Default)]
pub struct Exception<'a> {
    /// The lines of the exception's class and message.
    pub message: Vec<&'a str>,
    /// The lines from the first frame on, with those of any suppressed exceptions.
    pub frames: Vec<&'a str>,
}

impl<'a> Exception<'a> {
    /// The frames without those at the end that only show how the framework called the test.
    pub fn useful_frames(&self) -> &[&'a str] {
        let is_useful =
            |line: &&str| parse_frame(line).map_or(!is_frame(line), |(class, _)| !is_framework(class));
        self.frames.iter().rposition(is_useful).map_or(&self.frames, |last| &self.frames[..=last])
    }
}

pub struct StackTrace<'a> {
    pub root_cause: Exception<'a>,
    /// The exceptions that wrap the root cause, from the innermost to the outermost.
    pub wrappers: Vec<Exception<'a>>,
}

impl<'a> StackTrace<'a> {
    /// Text with no frames becomes the message of a single exception.
    pub fn parse(text: &'a str) -> Self {
        let (mut current, mut wrappers) = (Exception::default(), Vec::new());
        for line in text.trim_end().lines() {
            match line.strip_prefix("Caused by: ").filter(|_| !current.frames.is_empty()) {
                Some(cause) => {
                    let cause = Exception { message: vec![cause], frames: Vec::new() };
                    wrappers.push(std::mem::replace(&mut current, cause));
                }
                None if current.frames.is_empty() && !is_frame(line) => current.message.push(line),
                None => current.frames.push(line),
            }
        }
        wrappers.reverse();
        Self { root_cause: current, wrappers }
    }

    /// The innermost frame in `test_class`, as `File.java:12`. If there is none, as for an inherited test, the
    /// innermost frame outside the frameworks.
    pub fn location(&self, test_class: &str) -> Option<&'a str> {
        let exceptions = [&self.root_cause].into_iter().chain(&self.wrappers);
        let frames = exceptions.flat_map(|exception| &exception.frames).filter_map(|line| parse_frame(line));
        let mut frames = frames.filter(|(_, location)| location.contains(':'));
        let in_test = frames.clone().find(|(class, _)| top_level(class) == test_class);
        in_test.or_else(|| frames.find(|(class, _)| !is_framework(class))).map(|(_, location)| location)
    }
}

fn is_framework(class: &str) -> bool {
    FRAMEWORKS.iter().any(|package| class.starts_with(package))
}

/// Whether a line is a frame, or stands for frames as `... 12 more` does.
pub fn is_frame(line: &str) -> bool {
    line.starts_with('\t') && ["at ", "..."].iter().any(|start| line.trim_start().starts_with(start))
}

/// The class and the location in `at loader/module/a.Cart.total(Cart.java:12)`.
fn parse_frame(line: &str) -> Option<(&str, &str)> {
    let (method, location) = line.trim().strip_prefix("at ")?.strip_suffix(')')?.rsplit_once('(')?;
    let (class, _) = method.rsplit('/').next()?.rsplit_once('.')?;
    Some((class, location))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "java.lang.IllegalStateException: no total
Caused by: is only part of this message
\tat org.junit.Assert.fail(Assert.java:89)
\tat app//a.CartTest$Empty.total(CartTest.java:12)
\tat org.junit.Runner.run(Runner.java:3)
Caused by: java.io.IOException: no disk
\tat java.base/java.io.File.read(Native Method)
\tat a.Cart.load(Cart.java:7)
\t... 2 more
";

    #[test]
    fn the_root_cause_is_the_last_exception() {
        let trace = StackTrace::parse(TRACE);
        assert_eq!(trace.root_cause.message, ["java.io.IOException: no disk"]);
        assert_eq!((trace.root_cause.frames.len(), trace.wrappers.len()), (3, 1));
        assert_eq!(trace.wrappers[0].message.len(), 2);
        assert_eq!(trace.wrappers[0].useful_frames().len(), 2);
    }

    #[test]
    fn the_location_is_in_the_test_if_it_can_be() {
        assert_eq!(StackTrace::parse(TRACE).location("a.CartTest"), Some("CartTest.java:12"));
        assert_eq!(StackTrace::parse(TRACE).location("a.OtherTest"), Some("Cart.java:7"));
        assert_eq!(StackTrace::parse("no frames").location("a.CartTest"), None);
    }
}
