//! Our end of `Channel.java`: a pair of FIFOs for each caller, in a folder that only we can enter.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::thread;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::protocol::{Message, Reply};

/// No message of ours comes near this, not even the class list of a huge module.
const LONGEST_LINE: u64 = 16 << 20;

/// Tells apart the conversations of one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caller(usize);

pub enum Call {
    Opened(Caller, Replies),
    Message(Caller, Message),
    /// The caller has hung up or died.
    Closed(Caller),
}

pub struct Replies(File);

impl Replies {
    pub fn send(&mut self, reply: &Reply) {
        // If the caller has died, `Call::Closed` is on its way.
        let _ = self.0.write_all(encode(reply.encode()).as_bytes());
    }
}

/// Answers the door until it is dropped.
pub struct Door {
    folder: PathBuf,
    door: File,
}

impl Door {
    pub fn open<T: From<Call> + Send + 'static>(folder: &Path, calls: SyncSender<T>) -> io::Result<Self> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        DirBuilder::new().mode(0o700).create(folder)?;
        let path = folder.join("door");
        mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        // Opened for writing too, so that it does not end when a caller closes it.
        let door = OpenOptions::new().read(true).write(true).open(path)?;
        let knocks = BufReader::new(door.try_clone()?).lines().map_while(Result::ok);
        let rooms = folder.to_owned();
        thread::spawn(move || {
            for (number, name) in knocks.take_while(|name| !name.is_empty()).enumerate() {
                let (room, calls) = (rooms.join(name), calls.clone());
                thread::spawn(move || {
                    // Whatever ends the conversation, the other side is gone or will give up.
                    let _ = converse(&room, Caller(number), &calls);
                    let _ = calls.send(Call::Closed(Caller(number)).into());
                });
            }
        });
        Ok(Self { folder: folder.to_owned(), door })
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        // An empty line ends the thread at the door. What is left here, the next run clears away.
        let _ = self.door.write_all(b"\n");
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn converse<T: From<Call>>(room: &Path, caller: Caller, calls: &SyncSender<T>) -> io::Result<()> {
    let deliver =
        |call: Call| calls.send(call.into()).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
    // The caller waits for `down` to appear, and then opens both in this order.
    for name in ["up", "down"] {
        mkfifo(&room.join(name), Mode::S_IRUSR | Mode::S_IWUSR)?;
    }
    let mut up = BufReader::new(File::open(room.join("up"))?);
    deliver(Call::Opened(caller, Replies(OpenOptions::new().write(true).open(room.join("down"))?)))?;
    loop {
        let mut line = String::new();
        up.by_ref().take(LONGEST_LINE).read_line(&mut line)?;
        // A line with no end was cut short by a crash.
        let Some(line) = line.strip_suffix('\n') else { return Ok(()) };
        deliver(Call::Message(caller, Message::parse(&decode(line))))?;
    }
}

pub(super) fn encode<S: AsRef<str>>(fields: impl IntoIterator<Item = S>) -> String {
    let escape = |field: S| {
        field.as_ref().replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r")
    };
    fields.into_iter().map(escape).collect::<Vec<_>>().join("\t") + "\n"
}

pub(super) fn decode(line: &str) -> Vec<String> {
    let unescape = |field: &str| {
        let parts = field
            .split(r"\\")
            .map(|part| part.replace(r"\t", "\t").replace(r"\n", "\n").replace(r"\r", "\r"));
        parts.collect::<Vec<_>>().join("\\")
    };
    line.split('\t').map(unescape).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_crosses_as_one_line(fields in prop::collection::vec("[\\\\tnr\t\n\ré ]{0,8}", 1..5)) {
            let line = encode(&fields);
            prop_assert_eq!(line.find(['\n', '\r']), Some(line.len() - 1));
            prop_assert_eq!(decode(&line[..line.len() - 1]), fields);
        }
    }
}
