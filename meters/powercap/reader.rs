//! Reads the zones' `energy_uj` files, directly or through a shell that runs as root.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::source::METER_TIMEOUT;
use crate::sudo::ReaderProcess;

/// The only code that runs as root: for each line of input, it prints the first line of each file in its
/// arguments. It uses only shell builtins, so a reading starts no process, and it ends when its input does.
const SCRIPT: &str = r#"while read -r _; do for f; do { read -r n; echo "$n"; } <"$f" || exit; done; done"#;

pub(super) struct Reader {
    files: Vec<PathBuf>,
    shell: Option<(ReaderProcess, BufReader<UnixStream>)>,
}

impl Reader {
    pub fn direct(files: Vec<PathBuf>) -> Self {
        Self { files, shell: None }
    }

    /// Reads through `shell`, a command that starts `sh`.
    pub fn through(mut shell: Command, files: Vec<PathBuf>) -> io::Result<Self> {
        shell.args(["-c", SCRIPT, "sh"]).args(&files);
        let (reader_process, socket) = ReaderProcess::spawn(shell)?;
        socket.set_read_timeout(Some(METER_TIMEOUT))?;
        Ok(Self { files, shell: Some((reader_process, BufReader::new(socket))) })
    }

    pub fn reader_process(&self) -> Option<u32> {
        self.shell.as_ref().map(|(reader_process, _)| reader_process.id())
    }

    /// Each file's count in microjoules, or `None` if one is empty because it is being rewritten.
    pub fn counts(&mut self) -> io::Result<Option<Vec<u64>>> {
        let texts = match &mut self.shell {
            // Open each file afresh for every reading. Under a custom `powercap_root` the files may be
            // ordinary ones, which their writer may have replaced.
            None => self.files.iter().map(|file| read(file)).collect::<io::Result<_>>()?,
            Some((reader_process, socket)) => request_lines(socket, self.files.len()).map_err(|_| {
                // Shut the socket, or a late answer would be mistaken for the answer to the next request.
                let _ = socket.get_ref().shutdown(Shutdown::Both);
                io::Error::other(format!("the root reader stopped: {}", reader_process.last_error_line()))
            })?,
        };
        self.files.iter().zip(texts).map(|(file, text)| parse_count(file, text.trim())).collect()
    }
}

fn read(file: &Path) -> io::Result<String> {
    fs::read_to_string(file)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot read {}: {error}", file.display())))
}

fn request_lines(socket: &mut BufReader<UnixStream>, lines: usize) -> io::Result<Vec<String>> {
    socket.get_mut().write_all(b"\n")?;
    let mut answers = socket.lines();
    (0..lines).map(|_| answers.next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))).collect()
}

fn parse_count(file: &Path, text: &str) -> io::Result<Option<u64>> {
    if text.is_empty() {
        return Ok(None);
    }
    text.parse().map(Some).map_err(|_| io::Error::other(format!("{} does not hold a number", file.display())))
}
