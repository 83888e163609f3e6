//! Reads from the text of a Java source which words it has, and what it declares.

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::domain::unit::Fingerprint;
use crate::flaky::lexer::{self, Language, Token};

pub struct Source {
    /// The text, with its Unicode escapes decoded.
    text: String,
    /// In an encoding such as Shift JIS, part of a character can look like a backslash or a brace. So only in
    /// UTF-8 are the methods' bodies told from the rest.
    is_utf8: bool,
}

impl Source {
    pub fn read(path: &Path) -> Option<Self> {
        Some(Self::new(&fs::read(path).ok()?))
    }

    fn new(bytes: &[u8]) -> Self {
        let is_utf8 = str::from_utf8(bytes).is_ok() && !bytes.contains(&0);
        // Read any other encoding as Latin-1. In UTF-16, each ASCII character comes with a zero byte.
        let latin1 = || bytes.iter().filter(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect();
        let text = if is_utf8 { String::from_utf8_lossy(bytes).into_owned() } else { latin1() };
        Self { text: without_unicode_escapes(&text), is_utf8 }
    }

    /// All the words, including those in comments, which javac checks under `-Xdoclint`.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        words(&self.text)
    }

    /// The words outside comments, imports and methods' bodies. Another source can get at a class through this
    /// one, without naming it, only if the class's name is among them.
    pub fn declaration_words(&self) -> Vec<&str> {
        if !self.is_utf8 {
            return self.words().collect();
        }
        let mut tokens = lexer::tokens(&self.text, Language::Java);
        for body in bodies(&tokens).into_iter().rev() {
            tokens.drain(body);
        }
        let statements = tokens.split(|token| token.is(";"));
        let declarations =
            statements.filter(|statement| !statement.first().is_some_and(|it| it.is("import")));
        declarations.flatten().flat_map(|token| words(token.text)).collect()
    }

    /// The fingerprint of the text outside the methods' bodies, which is what an annotation processor can see.
    /// Unlike a class file, it has the comments, the parameters' names and all the annotations.
    pub fn outline(&self) -> Fingerprint {
        let tokens = if self.is_utf8 { lexer::tokens(&self.text, Language::Java) } else { Vec::new() };
        let offset = |token: &Token<'_>| token.text.as_ptr().addr() - self.text.as_ptr().addr();
        let (mut parts, mut start) = (Vec::new(), 0);
        for body in bodies(&tokens) {
            parts.push(&self.text[start..offset(&tokens[body.start])]);
            start = offset(&tokens[body.end - 1]);
        }
        Fingerprint::of_all(parts.into_iter().chain([&self.text[start..]]))
    }
}

/// The runs of ASCII letters, digits and underscores. Any other character ends a word, so that the words do not
/// depend on the source's encoding, and `Cart$Line` has the same words as `Cart.Line`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The tokens of each method's, constructor's or initialiser's body, with its braces.
fn bodies(tokens: &[Token<'_>]) -> Vec<Range<usize>> {
    let (mut bodies, mut at) = (Vec::new(), 0);
    let (mut declares_type, mut is_in_value) = (false, false);
    while let Some(token) = tokens.get(at) {
        // Step over all that is in brackets, except for a type's members.
        let mut step = token.span;
        match token.text {
            "{" if is_in_value || (at > 0 && tokens[at - 1].is("default")) => {}
            "{" if declares_type => (step, declares_type) = (1, false),
            "{" => bodies.push(at..at + step),
            ";" | "}" => (declares_type, is_in_value) = (false, false),
            "=" => is_in_value = true,
            "class" | "interface" | "enum" | "record" => declares_type = true,
            _ => {}
        }
        at += step;
    }
    bodies
}

/// javac decodes these before it reads anything else, so one can spell a name or end a comment.
fn without_unicode_escapes(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        plain.push_str(before);
        let digits = after.strip_prefix('u').map(|rest| rest.trim_start_matches('u'));
        let escape = digits.and_then(|digits| {
            let (code, rest) = digits.split_at_checked(4)?;
            Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, rest))
        });
        plain.push(escape.map_or('\\', |(character, _)| character));
        text = escape.map_or(after, |(_, rest)| rest);
        // A backslash that follows another starts no escape.
        if let Some(rest) = after.strip_prefix('\\') {
            plain.push('\\');
            text = rest;
        }
    }
    plain + text
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = r#"package t; import t.Imported;
        /** Documented. */ @Marked({Value.class}) class Cart extends Parent {
            int[] sizes = {11}; String brace = "{"; char other = '}'; String path = "\\u0022";
            static { first(); }
            Result total(int named) throws Thrown { if (true) { second("}"); } }
            @interface Note { int[] value() default {22}; }
            enum Size { S { void f() { third(); } }; int afterConstants; }
            record Line(int price) { Line { fourth(); } @Late void g() {} }
            void h() { // \u000a } int hidden; void i() {
                \u0045scaped.fifth(); } }"#;

    #[test]
    fn only_an_edit_inside_a_body_keeps_the_outline() {
        let keeps_outline = |word: &str| {
            assert!(SOURCE.contains(word), "{word}");
            let edited = SOURCE.replace(word, "other");
            Source::new(edited.as_bytes()).outline() == Source::new(SOURCE.as_bytes()).outline()
        };
        for word in "first second third fourth fifth".split(' ') {
            assert!(keeps_outline(word), "{word}");
        }
        for word in "Imported Documented Value 11 named Thrown 22 afterConstants Late hidden".split(' ') {
            assert!(!keeps_outline(word), "{word}");
        }
    }

    #[test]
    fn a_name_is_found_however_it_is_spelled_and_a_declaration_has_fewer() {
        let source = Source::new(SOURCE.as_bytes());
        let declared = source.declaration_words();
        for word in ["Imported", "Documented", "Escaped"] {
            assert!(source.words().any(|it| it == word) && !declared.contains(&word), "{word}");
        }
        for word in ["Value", "Parent", "Result", "Thrown", "hidden"] {
            assert!(declared.contains(&word), "{word}");
        }
        let utf16: Vec<u8> = "void f() { Cart c; }".encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert!(Source::new(&utf16).declaration_words().contains(&"Cart"));
    }
}
