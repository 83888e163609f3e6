//! Cuts Java, Kotlin and Rust into tokens. It accepts any text, since a source need not compile.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Java,
    Kotlin,
    Rust,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "java" => Some(Self::Java),
            "kt" => Some(Self::Kotlin),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Literal,
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub starts_line: bool,
    /// For an opening bracket, the number of tokens from that bracket to its closing bracket, counting both. For
    /// any other token, 1.
    pub span: usize,
}

impl<'a> Token<'a> {
    pub fn is(&self, text: &str) -> bool {
        self.kind != Kind::Literal && self.text == text
    }

    pub fn name(&self) -> Option<&'a str> {
        (self.kind == Kind::Name).then_some(self.text)
    }
}

/// The models' input: every word that looks like an identifier, including those inside literals.
pub fn words<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    tokens.iter().flat_map(|token| words_in(token.text))
}

/// The words of a whole file. Comments are left out if the language is known.
pub fn words_of<'a>(source: &'a str, path: Option<&Path>) -> Vec<&'a str> {
    match path.and_then(Language::of) {
        Some(language) => words(&tokens(source, language)).collect(),
        None => words_in(source).collect(),
    }
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_name(c)).filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

pub fn tokens(source: &str, language: Language) -> Vec<Token<'_>> {
    let (mut tokens, mut open) = (Vec::<Token<'_>>::new(), Vec::new());
    let (mut rest, mut starts_line) = (source, true);
    while let Some(first) = rest.chars().next() {
        let (kind, length) = next(rest, first, language);
        let (text, after) = rest.split_at(length);
        rest = after;
        let Some(kind) = kind else {
            starts_line |= text.contains('\n');
            continue;
        };
        match first {
            '(' | '[' | '{' => open.push(tokens.len()),
            ')' | ']' | '}' => {
                let end = tokens.len() + 1;
                open.pop().into_iter().for_each(|start| tokens[start].span = end - start);
            }
            _ => {}
        }
        let text = if first == '`' { text.trim_matches('`') } else { text };
        tokens.push(Token { kind, text, starts_line: std::mem::take(&mut starts_line), span: 1 });
    }
    for start in open {
        tokens[start].span = tokens.len() - start;
    }
    tokens
}

/// The kind and byte length of the first token of `text`. White space and comments have no kind.
fn next(text: &str, first: char, language: Language) -> (Option<Kind>, usize) {
    let until = |stop: fn(char) -> bool| text.find(stop).unwrap_or(text.len());
    if let Some(length) = string_length(text, language).or_else(|| character_length(text)) {
        return (Some(Kind::Literal), length);
    }
    match first {
        '/' if text.starts_with("//") => (None, until(|c| c == '\n' || c == '\r')),
        '/' if text.starts_with("/*") => (None, comment_length(text.as_bytes(), language != Language::Java)),
        '`' => (Some(Kind::Name), offset_after(text, 1, "`")),
        '0'..='9' => (Some(Kind::Literal), until(|c| !is_in_name(c))),
        _ if is_in_name(first) => (Some(Kind::Name), until(|c| !is_in_name(c))),
        _ => (first.is_ascii_punctuation().then_some(Kind::Punctuation), first.len_utf8()),
    }
}

/// The offset just after the first `end` at or after `from`, or the length of `text` if there is none.
fn offset_after(text: &str, from: usize, end: &str) -> usize {
    text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
}

fn comment_length(bytes: &[u8], nests: bool) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < bytes.len() {
        (at, depth) = match bytes[at..] {
            [b'*', b'/', ..] => (at + 2, depth - 1),
            [b'/', b'*', ..] if nests => (at + 2, depth + 1),
            _ => (at + 1, depth),
        };
    }
    at
}

/// The length of the character literal that starts `text`. `None` for a Rust lifetime, which has no closing quote.
fn character_length(text: &str) -> Option<usize> {
    let mut inside = text.strip_prefix('\'')?.chars();
    if inside.next()? == '\\' {
        inside.next();
        return Some(offset_after(text, text.len() - inside.as_str().len(), "'"));
    }
    (inside.next()? == '\'').then(|| text.len() - inside.as_str().len())
}

fn string_length(text: &str, language: Language) -> Option<usize> {
    if language == Language::Rust
        && let Some(raw) = text.strip_prefix(['b', 'c']).unwrap_or(text).strip_prefix('r')
        && let Some(inside) = raw.trim_start_matches('#').strip_prefix('"')
    {
        let hashes = &raw[..raw.len() - inside.len() - 1];
        return Some(offset_after(text, text.len() - inside.len(), &format!("\"{hashes}")));
    }
    let is_block = text.strip_prefix('"')?.starts_with("\"\"") && language != Language::Rust;
    if is_block && language == Language::Kotlin {
        let end = offset_after(text, 3, "\"\"\"");
        return Some(text.len() - text[end..].trim_start_matches('"').len());
    }
    let (bytes, quote) = (text.as_bytes(), if is_block { &b"\"\"\""[..] } else { b"\"" });
    // Within Kotlin's `${...}`, a quote belongs to another string.
    let (mut at, mut braces, mut is_nested) = (quote.len(), 0, false);
    while at < bytes.len() {
        match bytes[at..] {
            [b'\\', ..] => at += 1,
            [b'$', b'{', ..] if braces == 0 && language == Language::Kotlin => (at, braces) = (at + 1, 1),
            [b'"', ..] if braces > 0 => is_nested = !is_nested,
            _ if is_nested => {}
            [b'{', ..] if braces > 0 => braces += 1,
            [b'}', ..] if braces > 0 => braces -= 1,
            _ if braces == 0 && bytes[at..].starts_with(quote) => return Some(at + quote.len()),
            _ => {}
        }
        at += 1;
    }
    Some(text.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Language::{Java, Kotlin, Rust};
    use super::*;

    fn names(source: &str, language: Language) -> String {
        tokens(source, language).iter().filter_map(Token::name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn comments_and_literals_hold_no_names() {
        assert_eq!(names("\u{feff}a // b\r\nc /* /* d */ e \"f\\\"g\" '\"' h '\\'' i", Java), "a c e h i");
        assert_eq!(names("a \"\"\"\n\"b\" \\\"\"\" c\"\"\" d", Java), "a d");
        assert_eq!(names(r#"a /* /* b */ c */ "${m["}"]} d" """e\"""" `f g`"#, Kotlin), "a f g");
        assert_eq!(names(r##"a<'b> br#"c"d"# 'é' r"\" e"##, Rust), "a b e");
    }

    #[test]
    fn a_bracket_spans_all_up_to_its_partner_or_the_end() {
        let spans: Vec<usize> = tokens("{ (')') } [ a", Java).iter().map(|token| token.span).collect();
        assert_eq!(spans, [5, 3, 1, 1, 1, 2, 1]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_spans_that_stay_within_it(source in r#"[r#"'\\/*${}()`é \n]{0,40}"#) {
            for language in [Java, Kotlin, Rust] {
                let tokens = tokens(&source, language);
                prop_assert!(tokens.iter().enumerate().all(|(at, token)| at + token.span <= tokens.len()));
            }
        }
    }
}
