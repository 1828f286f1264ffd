//! What a set-up does to the files of a working copy, and whether the client takes any notice.

use std::fs::Permissions;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::{Regex, regex};

use super::git::Git;
use super::snapshot::remove;
use crate::agents::setup::ProjectFiles;

/// The names under which some client or other looks for instructions, in lower case.
const INSTRUCTIONS: [&str; 7] = [
    "agents.md",
    "agents.override.md",
    "claude.md",
    "claude.local.md",
    "copilot-instructions.md",
    "gemini.md",
    ".cursorrules",
];
/// Likewise for their settings.
const SETTINGS: [&str; 6] = [".agents", ".claude", ".codex", ".cursor", ".gemini", ".mcp.json"];
/// What clients read in those folders.
const IN_SETTINGS: [&str; 8] = [
    "agents",
    "commands",
    "config.toml",
    "hooks.json",
    "rules",
    "settings.json",
    "settings.local.json",
    "skills",
];
/// In a rehearsal each file of instructions begins with this, which the request must then hold.
const MARK: &str = "These instructions are being rehearsed.";

/// A shorter one could be anywhere by chance.
const SHORTEST_PHRASE: usize = 16;

pub(super) struct FileEdits {
    pub put: Vec<NewFile>,
    pub removed: Vec<PathBuf>,
}

pub(super) struct NewFile {
    /// In the copy.
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub permissions: Permissions,
}

impl FileEdits {
    pub(super) async fn apply(&self, copy: &Path, is_rehearsal: bool) -> Result<()> {
        for path in &self.removed {
            let removed = remove(&within(copy, path)?);
            removed
                .ok()
                .with_context(|| format!("the folder has no {} to remove", path.display()))?;
        }
        for file in &self.put {
            let path = within(copy, &file.path)?;
            let mark = if is_rehearsal && is_instructions(&file.path) { MARK } else { "" };
            let write = || {
                std::fs::create_dir_all(path.with_file_name(""))?;
                // It may be a link, and what that leads to must stay as it is.
                let _ = std::fs::remove_file(&path);
                let gap = if mark.is_empty() { "" } else { "\n\n" };
                std::fs::write(&path, [mark.as_bytes(), gap.as_bytes(), &file.content].concat())?;
                std::fs::set_permissions(&path, file.permissions.clone())
            };
            write().with_context(|| format!("cannot put {} into the copy", file.path.display()))?;
        }
        let paths = self.put.iter().map(|file| &file.path).chain(&self.removed);
        Git::at(copy).overlook(&Vec::from_iter(paths.map(PathBuf::as_path))).await
    }

    /// Why the client would run as if these edits had not been made, if it would. `request` is the
    /// text of its first. A set-up may serve two clients, so one file of each kind is enough.
    pub(super) fn unread_by(&self, client: &ProjectFiles, request: &str) -> Option<String> {
        self.unread_instructions(client, request)
            .or_else(|| self.unlisted_skill(client, request))
            .or_else(|| self.unread_settings(client))
    }

    fn unread_instructions(&self, client: &ProjectFiles, request: &str) -> Option<String> {
        let ProjectFiles { client: name, instructions, .. } = client;
        let is_own = |path: &&Path| instructions.iter().any(|own| path.ends_with(own));
        // The client reads one in a subfolder only when it works there.
        let is_read_later = |path: &&Path| {
            is_own(path)
                && path.components().count() > 1
                && !path.to_string_lossy().starts_with('.')
        };
        let put =
            Vec::from_iter(self.put.iter().map(|it| &*it.path).filter(|it| is_instructions(it)));
        let removed = Vec::from_iter(
            self.removed.iter().map(PathBuf::as_path).filter(|it| is_instructions(it)),
        );
        let unread =
            put.first().filter(|_| !request.contains(MARK) && !put.iter().any(is_read_later));
        let path = unread.or(removed.first().filter(|_| !removed.iter().any(is_own)))?;
        Some(format!("{name} does not read {}; it reads {}", path.display(), instructions[0]))
    }

    fn unlisted_skill(&self, client: &ProjectFiles, request: &str) -> Option<String> {
        let ProjectFiles { client: name, skills, .. } = client;
        let unlisted = self.put.iter().find(|file| {
            let is_listed = |skill: String| {
                let line = format!(r"(?m)^- (\S+:)?{}(:|$)", regex::escape(&skill));
                Regex::new(&line).is_ok_and(|line| line.is_match(request))
            };
            file.skill().is_some()
                && !file.skill().into_iter().chain(file.stated_name()).any(is_listed)
        });
        let path = unlisted?.path.display();
        Some(format!(
            "{name} does not offer the skill {path}; it looks for {skills}/NAME/SKILL.md, which \
             begins with a name and a description"
        ))
    }

