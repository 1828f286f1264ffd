//! `attach`: the options of our own server, and how they differ from those that it had.

use anyhow::Result;
use itertools::Itertools;

use super::{Args, Plan};
use crate::attach::{AllowList, Entry, HeaderFile, OwnCommand};
use base::text::redact_command;
use server::methods::Registry;

impl Args {
    /// Gives the headers that the server is to have, or `None` to leave those as they are.
    pub(super) fn plan_server(
        &self,
        plan: &mut Plan,
        ours: &OwnCommand,
        registry: &Registry,
    ) -> Result<Option<Vec<String>>> {
        if self.no_server {
            return Ok(None);
        }
        let methods = self.methods.to_serve(registry)?;
        let names = methods.iter().map(|spec| spec.name.as_str()).join(",");
        let logins = self.logins.sources()?;
        logins.check()?.inspect(|expired| tracing::warn!("{expired}"));
        let mut options = Vec::new();
        if !self.methods.names.is_empty() {
            options.extend(["--method".to_owned(), names.clone()]);
        }
        options
            .extend(self.allow_host.iter().flat_map(|it| ["--allow-host".into(), it.to_string()]));
        options.extend(self.usage_tool.then(|| "--usage-tool".to_owned()));
        options.extend(self.no_render.then(|| "--no-render".to_owned()));
        options.extend(HeaderFile::of(self.client)?.flags(&logins)?);
        let earlier = plan.file.entry();
        if earlier.as_ref().is_some_and(|entry| entry.is_required) {
            plan.changes.push(
                "took out `required`, which would stop Codex from starting if agent-bench \
                 were uninstalled"
                    .into(),
            );
        }
        if earlier.is_some() && options.is_empty() && self.wrap.is_some() {
            plan.edits = plan.file.point_to(&ours.program);
            plan.changes.push("the server agent-bench keeps its options".into());
            return Ok(None);
        }

        crate::cli::warn_if_missing(&methods);
        let config =
            registry.config.iter().flat_map(|it| ["--config".into(), it.display().to_string()]);
        let args =
            [vec!["serve".to_owned()], options, config.collect(), ours.flags.clone()].concat();
        let variables = logins.clone().over(&registry.logins).variables();
        plan.edits = plan.file.register(&ours.program, &args, &methods, &variables);
        let advice = if self.wrap.is_some() && earlier.is_none() {
            " (--no-server leaves it out)"
        } else {
            ""
        };
        plan.changes
            .push(format!("the server agent-bench offers {}{advice}", names.replace(',', ", ")));
        plan.changes
            .extend(earlier.iter().flat_map(|entry| differences(entry, &ours.program, &args)));
        let argv = [std::slice::from_ref(&ours.program), &args].concat();
        if let Some(objection) = AllowList::of(self.client, None).objection("agent-bench", &argv) {
            tracing::warn!("the server agent-bench is attached, but {objection}");
        }
        Ok(Some(logins.headers))
    }
}

/// How a new command line differs from the entry's.
fn differences(earlier: &Entry, program: &str, args: &[String]) -> Vec<String> {
    let options = |args: &[String]| {
        let words = redact_command(args);
        let options = words.chunk_by(|_, next| !next.starts_with("--"));
        Vec::from_iter(options.map(|option| option.join(" ")))
    };
    let (before, after) = (options(&earlier.args), options(args));
    let only_in = |ours: &[String], theirs: &[String]| {
        ours.iter().filter(|it| !theirs.contains(it)).join(" ")
    };
    let moved = if earlier.program == program { "" } else { &earlier.program };
    let lines = [
        ("it now has", only_in(&after, &before), ""),
        (
            "it no longer has",
            only_in(&before, &after),
            "; `attach` replaces all options, so repeat any that you want to keep",
        ),
        ("its program was", moved.to_owned(), ""),
    ];
    let lines = lines.into_iter().filter(|(_, what, _)| !what.is_empty());
    lines.map(|(start, what, end)| format!("{start} {what}{end}")).collect()
}
