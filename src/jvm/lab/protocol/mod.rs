//! Every message between greentest and the lab's JVMs. The other side is `Protocol.java`.
//!
//! greentest writes a [`Request`] to a JVM's standard input, and reads one [`Reply`] from its standard output.
//! Each is one line of JSON, such as `{"type":"RunTestClass","name":"com.acme.CartTest"}`. Bytes travel as
//! Base64. Sampling has one-way messages as well: [`SamplingOptions`], [`StackSample`] and [`SpringContext`].

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Starts each reply, to distinguish it from other output: a process that a test starts may write to the same
/// stream.
const REPLY_PREFIX: &[u8] = b"greentest\t";

/// The extension of the Flight Recorder files that sampled JVMs write.
pub const RECORDING_EXTENSION: &str = "jfr";

/// Class files in Base64, by binary name (`com.acme.Cart$Line`).
pub type ClassFiles = BTreeMap<String, String>;

/// One call to the target method: its receiver and arguments, serialised by Java, in Base64.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedCall(String);

/// The first three requests are for `Compiler.java`, and the rest for `Runner.java`. Any request may get
/// [`Reply::Error`]. A `method` is written as `com/acme/Cart.total(I)J`.
#[derive(Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum Request<'a> {
    /// Must be the compiler's first request. An empty `encoding` means the platform's default. Gets
    /// [`Reply::Done`].
    StartCompiler { file: &'a str, encoding: &'a str, class_path: Vec<String> },
    /// Compiles `source` as the file's content. Gets [`Reply::Compiled`].
    Compile {
        #[serde(serialize_with = "as_base64")]
        source: &'a [u8],
    },
    /// Finds a method's statements in `source`. Gets [`Reply::Outline`] or [`Reply::MethodNotFound`].
    OutlineMethod {
        #[serde(serialize_with = "as_base64")]
        source: &'a [u8],
        method: &'a str,
    },
    /// Must be the runner's first request. Classes on `reloaded_path` are loaded again for each variant, and
    /// classes on `shared_path` only once. Gets [`Reply::Done`].
    StartRunner { reloaded_path: Vec<String>, shared_path: Vec<String> },
    /// Makes a new class loader, in which `classes` replace the project's own. Gets [`Reply::Done`].
    LoadVariant { classes: &'a ClassFiles },
    /// Runs a test class against the loaded variant. Gets [`Reply::TestResult`].
    RunTestClass { name: &'a str },
    /// Asks what the instrumented method has recorded so far. Gets [`Reply::Coverage`].
    GetCoverage,
    /// Replays `calls`, and mutations of them, on both versions of `method`. Gets [`Reply::Compared`].
    CompareCalls {
        method: &'a str,
        original: &'a ClassFiles,
        variant: &'a ClassFiles,
        calls: &'a [RecordedCall],
    },
}

/// A JVM's answer to a [`Request`]. If `has_stray_thread` is true, a thread in that JVM is still running the
/// project's code.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Reply {
    Done,
    /// The request threw an exception or an error. A source that does not compile is reported this way.
    Error {
        message: String,
    },
    Compiled {
        classes: ClassFiles,
    },
    Outline(Outline),
    MethodNotFound,
    TestResult {
        passed: bool,
        has_stray_thread: bool,
    },
    /// Statements are given by the numbers that the instrumented source passes to `MethodRecorder.hit`.
    Coverage {
        executed_statements: Vec<usize>,
        calls: Vec<RecordedCall>,
    },
    /// `matching_calls` counts the calls that were compared before the first difference, if there was one.
    Compared {
        differs: bool,
        matching_calls: usize,
        has_stray_thread: bool,
    },
}

/// The structure of a method. Positions are byte offsets in its source file.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Outline {
    /// Just after the body's opening brace.
    pub body_start: usize,
    /// As Java source, such as `this, count`. A static method has `null` for its receiver.
    pub receiver_and_parameters: String,
    /// A statement comes before the statements nested in it.
    pub statements: Vec<OutlineStatement>,
    /// Those of one operator are together.
    pub rewrites: Vec<Rewrite>,
}

/// A statement, and the edits with it that leave the method compiling. It has none if it holds a throw, a check, a
/// lock or a close, since tests seldom notice when such a statement is removed.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OutlineStatement {
    pub start: usize,
    pub end: usize,
    pub is_removable: bool,
    /// The statements before which a copy of this one can be put.
    pub fits_before: Vec<usize>,
    /// The statements that a copy of this one can replace.
    pub fits_in_place_of: Vec<usize>,
}

/// A change that often makes Java code cheaper, such as hoisting a call out of a loop.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rewrite {
    /// The same for all rewrites of one operator.
    pub description: String,
    /// The statement that it is about.
    pub statement: usize,
    pub splices: Vec<Splice>,
}

/// Puts `text` in place of a range of the source file.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Splice {
    pub start: usize,
    pub end: usize,
    #[serde(deserialize_with = "from_base64")]
    pub text: Vec<u8>,
    /// It adds an import or a field, which is added once even if several rewrites need it.
    pub is_shared: bool,
}

/// One line of a [`context_list_file`]. Each number stands for a value, and is the same for equal values in one file.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SpringContext {
    /// The first class that asked for the context.
    pub test_class: String,
    /// The configuration classes and files.
    pub base: usize,
    /// All else that makes Spring load a separate context, by a name for the user to read.
    pub settings: BTreeMap<String, usize>,
}

/// One line of the output of `StackPrinter.java`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StackSample {
    unix_millis: u64,
    /// Zero, unless the stack is that of a thread that went to sleep.
    slept_millis: u64,
    /// Innermost first, as `com/acme/Cart.total(I)J`, without the frames of the JDK and the JUnit Platform.
    pub frames: Vec<String>,
}

/// The argument of `SamplingAgent.java`. It is not JSON, because it goes through Surefire's `argLine`, which would
/// strip the quotes.
pub struct SamplingOptions<'a> {
    /// The time between samples.
    pub period: Duration,
    /// Where each test JVM writes its recording, its [`jar_list_file`] and its [`context_list_file`].
    pub folder: &'a Path,
}

impl Request<'_> {
    /// The line to send, with its line break.
    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a request holds only strings, lists and maps by string") + "\n"
    }
}

impl Reply {
    /// Decodes a line of a JVM's output, with its line break. `None` if the line is not a reply.
    pub fn decode(line: &[u8]) -> Option<Self> {
        let json = String::from_utf8_lossy(line.strip_prefix(REPLY_PREFIX)?.strip_suffix(b"\n")?);
        Some(serde_json::from_str(&json).unwrap_or_else(|error| Self::Error { message: error.to_string() }))
    }
}

impl StackSample {
    /// `None` if the line is something else, such as a warning from the JVM.
    pub fn decode(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    /// When the sample was taken, since the Unix epoch.
    pub fn time(&self) -> Duration {
        Duration::from_millis(self.unix_millis)
    }

    pub fn slept(&self) -> Duration {
        Duration::from_millis(self.slept_millis)
    }
}

impl SpringContext {
    pub fn decode(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }
}

impl Display for SamplingOptions<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "periodMillis={},folder={}", self.period.as_millis(), self.folder.display())
    }
}

/// The file in which a sampled JVM lists the JUnit jars that it loaded, one path on each line.
pub fn jar_list_file(folder: &Path, process: u32) -> PathBuf {
    folder.join(format!("{process}.jars"))
}

/// The file in which a sampled JVM lists its Spring contexts.
pub fn context_list_file(folder: &Path, process: u32) -> PathBuf {
    folder.join(format!("{process}.contexts"))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn as_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}