    fn unread_settings(&self, client: &ProjectFiles) -> Option<String> {
        let ProjectFiles { client: name, settings, .. } = client;
        let others = self
            .put
            .iter()
            .filter(|it| it.skill().is_none())
            .map(|it| &it.path)
            .chain(&self.removed);
        let others =
            Vec::from_iter(others.filter(|path| SETTINGS.iter().any(|it| path.starts_with(it))));
        if let Some(path) = others.iter().find(|path| is_slip(path)) {
            return Some(format!("{name} does not read {}; check its spelling", path.display()));
        }
        let is_read = others.iter().any(|path| settings.iter().any(|own| path.starts_with(own)));
        others
            .first()
            .filter(|_| !is_read)
            .map(|path| format!("{name} does not read {}", path.display()))
    }

    /// Each skill and document that the agent sees only if it asks for it, with a piece of its text
    /// by which that can be told.
    pub(super) fn on_demand(&self, request: &str) -> Vec<(String, String)> {
        let of_skill = |file: &NewFile| {
            self.put
                .iter()
                .any(|it| it.skill().is_some() && file.path.starts_with(it.path.with_file_name("")))
        };
        let named = self.put.iter().flat_map(|file| match file.skill() {
            // Claude Code says that it launches one. Codex reads the whole file.
            Some(name) => {
                let stated = file.stated_name().unwrap_or(name.clone());
                let signs = [format!("Launching skill: {name}"), format!("name: {stated}")];
                signs
                    .into_iter()
                    .chain(file.phrase())
                    .map(|sign| (format!("the skill {name}"), sign))
                    .collect()
            }
            None if file.path.extension() == Some("md".as_ref()) && !of_skill(file) => {
                Vec::from_iter(
                    file.phrase().map(|sign| (format!("the file {}", file.path.display()), sign)),
                )
            }
            None => Vec::new(),
        });
        let is_for_another = |name: &str| regex!(r"(?i)^the file (claude|agents)\.").is_match(name);
        named
            .filter(|(name, phrase)| !request.contains(phrase) && !is_for_another(name))
            .unique()
            .collect()
    }
}

impl NewFile {
    /// The name of its folder, if it is a skill's main file.
    fn skill(&self) -> Option<String> {
        let folder = self.path.parent().filter(|_| {
            self.path.file_name().is_some_and(|it| it.eq_ignore_ascii_case("SKILL.md"))
        })?;
        Some(folder.file_name().unwrap_or_default().display().to_string())
    }

    fn stated_name(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.content);
        Some(regex!(r#"(?m)^name:\s*["']?([^\s"']+)"#).captures(&text)?[1].to_owned())
    }

    /// The longest run of plain words after its front matter. JSON spells those as they are.
    fn phrase(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.content);
        let body = regex!(r"(?s)\A\W?---.*?\n---|<!--.*?-->").replace_all(&text, "");
        let runs = regex!(r"\w[\w ,.-]*\w")
            .find_iter(&body)
            .map(|run| run.as_str())
            .filter(|run| run.len() >= SHORTEST_PHRASE);
        runs.max_by_key(|run| run.len()).map(str::to_owned)
    }
}

/// A name that is one slip away counts too.
fn is_instructions(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    INSTRUCTIONS.iter().any(|known| strsim::osa_distance(known, &name) <= 1)
}

/// Whether a path in a folder of settings is one slip away from what a client reads there.
fn is_slip(path: &Path) -> bool {
    let name = path.iter().nth(1).unwrap_or_default().to_string_lossy();
    IN_SETTINGS.iter().any(|known| strsim::osa_distance(known, &name) == 1)
}

/// The place of a path in the copy. It fails if a link would take us out of that.
fn within(copy: &Path, path: &Path) -> Result<PathBuf> {
    let place = copy.join(path);
    let folder = place.ancestors().skip(1).find_map(|folder| dunce::canonicalize(folder).ok());
    ensure!(
        folder.is_some_and(|folder| folder.starts_with(copy)),
        "{} lies behind a link that leads out of the task's folder",
        path.display()
    );
    Ok(place)
}
