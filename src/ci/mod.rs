//! Features for pipelines: splitting a suite into shards, and testing many commits at once.

pub mod batch;
pub mod shards;
