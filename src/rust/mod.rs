//! What compiled Rust code depends on. The Cargo adapter uses this to fingerprint test binaries.

pub mod binary;
