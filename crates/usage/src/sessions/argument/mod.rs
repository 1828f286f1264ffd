//! What a report shows of a call's arguments.
//!
//! People share reports, and any argument may be a secret. No pattern finds them all, so nothing is
//! shown unless it is of a kind known to be harmless: a URL without its secrets, a path, a program
//! and its subcommand, or words that were sent to a search engine.

mod command;
mod fetch;
mod link;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::apply;

use super::clients::ToolKind;
use super::rows::string;
use super::{ClientRef, server_of};
use base::text::secrets::{SecretKind, looks_like_password, looks_random};
use base::tokens::is_default;
use command::Command;

pub(crate) use link::harmless_url;

const LONGEST: usize = 200;
/// The command of a shell's call of which nothing may be shown.
const UNKNOWN_COMMAND: &str = "(other commands)";
/// What stands for the parts that are left out.
pub const MORE: &str = "…";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Arguments {
    #[default]
    Harmless,
    Whole,
}

/// Makes what is shown of one client's calls.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Labeller {
    pub client: ClientRef,
    pub show: Arguments,
}

/// What a call was about, by which calls are grouped.
#[apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Subject {
    /// A shell's program, with its subcommand.
    pub command: Option<String>,
    /// The one file that it read or wrote.
    pub file: Option<String>,
    /// The web addresses that it asked for.
    pub urls: Vec<String>,
    /// It sent data to those, and read no page.
    pub sends: bool,
}

#[derive(Default, Deserialize)]
struct Fields<'a> {
    #[serde(borrow)]
    url: Option<&'a RawValue>,
    #[serde(alias = "cmd")]
    command: Option<&'a RawValue>,
    #[serde(
        alias = "file_path",
        alias = "filePath",
        alias = "notebook_path",
        alias = "absolute_path"
    )]
    path: Option<&'a RawValue>,
    query: Option<&'a RawValue>,
    pattern: Option<&'a RawValue>,
    #[serde(alias = "subagent_type", alias = "agent_name")]
    skill: Option<&'a RawValue>,
    // Other tools have fields of these names beside those above.
    agent: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    dir_path: Option<&'a RawValue>,
    prompt: Option<&'a RawValue>,
    #[serde(rename = "patchText")]
    patch: Option<&'a RawValue>,
}

impl Labeller {
    /// What may be shown of a call's `input`, which is JSON or the free text of a patch or a
    /// script, and what the call was about.
    pub(super) fn read(self, tool: &str, input: &str) -> (Option<String>, Subject) {
        let mut subject = Subject::default();
        let harmless = self.harmless(tool, input, &mut subject);
        let shown = match self.show {
            Arguments::Whole => Some(input.to_owned()).filter(|input| input != "{}"),
            Arguments::Harmless => {
                harmless.map(|text| text[..text.floor_char_boundary(LONGEST)].to_owned())
            }
        };
        (shown.filter(|text| !text.is_empty()), subject)
    }

    /// Gives what is harmless in `input`, and fills in `subject`.
    fn harmless(self, tool: &str, input: &str, subject: &mut Subject) -> Option<String> {
        let is_object = input.trim_start().starts_with('{');
        let fields: Fields =
            if is_object { serde_json::from_str(input).ok()? } else { Fields::default() };
        let kind = self.client.kind_of(tool);
        let file = match kind {
            Some(ToolKind::Shell) => {
                subject.command = Some(UNKNOWN_COMMAND.into());
                let command = Command::of(&command_line(fields.command?)?)?;
                *subject = command.subject(self.show);
                return Some(command.outline());
            }
            Some(ToolKind::Glob) => return path(&string(fields.pattern)?),
            Some(ToolKind::Delegation | ToolKind::Skill) => {
                return path(&string(fields.skill.or(fields.agent).or(fields.name).or(fields.id))?);
            }
            Some(ToolKind::PromptedFetch) if let Some(prompt) = string(fields.prompt) => {
                let urls =
                    regex::regex!(r#"https?://[^\s<>"'`]*[^\s<>"'`.,;:)]"#).find_iter(&prompt);
                let urls = Vec::from_iter(urls.map(|url| url.as_str()));
                subject.urls.extend(urls.iter().filter_map(|url| self.show.page(url)));
                return harmless_url(urls.first()?);
            }
            _ if let Some(url) = string(fields.url) => {
                let harmless = harmless_url(&url);
                subject.urls.extend(self.show.page_of(&url, || harmless.clone()));
                subject.sends = !fetch::is_reader(tool.rsplit("__").next()?);
                return harmless;
            }
            Some(ToolKind::Search | ToolKind::ToolSearch) => {
                return Some(plain_words(&string(fields.query)?));
            }
            Some(ToolKind::Patch) => {
                let patch = if is_object { string(fields.patch)? } else { input.to_owned() };
                path(patch.split_once(" File: ")?.1.lines().next()?)?
            }
            // In an MCP tool it may be that of a URL.
            _ if server_of(tool).is_some() => link::harmless_path(&path(&string(fields.path)?)?),
            _ => path(&string(fields.path.or(fields.dir_path))?)?,
        };
        subject.file = (kind != Some(ToolKind::Finder)).then(|| file.clone());
        Some(file)
    }
}

impl Arguments {
    /// A session's title. A model wrote it from the user's words, and may have copied a key.
    pub(super) fn title(self, title: &str) -> String {
        if self == Self::Whole { title.to_owned() } else { plain_words(title) }
    }

