//! What can be done in a browser, in words that are no tool's own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A `target` is a CSS selector, or the reference that a snapshot gives an element, such as `e12`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    Open { url: String },
    Fill { target: String, text: String, secret: bool },
    Click { target: String },
    Check { target: String, checked: bool },
    Select { target: String, value: String },
    Press { key: String },
    Snapshot,
    Close,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub action: Action,
    /// Text that the page must show before the next step is taken.
    pub until: Option<String>,
}

impl Action {
    /// The verb and its operands, which both command-line tools spell alike.
    pub fn words(&self) -> Vec<&str> {
        match self {
            Action::Open { url } => vec!["open", url],
            Action::Fill { target, text, .. } => vec!["fill", target, text],
            Action::Click { target } => vec!["click", target],
            Action::Check { target, checked: true } => vec!["check", target],
            Action::Check { target, checked: false } => vec!["uncheck", target],
            Action::Select { target, value } => vec!["select", target, value],
            Action::Press { key } => vec!["press", key],
            Action::Snapshot => vec!["snapshot"],
            Action::Close => vec!["close"],
        }
    }

    pub fn verb(&self) -> &str {
        self.words()[0]
    }

    pub fn url(&self) -> Option<&str> {
        if let Action::Open { url } = self { Some(url) } else { None }
    }

    pub fn secret(&self) -> Option<&str> {
        if let Action::Fill { text, secret: true, .. } = self { Some(text) } else { None }
    }
}
