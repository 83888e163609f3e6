//! Reads class files, and gives the state of each class and method as an input. [`ClassPath`] finds a module's
//! classes, `compiled` fingerprints a class's declarations, and `body` a method's code.

mod body;
mod class_path;
mod compiled;
mod encoding;
mod names;
pub mod scan;

pub use body::{Reach, STATELESS_PACKAGES};
pub use class_path::ClassPath;
pub use compiled::CompiledClass;
