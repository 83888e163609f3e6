// Sorts, filters and pages the table of all units. Only one page of it is in the document at a time.
"use strict";
{
  const PAGE = 50;
  const element = (id) => document.getElementById(id);
  const body = element("units").tBodies[0];
  const headings = [...element("units").tHead.rows[0].cells];
  const units = [...body.rows].map((row) => {
    const keys = [...row.cells].map((cell) => (cell.dataset.key ? Number(cell.dataset.key) : cell.textContent));
    return { row, keys, text: `${keys[0]} ${keys[1]}`.toLowerCase() };
  });

  let first = 0;
  const show = (from) => {
    const words = element("filter").value.toLowerCase().split(/\s+/);
    const found = units.filter((unit) => words.every((word) => unit.text.includes(word)));
    const page = found.slice(from, from + PAGE);
    first = from;
    body.replaceChildren(...page.map((unit) => unit.row));
    element("shown").value = page.length ? `${from + 1} to ${from + page.length} of ${found.length}` : "No unit matches";
    element("previous").disabled = from === 0;
    element("next").disabled = from + PAGE >= found.length;
  };

  const names = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    const isText = column < 2;
    heading.onclick = () => {
      const now = heading.getAttribute("aria-sort");
      const sign = (now ? now === "descending" : isText) ? 1 : -1;
      const compare = isText ? names.compare : (a, b) => a - b;
      units.sort((a, b) => sign * compare(a.keys[column], b.keys[column]));
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      show(0);
    };
  });
  element("filter").oninput = () => show(0);
  element("previous").onclick = () => show(first - PAGE);
  element("next").onclick = () => show(first + PAGE);

  let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  element("theme").onclick = () => {
    isDark = !isDark;
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  };
  element("controls").hidden = element("theme").hidden = false;
  show(0);
}
