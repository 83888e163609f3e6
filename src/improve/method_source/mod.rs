//! The target method's source file, and how patches change it. Only the bytes of edited statements change, so
//! a diff keeps the layout and the comments. No I/O.

use std::collections::BTreeSet;
use std::ops::Range;

use super::edit::{Edit, EditPool, Patch};
use crate::jvm::lab::{Outline, OutlineStatement, Rewrite};

pub struct MethodSource {
    /// The whole file, in its own encoding.
    pub source: Vec<u8>,
    body_start: usize,
    receiver_and_parameters: String,
    pub statements: Vec<OutlineStatement>,
    pub rewrites: Vec<Rewrite>,
    /// The statements that some test executes.
    pub executed: BTreeSet<usize>,
}

/// A range of the source, and the bytes that replace it.
type Splice = (Range<usize>, Vec<u8>);

impl MethodSource {
    pub fn new(source: Vec<u8>, outline: Outline) -> Self {
        let Outline { body_start, receiver_and_parameters, statements, rewrites } = outline;
        Self { source, body_start, receiver_and_parameters, statements, rewrites, executed: BTreeSet::new() }
    }

    pub fn unexecuted_statements(&self) -> usize {
        self.statements.len().saturating_sub(self.executed.len())
    }

    /// The source with calls to `MethodRecorder.java`, which records the statements that run and the method's
    /// arguments.
    pub fn instrumented(&self) -> Vec<u8> {
        let entry = (
            self.body_start,
            format!("greentest.lab.MethodRecorder.enter(new Object[] {{{}}});", self.receiver_and_parameters),
        );
        let hits = self.statements.iter().enumerate().map(|(number, statement)| {
            (statement.start, format!("greentest.lab.MethodRecorder.hit({number});"))
        });
        self.spliced(
            [entry]
                .into_iter()
                .chain(hits)
                .map(|(offset, call)| (offset..offset, call.into_bytes()))
                .collect(),
        )
    }

    /// Every edit that the outline allows, and that involves only statements that the tests execute.
    pub fn edits(&self) -> Vec<Edit> {
        let is_executed = |statement: &usize| self.executed.contains(statement);
        let mut edits = Vec::new();
        for (one, statement) in self.statements.iter().enumerate().filter(|(one, _)| is_executed(one)) {
            edits.extend(statement.is_removable.then_some(Edit::Delete(one)));
            let places = statement.fits_before.iter().copied().filter(is_executed);
            edits.extend(places.map(|before| Edit::Copy { from: one, before }));
            let places = statement.fits_in_place_of.iter().copied().filter(is_executed);
            for other in places.filter(|&other| self.text(other) != self.text(one)) {
                edits.push(Edit::Replace { at: other, with: one });
                let can_swap =
                    self.statements[other].fits_in_place_of.contains(&one) && !self.contains(one, other);
                edits.extend((one < other && can_swap).then_some(Edit::Swap(one, other)));
            }
        }
        let rewrites = (0..self.rewrites.len()).filter(|&index| is_executed(&self.rewrites[index].statement));
        edits.extend(rewrites.map(Edit::Rewrite));
        edits
    }

    /// Rewrites are few, and far more likely to gain than other edits, so the pool starts with them. Next come the
    /// deletions, one at a time: they gain more often than the other statement edits, and may fail if they are added
    /// to another edit.
    pub fn edit_pool(&self) -> EditPool {
        let edits = self.edits();
        let deletions = edits.iter().filter(|edit| matches!(edit, Edit::Delete(_))).map(|&edit| vec![edit]);
        let first = self.rewrite_groups().into_iter().chain(deletions).collect();
        EditPool::new(edits, first)
    }

    /// For each operator, all its rewrites as one patch, since each alone may save too little to be measured.
    pub fn rewrite_groups(&self) -> Vec<Patch> {
        let operator = |edit: &Edit| match *edit {
            Edit::Rewrite(index) => Some(&self.rewrites[index].description),
            _ => None,
        };
        let rewrites: Patch = self.edits().into_iter().filter(|edit| edit.is_rewrite()).collect();
        rewrites.chunk_by(|a, b| operator(a) == operator(b)).map(<[Edit]>::to_vec).collect()
    }

