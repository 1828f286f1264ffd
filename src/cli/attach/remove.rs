//! `attach --remove`.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::Args;
use crate::attach::{HeaderFile, Notes, OwnProgram, SettingsFile};
use crate::cli::{note, print};
use base::text::inert;

pub(super) fn remove(args: &Args, own: PathBuf, notes: &mut Notes) -> Result<()> {
    let edited = notes.projects();
    let mut found = false;
    for path in [own.clone()].into_iter().chain(edited).unique() {
        let file = SettingsFile::open(args.client, path)?;
        let servers = file.servers();
        let wrapped = servers.iter().filter(|server| server.is_wrapped_by_us());
        let ours = file.entry().map(|_| "the server agent-bench".to_owned());
        let taken =
            ours.into_iter().chain(wrapped.map(|it| format!("the wrap of {}", it.name))).join(", ");
        if !args.print {
            file.withdraw(notes)?;
        }
        found |= !taken.is_empty();
        match (taken.is_empty(), args.print) {
            (true, _) => {}
            (false, true) => print(&format!(
                "agent-bench would be taken out of {}: {}.\n",
                file.path.display(),
                inert(&taken)
            ))?,
            (false, false) => {
                note(&format!("Took agent-bench out of {}: {taken}.", file.path.display()))
            }
        }
        for server in servers.iter().filter(|it| it.is_wrapped() && !it.is_wrapped_by_us()) {
            note(&format!("Left alone: the wrap of {}, which you wrote yourself.", server.name));
        }
    }
    if !args.print {
        HeaderFile::of(args.client)?.save(&[])?;
        if let Some(copy) = OwnProgram::remove_unused_copy()? {
            note(&format!("Removed {}, which no client needs any more.", copy.display()));
        }
    }
    if !found {
        note(&format!("agent-bench is not in {}.", own.display()));
    }
    Ok(())
}
