//! Predicts what each unit will cost (`predict`), and puts units in order (`order`). Nothing here reads a
//! file, a clock or a meter. `run` uses both to plan its rounds.

pub mod order;
pub mod predict;
