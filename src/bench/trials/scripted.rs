//! The scripted agent: no model, but a client that follows a task's route through the real tools.
//!
//! It reads in order and stops at what it needs, so it shows what a method returns to a reader who
//! makes no mistake and uses no search.

use anyhow::{Result, bail};
use regex::Regex;
use url::Url;

use super::forwarding;
use super::task::Hop;
use crate::agents::{Assignment, Attempt, Ending};
use crate::bench::client::{MeteredClient, MeteredReply};
use base::expect::{Fact, Haystack};
use base::ledger::Outcome;
use base::text::squeeze;
use reader::html::{LinkTarget, PageLink};
use reader::notation::Format;
use server::methods::{Setup, Spec};

const NO_ROUTE: &str = "; if they are on a further page, give the task a `route`";

/// What the scripted agent is told in place of a prompt.
pub(super) struct RouteScript<'a> {
    pub method: &'a Spec,
    pub url: &'a Url,
    pub route: &'a [Hop],
    pub facts: &'a [Fact],
    /// For our own look at a page that may only forward.
    pub setup: Setup,
}

/// The walk ended because the output lacked something.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct DeadEnd(pub String);

impl DeadEnd {
    pub(super) fn lacking(sought: &str) -> Self {
        Self(format!("the output gave no `{sought}`"))
    }
}

/// The attempt, and why it has no answer if it has none. `script` gives the answer, if there is one.
pub(super) async fn attempt(
    assignment: &Assignment,
    script: impl AsyncFnOnce(&MeteredClient) -> Result<Option<String>>,
) -> (Attempt, Option<String>) {
    let ended = |ending| Attempt { ending, answer: None, bill: None };
    let client = match MeteredClient::start(&assignment.method, &assignment.server).await {
        Ok(client) => client.keeping_replies_in(&assignment.evidence),
        Err(error) => return (ended(Ending::Invalid(format!("{error:#}"))), None),
    };
    let walk = tokio::time::timeout(assignment.limits.time, script(&client));
    let walked = assignment.stop.run_until_cancelled(walk).await;
    client.shut_down().await;
    match walked {
        None => (ended(Ending::Stopped), None),
        Some(Err(_)) => (ended(Ending::TimeLimit), None),
        Some(Ok(Ok(answer))) => (Attempt { answer, ..ended(Ending::Finished) }, None),
        Some(Ok(Err(error))) => match error.downcast() {
            Ok(DeadEnd(why)) => (ended(Ending::Finished), Some(why)),
            Err(error) => (ended(Ending::Invalid(format!("{error:#}"))), None),
        },
    }
}

