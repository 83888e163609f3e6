//! Reads class files, and gives the state of each class and method as an input.

mod body;
mod class_path;
mod compiled;
mod encoding;
mod names;

pub use body::{Reach, STATELESS_PACKAGES};
pub use class_path::ClassPath;
pub use compiled::Compiled;
