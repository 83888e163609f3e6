//! Collects the project's classes that a piece of a class file names.

use std::sync::Arc;

/// Names of the project's classes, each listed once.
pub type Names = Vec<Arc<str>>;

/// Returns the shared copy of a class's name, if the class is the project's.
pub type FindClass<'a> = &'a dyn Fn(&str) -> Option<Arc<str>>;

/// Adds the project's classes in a descriptor or a generic signature.
pub fn add_types(names: &mut Names, descriptor: &str, find: FindClass<'_>) {
    for part in descriptor.split([';', '<']) {
        // A class's name follows an `L`. Try each `L`, since the name of a type variable may also contain that
        // letter.
        let found = part.match_indices('L').find_map(|(at, _)| find(&part[at + 1..]));
        add(names, found);
    }
}

pub fn add(names: &mut Names, name: Option<Arc<str>>) {
    let new = name.filter(|name| !names.contains(name));
    names.extend(new);
}
