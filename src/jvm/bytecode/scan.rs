//! Which classes a standard scan by Spring could match. A scan is *standard* if it looks only for components,
//! entities or repositories, which it knows by their annotations, supertypes or names. `Scans.java` recognises such scans.

use std::fs;
use std::sync::Arc;

use cafebabe::attributes::AttributeData;

use super::class_path::ClassPath;

/// Annotations and supertypes that are known not to make a standard scan match a class. Each entry is the start
/// of a name. Any other annotation or supertype from a library might.
const HARMLESS: [&str; 17] = [
    "java/",
    "junit/",
    "org/junit/",
    "org/testng/",
    "org/mockito/",
    "org/testcontainers/junit/",
    "kotlin/Metadata",
    "com/fasterxml/jackson/annotation/",
    "org/springframework/test/",
    "org/springframework/transaction/annotation/Transactional",
    "org/springframework/context/annotation/Import",
    "org/springframework/security/test/",
    "org/springframework/boot/test/context/SpringBootTest",
    "org/springframework/boot/test/autoconfigure/web/servlet/",
    "org/springframework/boot/test/autoconfigure/orm/jpa/",
    "org/springframework/boot/test/autoconfigure/jdbc/",
    "org/springframework/boot/test/autoconfigure/json/",
];

/// The classes in a package and those below it.
pub fn classes_below<'a>(classes: &'a ClassPath, package: &str) -> &'a [Arc<str>] {
    classes.starting_with(&if package.is_empty() { String::new() } else { format!("{package}/") })
}

/// The classes in and below a package that a standard scan could match.
pub fn candidates<'a>(classes: &'a ClassPath, package: &str) -> impl Iterator<Item = &'a Arc<str>> {
    // The scans for entities and for the implementations of repositories take these classes by their names.
    let has_sought_name = |class: &str| class.ends_with("package-info") || class.ends_with("Impl");
    classes_below(classes, package)
        .iter()
        .filter(move |class| has_sought_name(class) || could_match(classes, class, 0))
}

/// A longer chain of supertypes and annotations is taken to be a circle, as when an annotation is on itself.
const MAX_DEPTH: usize = 64;

fn could_match(classes: &ClassPath, class: &str, depth: usize) -> bool {
    let bytes = classes.file(class).and_then(|file| fs::read(file).ok()).unwrap_or_default();
    let mut options = cafebabe::ParseOptions::default();
    let Ok(parsed) = cafebabe::parse_class_with_options(&bytes, options.parse_bytecode(false)) else {
        return true;
    };
    let annotations = parsed.attributes.iter().flat_map(|attribute| match &attribute.data {
        AttributeData::RuntimeVisibleAnnotations(annotations) => annotations.as_slice(),
        _ => &[],
    });
    let mut annotations = annotations.map(|annotation| annotation.type_descriptor.to_string());
    let may_cause_match = |name: &str| match classes.find(name) {
        Some(own) => depth >= MAX_DEPTH || could_match(classes, own, depth + 1),
        None => !HARMLESS.iter().any(|start| name.starts_with(start)),
    };
    annotations.any(|descriptor| {
        may_cause_match(descriptor.strip_prefix('L').unwrap_or_default().trim_end_matches(';'))
    }) || parsed.super_class.iter().chain(&parsed.interfaces).any(|supertype| may_cause_match(supertype))
}
