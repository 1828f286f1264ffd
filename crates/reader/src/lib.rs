//! The built-in reader: finds a page's main content and shows it a view at a time. It does no I/O.
//!
//! Markup goes through `layout`, `features`, `scorer` and `select` to become a [`ParsedPage`].
//! A [`Reading`] then takes its views from `outline` and `excerpts`.
//!
//! [`html`] is the DOM and the charsets under it. [`notation`] reads what other tools make of a page.

pub mod block;
mod bylines;
pub mod coverage;
mod cues;
mod data;
mod declared;
mod documents;
mod element;
mod embedded;
mod evidence;
mod excerpts;
mod facts;
pub mod features;
mod flight;
mod groups;
pub mod html;
pub mod layout;
mod lines;
mod links;
mod markdown;
mod marks;
mod meaning;
mod metadata;
mod network;
pub mod notation;
mod outline;
mod page;
mod passage;
mod question;
mod records;
pub mod scorer;
mod search;
mod select;
mod table;
mod terms;
#[cfg(test)]
mod tests;
pub mod view;
mod walker;

pub use links::{Links, shown};
pub use meaning::Ranker;
pub use page::{BodyKind, ParsedPage};
pub use view::{Reading, Style, has_more};
