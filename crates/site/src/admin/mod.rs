//! The back office of a poster shop: one state, behind a UI and a JSON API that share their handlers.

mod api;
pub mod cases;
pub mod data;
pub(crate) mod difference;
mod generate;
mod load;
mod openapi;
mod resources;
#[cfg(test)]
mod tests;
mod ui;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;

use base::files::read_text;
use data::Data;
use parking_lot::{Mutex, MutexGuard};

/// A way into the shop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interface {
    Ui,
    Api,
}

impl Interface {
    pub const ALL: [Interface; 2] = [Interface::Ui, Interface::Api];

    /// A path that answers whenever the door is served.
    pub fn entrance(self) -> &'static str {
        match self {
            Interface::Ui => "/admin/",
            Interface::Api => "/admin/api/openapi.json",
        }
    }
}

/// A running shop. Clones share its state.
#[derive(Clone)]
pub struct Shop(Arc<Mutex<Data>>);

impl Shop {
    pub fn new(data: Data) -> Self {
        Self(Arc::new(Mutex::new(data)))
    }

    pub fn router(&self, interface: Interface) -> Router {
        let routes = match interface {
            Interface::Ui => ui::routes(),
            Interface::Api => api::routes(),
        };
        routes.with_state(self.clone())
    }

    /// The grader's view. No route leads to it.
    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.0.lock()
    }
}

/// The records of a file if one is named, or else those of the seed.
pub fn load_data(file: Option<&Path>, seed: u64) -> Result<Data> {
    let Some(file) = file else { return Ok(generate::data(seed)) };
    load::parse(&read_text(file)?).with_context(|| file.display().to_string())
}
