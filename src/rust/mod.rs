//! What compiled Rust code depends on. The Cargo adapter uses this to fingerprint binaries, and to find the
//! functions that each test can reach.
//!
//! | Question | Module |
//! |---|---|
//! | Has a binary changed? Which shared libraries does it load? | `binary` |
//! | Which code and data of a binary refer to which? | `call_graph`, with `image` and `references` |
//! | What can one test reach? | `reach` |
//! | Which functions does a source file have, and have they changed? | `outline`, with `tokens`; `source_index` |
//! | Which files did rustc read for a crate? | `dep_info` |
//! | Which function in the sources does a symbol stand for? | `sources` |

pub mod binary;
pub mod call_graph;
pub mod dep_info;
mod image;
mod outline;
pub mod reach;
mod references;
pub mod source_index;
pub mod sources;
mod tokens;
