//! Keeping the user's keys from an agent's shell, and from a check, which runs the agent's code.
//!
//! No list of names would find every key, and a short list of harmless names would lose the
//! toolchains that a project needs. But those are found through variables that name folders, as
//! `PATH`, `JAVA_HOME` and `CARGO_HOME` do, and no key is the name of a folder.

use std::collections::BTreeMap;
use std::env::{home_dir, join_paths, split_paths};
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;

use super::SetupJob;
use base::files::user_folder;

/// Where toolchains look under the user's home, unless these say otherwise.
const TOOLCHAINS: &[(&str, &str)] = &[
    ("ASDF_DATA_DIR", ".asdf"),
    ("CARGO_HOME", ".cargo"),
    ("GOPATH", "go"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
    ("PYENV_ROOT", ".pyenv"),
    ("PYTHONUSERBASE", ".local"),
    ("RUSTUP_HOME", ".rustup"),
    ("VOLTA_HOME", ".volta"),
];

const LOGINS_IN_HOME: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials.toml",
    ".claude.json",
    ".config/gcloud",
    ".config/gh",
    ".docker/config.json",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
];

/// Our environment, without what points into the user's folder. With its virtual environment on
/// `PATH`, a copy's commands would test that folder's code, and install into it.
pub(crate) fn outside(original: Option<&Path>) -> BTreeMap<String, String> {
    let is_inside = |path: &Path| {
        original.is_some_and(|it| {
            path.is_absolute() && path.canonicalize().is_ok_and(|real| real.starts_with(it))
        })
    };
    let kept = |(name, value): (String, String)| {
        if name == "HOME" || !split_paths(&value).any(|path| is_inside(&path)) {
            return Some((name, value));
        }
        Some((name, joined(split_paths(&value).filter(|path| !is_inside(path)))?))
    };
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    let is_of_a_repository = |name: &str| regex!("^GIT_(DIR|WORK_TREE|INDEX_FILE)$").is_match(name);
    let all = std::env::vars_os().filter_map(text).filter(|(name, _)| !is_of_a_repository(name));
    all.filter_map(kept).collect()
}

/// Of those variables, the ones that cannot hold a key.
pub(crate) fn without_keys(original: Option<&Path>) -> BTreeMap<String, String> {
    let plain = regex!(
        "^(CI|LANG|LANGUAGE|LC_\\w+|LOGNAME|PYENV_VERSION|RUSTUP_TOOLCHAIN|SHELL|TERM|TZ|USER)$"
    );
    let kept = |(name, value): (String, String)| {
        let folders = || split_paths(&value).filter(|path| path.is_absolute() && path.is_dir());
        let value = if plain.is_match(&name) { value.clone() } else { joined(folders())? };
        Some((name, value))
    };
    outside(original).into_iter().filter_map(kept).collect()
}

fn joined(paths: impl Iterator<Item = PathBuf>) -> Option<String> {
    join_paths(paths).ok()?.into_string().ok().filter(|list| !list.is_empty())
}

/// The usual places of the user's logins, whether or not they exist.
pub(crate) fn login_files() -> Vec<PathBuf> {
    let within = |folder: Option<PathBuf>, names: &[&str]| {
        Vec::from_iter(folder.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))))
    };
    let claude = [".claude.json", ".credentials.json", "settings.json"];
    let codex = [".env", "auth.json", "config.toml", "sessions"];
    [
        within(home_dir(), LOGINS_IN_HOME),
        within(user_folder("CLAUDE_CONFIG_DIR", ".claude").ok(), &claude),
        within(user_folder("CODEX_HOME", ".codex").ok(), &codex),
    ]
    .concat()
}

impl SetupJob<'_> {
    /// The shell's home. It is empty, so that no start-up file of the user's exports a key, and it
    /// can be written to, as the caches of compilers need.
    pub(in crate::agents) fn shell_home(&self) -> Result<PathBuf> {
        Ok(self.workspace.folder("home")?)
    }

    /// The whole environment of the agent's shell.
    pub(in crate::agents) fn shell_variables(&self) -> Result<BTreeMap<String, String>> {
        let mut variables = without_keys(self.original.as_deref());
        variables.retain(|name, _| {
            !regex!("^(CLAUDE|CODEX|OLDPWD$|PWD$|TMPDIR$|XDG_|ZDOTDIR$)").is_match(name)
        });
        for (name, usual) in TOOLCHAINS {
            if let Some(folder) = home_dir().map(|it| it.join(usual)).filter(|it| it.is_dir()) {
                variables.entry((*name).into()).or_insert(folder.display().to_string());
            }
        }
        variables.insert("HOME".into(), self.shell_home()?.display().to_string());
        self.workspace
            .write("home/.gitconfig", "[user]\nname = agent\nemail = agent@localhost\n")?;
        let is_login = regex!("^(ANTHROPIC_|OPENAI_|CODEX_API_KEY|CLAUDE_CODE_OAUTH)");
        variables
            .extend(self.change.env.clone().into_iter().filter(|it| !is_login.is_match(&it.0)));
        Ok(variables)
    }
}
