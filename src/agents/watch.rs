//! Runs an agent's program and watches it: keeps its output, holds it to its limits, and bills it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Split};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::bill::{completed, our_tool};
use super::client_tool::{EndedCall, ToolWatch};
use super::gate::Gate;
use super::workspace::Workspace;
use super::{Attempt, Bill, Ending, Limits, Terms};
use base::tokens::Charge;
use sys::{Child, Command, Output, Signal, stderr_summary};
use usage::accounting::Prices;
use usage::sessions::{PROVIDER_SEARCH, Session};

const POLL: Duration = Duration::from_millis(10);
/// How long a program gets to leave by itself, and its pipes to close.
const GRACE: Duration = Duration::from_secs(3);
const MOST_STDERR: u64 = 1 << 20;

/// Follows one run of one program, in that program's own terms.
pub(super) trait Monitor: Send {
    /// The file in the evidence folder that keeps the program's standard output.
    const OUTPUT: &'static str;
    /// The signal on which the program stops at once and prints its totals. Without one, it is
    /// killed as soon as we know the ending.
    const INTERRUPT: Option<Signal>;

    /// Takes a line of standard output.
    fn read_line(&mut self, line: &str);

    /// Catches up on whatever does not come by standard output.
    fn poll(&mut self) -> io::Result<()>;

    /// The calls of the client's own tool that have ended since the last look.
    fn take_calls(&mut self) -> Vec<EndedCall> {
        Vec::new()
    }

    /// The main one, and then any that subagents have to themselves.
    fn sessions(&self) -> Vec<&Session>;

    fn status(&self) -> Status;
}

#[derive(Debug, Clone, Default)]
pub(super) struct Status {
    /// Set once the program has ended its work, or should be stopped.
    pub ending: Option<Ending>,
    /// That ending holds only once the program has left: work in the background may wake it again.
    pub may_go_on: bool,
    pub answer: Option<String>,
    /// The model that the program means to use, known before its first response.
    pub model: Option<String>,
    /// A request has left, and its response is not complete.
    pub in_flight: bool,
    /// An earlier response broke off.
    pub broke_off: bool,
    /// What the program is waiting out: a server that does not start, or a failing API.
    pub waiting_on: Option<String>,
}

impl Status {
    pub(super) fn starting() -> Self {
        Self { waiting_on: Some("the tools did not attach in time".into()), ..Self::default() }
    }
}

/// What to write to the program. Its standard input closes when the sender is dropped.
pub(super) type Input = mpsc::UnboundedSender<String>;

pub(super) async fn watch<M: Monitor>(
    command: Command,
    monitor: impl FnOnce(Input) -> M,
    terms: &Terms,
    workspace: &Workspace,
    tool: Option<ToolWatch>,
) -> Result<Attempt> {
    let evidence = &terms.evidence;
    let mut gate = Gate::open(&workspace.gate()).context("cannot open the gate's socket")?;
    let copy = create(&evidence.join(M::OUTPUT))?;
    // Only the proxy is told the logins.
    let command = terms.gateway.login_variables.iter().fold(command, Command::env_remove);
    let (mut child, pipes) = command.spawn().await?;
    let (input, messages) = mpsc::unbounded_channel();
    tokio::spawn(feed(pipes.stdin, messages));
    let stderr = tokio::spawn(collect(pipes.stderr));
    let lines = BufReader::new(pipes.stdout).split(b'\n');
    let mut run = AgentProcess { monitor: monitor(input), tool, lines, copy, open: true };

    let end = run.follow(&mut child, &mut gate, terms).await?;
    run.wind_down(child).await?;
    let late = run.record_calls()?.filter(|_| matches!(end, End::Decided(Ending::Finished)));
    let end = late.map_or(end, End::Decided);
    // Only now, or the program would get the replies that we held back.
    drop(gate);

    let stderr = timeout(GRACE, stderr).await.ok().and_then(Result::ok).unwrap_or_default();
    create(&evidence.join("stderr.txt"))?.write_all(&stderr)?;
    let (sessions, status) = (run.monitor.sessions(), run.monitor.status());
    super::requests_file::save(&sessions, evidence)?;

    let ending = match (end, status.ending) {
        (End::Decided(ending), _) | (_, Some(ending)) => ending,
        (End::Exited(exit), None) => crash(exit, &stderr).await,
    };
    // A tool of the client cannot be held back, so one more request may have left, and answered.
    let is_late = completed(&sessions) > terms.limits.turns as usize;
    let ending = if ending == Ending::Finished && is_late { Ending::TurnLimit } else { ending };
    let mut bill = Bill::of(&sessions, &terms.prices);
    run.tool.into_iter().for_each(|tool| tool.finish(&mut bill));
    bill.model = bill.model.or(status.model);
    bill.incomplete |= status.in_flight || status.broke_off;
    let answer = if ending == Ending::Finished { status.answer } else { None };
    Ok(Attempt { ending, answer, bill: Some(bill) })
}

