//! The classes of many files, with all that is kept of their members once the text has gone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::declaration::{self, Declaration, Shape};
use super::lexer::{self, Language, Token};
use super::rules;
use crate::flaky::model::signs::{Sign, Signs};
use crate::flaky::model::terms::Vocabulary;
use crate::flaky::model::text::Text;
use crate::flaky::model::weights::{Reader, Weights};

/// Deeper classes are not looked into, so that no text can exhaust the stack.
const DEEPEST: usize = 32;

/// An identifier, by its number.
pub type Name = u32;

pub struct File {
    pub path: PathBuf,
    pub language: Language,
    /// The names in it that may be those of classes or modules elsewhere.
    pub mentions: Vec<Name>,
}

/// Each file is one too, around those that it declares.
pub struct Class {
    pub file: usize,
    pub outer: Option<usize>,
    pub name: Name,
    /// As `com.acme.CartTest$Empty`; in Rust, the path of modules within the file.
    pub title: String,
    pub supertypes: Vec<Name>,
    pub is_abstract: bool,
    pub members: Vec<usize>,
}

pub struct Member {
    pub class: usize,
    pub name: Name,
    pub role: Role,
    pub signs: Signs,
    pub calls: Vec<Call>,
}

pub enum Role {
    Test {
        title: String,
        text: Text,
    },
    /// It runs for every test of its class.
    SetUp,
    Helper,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub name: Name,
    pub on: Receiver,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Receiver {
    Unnamed,
    Type(Name),
    /// A value, or a module of Rust's.
    Value,
}

pub struct Outline {
    pub files: Vec<File>,
    pub classes: Vec<Class>,
    pub members: Vec<Member>,
    names: Vocabulary,
    reader: Reader,
}

/// What holds for all the declarations of one body.
#[derive(Clone, Copy)]
struct Within {
    class: usize,
    language: Language,
    depth: usize,
    /// `TestNG`'s `@Test` on a class makes tests of its public methods.
    is_all_tests: bool,
    signs: Signs,
}

impl Outline {
    pub fn new(weights: &Weights) -> Self {
        let (files, classes, members, names) = Default::default();
        Self { files, classes, members, names, reader: Reader::new(weights) }
    }

    pub fn add(&mut self, path: &Path, language: Language, source: &str) {
        let tokens = lexer::tokens(source, language);
        let is_title = |name: &&str| language == Language::Rust || name.starts_with(char::is_uppercase);
        let mentions: HashSet<&str> = tokens.iter().filter_map(Token::name).filter(is_title).collect();
        let mentions = mentions.into_iter().map(|name| self.names.number(name)).collect();
        let module = if path.ends_with("mod.rs") { path.parent().unwrap_or(path) } else { path };
        let name = self.names.number(&module.file_stem().unwrap_or_default().to_string_lossy());
        let (title, supertypes, members) = Default::default();
        let file = self.files.len();
        self.files.push(File { path: path.to_owned(), language, mentions });
        self.classes.push(Class { file, outer: None, name, title, supertypes, is_abstract: false, members });
        let class = self.classes.len() - 1;
        self.add_body(
            &tokens,
            Within { class, language, depth: 0, is_all_tests: false, signs: Signs::default() },
        );
    }

