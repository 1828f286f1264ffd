//! One file of a client's settings, and the edits that we make to it.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::entry::CODEX_GRACE;
use super::notes::FileNotes;
use super::{ClientKind, NAME, Notes, json, toml};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A change at `path`, which is a key below its parents.
#[derive(Debug)]
pub(crate) struct Edit {
    pub(super) path: Vec<String>,
    pub(super) change: Change,
}

#[derive(Debug)]
pub(super) enum Change {
    Set(Value),
    Remove,
    /// Puts a program and its arguments in front of a server's command line. The server's own
    /// `command` moves into `args`, spelt as it was.
    Prepend(String, Vec<String>),
    /// Takes the program and so many arguments away again.
    Strip(usize),
}

impl Edit {
    pub(super) fn at(entry: &[String], keys: &[&str], change: Change) -> Self {
        let keys = keys.iter().map(|key| (*key).to_owned());
        Self { path: entry.iter().cloned().chain(keys).collect(), change }
    }
}

pub(crate) struct SettingsFile {
    pub(super) client: ClientKind,
    pub path: PathBuf,
    /// `None` if there is no file.
    text: Option<String>,
    pub(super) content: Value,
}

impl SettingsFile {
    pub(crate) fn open(client: ClientKind, path: PathBuf) -> Result<Self> {
        let mut file = Self { client, text: None, content: Value::Null, path };
        let read = file
            .read_text()
            .and_then(|text| Ok((file.parse(text.as_deref().unwrap_or_default())?, text)));
        let context =
            || format!("{} is left as it is, since it cannot be read", file.path.display());
        (file.content, file.text) = read.with_context(context)?;
        Ok(file)
    }

    /// The edits alone, in the file's own notation.
    pub(crate) fn preview(&self, edits: &[Edit]) -> Result<String> {
        let after = self.parse(&self.edited(self.text.as_deref().unwrap_or_default(), edits)?)?;
        let touched = edits.iter().flat_map(|edit| match edit.change {
            Change::Prepend(..) => ["command", "args"]
                .map(|key| Edit::at(&edit.path, &[key], Change::Remove).path)
                .to_vec(),
            _ => vec![edit.path.clone()],
        });
        let shown = touched.filter_map(|path| {
            Some(Edit { change: Change::Set(value_at(&after, &path)?.clone()), path })
        });
        let text = self.edited("", &Vec::from_iter(shown))?;
        Ok(match self.client {
            ClientKind::Claude => format!("{:#}", self.parse(&text)?),
            ClientKind::Codex => text,
        })
    }

    /// Makes the edits, and tells whether they changed anything.
    pub(crate) fn apply(&self, edits: &[Edit], notes: &mut Notes) -> Result<bool> {
        let before = self.text.as_deref().unwrap_or_default();
        let after = self.edited(before, edits)?;
        if after == before {
            return Ok(false);
        }
        self.ensure_writable()?;
        let noted = notes.files.entry(self.path.clone()).or_insert_with(|| FileNotes {
            is_projects: self.client.settings().is_ok_and(|own| own != self.path),
            is_new: self.text.is_none(),
            blank: self.text.clone().filter(|text| text.trim().is_empty()),
            existed: Vec::new(),
        });
        for edit in edits {
            let key = match (&edit.change, &edit.path[..]) {
                (Change::Prepend(..), entry) => [entry, &["args".to_owned()]].concat(),
                (_, [table, name, ..]) if name == NAME && self.value(&edit.path[..2]).is_none() => {
                    vec![table.clone()]
                }
                (_, [key]) if key == CODEX_GRACE => vec![key.clone()],
                _ => continue,
            };
            noted.existed.retain(|(noted, _)| *noted != key);
            noted.existed.push((key.clone(), self.value(&key).is_some()));
        }
        notes.save(self.client)?;
        self.write(&after).map(|()| true)
    }

    /// Takes out our server and every `wrap` that we put in, and forgets the file.
    pub(crate) fn withdraw(&self, notes: &mut Notes) -> Result<()> {
        let noted = notes.files.remove(&self.path).unwrap_or_default();
        let unwrapping = self.servers().into_iter().flat_map(|server| server.unwrapping(&noted));
        let removals = self.removal(&noted).into_iter().chain(self.removal_of_grace(&noted));
        let edits = Vec::from_iter(unwrapping.chain(removals));
        if !edits.is_empty() {
            self.ensure_writable()?;
            let after = self.edited(self.text.as_deref().unwrap_or_default(), &edits)?;
            let is_empty = ["", "{}"].contains(&after.trim());
            match noted.blank {
                _ if is_empty && noted.is_new => {
                    std::fs::remove_file(base::files::link_target(&self.path))?
                }
                Some(blank) if is_empty => self.write(&blank)?,
                _ => self.write(&after)?,
            }
        }
        notes.save(self.client)
    }

    pub(super) fn value(&self, path: &[String]) -> Option<&Value> {
        value_at(&self.content, path)
    }

    /// Unlike our own files, this is not decoded: what we write back must be the same bytes.
    fn read_text(&self) -> Result<Option<String>> {
        match std::fs::read_to_string(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => Ok(Some(text?)),
        }
    }

    fn parse(&self, text: &str) -> Result<Value> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        match self.client {
            ClientKind::Claude => json::read(text),
            ClientKind::Codex => toml::read(text),
        }
    }

    fn edited(&self, text: &str, edits: &[Edit]) -> Result<String> {
        let body = text.trim_start_matches(BYTE_ORDER_MARK);
        let content = self.parse(text)?;
        let changes = Vec::from_iter(edits.iter().filter(|edit| match &edit.change {
            Change::Set(value) => value_at(&content, &edit.path) != Some(value),
            Change::Remove => value_at(&content, &edit.path).is_some(),
            _ => true,
        }));
        let edited = match self.client {
            _ if changes.is_empty() => Ok(body.to_owned()),
            ClientKind::Claude => json::edit(body, &changes),
            ClientKind::Codex => toml::edit(body, &changes),
        };
        // What the client could not read is never written.
        let edited = edited.and_then(|edited| self.parse(&edited).map(|_| edited));
        let edited = edited.with_context(|| format!("cannot edit {}", self.path.display()))?;
        Ok([&text[..text.len() - body.len()], &edited].concat())
    }

    /// Replacing a file needs only the right to its folder, which would pass over the user's wish.
    fn ensure_writable(&self) -> Result<()> {
        ensure!(
            !self.path.metadata().is_ok_and(|it| it.permissions().readonly()),
            "{} is read-only; --print shows the settings to put in by hand",
            self.path.display()
        );
        Ok(())
    }

    fn write(&self, text: &str) -> Result<()> {
        // An editor or Codex takes no lock.
        ensure!(
            self.read_text()? == self.text,
            "another program has just changed {}, so it is left as it is; try again",
            self.path.display()
        );
        base::files::replace_private(&base::files::link_target(&self.path), text.as_bytes())
    }
}

fn value_at<'a>(content: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(content, |value, key| value.get(key))
}
