//! One doctest, as rustdoc names it: `src/cart.rs - Cart::total (line 12)`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

/// The words with which a code block in a doc comment may begin and end.
const FENCES: [&str; 2] = ["```", "~~~"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doctest<'a> {
    pub file: &'a str,
    /// The file and the item, without the line.
    place: &'a str,
    pub line: usize,
}

impl<'a> Doctest<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (place, line) = name.strip_suffix(')')?.rsplit_once(" (line ")?;
        Some(Self { file: place.rsplit_once(" -")?.0, place, line: line.parse().ok()? })
    }

    /// A filter that selects this doctest. rustdoc splits filters at spaces, so the filter is only the end of the
    /// name, and may select other doctests too.
    pub fn filter(self) -> String {
        format!("{})", self.line)
    }

    /// The file and the line in the form that rustdoc uses in the name of the doctest's function.
    pub fn position(self) -> String {
        format!("{}_{}", self.file.replace(|it: char| !it.is_ascii_alphanumeric(), "_"), self.line)
    }
}

/// For each doctest, a name that stays the same when lines move: its place, and its number among the doctests there.
pub fn lasting_names(doctests: &[Doctest<'_>]) -> Vec<String> {
    let mut lines: HashMap<&str, Vec<usize>> = HashMap::new();
    for doctest in doctests {
        lines.entry(doctest.place).or_default().push(doctest.line);
    }
    let name = |doctest: &Doctest<'_>| {
        let number = lines[doctest.place].iter().filter(|&&line| line <= doctest.line).count();
        format!("{} #{number}", doctest.place)
    };
    doctests.iter().map(name).collect()
}

/// The code block of each doctest, where it can be found. rustdoc's line numbers are wrong for documentation that
/// is joined from several places. So unless every doctest of a file is at a block, none of that file's is trusted.
pub fn code_blocks<'a>(doctests: &[Doctest<'a>], folder: &Path) -> Vec<Option<String>> {
    let mut by_file: HashMap<&str, Option<HashMap<usize, String>>> = HashMap::new();
    let block_of = |doctest: &Doctest<'a>| {
        let blocks = by_file.entry(doctest.file).or_insert_with(|| {
            let source = fs::read_to_string(folder.join(doctest.file)).ok()?;
            let lines: Vec<&str> = source.lines().collect();
            let in_file = doctests.iter().filter(|other| other.file == doctest.file);
            in_file.map(|it| Some((it.line, code_block(lines.get(it.line.checked_sub(1)?..)?)?))).collect()
        });
        blocks.as_ref()?.get(&doctest.line).cloned()
    };
    doctests.iter().map(block_of).collect()
}

/// The fenced code block that `lines` begin with, if it is all in `///` or `//!` comments.
fn code_block(lines: &[&str]) -> Option<String> {
    let comment = |line: &&str| {
        ["///", "//!"].iter().find_map(|it| line.trim_start().strip_prefix(it)).map(str::to_owned)
    };
    let mut comments = lines.iter().map_while(comment);
    let mut block = vec![comments.next()?];
    let opening = block[0].trim_start();
    let mark = FENCES.iter().find(|fence| opening.starts_with(**fence))?.chars().next()?;
    // Markdown has further ways to write a closing fence, and to indent a line so that it is none. To be safe, stop
    // only at an exact copy of the opening fence.
    let fence = block[0][..block[0].len() - opening.trim_start_matches(mark).len()].to_owned();
    for comment in comments {
        if comment.trim_end() == fence {
            return Some(block.join("\n"));
        }
        block.push(comment);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_lasts_while_lines_move() {
        let names = ["src/a.rs - (line 1)", "src/a.rs - A<T>::f (line 10)", "src/a.rs - A<T>::f (line 9)"];
        let doctests = names.map(|name| Doctest::parse(name).unwrap());
        assert_eq!(
            lasting_names(&doctests),
            ["src/a.rs - #1", "src/a.rs - A<T>::f #2", "src/a.rs - A<T>::f #1"]
        );
        assert_eq!((doctests[1].filter(), doctests[1].position()), ("10)".into(), "src_a_rs_10".into()));
    }

    #[test]
    fn a_block_is_found_only_if_it_is_fenced_and_all_in_comments() {
        let block = |text: &str| code_block(&text.lines().collect::<Vec<_>>());
        assert_eq!(block("  /// ```no_run\n  /// f();\n  /// ```\n/// More.").unwrap(), " ```no_run\n f();");
        assert_eq!(block("//! ````\n//! ```\n//! ````").unwrap(), " ````\n ```");
        assert_eq!(block("///     f();"), None);
        assert_eq!(block("/// ```\n#[doc = text!()]\n/// ```"), None);
    }
}