enum End {
    Decided(Ending),
    Exited(ExitStatus),
}

struct AgentProcess<M> {
    monitor: M,
    /// For a method that uses a tool of the client.
    tool: Option<ToolWatch>,
    lines: Split<BufReader<ChildStdout>>,
    copy: File,
    /// Standard output has not reached its end.
    open: bool,
}

impl<M: Monitor> AgentProcess<M> {
    async fn follow(&mut self, child: &mut Child, gate: &mut Gate, terms: &Terms) -> Result<End> {
        let started = Instant::now();
        loop {
            tokio::select! {
                biased;
                () = terms.stop.cancelled() => return Ok(End::Decided(Ending::Stopped)),
                read = self.next_line(), if self.open => read?,
                arrived = gate.arrival() => arrived?,
                exit = child.wait() => return Ok(End::Exited(exit?)),
                () = sleep(POLL) => {}
            }
            self.monitor.poll()?;
            if let Some(ending) = self.record_calls()? {
                return Ok(End::Decided(ending));
            }
            let (sessions, status) = (self.monitor.sessions(), self.monitor.status());
            if let Some(ending) = status.ending.clone().filter(|_| !status.may_go_on) {
                return Ok(End::Decided(ending));
            }
            match exhausted(&terms.limits, &sessions, status.model.as_deref(), &terms.prices) {
                // While the agent waits for our tools it cannot go on, and their calls get into
                // the ledger. Its last response may also be the answer.
                Some(limit) if gate.is_holding() || is_going_on(sessions[0], &status) => {
                    return Ok(End::Decided(limit));
                }
                Some(_) => {}
                None => gate.release_billed(sessions[0]),
            }
            if started.elapsed() >= terms.limits.time {
                // Time spent waiting on a start or a failing API says nothing about the method.
                let late = status.waiting_on.map_or(Ending::TimeLimit, Ending::Invalid);
                return Ok(End::Decided(status.ending.unwrap_or(late)));
            }
        }
    }

    /// Gives the first ending that a call of the client's own tool brings about.
    fn record_calls(&mut self) -> Result<Option<Ending>> {
        let Some(tool) = &mut self.tool else { return Ok(None) };
        let mut calls = self.monitor.take_calls().into_iter();
        calls.try_fold(None, |ending: Option<Ending>, call| Ok(ending.or(tool.record(call)?)))
    }

    /// Ends the program and all that it started, and reads what it had still written.
    async fn wind_down(&mut self, mut child: Child) -> Result<()> {
        if let Some(signal) = M::INTERRUPT {
            child.signal(signal).await;
            self.drain().await?;
        }
        child.kill().await;
        self.drain().await?;
        Ok(self.monitor.poll()?)
    }

    async fn drain(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + GRACE;
        while self.open {
            tokio::select! {
                read = self.next_line() => read?,
                () = sleep_until(deadline) => break,
            }
        }
        Ok(())
    }

