//! The target method's source file, and how patches change it. Only the bytes of edited statements change, so
//! a diff keeps the layout and the comments. No I/O.

use std::ops::Range;

use super::edit::Edit;
use crate::jvm::lab::{Outline, OutlineStatement};

pub struct MethodSource {
    /// The whole file, in its own encoding.
    pub source: Vec<u8>,
    body_start: usize,
    receiver_and_parameters: String,
    pub statements: Vec<Statement>,
}

pub struct Statement {
    range: Range<usize>,
    /// The statement contains a throw, a check, a lock or a close, so no edit removes or moves it. Such a
    /// statement is called a *guard*.
    pub has_guard: bool,
    /// Some test executes the statement.
    pub is_executed: bool,
}

/// A range of the source, and the bytes that replace it.
type Splice = (Range<usize>, Vec<u8>);

impl MethodSource {
    pub fn new(source: Vec<u8>, outline: Outline) -> Self {
        let mut statements: Vec<Statement> = Vec::new();
        // Skip statements that an annotation processor generated: they have no valid position in the file.
        let is_in_file = |range: &Range<usize>| {
            range.start >= outline.body_start && !range.is_empty() && range.end <= source.len()
        };
        for &OutlineStatement { start, end, has_guard } in &outline.statements {
            let range = start..end;
            if !is_in_file(&range) {
                continue;
            }
            match statements.iter_mut().rfind(|it| it.range.start == range.start) {
                // `int a, b;` is two statements to javac, both with the same start. Merge them into one.
                Some(first) => {
                    (first.range.end, first.has_guard) = (range.end, first.has_guard || has_guard);
                }
                None => statements.push(Statement { range, has_guard, is_executed: false }),
            }
        }
        Self {
            source,
            body_start: outline.body_start,
            receiver_and_parameters: outline.receiver_and_parameters,
            statements,
        }
    }

    /// The source with calls to `MethodRecorder.java`, which records the statements that run and the method's
    /// arguments.
    pub fn instrumented(&self) -> Vec<u8> {
        let entry = (
            self.body_start,
            format!("greentest.lab.MethodRecorder.enter(new Object[] {{{}}});", self.receiver_and_parameters),
        );
        let hits = self.statements.iter().enumerate().map(|(number, statement)| {
            (statement.range.start, format!("greentest.lab.MethodRecorder.hit({number});"))
        });
        self.spliced(
            [entry]
                .into_iter()
                .chain(hits)
                .map(|(offset, call)| (offset..offset, call.into_bytes()))
                .collect(),
        )
    }

    /// Every allowed edit. An edit involves only statements that the tests execute, and leaves each guard in
    /// place.
    pub fn edits(&self) -> Vec<Edit> {
        let executed = || (0..self.statements.len()).filter(|&it| self.statements[it].is_executed);
        let movable = || executed().filter(|&it| !self.statements[it].has_guard);
        let mut edits = Vec::new();
        for one in movable() {
            edits.push(Edit::Delete(one));
            edits.extend(executed().map(|before| Edit::Copy { from: one, before }));
            for other in movable().filter(|&other| self.text(other) != self.text(one)) {
                edits.push(Edit::Replace { at: one, with: other });
                edits.extend((one < other && !self.contains(one, other)).then_some(Edit::Swap(one, other)));
            }
        }
        edits
    }

    /// The source with `patch` applied. An edit inside a statement that is itself deleted or replaced has no
    /// effect.
    pub fn patched(&self, patch: &[Edit]) -> Vec<u8> {
        let mut contents: Vec<Option<usize>> = (0..self.statements.len()).map(Some).collect();
        let mut copies = vec![Vec::new(); contents.len()];
        for &edit in patch {
            match edit {
                Edit::Delete(at) => contents[at] = None,
                Edit::Copy { from, before } => copies[before].push(Some(from)),
                Edit::Replace { at, with } => contents[at] = Some(with),
                Edit::Swap(one, other) => contents.swap(one, other),
            }
        }
        let is_displaced = |at: usize| contents[at] != Some(at);
        let mut splices = Vec::new();
        for at in (0..contents.len())
            .filter(|&at| !(0..at).any(|outer| is_displaced(outer) && self.contains(outer, at)))
        {
            let range = self.statements[at].range.clone();
            let separator = self
                .indentation(at)
                .map_or(b" ".to_vec(), |indentation| [self.line_break(), indentation].concat());
            let inserted = copies[at].iter().chain(is_displaced(at).then_some(&contents[at])).flatten();
            let text =
                inserted.map(|&from| self.reindented(from, at)).collect::<Vec<_>>().join(&separator[..]);
            splices.extend(match (is_displaced(at), text.is_empty()) {
                (true, true) => Some((self.deletion_range(at), text)),
                (true, false) => Some((range, text)),
                (false, false) => Some((range.start..range.start, [text, separator].concat())),
                (false, true) => None,
            });
        }
        self.spliced(splices)
    }

