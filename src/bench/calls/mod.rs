//! `calls`: what a list of tool calls returns from any MCP server, with no model.

pub(crate) mod task;
mod tested_server;

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;
use tokio::sync::Mutex;

use super::{Benchmark, Runner};
use base::config;
use base::expect::Haystack;
use base::files::{Appender, Version};
use base::ledger::{LedgerLine, Outcome, millis};
use base::text::{Secrets, shortened};
use results::calls::{CallsSettings, MeasuredCall};
use results::{Slot, file_name};
use server::meter::Verdict;
use server::methods::Spec;
use task::CallTask;

pub(crate) use tested_server::WrappedServer;

pub(crate) struct Calls<'a> {
    settings: &'a CallsSettings,
    /// By id, each with its place in the list.
    tasks: HashMap<&'a str, (usize, &'a CallTask)>,
    server: Mutex<WrappedServer>,
}

impl<'a> Calls<'a> {
    pub(crate) fn new(
        settings: &'a CallsSettings,
        tasks: &'a [CallTask],
        server: WrappedServer,
    ) -> Self {
        let placed = tasks.iter().zip(1..).map(|(task, place)| (task.id.as_str(), (place, task)));
        Self { settings, tasks: placed.collect(), server: Mutex::new(server) }
    }

    /// The meter's verdict, unless the reply is not the one that the task expects.
    fn judge(&self, task: &CallTask, line: &LedgerLine, text: &str, secrets: &Secrets) -> Verdict {
        let Some(call) = line.call() else { return Verdict::OK };
        let tools = &self.settings.definitions;
        let is_error = call.outcome == Outcome::Error;
        if is_error && !tools.contains_key(&task.tool) {
            let unknown = config::unknown("tool", &task.tool, tools.keys().map(String::as_str));
            Verdict::new(Outcome::Error, unknown.to_string())
        } else if is_error && !task.expect_error {
            let said = shortened(&secrets.hide(text), 200);
            Verdict::new(Outcome::Error, format!("the server said: {said}"))
        } else if call.outcome == Outcome::Blocked && !task.expect_error {
            Verdict { outcome: call.outcome, reason: call.reason.clone() }
        } else if task.expect_error && matches!(call.outcome, Outcome::Ok | Outcome::Empty) {
            Verdict::new(Outcome::Error, "it was meant to fail, and did not")
        } else if !Haystack::new(text).holds_all(&task.expect) {
            Verdict::new(Outcome::Error, "the reply lacks an expected fact")
        } else if task.expect_error {
            Verdict::OK
        } else {
            Verdict { outcome: call.outcome, reason: call.reason.clone() }
        }
    }
}

impl Benchmark for Calls<'_> {
    type Settings = CallsSettings;
    type Row = MeasuredCall;

    /// A call may rest on those before it, so they keep the order of the list.
    fn arrange(&self, slots: &mut [Slot]) {
        slots.sort_by_key(|slot| self.tasks[slot.task].0);
    }

    async fn measure(
        &self,
        slot: Slot<'_>,
        method: &Spec,
        runner: &Runner<'_>,
    ) -> Result<Option<MeasuredCall>> {
        let (place, task) = self.tasks[slot.task];
        let (mut server, started) = (self.server.lock().await, Instant::now());
        let call = runner.stop.run_until_cancelled(server.call(&task.tool, &task.arguments));
        let Some((line, answer)) = call.await.transpose()? else { return Ok(None) };
        let mut row = MeasuredCall {
            v: Version,
            task: task.id.clone(),
            tool: task.tool.clone(),
            outcome: Outcome::Error,
            reason: Some("the reply was not metered".into()),
            tokens: None,
            tokenizer: self.settings.tokenizer,
            bytes: None,
            ms: line.iter().find_map(|it| Some(it.call()?.ms)).unwrap_or(millis(started.elapsed())),
            output: None,
        };
        if let Some(line) = &line {
            Appender::open(&runner.folder.ledger()?)?.append(line)?;
        }
        match (line, answer) {
            (_, Err(why)) => row.reason = Some(method.secrets.hide(&why)),
            (Some(line), Ok(text)) => {
                Verdict { outcome: row.outcome, reason: row.reason } =
                    self.judge(task, &line, &text, &method.secrets);
                let output = format!("outputs/{place}-{}.txt", file_name(&task.id));
                base::files::create_private_dir(&runner.folder.path().join("outputs"))?;
                runner.folder.save(&output, method.secrets.hide(&text))?;
                (row.tokens, row.bytes, row.output) =
                    (Some(line.tokens), Some(line.bytes), Some(output));
            }
            (None, Ok(_)) => {}
        }
        Ok(Some(row))
    }

    async fn finish(&self) {
        self.server.lock().await.shut_down().await;
    }
}
