//! `attach --wrap`: which of the user's servers are wrapped, and why the others are not.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Args, Plan};
use crate::attach::{OwnCommand, UsersServer};

impl Args {
    /// Adds to the plans of the user's file and the project's. Gives a line for each server that is
    /// left alone.
    pub(super) fn plan_wrapping(
        &self,
        plans: &mut [Plan],
        ours: &OwnCommand,
    ) -> Result<Vec<String>> {
        let Some(names) = &self.wrap else { return Ok(Vec::new()) };
        let servers = Vec::from_iter(plans.iter().map(|plan| plan.file.servers()));
        let known = || servers.iter().flatten().map(|server| server.name);
        match names.iter().find(|name| !known().contains(&name.as_str())) {
            Some(_) if known().next().is_none() => {
                bail!("there is no server to wrap in {}", plans[0].file.path.display())
            }
            Some(name) => return Err(base::config::unknown("server", name, known())),
            None if known().next().is_none() => {
                return Ok(vec!["There is no server to wrap.".into()]);
            }
            None => {}
        }
        let mut left = Vec::new();
        for ((plan, servers), is_projects) in plans.iter_mut().zip(&servers).zip([false, true]) {
            let is_asked =
                |it: &&UsersServer| names.is_empty() || names.iter().any(|name| name == it.name);
            for server in servers.iter().filter(is_asked) {
                let name = server.name;
                let wrapping = server.wrapping(ours).and_then(|edit| {
                    match self.caution(server, is_projects) {
                        Some(reason) => Err(reason),
                        None => Ok(edit),
                    }
                });
                match wrapping {
                    Ok(edit) => {
                        plan.edits.push(edit);
                        let caveat = match (is_projects, server.is_required()) {
                            (true, _) => {
                                "; the file now holds a path specific to this machine, so do not \
                                 commit it"
                            }
                            (_, true) => {
                                "; it is `required`, so run --remove before you uninstall agent-bench"
                            }
                            _ => "",
                        };
                        plan.changes.push(format!("{name} is wrapped{caveat}"));
                    }
                    Err(reason) => left.push(format!(
                        "Left alone: {name} in {}, since {reason}.",
                        plan.file.path.display()
                    )),
                }
            }
        }
        Ok(left)
    }

    /// Why a server that could be wrapped is not, unless the user asks for just that.
    fn caution(&self, server: &UsersServer, is_projects: bool) -> Option<String> {
        let (name, is_named) = (server.name, self.wrap.iter().flatten().next().is_some());
        if server.is_wrapped() {
            None
        } else if is_projects && !self.project {
            Some("that file may be shared with others; --project wraps it there".into())
        } else if server.is_required() && !is_named {
            Some(format!(
                "it is `required`, and Codex would not start if agent-bench were uninstalled; \
                 --wrap {name} wraps it all the same"
            ))
        } else {
            None
        }
    }
}
