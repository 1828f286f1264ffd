//! Steps in a browser, for `steps` and for a task's `actions`: reading them, and taking them with a tool.

mod player;
pub(crate) mod step;

pub(super) use player::{Blind, PlayedCall, Player};
