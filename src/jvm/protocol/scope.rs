//! The names of the scopes that both sides use, as in `Scope.java`. A scope is work or state that later test
//! classes reuse, and so depend on.

/// No scope: what was read concerns the running test alone.
pub const NONE: &str = "";
/// What libraries have read, and may have kept. Every later test class depends on this scope.
pub const LIBRARY: &str = "library";
/// What tests have left in the static fields of libraries.
pub const LIBRARY_STATE: &str = "library state";
/// What Spring's test support has read, such as `spring.factories`, and may have kept. Every context depends on it.
pub const SPRING: &str = "spring";

/// The work that is done once for a class, such as its static initialiser. `class` is named with slashes.
pub fn of_class(class: &str) -> String {
    format!("class {class}")
}

/// What tests have left in a static field.
pub fn field(class: &str, field: &str) -> String {
    format!("field {class}.{field}")
}

/// A resource bundle, which the JDK caches.
pub fn bundle(name: &str) -> String {
    format!("bundle {name}")
}

/// Whether a scope is a cached Spring context.
pub fn is_context(scope: &str) -> bool {
    scope.starts_with("context ")
}
