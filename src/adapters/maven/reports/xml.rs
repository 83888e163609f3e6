//! What every reader of Surefire's report files needs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::jvm::class_file::top_level;

/// A report that is larger than this is never rewritten. Nearly all of such a report is the tests' output.
pub const MAX_REPORT_BYTES: u64 = 16 << 20;

/// The files of a report folder, each with the top-level class that it is about.
pub fn by_class(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let xml = name.strip_prefix("TEST-").and_then(|rest| rest.strip_suffix(".xml"));
        // In a file's name, the class may be followed by a nested class, Surefire's `reportNameSuffix`, or
        // `-output`.
        let class = xml.or(name.strip_suffix(".txt"))?.split('-').next()?;
        Some((top_level(class).to_owned(), entry.path()))
    })
}

/// The events of a report, up to the first error, since a crash may have cut the report short.
pub fn events(xml: &str) -> impl Iterator<Item = Event<'_>> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    std::iter::from_fn(move || reader.read_event().ok().filter(|event| *event != Event::Eof))
}

pub fn attribute(element: &BytesStart<'_>, name: &str) -> Result<String> {
    let value = element.try_get_attribute(name)?.map(|found| found.normalized_value(XmlVersion::Implicit1_0));
    Ok(value.transpose()?.unwrap_or_default().into_owned())
}
