//! Questions about a piece of Rust source that are answered from its tokens, so that the answers also cover code
//! inside macro calls, which cannot be parsed.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Words that give a function's body an effect on the whole program, even if the function is never called.
const GLOBAL_WORDS: [&str; 8] = [
    "no_mangle",
    "export_name",
    "link_section",
    "macro_export",
    "global_asm",
    "ctor",
    "distributed_slice",
    "inventory",
];

/// Source text as a flat list of tokens, in which each bracket is a token of its own. It has no comments and no
/// layout.
pub struct Tokens(Vec<String>);

impl Tokens {
    pub fn new(stream: TokenStream) -> Self {
        let mut tokens = Self(Vec::new());
        tokens.extend(stream);
        tokens
    }

    fn extend(&mut self, stream: TokenStream) {
        for token in stream {
            match token {
                TokenTree::Group(group) => {
                    let (open, close) = match group.delimiter() {
                        Delimiter::Parenthesis => ("(", ")"),
                        Delimiter::Brace => ("{", "}"),
                        Delimiter::Bracket => ("[", "]"),
                        Delimiter::None => ("", ""),
                    };
                    self.0.push(open.to_owned());
                    self.extend(group.stream());
                    self.0.push(close.to_owned());
                }
                // Keep `& &` apart from `&&`, by marking a sign that touches the next one.
                TokenTree::Punct(sign) if sign.spacing() == proc_macro2::Spacing::Joint => {
                    self.0.push(format!("{sign}+"));
                }
                other => self.0.push(other.to_string()),
            }
        }
    }

    pub fn into_vec(self) -> Vec<String> {
        self.0
    }

    pub fn as_slice(&self) -> &[String] {
        &self.0
    }

    pub fn has(&self, sequence: &[&str]) -> bool {
        self.0.windows(sequence.len()).any(|window| window == sequence)
    }

    /// Removes the doc comments, which the tokens have as `#[doc = "..."]` and `#![doc = "..."]`, and returns their
    /// texts.
    pub fn take_docs(&mut self) -> Vec<String> {
        let (mut kept, mut docs) = (Vec::new(), Vec::new());
        for token in self.0.drain(..) {
            kept.push(token);
            if let [before @ .., open, name, equals, text, close] = &kept[..]
                && [open, name, equals, close] == ["[", "doc", "=", "]"]
                && let Some(start) = before.iter().rposition(|token| token != "!")
                && before[start].starts_with('#')
            {
                docs.push(text.clone());
                kept.truncate(start);
            }
        }
        self.0 = kept;
        docs
    }

    /// The names that follow any of these keywords, such as the name in `mod tax`.
    pub fn names_after<'a>(&'a self, keywords: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let pairs = self.0.array_windows().filter(|[first, _]| keywords.contains(&first.as_str()));
        pairs.map(|[_, name]| name.trim_start_matches("r#"))
    }

    /// The names of the macros that are called.
    pub fn macros(&self) -> impl Iterator<Item = &str> {
        let is_call =
            |[_, mark, open]: &&[String; 3]| mark == "!" && ["(", "[", "{"].contains(&open.as_str());
        self.0.array_windows().filter(is_call).map(|[name, ..]| name.as_str())
    }

    /// The names that may stand for a function which takes no arguments: in `name()`, or passed on as a value.
    pub fn possible_function_names(&self) -> impl Iterator<Item = &str> {
        let is_use = |[before, _, next, after]: &&[String; 4]| {
            !["fn", "."].contains(&before.as_str())
                && ([next, after] == ["(", ")"] || [",", ")", ";"].contains(&next.as_str()))
        };
        self.0.array_windows().filter(is_use).map(|[_, name, ..]| name.as_str())
    }

    /// The string literals that end with `.rs`, without their quotes.
    pub fn rust_file_names(&self) -> impl Iterator<Item = &str> {
        let literals = self.0.iter().filter_map(|token| token.strip_prefix('"')?.strip_suffix('"'));
        literals.filter(|text| text.strip_suffix(".rs").is_some())
    }

    /// Whether the code asks for a line or a column, or has text such as `"src/lib.rs:7"` to compare one with.
    pub fn uses_positions(&self) -> bool {
        let is_position = |token: &String| {
            token.split(".rs:").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
        };
        self.macros().any(|name| ["line", "column"].contains(&name))
            || self.has(&["Location", ":+", ":", "caller"])
            || self.0.iter().any(is_position)
    }

    /// Whether these tokens of a function's body can change code that never calls the function. An `impl` block
    /// can, unless it is about a type that the body itself declares.
    pub fn has_global_effect(&self) -> bool {
        let local_types: Vec<&str> = self.names_after(&["struct", "enum"]).collect();
        let is_local_impl = |rest: &[String]| {
            rest.iter().take_while(|token| *token != "{").any(|token| local_types.contains(&token.as_str()))
        };
        self.0.iter().any(|token| GLOBAL_WORDS.contains(&token.as_str()))
            || !self.0.split(|token| token == "impl").skip(1).all(is_local_impl)
    }
}
