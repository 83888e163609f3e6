//! The method's source, and what a patch makes of it. Only the edited statements' bytes change. Pure.

use std::ops::Range;

use super::edit::Edit;
use crate::jvm::lab::Outline;

pub struct Subject {
    pub source: Vec<u8>,
    body: usize,
    values: String,
    pub statements: Vec<Statement>,
}

pub struct Statement {
    place: Range<usize>,
    pub is_guarded: bool,
    pub is_executed: bool,
}

type Splice = (Range<usize>, Vec<u8>);

impl Subject {
    pub fn new(source: Vec<u8>, outline: Outline) -> Self {
        let mut statements: Vec<Statement> = Vec::new();
        // What a processor has made up has no place.
        let is_real = |place: &Range<usize>| {
            place.start >= outline.body && !place.is_empty() && place.end <= source.len()
        };
        for (place, is_guarded) in outline.statements.iter().filter(|it| is_real(&it.0)).cloned() {
            match statements.iter_mut().rfind(|it| it.place.start == place.start) {
                // `int a, b;` is two statements to javac.
                Some(first) => {
                    (first.place.end, first.is_guarded) = (place.end, first.is_guarded || is_guarded);
                }
                None => statements.push(Statement { place, is_guarded, is_executed: false }),
            }
        }
        Self { source, body: outline.body, values: outline.values, statements }
    }

    /// The source, with calls that tell which statements run and with what the method is called.
    pub fn marked(&self) -> Vec<u8> {
        let entry = (self.body, format!("greentest.lab.Marks.enter(new Object[] {{{}}});", self.values));
        let hits = self
            .statements
            .iter()
            .enumerate()
            .map(|(it, at)| (at.place.start, format!("greentest.lab.Marks.hit({it});")));
        self.spliced(
            [entry].into_iter().chain(hits).map(|(place, call)| (place..place, call.into_bytes())).collect(),
        )
    }

    /// All that move only statements which the tests execute, and leave every guard where it is.
    pub fn edits(&self) -> Vec<Edit> {
        let executed = || (0..self.statements.len()).filter(|&it| self.statements[it].is_executed);
        let free = || executed().filter(|&it| !self.statements[it].is_guarded);
        let mut edits = Vec::new();
        for one in free() {
            edits.push(Edit::Delete(one));
            edits.extend(executed().map(|before| Edit::Copy { from: one, before }));
            for other in free().filter(|&other| self.text(other) != self.text(one)) {
                edits.push(Edit::Replace { at: one, with: other });
                edits.extend((one < other && !self.holds(one, other)).then_some(Edit::Swap(one, other)));
            }
        }
        edits
    }

    /// Edits within a statement that has itself gone come to nothing.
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
        let has_gone = |at: usize| contents[at] != Some(at);
        let mut splices = Vec::new();
        for at in
            (0..contents.len()).filter(|&at| !(0..at).any(|outer| has_gone(outer) && self.holds(outer, at)))
        {
            let place = self.statements[at].place.clone();
            let gap = self
                .indentation(at)
                .map_or(b" ".to_vec(), |indentation| [self.line_break(), indentation].concat());
            let newcomers = copies[at].iter().chain(has_gone(at).then_some(&contents[at])).flatten();
            let text = newcomers.map(|&from| self.moved(from, at)).collect::<Vec<_>>().join(&gap[..]);
            splices.extend(match (has_gone(at), text.is_empty()) {
                (true, true) => Some((self.with_its_lines(at), text)),
                (true, false) => Some((place, text)),
                (false, false) => Some((place.start..place.start, [text, gap].concat())),
                (false, true) => None,
            });
        }
        self.spliced(splices)
    }

    pub fn describe(&self, edit: Edit) -> String {
        let line =
            |at: usize| self.source[..self.statements[at].place.start].split(|&byte| byte == b'\n').count();
        match edit {
            Edit::Delete(at) => format!("delete line {}", line(at)),
            Edit::Copy { from, before } => format!("copy line {} before line {}", line(from), line(before)),
            Edit::Replace { at, with } => format!("replace line {} with line {}", line(at), line(with)),
            Edit::Swap(one, other) => format!("swap lines {} and {}", line(one), line(other)),
        }
    }

    fn text(&self, at: usize) -> &[u8] {
        &self.source[self.statements[at].place.clone()]
    }

    fn holds(&self, outer: usize, inner: usize) -> bool {
        self.statements[outer].place.contains(&self.statements[inner].place.start)
    }

    fn line_break(&self) -> &'static [u8] {
        if self.source.windows(2).any(|pair| pair == b"\r\n") { b"\r\n" } else { b"\n" }
    }

    /// `None` unless the statement starts its line.
    fn indentation(&self, at: usize) -> Option<&[u8]> {
        let line = self.source[..self.statements[at].place.start].rsplit(|&byte| byte == b'\n').next()?;
        line.trim_ascii().is_empty().then_some(line)
    }

    fn with_its_lines(&self, at: usize) -> Range<usize> {
        let place = self.statements[at].place.clone();
        let rest = self.source[place.end..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        match self.indentation(at).filter(|_| rest.trim_ascii().is_empty()) {
            Some(indentation) => place.start - indentation.len()..place.end + rest.len(),
            None => place,
        }
    }

    /// One statement's text, indented for another's place.
    fn moved(&self, from: usize, to: usize) -> Vec<u8> {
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
        splices.sort_by_key(|(place, _)| place.start);
        let (mut result, mut done) = (Vec::new(), 0);
        for (place, text) in splices {
            result.extend(&self.source[done..place.start.max(done)]);
            result.extend(text);
            done = place.end.max(done);
        }
        [&result, &self.source[done..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "{\r\n  a();\r\n  if (x) {\r\n    b(); // é\r\n  }\r\n  check();\r\n}";

    fn subject() -> Subject {
        let place = |from: &str, to: &str| SOURCE.find(from).unwrap()..SOURCE.find(to).unwrap() + to.len();
        let places =
            [place("a(", "a();"), place("if", "  }"), place("b(", "b();"), place("check", "check();")];
        let statements = places.into_iter().zip([false, false, false, true]).collect();
        Subject::new(SOURCE.into(), Outline { body: 1, values: "this".into(), statements })
    }

    fn patched(patch: &[Edit]) -> String {
        String::from_utf8(subject().patched(patch)).unwrap().replace("\r\n", "|")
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
        let mut subject = subject();
        for executed in [0, 3] {
            subject.statements[executed].is_executed = true;
        }
        assert_eq!(
            subject.edits(),
            [Edit::Delete(0), Edit::Copy { from: 0, before: 0 }, Edit::Copy { from: 0, before: 3 }]
        );
    }
}
