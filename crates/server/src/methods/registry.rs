//! Every method there is: the built-in ones, and those that the user defines.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::*;
use base::config;
use base::files::read_text;
use net::LoginSources;

/// What `serve` offers when no method is named.
pub const DEFAULT_METHOD: &str = "reader";

/// Tools that people also define for themselves. Their definition then takes the place of ours.
const REPLACEABLE: [&str; 4] = ["defuddle", "markitdown", "mcp-fetch", "lightpanda"];

pub struct Registry {
    specs: Vec<Spec>,
    /// The file of the user's methods. A server that we start must be given it too.
    pub config: Option<PathBuf>,
    /// That file's `[login]` table.
    pub logins: LoginSources,
}

impl Registry {
    /// In the order in which they are listed and tried.
    pub fn built_in() -> Self {
        let mut specs = vec![
            reader::paged(),
            reader::full(),
            raw_fetch::spec(),
            curl::spec(),
            lynx::spec(),
            converters::W3M.spec(),
            converters::LINKS.spec(),
            oc::spec(),
            oc::raw(),
            jina::spec(),
            firecrawl::spec(),
            converters::TRAFILATURA.spec(),
            converters::READABILITY.spec(),
            converters::DEFUDDLE.spec(),
            converters::MARKITDOWN.spec(),
            mcp_fetch::spec(),
            lightpanda::spec(),
            playwright_mcp::spec(),
            playwright_vision::spec(),
            chrome_devtools_mcp::spec(),
            playwright_cli::spec(),
            agent_browser::spec(),
            browser_use::spec(),
            rendered_html::playwright(),
            rendered_html::selenium(),
            computer_use::claude(),
            computer_use::openai(),
            admin_api::spec(),
            playwright_cli::steps(),
            playwright_cli::lean_steps(),
            agent_browser::steps(),
            agent_browser::batch(),
            playwright_mcp::steps(),
            chrome_devtools_mcp::steps(),
            browser_use::without_vision(),
            browser_use::with_vision(),
            client_tools::web_fetch(),
            client_tools::web_search(),
        ];
        specs.extend(client_tools::shells());
        Self { specs, config: None, logins: LoginSources::default() }
    }

    /// Gives each method that an agent can be told to use the skill that goes by its name.
    pub fn with_skills(mut self, skill_of: impl Fn(&str) -> Option<&'static str>) -> Self {
        for spec in self.specs.iter_mut().filter(|it| matches!(it.mode, Mode::Serve | Mode::Client))
        {
            spec.skill = skill_of(&spec.name).map(Into::into);
        }
        self
    }

    /// Adds the methods that a configuration file defines.
    pub fn with_config(mut self, path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let own = custom::parse(&read_text(&path)?, folder);
        let (own, logins) = own.with_context(|| path.display().to_string())?;
        let is_replaced =
            |name: &str| REPLACEABLE.contains(&name) && own.iter().any(|it| it.name == name);
        self.specs.retain(|spec| !is_replaced(&spec.name));
        for spec in own {
            let is_free = self.all(Mode::Serve).all(|other| !other.is_called(&spec.name));
            ensure!(
                is_free,
                "{}: `{}` is the name of a built-in method, or is given twice",
                path.display(),
                spec.name
            );
            self.specs.push(spec);
        }
        Ok(Self { config: Some(path), logins, ..self })
    }

    pub fn all(&self, mode: Mode) -> impl Iterator<Item = &Spec> {
        self.specs.iter().filter(move |spec| spec.mode == mode)
    }

    /// The form of a method that takes steps, if it has one.
    pub fn step_taker(&self, method: &str) -> Option<&Spec> {
        self.all(Mode::Steps).find(|spec| spec.name == method)
    }

    /// Looks methods up by name or alias, each once, in the order given.
    pub fn select(&self, mode: Mode, names: &[impl AsRef<str>]) -> Result<Vec<&Spec>> {
        self.select_among(&[mode], names)
    }

    /// As [`Self::select`]. A name in several modes is taken in the first, so a method that a user
    /// has defined is not hidden by a later built-in one.
    pub fn select_among(&self, modes: &[Mode], names: &[impl AsRef<str>]) -> Result<Vec<&Spec>> {
        let mut selected: Vec<&Spec> = Vec::new();
        for name in names.iter().map(|name| name.as_ref().trim().to_lowercase()) {
            match modes.iter().flat_map(|mode| self.all(*mode)).find(|spec| spec.is_called(&name)) {
                Some(spec) if selected.iter().all(|other| other.name != spec.name) => {
                    selected.push(spec)
                }
                None if !name.is_empty() => return Err(self.not_found(modes, &name)),
                _ => {}
            }
        }
        Ok(selected)
    }

    /// The error for a name that is misspelt, or belongs to another mode.
    fn not_found(&self, modes: &[Mode], name: &str) -> anyhow::Error {
        let known = || modes.iter().flat_map(|mode| self.all(*mode)).map(|spec| spec.name.as_str());
        let choices = Vec::from_iter(known()).join(", ");
        let elsewhere = self.specs.iter().find(|spec| spec.is_called(name));
        anyhow::Error::msg(match (modes[0], elsewhere.map(|spec| spec.mode)) {
            (_, None) => return config::unknown("method", name, known()),
            (Mode::Steps, _) => format!(
                "`{name}` cannot run a scenario's steps; measure it with `pages` or `run` \
                 instead. Choose from {choices}"
            ),
            (Mode::OwnBrowser, _) => format!(
                "browser-use brings its own browser, so its methods are {choices}, not `{name}`"
            ),
            (_, Some(Mode::Steps)) => format!("{name} runs only in `agent-bench steps`"),
            (_, Some(Mode::Client)) => format!(
                "{name} uses a tool of the agent's own, so it needs `run --agent claude`{}",
                if name.contains("fetch") { "" } else { " or `run --agent codex`" }
            ),
            _ => format!("{name} runs only with --agent browser-use"),
        })
    }
}