    /// The source with `patch` applied. An edit inside a statement that is itself deleted or replaced has no
    /// effect, and neither has a rewrite of text that another edit changes.
    pub fn patched(&self, patch: &[Edit]) -> Vec<u8> {
        let mut contents: Vec<Option<usize>> = (0..self.statements.len()).map(Some).collect();
        let mut copies = vec![Vec::new(); contents.len()];
        let mut rewrites = BTreeSet::new();
        for &edit in patch {
            match edit {
                Edit::Delete(at) => contents[at] = None,
                Edit::Copy { from, before } => copies[before].push(Some(from)),
                Edit::Replace { at, with } => contents[at] = Some(with),
                Edit::Swap(one, other) => contents.swap(one, other),
                Edit::Rewrite(index) => drop(rewrites.insert(index)),
            }
        }
        let is_displaced = |at: usize| contents[at] != Some(at);
        let mut splices = Vec::new();
        for at in (0..contents.len())
            .filter(|&at| !(0..at).any(|outer| is_displaced(outer) && self.contains(outer, at)))
        {
            let range = self.range(at);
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
        for index in rewrites {
            Self::add_rewrite(&self.rewrites[index], &mut splices);
        }
        self.spliced(splices)
    }

    /// Adds the splices of a rewrite, unless one of them overlaps a splice that is there already.
    fn add_rewrite(rewrite: &Rewrite, splices: &mut Vec<Splice>) {
        let overlap = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        if rewrite
            .splices
            .iter()
            .any(|new| splices.iter().any(|(old, _)| overlap(old, &(new.start..new.end))))
        {
            return;
        }
        for new in &rewrite.splices {
            let splice = (new.start..new.end, new.text.clone());
            if !(new.is_shared && splices.contains(&splice)) {
                splices.push(splice);
            }
        }
    }

    /// Words for each edit.
    pub fn describe(&self, patch: &[Edit]) -> Vec<String> {
        let line = |at: usize| self.source[..self.statements[at].start].split(|&byte| byte == b'\n').count();
        let describe = |edit: &Edit| match *edit {
            Edit::Delete(at) => format!("delete line {}", line(at)),
            Edit::Copy { from, before } => format!("copy line {} before line {}", line(from), line(before)),
            Edit::Replace { at, with } => format!("replace line {} with line {}", line(at), line(with)),
            Edit::Swap(one, other) => format!("swap lines {} and {}", line(one), line(other)),
            Edit::Rewrite(index) => {
                let Rewrite { description, statement, .. } = &self.rewrites[index];
                format!("{description} at line {}", line(*statement))
            }
        };
        patch.iter().map(describe).collect()
    }

    fn range(&self, at: usize) -> Range<usize> {
        self.statements[at].start..self.statements[at].end
    }

    fn text(&self, at: usize) -> &[u8] {
        &self.source[self.range(at)]
    }

    fn contains(&self, outer: usize, inner: usize) -> bool {
        self.range(outer).contains(&self.statements[inner].start)
    }

    fn line_break(&self) -> &'static [u8] {
        if self.source.windows(2).any(|pair| pair == b"\r\n") { b"\r\n" } else { b"\n" }
    }

    /// `None` unless the statement starts its line.
    fn indentation(&self, at: usize) -> Option<&[u8]> {
        let line = self.source[..self.statements[at].start].rsplit(|&byte| byte == b'\n').next()?;
        line.trim_ascii().is_empty().then_some(line)
    }

    /// The bytes to remove for a statement: its whole lines if nothing else is on them, or else just the
    /// statement.
    fn deletion_range(&self, at: usize) -> Range<usize> {
        let range = self.range(at);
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
        splices.sort_by_key(|(range, _)| (range.start, range.end));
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
mod tests;