    /// Takes one line of output. Cancel-safe.
    async fn next_line(&mut self) -> io::Result<()> {
        let Some(mut line) = self.lines.next_segment().await? else {
            self.open = false;
            return Ok(());
        };
        // A launcher script may print a banner.
        if line.starts_with(b"{") {
            self.monitor.read_line(&String::from_utf8_lossy(&line));
        }
        line.push(b'\n');
        self.copy.write_all(&line)
    }
}

/// The limit that forbids another request, if one does.
pub(super) fn exhausted(
    limits: &Limits,
    sessions: &[&Session],
    model: Option<&str>,
    prices: &Prices,
) -> Option<Ending> {
    if let Some(budget) = &limits.budget {
        let mut spent = 0.0;
        let intended = if sessions[0].requests.is_empty() { model } else { None };
        let intended = intended.map(|model| (model, Charge::default()));
        for (model, charge) in sessions.iter().flat_map(|it| it.charges()).chain(intended) {
            let Some(cost) = prices.cost(model, &charge) else {
                return Some(Ending::Fatal(format!(
                    "the spending cap cannot be kept, since {model} has no known price, or none for \
                     its cache: add it to prices.toml (see docs/prices.md), or run without a cap"
                )));
            };
            spent += cost;
        }
        if !budget.lasts_after(spent) {
            return Some(Ending::SpendingLimit);
        }
    }
    // A response that broke off is the API's fault, and is a turn only if the agent acted on it.
    let earlier = sessions[0].requests.iter().rev().skip(1);
    let acted_on = earlier.filter(|request| !request.complete && !request.calls.is_empty());
    let turns = completed(sessions) + acted_on.count();
    (turns >= limits.turns as usize).then_some(Ending::TurnLimit)
}

/// Whether the agent has begun another request, or will without passing the gate.
fn is_going_on(session: &Session, status: &Status) -> bool {
    let Some(last) = session.requests.last() else { return true };
    // The provider runs its own search within the response, which may end with the answer.
    let calls = || last.calls.iter().filter(|call| call.name != PROVIDER_SEARCH);
    let ungated = calls().any(|call| our_tool(&call.name).is_none());
    !last.complete || ungated || (status.in_flight && calls().next().is_some())
}

/// The ending of a program that left without a result.
async fn crash(exit: ExitStatus, stderr: &[u8]) -> Ending {
    let cause = stderr_summary(stderr).await.unwrap_or_else(|| "it gave no reason".into());
    Ending::Invalid(format!("the agent ended without a result ({exit}): {cause}"))
}

async fn feed(mut stdin: ChildStdin, mut messages: mpsc::UnboundedReceiver<String>) {
    while let Some(message) = messages.recv().await {
        // A program that no longer reads has ended, which the watcher sees for itself.
        let _ = stdin.write_all(message.as_bytes()).await;
    }
}

async fn collect(mut stderr: ChildStderr) -> Vec<u8> {
    let mut kept = Vec::new();
    let _ = (&mut stderr).take(MOST_STDERR).read_to_end(&mut kept).await;
    let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    kept
}

pub(super) fn create(path: &Path) -> Result<File> {
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}

/// Runs a short command of an agent's program, such as a login check.
pub(super) async fn ask(command: &Command) -> Result<Output> {
    let output = timeout(Duration::from_secs(20), command.output(&[], 1 << 20)).await;
    Ok(output.with_context(|| format!("{} did not answer", command.argv()[0].display()))??)
}

#[cfg(test)]
mod tests {
    use super::*;
    use usage::sessions::Request;

    #[test]
    fn a_response_that_broke_off_is_no_turn() {
        let request = |complete| Request { complete, ..Request::default() };
        let session =
            Session { requests: [true, false, true].map(request).into(), ..Session::default() };
        let limit = |turns| {
            let limits = Limits { turns, time: Duration::MAX, budget: None };
            exhausted(&limits, &[&session], None, &Prices::built_in())
        };
        assert_eq!([limit(2), limit(3)], [Some(Ending::TurnLimit), None]);
    }
}