    /// A web address, as it may be shown.
    fn page(self, text: &str) -> Option<String> {
        self.page_of(text, || harmless_url(text))
    }

    fn page_of(self, text: &str, harmless: impl FnOnce() -> Option<String>) -> Option<String> {
        let page = match self {
            Self::Whole => base::address::parse(text).ok()?.into(),
            Self::Harmless => harmless()?,
        };
        page.starts_with("http").then_some(page)
    }
}

/// What may be shown of a hook's command: the name of its script, or else its program.
pub(super) fn hook_command(line: &str) -> Option<String> {
    // Hooks are usually found through a variable, as in `"${CLAUDE_PLUGIN_ROOT}/run.sh"`.
    let line = regex::regex!(r"(?-u)\$\{\w+\}|\$\w+").replace_all(line, "");
    Command::of(&format!("env {line}"))?.script()
}

/// From a string, or from a list of words such as `["bash", "-lc", "ls"]`.
fn command_line(command: &RawValue) -> Option<String> {
    string(Some(command)).or_else(|| {
        let words: Vec<String> = serde_json::from_str(command.get()).ok()?;
        // With its folder, a program on Windows would need quotes, and be taken for a value.
        let (program, rest) = words.split_first()?;
        shlex::try_join(
            [command::name_of(program)].into_iter().chain(rest.iter().map(String::as_str)),
        )
        .ok()
    })
}

/// Up to where a query or a fragment would begin.
fn path(text: &str) -> Option<String> {
    if text.contains("://") {
        return harmless_url(text);
    }
    text.split(['?', '#', ';', '\n']).next().map(Into::into)
}

/// A search or a title, without any word that could be a key or a password.
fn plain_words(text: &str) -> String {
    let words = Vec::from_iter(text.split_whitespace());
    let names_a_secret =
        |word: &str| !matches!(SecretKind::of(word, ""), None | Some(SecretKind::Doubtful));
    // Near such a name, even `hunter2` is suspect.
    let is_about_secrets = words.iter().any(|word| names_a_secret(word));
    let goes_with_password = regex::regex!(
        r"(?i)^(manager|policy|change|field|prompt|strength|length|expiry|hash|reset|input|login|required?|recovery|storage|\w+(ing|ed|ion))s?\W*$"
    );
    // `admin:letmein1`, and mysql's `-phunter2`.
    let holds_a_login = regex::regex!(r"^([A-Za-z]+:[A-Za-z]\w*\d\w*|-p\w{5,})$");
    let shown = |(at, word): (usize, &&str)| {
        let is_announced = match words[..at] {
            [.., name, "is" | "to" | "was" | "=" | ":"] => {
                SecretKind::of(name, "") == Some(SecretKind::Password) && word.len() > 4
            }
            [.., name] if names_a_secret(name) => {
                let is_value = SecretKind::of(name, "") == Some(SecretKind::Password)
                    && word.len() > 5
                    && !goes_with_password.is_match(word);
                is_value
                    || name.ends_with([':', '='])
                    || word.starts_with(['"', '\'', '`'])
                    || word.len() > 14
            }
            _ => false,
        };
        let is_suspect = is_about_secrets && word.len() > 5 && word.contains(char::is_numeric);
        if word.contains("://") {
            harmless_url(word.trim_matches('"')).unwrap_or(MORE.into())
        } else if is_announced
            || is_suspect
            || holds_a_login.is_match(word)
            || word.contains(['=', '@'])
            || word.split_once(':').is_some_and(|(name, it)| names_a_secret(name) && !it.is_empty())
            || looks_random(word)
            || looks_like_password(word)
        {
            MORE.into()
        } else {
            (*word).to_owned()
        }
    };
    Vec::from_iter(words.iter().enumerate().map(shown)).join(" ")
}
