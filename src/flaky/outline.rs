//! An index of the classes and members in the scanned files. It keeps each member's risks, calls and model
//! features, so that the source text can be dropped.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::declaration::{self, Declaration, Shape};
use super::lexer::{self, Language, Token};
use super::rules;
use crate::flaky::model::risks::{Risk, Risks};
use crate::flaky::model::terms::Vocabulary;
use crate::flaky::model::text::TextFeatures;
use crate::flaky::model::weights::{FeatureExtractor, Weights};

/// Classes nested deeper than this are ignored, so that no input can overflow the stack.
const MAX_DEPTH: usize = 32;

/// An interned identifier.
pub type Name = u32;

pub struct File {
    pub path: PathBuf,
    pub language: Language,
    /// The names in the file that may refer to classes or modules in other files.
    pub mentions: Vec<Name>,
}

/// A class or a Rust module. Each file also gets a `Class`, which serves as the outer class of its top-level
/// declarations.
pub struct Class {
    pub file: usize,
    pub outer: Option<usize>,
    pub name: Name,
    /// The full name, such as `com.acme.CartTest$Empty`. In Rust, the path of modules within the file.
    pub display_name: String,
    pub supertypes: Vec<Name>,
    pub is_abstract: bool,
    pub members: Vec<usize>,
}

pub struct Member {
    pub class: usize,
    pub name: Name,
    pub role: Role,
    pub risks: Risks,
    pub calls: Vec<Call>,
}

pub enum Role {
    Test {
        display_name: String,
        text: TextFeatures,
    },
    /// Runs for every test of its class: a set-up or tear-down method, a constructor or a field.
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
    /// No receiver, or `this`, `super`, `self` or `Self`.
    Unnamed,
    Type(Name),
    /// A value, or a Rust module.
    Value,
}

pub struct Outline {
    pub files: Vec<File>,
    pub classes: Vec<Class>,
    pub members: Vec<Member>,
    names: Vocabulary,
    feature_extractor: FeatureExtractor,
}

/// The context that all the declarations in one body share.
#[derive(Clone, Copy)]
struct BodyContext {
    class: usize,
    language: Language,
    depth: usize,
    /// `TestNG`'s `@Test` on a class makes every public method of the class a test.
    all_methods_are_tests: bool,
    risks: Risks,
}

impl Outline {
    pub fn new(weights: &Weights) -> Self {
        Self {
            files: Vec::new(),
            classes: Vec::new(),
            members: Vec::new(),
            names: Vocabulary::default(),
            feature_extractor: FeatureExtractor::new(weights),
        }
    }

    pub fn add(&mut self, path: &Path, language: Language, source: &str) {
        let tokens = lexer::tokens(source, language);
        let may_name_a_class =
            |name: &&str| language == Language::Rust || name.starts_with(char::is_uppercase);
        let mentions: HashSet<&str> =
            tokens.iter().filter_map(Token::name).filter(may_name_a_class).collect();
        let mentions = mentions.into_iter().map(|name| self.names.number(name)).collect();
        let module = if path.ends_with("mod.rs") { path.parent().unwrap_or(path) } else { path };
        let name = self.names.number(&module.file_stem().unwrap_or_default().to_string_lossy());
        let file = self.files.len();
        self.files.push(File { path: path.to_owned(), language, mentions });
        self.classes.push(Class {
            file,
            outer: None,
            name,
            display_name: String::new(),
            supertypes: Vec::new(),
            is_abstract: false,
            members: Vec::new(),
        });
        let class = self.classes.len() - 1;
        self.add_body(
            &tokens,
            BodyContext { class, language, depth: 0, all_methods_are_tests: false, risks: Risks::default() },
        );
    }

