//! What can be done in a browser, in words that are no tool's own.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

/// A `target` is a CSS selector, or the reference that a snapshot gives an element, such as `e12`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Open {
        url: String,
    },
    Fill {
        target: String,
        text: String,
        secret: bool,
    },
    Click {
        target: String,
    },
    Hover {
        target: String,
    },
    Check {
        target: String,
        checked: bool,
    },
    Select {
        target: String,
        value: String,
    },
    Upload {
        target: String,
        file: PathBuf,
    },
    Press {
        key: String,
    },
    ScrollTo {
        target: String,
    },
    /// Down, or up if it is negative.
    ScrollBy {
        pixels: i32,
    },
    Wait(Awaited),
    /// Answers the dialog that the action before has opened. `text` is for a prompt.
    Dialog {
        accept: bool,
        text: Option<String>,
    },
    Snapshot(Detail),
    Close,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Awaited {
    Text(String),
    Element(String),
    Milliseconds(u32),
}

impl Awaited {
    /// As long as agent-browser waits.
    pub const LONGEST: Duration = Duration::from_secs(25);
}

/// How much a snapshot shows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Detail {
    /// Only what can be acted on.
    Controls,
    Usual,
    /// Also the elements that have no text and no role.
    Everything,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    /// Text that the page must show before the next step is taken.
    pub until: Option<String>,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action, until: None }
    }
}

impl Action {
    pub const VERBS: [&str; 14] = [
        "open", "fill", "click", "hover", "check", "uncheck", "select", "upload", "press",
        "scroll", "wait", "dialog", "snapshot", "close",
    ];

    pub fn verb(&self) -> &'static str {
        match self {
            Action::Open { .. } => "open",
            Action::Fill { .. } => "fill",
            Action::Click { .. } => "click",
            Action::Hover { .. } => "hover",
            Action::Check { checked: true, .. } => "check",
            Action::Check { checked: false, .. } => "uncheck",
            Action::Select { .. } => "select",
            Action::Upload { .. } => "upload",
            Action::Press { .. } => "press",
            Action::ScrollTo { .. } | Action::ScrollBy { .. } => "scroll",
            Action::Wait(_) => "wait",
            Action::Dialog { .. } => "dialog",
            Action::Snapshot(_) => "snapshot",
            Action::Close => "close",
        }
    }

    /// The verb and its operands. Where the two command-line tools agree, this is their spelling.
    pub fn words(&self) -> Vec<String> {
        let operands = match self {
            Action::Open { url: word }
            | Action::Click { target: word }
            | Action::Hover { target: word }
            | Action::Check { target: word, .. }
            | Action::Press { key: word }
            | Action::ScrollTo { target: word }
            | Action::Wait(Awaited::Element(word)) => vec![word.clone()],
            Action::Fill { target, text: word, .. } | Action::Select { target, value: word } => {
                vec![target.clone(), word.clone()]
            }
            Action::Upload { target, file } => vec![target.clone(), file.display().to_string()],
            Action::ScrollBy { pixels } => {
                vec![
                    if *pixels < 0 { "up" } else { "down" }.into(),
                    pixels.unsigned_abs().to_string(),
                ]
            }
            Action::Wait(Awaited::Text(text)) => vec!["--text".into(), text.clone()],
            Action::Wait(Awaited::Milliseconds(time)) => vec![time.to_string()],
            Action::Dialog { accept, text } => [if *accept { "accept" } else { "dismiss" }.into()]
                .into_iter()
                .chain(text.clone())
                .collect(),
            Action::Snapshot(_) | Action::Close => Vec::new(),
        };
        [vec![self.verb().to_owned()], operands].concat()
    }

    /// A scroll or a wait as a JavaScript function, for a tool that has no command for it.
    pub(in crate::methods) fn script(&self) -> Option<String> {
        let element = |selector: &str| format!("document.querySelector({})", json!(selector));
        let expression = match self {
            Action::ScrollTo { target } => {
                format!("{}.scrollIntoView({{block: 'center'}})", element(target))
            }
            Action::ScrollBy { pixels } => format!("scrollBy(0, {pixels})"),
            Action::Wait(Awaited::Element(selector)) => {
                format!(
                    "new Promise(done => setInterval(() => {}?.checkVisibility() && done(), 100))",
                    element(selector)
                )
            }
            Action::Wait(Awaited::Milliseconds(time)) => {
                format!("new Promise(done => setTimeout(done, {time}))")
            }
            _ => return None,
        };
        Some(format!("() => {expression}"))
    }

    /// The element that a model would have to find in a snapshot, to take this action.
    pub fn target(&mut self) -> Option<&mut String> {
        match self {
            Action::Fill { target, .. }
            | Action::Click { target }
            | Action::Hover { target }
            | Action::Check { target, .. }
            | Action::Select { target, .. }
            | Action::Upload { target, .. } => Some(target),
            _ => None,
        }
    }

    /// Whether it only sets a field, which leaves the last snapshot good for the next action.
    pub fn sets_a_field(&self) -> bool {
        matches!(
            self,
            Action::Fill { .. }
                | Action::Check { .. }
                | Action::Select { .. }
                | Action::Upload { .. }
        )
    }

    pub fn url(&self) -> Option<&str> {
        if let Action::Open { url } = self { Some(url) } else { None }
    }

    pub fn secret(&self) -> Option<&str> {
        if let Action::Fill { text, secret: true, .. } = self { Some(text) } else { None }
    }
}
