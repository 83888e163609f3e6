//! Splits the tokens of a file or a class into declarations, and says what each one declares.

use super::lexer::{Language, Token};

/// Kotlin needs no semicolons: one of these keywords or modifiers at the start of a line begins the next
/// declaration.
const KOTLIN_KEYWORDS: [&str; 10] =
    ["fun", "val", "var", "class", "interface", "object", "init", "constructor", "import", "package"];
const KOTLIN_MODIFIERS: [&str; 16] = [
    "@",
    "private",
    "protected",
    "internal",
    "public",
    "override",
    "open",
    "abstract",
    "suspend",
    "inline",
    "inner",
    "data",
    "enum",
    "companion",
    "lateinit",
    "const",
];

pub struct Declaration<'t, 'a> {
    pub tokens: &'t [Token<'a>],
    /// The simple name of each annotation or attribute: `Test` for `@org.junit.Test`.
    pub annotations: Vec<&'a str>,
    /// The keywords and identifiers before the declaration's body or initialiser. Names inside brackets or
    /// annotations are left out.
    pub head: Vec<&'a str>,
    pub shape: Shape<'t, 'a>,
}

pub enum Shape<'t, 'a> {
    Package,
    Import,
    /// A class, interface, enum, record or object; in Rust, a module, `impl` or trait. `head` is every token before
    /// the body.
    Container {
        name: &'a str,
        head: &'t [Token<'a>],
        body: &'t [Token<'a>],
    },
    /// A macro call, whose body may hold tests.
    Macro {
        name: &'a str,
        body: &'t [Token<'a>],
    },
    Function {
        name: &'a str,
        has_parameters: bool,
    },
    /// Anything else: usually a field or an initialiser.
    Other,
}

impl Declaration<'_, '_> {
    pub fn has(&self, modifier: &str) -> bool {
        self.head.contains(&modifier)
    }
}

pub fn split<'t, 'a>(
    mut tokens: &'t [Token<'a>],
    language: Language,
) -> impl Iterator<Item = Declaration<'t, 'a>> {
    std::iter::from_fn(move || {
        let (first, rest) = tokens.split_at(length(tokens, language));
        tokens = rest;
        (!first.is_empty()).then(|| declaration(first, language))
    })
}

/// The tokens that are not inside brackets, each with its index. Of a bracketed group, only the opening bracket is
/// yielded.
fn outermost<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = (usize, &'t Token<'a>)> {
    let positions = std::iter::successors(Some(0), |&at| Some(at + tokens.get(at)?.span));
    positions.filter_map(|at| Some((at, tokens.get(at)?)))
}

/// The number of tokens in the first declaration.
fn length(tokens: &[Token<'_>], language: Language) -> usize {
    let (mut has_keyword, mut has_value) = (false, false);
    for (at, token) in outermost(tokens) {
        let is_any = |words: &[&str]| words.iter().any(|word| token.is(word));
        if language == Language::Kotlin {
            // A line may break after the `=` of `= object : Listener`, and `object` then starts no declaration.
            let may_start = has_keyword && token.starts_line && !tokens[at - 1].is("=");
            if may_start && (is_any(&KOTLIN_KEYWORDS) || is_any(&KOTLIN_MODIFIERS)) {
                return at;
            }
            has_keyword |= is_any(&KOTLIN_KEYWORDS);
        }
        has_value |= language == Language::Java && token.is("=");
        if token.is(";") || (token.is("{") && !has_value && language != Language::Kotlin) {
            return (at + token.span).min(tokens.len());
        }
    }
    tokens.len()
}

/// The tokens between the bracket at `opening` and its closing bracket.
fn inside<'t, 'a>(tokens: &'t [Token<'a>], opening: usize) -> &'t [Token<'a>] {
    let group = &tokens[opening + 1..(opening + tokens[opening].span).min(tokens.len())];
    group
        .split_last()
        .filter(|(last, _)| ["}", ")", "]"].iter().any(|it| last.is(it)))
        .map_or(group, |it| it.1)
}

