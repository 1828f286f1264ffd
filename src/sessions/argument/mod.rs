//! What a report shows of a call's arguments.
//!
//! People share reports, and any argument may be a secret. No pattern finds them all, so nothing is
//! shown unless it is of a kind known to be harmless: a URL without its secrets, a path, a program
//! and its subcommand, or words that were sent to a search engine.

mod command;
mod link;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{server_of, string};

pub(crate) use link::harmless_url;

const LONGEST: usize = 200;
const SHELLS: [&str; 7] = [
    "Bash",
    "PowerShell",
    "container.exec",
    "exec_command",
    "local_shell_call",
    "shell",
    "shell_command",
];
const SEARCHES: [&str; 3] = ["ToolSearch", "WebSearch", "web_search"];
/// What stands for the parts that are left out.
const MORE: &str = "…";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Arguments {
    #[default]
    Harmless,
    Whole,
}

#[derive(Default, Deserialize)]
struct Fields<'a> {
    #[serde(borrow)]
    url: Option<&'a RawValue>,
    #[serde(alias = "cmd")]
    command: Option<&'a RawValue>,
    #[serde(alias = "file_path", alias = "notebook_path")]
    path: Option<&'a RawValue>,
    query: Option<&'a RawValue>,
    pattern: Option<&'a RawValue>,
    #[serde(alias = "subagent_type")]
    skill: Option<&'a RawValue>,
}

impl Arguments {
    /// `input` is JSON, or the free text of a patch or a script.
    pub(super) fn shown(self, tool: &str, input: &str) -> Option<String> {
        let shown = match self {
            Self::Whole => Some(input.to_owned()).filter(|input| input != "{}"),
            Self::Harmless => harmless(tool, input)
                .map(|text| text[..text.floor_char_boundary(LONGEST)].to_owned()),
        };
        shown.filter(|text| !text.is_empty())
    }
}

fn harmless(tool: &str, input: &str) -> Option<String> {
    let is_object = input.trim_start().starts_with('{');
    let fields: Fields =
        if is_object { serde_json::from_str(input).ok()? } else { Fields::default() };
    match tool.rsplit("__").next()? {
        name if SHELLS.contains(&name) => command::outline(&command_line(fields.command?)?),
        "apply_patch" => path(input.split_once(" File: ")?.1.lines().next()?),
        "Glob" => path(&string(fields.pattern)?),
        "Skill" | "Task" | "Agent" => path(&string(fields.skill)?),
        name if SEARCHES.contains(&name) && fields.url.is_none() => {
            Some(plain_words(&string(fields.query)?))
        }
        _ => match string(fields.url) {
            Some(url) => harmless_url(&url),
            // In an MCP tool it may be that of a URL.
            None if server_of(tool).is_some() => {
                Some(link::harmless_path(&path(&string(fields.path)?)?))
            }
            None => path(&string(fields.path)?),
        },
    }
}

/// From a string, or from a list of words such as `["bash", "-lc", "ls"]`.
fn command_line(command: &RawValue) -> Option<String> {
    string(Some(command)).or_else(|| {
        let words: Vec<String> = serde_json::from_str(command.get()).ok()?;
        shlex::try_join(words.iter().map(String::as_str)).ok()
    })
}

/// Up to where a query or a fragment would begin.
fn path(text: &str) -> Option<String> {
    if text.contains("://") {
        return harmless_url(text);
    }
    text.split(['?', '#', ';', '\n']).next().map(Into::into)
}

fn plain_words(query: &str) -> String {
    let shown = |word: &str| {
        if word.contains("://") {
            harmless_url(word.trim_matches('"')).unwrap_or(MORE.into())
        } else if word.contains(['=', '@']) || link::looks_random(word) {
            MORE.into()
        } else {
            word.to_owned()
        }
    };
    Vec::from_iter(query.split_whitespace().map(shown)).join(" ")
}
