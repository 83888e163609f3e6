//! Carries the messages of [`super::protocol`] between greentest and Maven or a test JVM. `Channel.java` is
//! the client.
//!
//! A client creates a subfolder and writes its name to the FIFO `connect`. The [`Listener`] then makes two
//! FIFOs in that subfolder: `up` for messages and `down` for replies. Each message is one line, with tabs
//! between its fields. Only the current user can enter the folder.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::SyncSender;
use std::thread;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::protocol::{Message, Reply};

/// A limit far above any real message, even the class list of a huge module.
const LONGEST_LINE: u64 = 16 << 20;

/// Identifies one connection among those of a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionId(usize);

pub enum ChannelEvent {
    Opened(ConnectionId, ReplyWriter),
    Message(ConnectionId, Message),
    /// The client has closed the connection, or died.
    Closed(ConnectionId),
}

pub struct ReplyWriter(File);

impl ReplyWriter {
    pub fn send(&mut self, reply: &Reply) {
        // Ignore a failed write: if the client has died, `ChannelEvent::Closed` will follow.
        let _ = self.0.write_all(encode(reply.encode()).as_bytes());
    }
}

/// Accepts connections, each on its own thread, until it is dropped.
pub struct Listener {
    folder: PathBuf,
    connect_fifo: File,
}

impl Listener {
    pub fn open<T: From<ChannelEvent> + Send + 'static>(
        folder: &Path,
        events: SyncSender<T>,
    ) -> io::Result<Self> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        DirBuilder::new().mode(0o700).create(folder)?;
        let path = folder.join("connect");
        mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        // Opened for writing too, so that reading does not reach the end of the file when a client closes the
        // FIFO.
        let connect_fifo = OpenOptions::new().read(true).write(true).open(path)?;
        let requests = BufReader::new(connect_fifo.try_clone()?).lines().map_while(Result::ok);
        let parent = folder.to_owned();
        thread::spawn(move || {
            for (number, name) in requests.take_while(|name| !name.is_empty()).enumerate() {
                let (connection_dir, events) = (parent.join(name), events.clone());
                thread::spawn(move || {
                    // An error needs no handling: the client is gone, or will time out.
                    let _ = serve_connection(&connection_dir, ConnectionId(number), &events);
                    let _ = events.send(ChannelEvent::Closed(ConnectionId(number)).into());
                });
            }
        });
        Ok(Self { folder: folder.to_owned(), connect_fifo })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // An empty line ends the accepting thread. If the folder cannot be removed, the next run removes it.
        let _ = self.connect_fifo.write_all(b"\n");
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn serve_connection<T: From<ChannelEvent>>(
    connection_dir: &Path,
    connection: ConnectionId,
    events: &SyncSender<T>,
) -> io::Result<()> {
    let deliver = |event: ChannelEvent| {
        events.send(event.into()).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))
    };
    // The client waits for `down` to appear, and then opens both FIFOs in this order.
    for name in ["up", "down"] {
        mkfifo(&connection_dir.join(name), Mode::S_IRUSR | Mode::S_IWUSR)?;
    }
    let mut up = BufReader::new(File::open(connection_dir.join("up"))?);
    deliver(ChannelEvent::Opened(
        connection,
        ReplyWriter(OpenOptions::new().write(true).open(connection_dir.join("down"))?),
    ))?;
    loop {
        let mut line = String::new();
        up.by_ref().take(LONGEST_LINE).read_line(&mut line)?;
        // A line without a line break was cut short by a crash, so drop it and stop reading.
        let Some(line) = line.strip_suffix('\n') else { return Ok(()) };
        deliver(ChannelEvent::Message(connection, Message::parse(&decode(line))))?;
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
