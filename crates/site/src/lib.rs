//! The built-in practice site: pages as heavy as real ones, whose facts come from a seed.
//!
//! A section's file draws the facts and names the pages. Its templates add the filler around them
//! when a page is asked for.

pub mod admin;
mod docs;
pub mod forms;
mod forum;
mod news;
mod page;
mod quotes;
mod random;
mod repos;
mod scripted;
#[cfg(test)]
mod tests;
mod wall;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use itertools::Itertools;
use minijinja::{Value, context};

use page::SitePage;
use random::Random;

/// A part of the site, in a folder of its own that starts at `index.html`.
struct Section {
    folder: &'static str,
    summary: &'static str,
    build: fn(&mut Builder, &mut Random),
}

const SECTIONS: [Section; 7] = [
    news::SECTION,
    repos::SECTION,
    forum::SECTION,
    docs::SECTION,
    quotes::SECTION,
    scripted::SECTION,
    wall::SECTION,
];

/// By this an export's index is known.
const TITLE: &str = "<title>agent-bench practice site</title>";
const INDEX: &str = "index.html";

/// Takes one section's pages and facts, and files them under its folder's name.
struct Builder<'a> {
    folder: &'static str,
    content: &'a mut Content,
}

impl Builder<'_> {
    fn page(&mut self, file: &str, page: SitePage) {
        self.content.pages.insert(format!("{}/{file}", self.folder), page);
    }

    fn fact(&mut self, name: &str, value: &str) {
        self.content.facts.insert(format!("{}_{name}", self.folder), value.to_owned());
    }
}

#[derive(Debug, Default)]
struct Content {
    /// By path, without a leading slash.
    pages: BTreeMap<String, SitePage>,
    facts: BTreeMap<String, String>,
}

/// The practice site of one seed. The same seed gives the same bytes on every platform.
#[derive(Debug, Clone)]
pub struct Site {
    seed: u64,
    content: Arc<Content>,
}

impl Site {
    pub fn new(seed: u64) -> Self {
        let mut content = Content::default();
        for Section { folder, build, .. } in SECTIONS {
            build(&mut Builder { folder, content: &mut content }, &mut Random::new(seed, folder));
        }
        content.pages.insert(INDEX.to_owned(), index(false));
        Self { seed, content: Arc::new(content) }
    }

    /// The facts that tasks refer to by name.
    pub fn facts(&self) -> BTreeMap<String, String> {
        self.content.facts.clone()
    }

    pub fn router(&self) -> axum::Router {
        let site = self.clone();
        forms::Forms::default()
            .router()
            .fallback(axum::routing::get(move |uri: Uri| async move { site.respond(uri.path()) }))
    }

    /// The site with both doors of an admin, which a static host could not serve.
    pub fn router_with(&self, shop: &admin::Shop) -> axum::Router {
        let (seed, router) = (self.seed, self.router());
        let home = axum::routing::get(move || async move { respond(&index(true), seed, INDEX) });
        let router = router.route("/", home.clone()).route(&format!("/{INDEX}"), home);
        admin::Interface::ALL
            .into_iter()
            .fold(router, |router, interface| router.merge(shop.router(interface)))
    }

    /// Writes every page below `dir`, for any static host. It replaces only an earlier export.
    pub fn export(&self, dir: &Path) -> Result<()> {
        let index = std::fs::read_to_string(dir.join(INDEX)).unwrap_or_default();
        let mut files = self.content.pages.keys().map(|path| dir.join(path));
        if !index.contains(TITLE)
            && let Some(file) = files.find(|file| file.exists())
        {
            bail!("{} is not part of an earlier export; choose another folder", file.display());
        }
        // The index goes first, so that an export that was cut short is known as one.
        for (path, page) in self.content.pages.iter().sorted_by_key(|(path, _)| *path != INDEX) {
            let html = page.render(self.seed, path)?;
            let file = dir.join(path);
            std::fs::create_dir_all(file.parent().unwrap_or(dir))
                .and_then(|()| std::fs::write(&file, html))
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(())
    }

    /// Renders anew each time: with a cache, the first method to ask would look the slowest.
    fn respond(&self, path: &str) -> Response {
        let index = if path.ends_with('/') { INDEX } else { "" };
        let path = format!("{}{index}", path.strip_prefix('/').unwrap_or(path));
        let Some(page) = self.content.pages.get(&path) else {
            return (StatusCode::NOT_FOUND, Html(include_str!("templates/not-found.html")))
                .into_response();
        };
        respond(page, self.seed, &path)
    }
}

fn index(admin: bool) -> SitePage {
    let sections: Value = SECTIONS
        .iter()
        .map(|section| context! { folder => section.folder, summary => section.summary })
        .collect();
    SitePage::new(include_str!("templates/index.html"), context! { sections, admin })
}

fn respond(page: &SitePage, seed: u64, path: &str) -> Response {
    match page.render(seed, path) {
        Ok(html) => (page.status, Html(html)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
    }
}
