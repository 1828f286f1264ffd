//! The built-in reader: finds a page's main content and shows it a view at a time. It does no I/O.
//!
//! Markup goes through `layout`, `features`, `scorer` and `select` to become a [`ParsedPage`].

pub(crate) mod block;
mod cues;
mod data;
pub(crate) mod features;
pub(crate) mod layout;
mod links;
mod marks;
mod page;
mod passage;
pub(crate) mod scorer;
mod search;
mod select;
mod table;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use links::Links;
pub(crate) use page::ParsedPage;
pub(crate) use view::{Reading, Style, has_more};
