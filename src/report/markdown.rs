//! `report --markdown`: a report for a CI job's summary or a pull request.

use std::fmt::{self, Display, Formatter, Write};

use super::console::escape_controls;
use super::content::{self, Table};
use crate::report::overview::Overview;

const ROWS: usize = 20;

pub struct Markdown<'a>(pub &'a Overview);

impl Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let overview = self.0;
        writeln!(f, "## Test energy of {}\n", Literal(&overview.project))?;
        overview
            .against
            .iter()
            .try_for_each(|against| writeln!(f, "**{}**\n", content::increases_verdict(against)))?;
        [content::full_run, content::savings, content::trend]
            .iter()
            .try_for_each(|it| writeln!(f, "- {}", it(overview)))?;
        let hot = overview.hotspots.iter().flat_map(|hotspots| content::hotspots(hotspots, ROWS));
        content::tables(overview, ROWS).chain(hot).try_for_each(|it| table(f, &it))?;
        writeln!(f, "\n{} {}", content::meter(overview), content::carbon(overview))
    }
}

fn table(f: &mut Formatter<'_>, table: &Table) -> fmt::Result {
    writeln!(f, "\n### {}\n\n| {} |", table.title, table.headings.join(" | "))?;
    writeln!(f, "|{}---|", "--:|".repeat(table.headings.len() - 1))?;
    for row in &table.rows {
        write!(f, "| {} | {}", row.figures.join(" | "), Literal(&row.name))?;
        if !row.remark.is_empty() {
            write!(f, " ({})", Literal(&row.remark))?;
        }
        writeln!(f, " |")?;
    }
    if table.more > 0 {
        writeln!(f, "\nAnd {} more.", table.more)?;
    }
    Ok(())
}

/// Displays text from the project as code, so that it is not read as markup, a link or a mention.
struct Literal<'a>(&'a str);

impl Display for Literal<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let text = escape_controls(self.0);
        if !text.contains(['`', '|', '<', '\\']) {
            return write!(f, "`{text}`");
        }
        // Use `<code>` with HTML entities. Markdown renderers agree on entities, but not on backslash escapes
        // within a code span in a table.
        f.write_str("<code>")?;
        text.chars().try_for_each(|c| {
            if c.is_ascii_punctuation() { write!(f, "&#{};", u32::from(c)) } else { f.write_char(c) }
        })?;
        f.write_str("</code>")
    }
}
