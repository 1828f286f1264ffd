//! A page of the site, and the environment in which its template is rendered.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use minijinja::{Environment, UndefinedBehavior, Value};
use parking_lot::Mutex;

use super::random::Random;

/// The templates that a page's own may extend or import.
const SHARED: [(&str, &str); 2] = [
    ("base.html", include_str!("templates/base.html")),
    ("parts.html", include_str!("templates/parts.html")),
];

#[derive(Debug)]
pub(super) struct SitePage {
    pub(super) status: StatusCode,
    template: &'static str,
    context: Value,
}

impl SitePage {
    pub(super) fn new(template: &'static str, context: Value) -> Self {
        Self { status: StatusCode::OK, template, context }
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(super) fn render(&self, seed: u64, path: &str) -> Result<String> {
        environment(seed, path)
            .and_then(|env| env.render_named_str("page.html", self.template, &self.context))
            .with_context(|| format!("cannot render {path}"))
    }
}

/// An environment in which text stays text, and an unknown name is an error.
pub(super) fn escaping_environment() -> Environment<'static> {
    let mut env = Environment::new();
    env.set_undefined_behavior(UndefinedBehavior::Strict);
    // The default also escapes slashes, which real sites do not, and which would cost tokens.
    env.set_formatter(|out, _, value| {
        let text = value.to_string();
        Ok(match value.is_safe() {
            true => out.write_str(&text),
            false => out.write_str(&html_escape::encode_double_quoted_attribute(&text)),
        }?)
    });
    env
}

/// Beside its context a template has `root`, the relative way to the top of the site, and three
/// sources of filler: `roll(low, high)`, `say(pattern)`, and `brand(pattern)`, which gives the same
/// text on all pages of a section, as menus and style sheets need.
fn environment(seed: u64, path: &str) -> Result<Environment<'static>, minijinja::Error> {
    let mut env = escaping_environment();
    for (name, source) in SHARED {
        env.add_template(name, source)?;
    }
    env.add_global("root", "../".repeat(path.matches('/').count()));

    let folder = path.split('/').next().unwrap_or(path);
    let brand = Mutex::new(Random::new(seed, &format!("{folder}/")));
    let say = Arc::new(Mutex::new(Random::new(seed, path)));
    let roll = say.clone();
    env.add_function("brand", move |pattern: &str| brand.lock().say(pattern));
    env.add_function("say", move |pattern: &str| say.lock().say(pattern));
    env.add_function("roll", move |low: u64, high: u64| roll.lock().roll(low, high));
    Ok(env)
}