    fn add_body(&mut self, tokens: &[Token<'_>], context: BodyContext) {
        let declarations: Vec<_> = declaration::split(tokens, context.language).collect();
        let has_marked_test = declarations.iter().any(is_marked_as_test);
        let deeper = BodyContext { depth: context.depth + 1, ..context };
        for declaration in declarations.iter().filter(|_| context.depth < MAX_DEPTH) {
            match declaration.shape {
                Shape::Package => self.classes[context.class].display_name = declaration.head[1..].join("."),
                Shape::Other if context.language == Language::Rust => {}
                Shape::Import => {}
                Shape::Container { name: "", body, .. } => self.add_body(body, deeper),
                Shape::Container { name, head, body } => {
                    self.add_class(declaration, name, head, body, deeper);
                }
                Shape::Macro { name, body } => {
                    let random = ["proptest", "quickcheck"].contains(&name).then_some(Risk::Random);
                    self.add_body(body, BodyContext { risks: random.into_iter().collect(), ..deeper });
                }
                Shape::Function { name, has_parameters } => {
                    let is_public = declaration.has("public") || context.language == Language::Kotlin;
                    let is_public_instance_method =
                        is_public && !["static", "private"].iter().any(|it| declaration.has(it));
                    // Recognise an unannotated test by its name, as JUnit 3 and Surefire's plain provider do.
                    let has_test_name = name.starts_with("test") && !has_parameters && !has_marked_test;
                    let is_constructor = self.classes[context.class].name == self.names.number(name);
                    let is_set_up = is_set_up(declaration, name) || is_constructor;
                    let is_test = is_marked_as_test(declaration)
                        || (is_public_instance_method
                            && context.depth > 0
                            && !is_set_up
                            && (has_test_name || context.all_methods_are_tests));
                    let role = match () {
                        () if is_test => self.test(context.class, name, declaration.tokens),
                        () if is_set_up && context.language != Language::Rust => Role::SetUp,
                        () => Role::Helper,
                    };
                    self.add_member(name, role, declaration.tokens, context);
                }
                Shape::Other => self.add_member("", Role::SetUp, declaration.tokens, context),
            }
        }
    }

    fn add_class(
        &mut self,
        declaration: &Declaration<'_, '_>,
        name: &str,
        head: &[Token<'_>],
        body: &[Token<'_>],
        context: BodyContext,
    ) {
        let outer = &self.classes[context.class];
        let separator = match context.language {
            _ if outer.display_name.is_empty() => "",
            Language::Rust => "::",
            _ if outer.outer.is_none() => ".",
            _ => "$",
        };
        let supertypes = declaration.head.iter().skip_while(|it| **it != name).skip(1);
        let class = Class {
            file: outer.file,
            outer: Some(context.class),
            display_name: format!("{}{separator}{name}", outer.display_name),
            name: self.names.number(name),
            supertypes: supertypes.clone().map(|name| self.names.number(name)).collect(),
            is_abstract: declaration.has("abstract") || declaration.has("interface"),
            members: Vec::new(),
        };
        self.classes.push(class);
        let all_methods_are_tests = declaration.annotations.contains(&"Test");
        let context = BodyContext { class: self.classes.len() - 1, all_methods_are_tests, ..context };
        // Kotest and Spek make their tests at run time, so the class is all that can be named.
        if context.language == Language::Kotlin
            && supertypes.into_iter().any(|name| name.ends_with("Spec") || *name == "Spek")
            && !declaration::split(body, context.language).any(|member| is_marked_as_test(&member))
        {
            let role = self.test(context.class, "", declaration.tokens);
            self.add_member("", role, declaration.tokens, context);
        } else if context.language != Language::Rust {
            self.add_member(name, Role::SetUp, head, context);
        }
        self.add_body(body, context);
    }

    fn test(&mut self, class: usize, name: &str, tokens: &[Token<'_>]) -> Role {
        let text = self.feature_extractor.read(&self.classes[class].display_name, lexer::words(tokens));
        Role::Test { display_name: name.to_owned(), text }
    }

    fn add_member(&mut self, name: &str, role: Role, tokens: &[Token<'_>], context: BodyContext) {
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
        let risks = rules::risks(tokens, context.language) | context.risks;
        self.classes[context.class].members.push(self.members.len());
        self.members.push(Member { class: context.class, name: self.names.number(name), role, risks, calls });
    }
}

fn is_marked_as_test(declaration: &Declaration<'_, '_>) -> bool {
    let is_marker = |name: &&str| match *name {
        "TestFactory" | "TestTemplate" | "Theory" | "Property" | "test_case" | "quickcheck" => true,
        name => (name.ends_with("Test") || name.ends_with("test")) && !is_before_or_after(name),
    };
    matches!(declaration.shape, Shape::Function { .. }) && declaration.annotations.iter().any(is_marker)
}

fn is_set_up(declaration: &Declaration<'_, '_>, name: &str) -> bool {
    let is_marker =
        |name: &&str| is_before_or_after(name) || ["Parameters", "DataProvider", "Rule"].contains(name);
    ["setUp", "tearDown"].contains(&name) || declaration.annotations.iter().any(is_marker)
}

fn is_before_or_after(annotation: &str) -> bool {
    annotation.starts_with("Before") || annotation.starts_with("After")
}
