//! What greentest needs of the operating system: processes, signals, folders and files.

pub mod cache_file;
pub mod gauge;
pub mod interrupt;
pub mod log_limit;
pub mod output_file;
pub mod own_paths;
pub mod process;
pub mod project;
pub mod stopwatch;
