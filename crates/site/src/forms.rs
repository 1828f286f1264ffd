//! A login, a dropdown and checkboxes, which record what was done to them. They need a server, so
//! an export leaves them out.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Form, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use minijinja::context;
use parking_lot::Mutex;
use serde::Deserialize;

use super::SitePage;

/// It lets in any user, and the login page says so.
const PASSWORD: &str = "practice-password";

/// What the pages have been sent.
#[derive(Debug, Clone, Default)]
pub struct Recorded {
    /// Who is logged in.
    pub user: Option<String>,
    /// The value that is selected in the dropdown.
    pub option: Option<String>,
    /// The boxes that are ticked, numbered from 1.
    pub ticked: Vec<u32>,
}

/// The pages, with a state of their own that no address gives away.
#[derive(Clone, Default)]
pub struct Forms(Arc<Mutex<Recorded>>);

#[derive(Deserialize)]
struct Login {
    username: String,
    password: String,
}

#[derive(Deserialize)]
struct Choice {
    option: String,
}

impl Forms {
    pub fn router(&self) -> Router {
        let page = |name| get(async move |State(forms): State<Forms>| forms.show(name));
        Router::new()
            .route("/forms/login", page("login").post(log_in))
            .route("/forms/secure", get(secure))
            .route("/forms/dropdown", page("dropdown").post(choose))
            .route("/forms/checkboxes", page("checkboxes").post(tick))
            .with_state(self.clone())
    }

    pub fn recorded(&self) -> Recorded {
        self.0.lock().clone()
    }

    fn show(&self, page: &str) -> Response {
        let Recorded { user, option, ticked } = self.recorded();
        let (user, option) = (user.unwrap_or_default(), option.unwrap_or_default());
        let ticked: minijinja::Value = ticked.into_iter().collect();
        let context = context! { page, user, option, ticked, password => PASSWORD };
        // The template draws no filler, so the seed makes no difference.
        super::respond(&SitePage::new(include_str!("templates/forms.html"), context), 0, "forms/")
    }
}

async fn log_in(State(forms): State<Forms>, Form(login): Form<Login>) -> Response {
    let admitted = !login.username.is_empty() && login.password == PASSWORD;
    forms.0.lock().user = admitted.then_some(login.username);
    if admitted { Redirect::to("secure").into_response() } else { forms.show("refused") }
}

async fn secure(State(forms): State<Forms>) -> Response {
    match forms.recorded().user {
        Some(_) => forms.show("secure"),
        None => Redirect::to("login").into_response(),
    }
}

async fn choose(State(forms): State<Forms>, Form(choice): Form<Choice>) {
    forms.0.lock().option = Some(choice.option);
}

async fn tick(State(forms): State<Forms>, Form(boxes): Form<Vec<(String, u32)>>) {
    forms.0.lock().ticked = boxes.into_iter().map(|(_, number)| number).collect();
}
