//! The types that every layer shares: plain data and its formatting. The only I/O is in `document`, which reads a
//! JSON file.

pub mod budget;
pub mod build_kind;
pub mod cost;
pub mod document;
pub mod exit;
pub mod failure_history;
pub mod history;
pub mod hotspot;
pub mod input;
pub mod intensity;
pub mod method;
pub mod notice;
pub mod saving;
pub mod shard;
pub mod statistics;
pub mod summary;
pub mod unit;
