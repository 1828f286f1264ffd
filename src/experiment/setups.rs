//! A set-up for each finding whose action one can express, and one for a cheaper model.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use crate::attach::{ClientKind, SettingsFile, UsersServer};
use base::text::{REDACTED, inert, money, redact, redact_command, squeeze};
use usage::accounting::Change;
use usage::summary::Summary;
use usage::{Finding, Test};

const BASELINE: &str = "\
# Each set-up is compared with the first. See docs/setups.md for the keys.

# The project as it is, with nothing from your home folder but the login.
[setups.today]
";

pub(super) struct SetupsDraft {
    pub text: String,
    /// With the baseline.
    pub count: usize,
    pub to_review: Vec<String>,
}

impl SetupsDraft {
    /// The summary's one what-if is the client's everyday model.
    pub(super) fn of(summary: &Summary, client: ClientKind, project: &Path) -> Self {
        let mut draft = Self { text: BASELINE.into(), count: 1, to_review: Vec::new() };
        let (mut untested, mut kinds) = (Vec::new(), HashMap::new());
        for finding in &summary.findings {
            let (kind, count) = (finding.id.rsplit('.').next().unwrap_or_default(), draft.count);
            let number = kinds.entry(kind).and_modify(|number| *number += 1).or_insert(1);
            let name = &if *number == 1 { kind.into() } else { format!("{kind}-{number}") };
            match &finding.test {
                // One setting turns all hooks off.
                Test::Lines(lines) if draft.text.contains(lines) => continue,
                Test::Lines(lines) => draft.add(finding, name, lines),
                Test::Servers(names) => draft.add_servers(finding, names, client, project),
                Test::Instructions => {
                    let file = if client == ClientKind::Claude { "CLAUDE.md" } else { "AGENTS.md" };
                    draft.text += &format!(
                        "\n{}# [setups.{name}]\n# files = {{ \"{file}\" = \"{name}.md\" }}\n",
                        comment(finding)
                    );
                    draft.to_review.push(format!("To test “{}”, save a {file} with that change as {name}.md, and uncomment `{name}`.", finding.title));
                    continue;
                }
                Test::None => {}
            }
            untested.extend((draft.count == count).then_some(&finding.title));
        }
        // Whether it does the work as well is no finding, since only a run can tell.
        if let Some(usd) = summary.what_if[0].saving_usd.filter(|usd| *usd > 0.0) {
            let model = client.entry().advice.cheaper_model;
            draft.text += &format!(
                "\n# A cheaper model for all work: at best, this would have saved {} in this project.\n\
                 [setups.model]\nmodel = \"{model}\"\n",
                money(usd)
            );
            draft.count += 1;
        }
        let untested = untested.into_iter().join("; ");
        draft.to_review.extend(
            (!untested.is_empty())
                .then(|| format!("Findings that no set-up can test: {untested}.")),
        );
        draft.to_review.push(match draft.count {
            1 => "There is only the baseline. Add a set-up of your own.".into(),
            _ => "Delete the set-ups that you would not adopt: each adds trials of every task. A change for long sessions has no effect on a short task.".into(),
        });
        draft
    }

    fn add(&mut self, finding: &Finding, name: &str, lines: &str) {
        self.text += &format!("\n{}[setups.{name}]\n{lines}\n", comment(finding));
        self.count += 1;
    }

    /// The baseline has the project's servers, and none of the user's own. So one set-up takes the
    /// first kind out, and another puts the second in.
    fn add_servers(
        &mut self,
        finding: &Finding,
        names: &[String],
        client: ClientKind,
        project: &Path,
    ) {
        let paths = [client.project_settings_in(project), client.settings().ok()];
        let [of_project, of_user] =
            paths.map(|path| SettingsFile::open(client, path.filter(|it| it.exists())?).ok());
        let is_unused = |server: &UsersServer| {
            server.is_for(project)
                && names.iter().any(|name| Change::is_same_server(server.name, name))
        };
        let [of_project, of_user] = [&of_project, &of_user].map(|file| {
            Vec::from_iter(
                file.iter()
                    .flat_map(SettingsFile::servers)
                    .filter(is_unused)
                    .unique_by(|it| it.name),
            )
        });
        if !of_project.is_empty() {
            let mut names = of_project.iter().map(|server| quoted(server.name));
            let lines = match client {
                ClientKind::Claude => {
                    format!("settings.disabledMcpjsonServers = [{}]", names.join(", "))
                }
                ClientKind::Codex => {
                    names.map(|it| format!("settings.mcp_servers.{it}.enabled = false")).join("\n")
                }
            };
            self.add(finding, "without-unused-servers", &lines);
        }
        if !of_user.is_empty() {
            self.add(
                finding,
                "with-unused-servers",
                &of_user.iter().flat_map(server_lines).join("\n"),
            );
            self.to_review.push(
                "with-unused-servers adds your own servers, so what it costs more is what removing \
                 them saves. Their keys were not copied: export each ${NAME} that it has, and put back any login in a URL."
                    .into(),
            );
        }
    }
}

fn comment(finding: &Finding) -> String {
    let (Finding { cost_usd, action, .. }, title) = (finding, inert(&squeeze(&finding.title)));
    format!(
        "# {title}: at best, this would have saved {} in this project.\n# {}\n",
        money(*cost_usd),
        inert(&squeeze(action))
    )
}

fn server_lines(server: &UsersServer) -> Vec<String> {
    let name = regex::regex!("[^A-Za-z0-9_-]").replace_all(server.name, "_");
    let mut count = 0;
    let mut keyless = |word: String| {
        let variable = |_: &regex::Captures| {
            count += 1;
            format!("${{{}_KEY_{count}}}", name.to_uppercase().replace('-', "_"))
        };
        quoted(&regex::Regex::new(REDACTED).expect("it is a word").replace_all(&word, variable))
    };
    let command = Vec::from_iter(server.command().iter().map(|word| word.to_string()));
    let target = match server.entry["url"].as_str() {
        Some(url) => format!("url = {}", keyless(redact(url))),
        None => {
            format!("command = [{}]", redact_command(&command).into_iter().map(keyless).join(", "))
        }
    };
    let keys =
        |table: &str| server.entry[table].as_object().into_iter().flat_map(|it| it.keys().cloned());
    let variables = keys("env").map(|key| format!("env.{} = \"${{{key}}}\"", quoted(&key)));
    let headers = keys("headers").chain(keys("http_headers")).map(|key| {
        let variable = format!("{name}_{key}").to_uppercase().replace('-', "_");
        format!("headers.{} = \"${{{variable}}}\"", quoted(&key))
    });
    let bearer = server.entry.get("bearer_token_env_var").and_then(Value::as_str);
    let bearer = bearer.map(|variable| {
        format!("headers.Authorization = {}", quoted(&format!("Bearer ${{{variable}}}")))
    });
    [target]
        .into_iter()
        .chain(variables)
        .chain(headers)
        .chain(bearer)
        .map(|it| format!("mcp.{name}.{it}"))
        .collect()
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
