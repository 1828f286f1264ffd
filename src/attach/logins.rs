//! The logins of an attached server. A client's settings are shown in its screens and often kept in
//! a repository, so they name files, and hold no secret themselves.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::ClientKind;
use base::text::Named;
use net::LoginSources;

/// The private file that holds the headers of one client's server, as they were typed.
pub(crate) struct HeaderFile(PathBuf);

impl HeaderFile {
    pub(crate) fn of(client: ClientKind) -> Result<Self> {
        Ok(Self(std::path::absolute(
            base::files::home()?.join(format!("{}-headers.txt", client.name())),
        )?))
    }

    /// The flags that give `serve` these logins, from any working folder.
    pub(crate) fn flags(&self, logins: &LoginSources) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        if let Some(file) = logins.cookie_file()? {
            flags.extend(["--cookies".into(), std::path::absolute(file)?.display().to_string()]);
        }
        if !logins.headers.is_empty() {
            flags.extend(["--header".into(), format!("@{}", self.0.display())]);
        }
        Ok(flags)
    }

    /// Makes the file hold these headers, or removes it for none. Tells whether that is a change.
    pub(crate) fn save(&self, headers: &[String]) -> Result<bool> {
        let text: String = headers.iter().map(|header| format!("{header}\n")).collect();
        if base::files::read_if_present(&self.0)? == text {
            return Ok(false);
        }
        if headers.is_empty() {
            std::fs::remove_file(&self.0)
                .with_context(|| format!("cannot remove {}", self.0.display()))?;
        } else {
            base::files::replace_private(&self.0, text.as_bytes())?;
        }
        Ok(true)
    }
}
