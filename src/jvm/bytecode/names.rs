//! Collects the project's classes that a piece of a class file names.

use std::sync::Arc;

pub type Names = Vec<Arc<str>>;

/// Gives a class's name as it is kept, if it is the project's.
pub type Find<'a> = &'a dyn Fn(&str) -> Option<Arc<str>>;

/// Adds the project's classes in a descriptor or a generic signature.
pub fn add_types(names: &mut Names, descriptor: &str, find: Find<'_>) {
    for part in descriptor.split([';', '<']) {
        // A type variable's name may hold an L too.
        let found = part.match_indices('L').find_map(|(at, _)| find(&part[at + 1..]));
        add(names, found);
    }
}

pub fn add(names: &mut Names, name: Option<Arc<str>>) {
    let new = name.filter(|name| !names.contains(name));
    names.extend(new);
}
