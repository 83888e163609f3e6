//! Reads from a class file the name of its source file, and what kind of tests the class may hold.

use std::fs;
use std::path::Path;

use cafebabe::attributes::{AttributeData, AttributeInfo};
use cafebabe::{ClassAccessFlags, ClassFile, ParseOptions};

pub struct ClassFacts {
    /// The source file's name, such as `Carts.kt`. The file need not be named after the class.
    pub source_file: Option<String>,
    pub may_hold_tests: bool,
    pub is_abstract: bool,
    /// The class has a test method in the form of `JUnit` 3 or 4, not counting those that it inherits.
    pub declares_junit_test: bool,
    /// The class has `JUnit` 3's `suite` method or `JUnit` 4's `@SuiteClasses`.
    pub is_suite: bool,
}

impl ClassFacts {
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let class =
            cafebabe::parse_class_with_options(&bytes, ParseOptions::default().parse_bytecode(false)).ok()?;
        let source_file = class.attributes.iter().find_map(|attribute| match &attribute.data {
            AttributeData::SourceFile(name) => Some(name.to_string()),
            _ => None,
        });
        let declares_junit_test = class
            .methods
            .iter()
            .any(|it| it.name.starts_with("test") || has_annotation(&it.attributes, "Lorg/junit/Test;"));
        Some(Self {
            source_file,
            may_hold_tests: may_hold_tests(&class),
            is_abstract: class.access_flags.contains(ClassAccessFlags::ABSTRACT),
            declares_junit_test,
            is_suite: class.methods.iter().any(|method| method.name == "suite")
                || has_annotation(&class.attributes, "Lorg/junit/runners/Suite$SuiteClasses;"),
        })
    }
}

pub fn has_annotation(attributes: &[AttributeInfo<'_>], descriptor: &str) -> bool {
    attributes.iter().any(|attribute| match &attribute.data {
        AttributeData::RuntimeVisibleAnnotations(all) => {
            all.iter().any(|annotation| annotation.type_descriptor.to_string() == descriptor)
        }
        _ => false,
    })
}

/// Whether a test framework could find tests in `class`. Every framework finds its tests by an annotation, a
/// supertype, a nested class or a method's name.
fn may_hold_tests(class: &ClassFile<'_>) -> bool {
    let annotated = |attributes: &[AttributeInfo<'_>]| {
        attributes
            .iter()
            .any(|attribute| matches!(attribute.data, AttributeData::RuntimeVisibleAnnotations(_)))
    };
    let has_nested_class = class.attributes.iter().any(|attribute| match &attribute.data {
        AttributeData::InnerClasses(inner) => {
            inner.iter().any(|entry| entry.outer_class_info.as_deref() == Some(&class.this_class))
        }
        _ => false,
    });
    !class.access_flags.contains(ClassAccessFlags::ABSTRACT)
        && (class.super_class.as_deref() != Some("java/lang/Object")
            || !class.interfaces.is_empty()
            || has_nested_class
            || annotated(&class.attributes)
            || class.fields.iter().any(|field| annotated(&field.attributes))
            || class.methods.iter().any(|method| {
                annotated(&method.attributes) || method.name.starts_with("test") || method.name == "suite"
            }))
}

/// The top-level class of a possibly nested one: `a.B$C` gives `a.B`. Must agree with `Fork.unitOf` in the
/// agent.
pub fn top_level(class: &str) -> &str {
    let simple_name = class.rfind('.').map_or(0, |dot| dot + 1);
    let nested = class.match_indices('$').map(|(at, _)| at).find(|&at| at > simple_name);
    &class[..nested.unwrap_or(class.len())]
}
