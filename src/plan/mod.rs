//! Decides, from samples alone, what each unit will cost and in which order the units should run. It is pure.

pub mod order;
pub mod predict;