impl RouteScript<'_> {
    pub(super) async fn walk(&self, client: &MeteredClient) -> Result<Option<String>> {
        let mut place = self.url.clone();
        let mut reply = client.open(&place).await?;
        for hop in self.route {
            ensure_content(&reply)?;
            place = reply.call.url.as_deref().and_then(|url| Url::parse(url).ok()).unwrap_or(place);
            reply = match self.find_link(client, &mut reply, hop).await? {
                Some(LinkTarget::Number(number)) => {
                    let reply = client.follow(number).await?;
                    self.follow_signpost(client, reply).await?
                }
                Some(LinkTarget::Url(href)) if let Ok(next) = place.join(&href) => {
                    place = next;
                    self.open_link(client, &mut place).await?
                }
                _ => {
                    let (Hop::Text(text) | Hop::Pattern { pattern: text }) = hop;
                    bail!(DeadEnd(format!("the output gave no link `{text}`")))
                }
            };
        }
        ensure_content(&reply)?;
        if self.facts.is_empty() {
            return Ok(None);
        }
        loop {
            if let Some(answer) = find_facts(self.facts, self.method.format, &reply.text, false) {
                return Ok(Some(answer));
            }
            if !client.read_on(&mut reply).await? {
                let hint = if self.route.is_empty() { NO_ROUTE } else { "" };
                let absent = || DeadEnd(format!("the expected facts were not in the output{hint}"));
                return Ok(Some(
                    find_facts(self.facts, self.method.format, &reply.text, true)
                        .ok_or_else(absent)?,
                ));
            }
        }
    }

    /// Opens a link, or the page that it only forwards to, which `link` then becomes.
    async fn open_link(&self, client: &MeteredClient, link: &mut Url) -> Result<MeteredReply> {
        if forwarding::is_likely(link)
            && let Some(target) = forwarding::target(link, &self.setup).await
        {
            *link = target;
        }
        let reply = client.open(link).await?;
        if !self.says_little(&reply) {
            return Ok(reply);
        }
        let Some(target) = forwarding::target(link, &self.setup).await else { return Ok(reply) };
        *link = target;
        client.open(link).await
    }

    /// Our reader numbers its links, and shows a page that only forwards as one link, "Redirect".
    async fn follow_signpost(
        &self,
        client: &MeteredClient,
        reply: MeteredReply,
    ) -> Result<MeteredReply> {
        let links = self.method.format.read(&reply.text).links;
        match links.iter().find(|link| link.text == "Redirect").map(|link| &link.target) {
            Some(LinkTarget::Number(number)) if self.says_little(&reply) => {
                client.follow(*number).await
            }
            _ => Ok(reply),
        }
    }

    fn says_little(&self, reply: &MeteredReply) -> bool {
        let words = || self.method.format.read(&reply.text).text.split_whitespace().count();
        match reply.call.outcome {
            Outcome::Empty => true,
            Outcome::Ok => words() <= forwarding::MOST_WORDS,
            _ => false,
        }
    }

    /// Reads on until the link has arrived with its address. If no link has just that text, the
    /// first that holds it will do.
    async fn find_link(
        &self,
        client: &MeteredClient,
        reply: &mut MeteredReply,
        hop: &Hop,
    ) -> Result<Option<LinkTarget>> {
        let format = self.method.format;
        let exact = matcher(hop, format)?;
        loop {
            let links = format.read(&reply.text).links;
            let found = links.iter().find(|link| exact.is_match(&link.text));
            let arrived = found.is_some_and(|link| link.target != LinkTarget::Pending);
            if arrived || !client.read_on(reply).await? {
                let holds = |link: &&PageLink| matches!(hop, Hop::Text(text) if Haystack::new(&link.text).holds(text));
                return Ok(found
                    .or_else(|| links.iter().find(holds))
                    .map(|link| link.target.clone()));
            }
        }
    }
}

pub(super) fn find_facts(
    facts: &[Fact],
    format: Format,
    output: &str,
    in_markup_too: bool,
) -> Option<String> {
    let page = format.read(output);
    let views = [Haystack::new(&page.text), Haystack::new(&page.title.unwrap_or_default())];
    // Source also holds data in attributes and scripts, where only a distinctive fact cannot
    // turn up by chance. Other notations add nothing but numbers of their own.
    let markup = (in_markup_too && format == Format::Source).then(|| Haystack::new(output));
    let distinctive = |fact| markup.as_ref()?.find(fact).filter(|words| words.len() >= 6);
    let found = facts
        .iter()
        .map(|fact| views.iter().find_map(|view| view.find(fact)).or_else(|| distinctive(fact)));
    Some(found.collect::<Option<Vec<_>>>()?.join(", "))
}

pub(super) fn ensure_content(reply: &MeteredReply) -> Result<(), DeadEnd> {
    let notice =
        || reply.text.lines().next().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    if reply.call.outcome == Outcome::Ok { Ok(()) } else { Err(DeadEnd(notice())) }
}

fn matcher(hop: &Hop, format: Format) -> Result<Regex> {
    let source = match hop {
        Hop::Text(text) => format!("(?i)^{}$", regex::escape(&squeeze(text))),
        Hop::Pattern { pattern } => pattern.clone(),
    };
    // Footnotes do not show where a link's text ends, so the end of a word has to do.
    let open_ended = source
        .strip_suffix('$')
        .filter(|start| format == Format::Footnotes && !start.ends_with('\\'));
    Ok(Regex::new(&open_ended.map_or(source.clone(), |start| format!(r"{start}(?:\W|$)")))?)
}