    fn add_body(&mut self, tokens: &[Token<'_>], within: Within) {
        let declarations: Vec<_> = declaration::split(tokens, within.language).collect();
        let has_marked_test = declarations.iter().any(is_marked_as_test);
        let deeper = Within { depth: within.depth + 1, ..within };
        for declaration in declarations.iter().filter(|_| within.depth < DEEPEST) {
            match declaration.shape {
                Shape::Package => self.classes[within.class].title = declaration.head[1..].join("."),
                Shape::Other if within.language == Language::Rust => {}
                Shape::Import => {}
                Shape::Container { name: "", body, .. } => self.add_body(body, deeper),
                Shape::Container { name, head, body } => {
                    self.add_class(declaration, name, head, body, deeper);
                }
                Shape::Macro { name, body } => {
                    let draws = ["proptest", "quickcheck"].contains(&name).then_some(Sign::Random);
                    self.add_body(body, Within { signs: draws.into_iter().collect(), ..deeper });
                }
                Shape::Function { name, has_parameters } => {
                    let is_public = declaration.has("public") || within.language == Language::Kotlin;
                    let is_plain = is_public && !["static", "private"].iter().any(|it| declaration.has(it));
                    // As JUnit 3 and Surefire's plain provider find them.
                    let is_named_so = name.starts_with("test") && !has_parameters && !has_marked_test;
                    let is_own = self.classes[within.class].name == self.names.number(name);
                    let is_set_up = is_set_up(declaration, name) || is_own;
                    let is_test = is_marked_as_test(declaration)
                        || (is_plain
                            && within.depth > 0
                            && !is_set_up
                            && (is_named_so || within.is_all_tests));
                    let role = match () {
                        () if is_test => self.test(within.class, name, declaration.tokens),
                        () if is_set_up && within.language != Language::Rust => Role::SetUp,
                        () => Role::Helper,
                    };
                    self.add_member(name, role, declaration.tokens, within);
                }
                Shape::Other => self.add_member("", Role::SetUp, declaration.tokens, within),
            }
        }
    }

    fn add_class(
        &mut self,
        declaration: &Declaration<'_, '_>,
        name: &str,
        head: &[Token<'_>],
        body: &[Token<'_>],
        within: Within,
    ) {
        let outer = &self.classes[within.class];
        let joint = match within.language {
            _ if outer.title.is_empty() => "",
            Language::Rust => "::",
            _ if outer.outer.is_none() => ".",
            _ => "$",
        };
        let supertypes = declaration.head.iter().skip_while(|it| **it != name).skip(1);
        let class = Class {
            file: outer.file,
            outer: Some(within.class),
            title: format!("{}{joint}{name}", outer.title),
            name: self.names.number(name),
            supertypes: supertypes.clone().map(|name| self.names.number(name)).collect(),
            is_abstract: declaration.has("abstract") || declaration.has("interface"),
            members: Vec::new(),
        };
        self.classes.push(class);
        let is_all_tests = declaration.annotations.contains(&"Test");
        let within = Within { class: self.classes.len() - 1, is_all_tests, ..within };
        // Kotest and Spek make their tests at run time, so the class is all that can be named.
        if within.language == Language::Kotlin
            && supertypes.into_iter().any(|name| name.ends_with("Spec") || *name == "Spek")
            && !declaration::split(body, within.language).any(|member| is_marked_as_test(&member))
        {
            let role = self.test(within.class, "", declaration.tokens);
            self.add_member("", role, declaration.tokens, within);
        } else if within.language != Language::Rust {
            self.add_member(name, Role::SetUp, head, within);
        }
        self.add_body(body, within);
    }

    fn test(&mut self, class: usize, name: &str, tokens: &[Token<'_>]) -> Role {
        let text = self.reader.read(&self.classes[class].title, lexer::words(tokens));
        Role::Test { title: name.to_owned(), text }
    }

    fn add_member(&mut self, name: &str, role: Role, tokens: &[Token<'_>], within: Within) {
        let call = |(at, pair): (usize, &[Token<'_>])| {
            let name = pair[0].name().filter(|_| pair[1].is("(") || pair[1].is("{"))?;
            let on = match rules::owner(tokens, at) {
                None | Some("this" | "super" | "self" | "Self") => Receiver::Unnamed,
                Some(owner) if owner.starts_with(char::is_uppercase) => {
                    Receiver::Type(self.names.number(owner))
                }
                Some(_) => Receiver::Value,
            };
            Some(Call { name: self.names.number(name), on })
        };
        let mut calls: Vec<Call> = tokens.windows(2).enumerate().filter_map(call).collect();
        calls.sort_unstable();
        calls.dedup();
        calls.shrink_to_fit();
        let signs = rules::signs(tokens, within.language) | within.signs;
        self.classes[within.class].members.push(self.members.len());
        self.members.push(Member { class: within.class, name: self.names.number(name), role, signs, calls });
    }
}

fn is_marked_as_test(declaration: &Declaration<'_, '_>) -> bool {
    let marks = |name: &&str| match *name {
        "TestFactory" | "TestTemplate" | "Theory" | "Property" | "test_case" | "quickcheck" => true,
        name => (name.ends_with("Test") || name.ends_with("test")) && !is_around(name),
    };
    matches!(declaration.shape, Shape::Function { .. }) && declaration.annotations.iter().any(marks)
}

fn is_set_up(declaration: &Declaration<'_, '_>, name: &str) -> bool {
    let marks = |name: &&str| is_around(name) || ["Parameters", "DataProvider", "Rule"].contains(name);
    ["setUp", "tearDown"].contains(&name) || declaration.annotations.iter().any(marks)
}

fn is_around(annotation: &str) -> bool {
    annotation.starts_with("Before") || annotation.starts_with("After")
}