/// Reads the path, such as `org.junit.Test`, at the start of `tokens`. Returns the path's last name, and its
/// length in tokens.
fn path<'a>(tokens: &[Token<'a>]) -> (&'a str, usize) {
    let is_separator = |token: &Token<'_>| token.is(".") || token.is(":");
    let pairs = tokens.windows(2).take_while(|pair| is_separator(&pair[0]) || is_separator(&pair[1]));
    let last = pairs.count();
    tokens.get(last).map_or(("", 0), |token| (token.text, last + 1))
}

fn declaration<'t, 'a>(tokens: &'t [Token<'a>], language: Language) -> Declaration<'t, 'a> {
    let (mut annotations, mut head) = (Vec::new(), Vec::new());
    // The number of names before the first parameter list, and whether that list is non-empty.
    let mut parameters = None;
    let (mut body, mut skip_to) = (None, 0);
    for (at, token) in outermost(tokens) {
        let after = &tokens[at + 1..];
        let is_next = |text: &str| after.first().is_some_and(|next| next.is(text));
        if at < skip_to {
        } else if token.is("@") && !is_next("interface") {
            let (name, length) = path(after);
            annotations.push(name);
            skip_to = at + 1 + length + usize::from(after.get(length).is_some_and(|next| next.is("(")));
        } else if token.is("#") && is_next("[") {
            annotations.push(path(inside(after, 0)).0);
        } else if token.is("(") && head.last() != Some(&"pub") {
            parameters.get_or_insert((head.len(), token.span > 2));
        } else if token.is("{") || (token.is("=") && !(language == Language::Rust && head.contains(&"fn"))) {
            body = token.is("{").then_some(at);
            break;
        } else {
            head.extend(token.name());
        }
    }
    let shape = shape(tokens, &head, parameters, body, language);
    Declaration { tokens, annotations, head, shape }
}

fn shape<'t, 'a>(
    tokens: &'t [Token<'a>],
    head: &[&'a str],
    parameters: Option<(usize, bool)>,
    body: Option<usize>,
    language: Language,
) -> Shape<'t, 'a> {
    let (before, has_parameters) = parameters.map_or((head, false), |(count, any)| (&head[..count], any));
    let position = |keywords: &[&str]| before.iter().position(|name| keywords.contains(name));
    let after = |keywords: &[&str]| head.get(position(keywords)? + 1).copied();
    let container = |name| {
        let (head, body) = body.map_or((tokens, &[][..]), |at| (&tokens[..at], inside(tokens, at)));
        Shape::Container { name, head, body }
    };
    let function = |name| Shape::Function { name, has_parameters };
    let found = match (language, head.first().copied()) {
        (Language::Rust, _) if position(&["use"]).is_some() => Some(Shape::Import),
        (Language::Rust, _) => after(&["fn"])
            .map(function)
            .or_else(|| body.and(after(&["mod", "trait"])).map(container))
            .or_else(|| {
                // In `impl<T: Clone> Display for Cart<T>`, take the last name that is not a one-letter type
                // parameter.
                let names = head[position(&["impl"])?..].iter().take_while(|name| **name != "where");
                names.filter(|name| name.len() > 1).last().copied().map(container)
            })
            .or_else(|| {
                let at = body.filter(|&at| at > 0 && tokens[at - 1].is("!"))?;
                Some(Shape::Macro { name: head.last()?, body: inside(tokens, at) })
            }),
        (_, Some("package")) => Some(Shape::Package),
        (_, Some("import")) => Some(Shape::Import),
        (Language::Kotlin, _) if position(&["fun"]).is_some() => before.last().copied().map(function),
        (Language::Kotlin, _) => after(&["class", "interface", "object"]).map(container),
        (Language::Java, _) => after(&["class", "interface", "enum"])
            .or_else(|| after(&["record"]).filter(|_| body.is_some() && before.last() != Some(&"record")))
            .map(container)
            .or_else(|| parameters.and(before.last().copied()).map(function)),
    };
    let companion =
        || (language == Language::Kotlin && position(&["companion"]).is_some()).then(|| container(""));
    companion().or(found).unwrap_or(Shape::Other)
}