    pub fn describe(&self, edit: Edit) -> String {
        let line =
            |at: usize| self.source[..self.statements[at].range.start].split(|&byte| byte == b'\n').count();
        match edit {
            Edit::Delete(at) => format!("delete line {}", line(at)),
            Edit::Copy { from, before } => format!("copy line {} before line {}", line(from), line(before)),
            Edit::Replace { at, with } => format!("replace line {} with line {}", line(at), line(with)),
            Edit::Swap(one, other) => format!("swap lines {} and {}", line(one), line(other)),
        }
    }

    fn text(&self, at: usize) -> &[u8] {
        &self.source[self.statements[at].range.clone()]
    }

    fn contains(&self, outer: usize, inner: usize) -> bool {
        self.statements[outer].range.contains(&self.statements[inner].range.start)
    }

    fn line_break(&self) -> &'static [u8] {
        if self.source.windows(2).any(|pair| pair == b"\r\n") { b"\r\n" } else { b"\n" }
    }

    /// `None` unless the statement starts its line.
    fn indentation(&self, at: usize) -> Option<&[u8]> {
        let line = self.source[..self.statements[at].range.start].rsplit(|&byte| byte == b'\n').next()?;
        line.trim_ascii().is_empty().then_some(line)
    }

    /// The bytes to remove for a statement: its whole lines if nothing else is on them, or else just the
    /// statement.
    fn deletion_range(&self, at: usize) -> Range<usize> {
        let range = self.statements[at].range.clone();
        let rest = self.source[range.end..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        match self.indentation(at).filter(|_| rest.trim_ascii().is_empty()) {
            Some(indentation) => range.start - indentation.len()..range.end + rest.len(),
            None => range,
        }
    }

    /// The text of statement `from`, indented for the position of statement `to`.
    fn reindented(&self, from: usize, to: usize) -> Vec<u8> {
        let Some((old, new)) = self.indentation(from).zip(self.indentation(to)) else {
            return self.text(from).to_vec();
        };
        let mut lines = self.text(from).split_inclusive(|&byte| byte == b'\n');
        let first = lines.next().unwrap_or_default().to_vec();
        let indented = lines
            .map(|line| line.strip_prefix(old).map_or_else(|| line.to_vec(), |rest| [new, rest].concat()));
        [first].into_iter().chain(indented).flatten().collect()
    }

    fn spliced(&self, mut splices: Vec<Splice>) -> Vec<u8> {
        splices.sort_by_key(|(range, _)| range.start);
        let (mut result, mut copied_up_to) = (Vec::new(), 0);
        for (range, text) in splices {
            result.extend(&self.source[copied_up_to..range.start.max(copied_up_to)]);
            result.extend(text);
            copied_up_to = range.end.max(copied_up_to);
        }
        [&result, &self.source[copied_up_to..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "{\r\n  a();\r\n  if (x) {\r\n    b(); // é\r\n  }\r\n  check();\r\n}";

    fn method_source() -> MethodSource {
        let range = |from: &str, to: &str| SOURCE.find(from).unwrap()..SOURCE.find(to).unwrap() + to.len();
        let ranges =
            [range("a(", "a();"), range("if", "  }"), range("b(", "b();"), range("check", "check();")];
        let statements = ranges
            .into_iter()
            .zip([false, false, false, true])
            .map(|(range, has_guard)| OutlineStatement { start: range.start, end: range.end, has_guard })
            .collect();
        MethodSource::new(
            SOURCE.into(),
            Outline { body_start: 1, receiver_and_parameters: "this".into(), statements },
        )
    }

    fn patched(patch: &[Edit]) -> String {
        String::from_utf8(method_source().patched(patch)).unwrap().replace("\r\n", "|")
    }

    #[test]
    fn an_edit_keeps_the_layout_the_comments_and_the_line_breaks() {
        assert_eq!(patched(&[Edit::Delete(0)]), "{|  if (x) {|    b(); // é|  }|  check();|}");
        assert_eq!(patched(&[Edit::Swap(0, 1)]), "{|  if (x) {|    b(); // é|  }|  a();|  check();|}");
        assert_eq!(
            patched(&[Edit::Replace { at: 1, with: 2 }, Edit::Delete(2)]),
            "{|  a();|  b();|  check();|}"
        );
        assert_eq!(
            patched(&[Edit::Copy { from: 1, before: 2 }]),
            "{|  a();|  if (x) {|    if (x) {|      b(); // é|    }|    b(); // é|  }|  check();|}"
        );
    }

    #[test]
    fn a_guard_and_what_no_test_executes_are_never_touched() {
        let mut method_source = method_source();
        for executed in [0, 3] {
            method_source.statements[executed].is_executed = true;
        }
        assert_eq!(
            method_source.edits(),
            [Edit::Delete(0), Edit::Copy { from: 0, before: 0 }, Edit::Copy { from: 0, before: 3 }]
        );
    }
}
