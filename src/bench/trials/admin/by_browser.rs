//! The scripted agent's way through each admin task in a browser. It opens one address, and from
//! there acts only on elements that a snapshot showed it.

use anyhow::Result;
use url::Url;

use super::screen::Screen;
use crate::bench::client::{MeteredClient, MeteredReply};
use crate::bench::trials::scripted::{DeadEnd, ensure_content};
use reader::notation::{SnapshotNode, snapshot_nodes};
use server::methods::CallsFor;
use server::methods::browser::Action;
use site::admin::cases::{CaseKind, Given, SMITH};

struct FormScript<'a> {
    client: &'a MeteredClient,
    calls_for: CallsFor,
    /// The latest snapshot.
    elements: Vec<SnapshotNode>,
}

pub(super) async fn walk(
    client: &MeteredClient,
    kind: CaseKind,
    given: &Given,
    calls_for: CallsFor,
    url: &Url,
) -> Result<()> {
    let mut script = FormScript { client, calls_for, elements: Vec::new() };
    script.see(&client.open(url).await?)?;
    match kind {
        CaseKind::Smith => script.smith().await,
        CaseKind::CancelOrder => script.cancel(&given["reference"]).await,
        CaseKind::OldestOrder => script.oldest_order().await,
        CaseKind::OneStar => script.one_star().await,
    }
}

impl FormScript<'_> {
    async fn smith(&mut self) -> Result<()> {
        self.follow("Customers").await?;
        self.search(SMITH).await?;
        if self.screen().find("link", |name| name == "Next").is_some() {
            // With the most orders first, the first page that has a Smith has the right one.
            for _ in 0..2 {
                let heading = self.elements.iter().rfind(|element| element.name == "Orders");
                self.click(target(heading, "Orders")?).await?;
            }
        }
        let smith = loop {
            match self.best_smith() {
                Some(link) => break link.clone(),
                None => self.follow("Next").await?,
            }
        };
        self.click(target(Some(&smith), SMITH)?).await?;

        self.follow("All reviews").await?;
        self.follow("Pending").await?;
        while let Some(accept) = self.screen().find("button", |name| name == "Accept") {
            self.click(target(Some(accept), "Accept")?).await?;
        }
        self.follow(&smith.name).await?;
        self.follow("All orders").await?;
        self.follow("Ordered").await?;
        self.set_first_order("Delivered").await
    }

    /// The link to the Smith on this page who has the most orders.
    fn best_smith(&self) -> Option<&SnapshotNode> {
        let screen = self.screen();
        let is_smith = |name: &str| {
            name.rsplit(' ').next().is_some_and(|last| last.eq_ignore_ascii_case(SMITH))
        };
        let smiths = screen.rows().filter_map(|row| {
            Some((screen.cell(row, "Orders")?.parse::<u32>().ok()?, row.find("link", is_smith)?))
        });
        smiths.max_by_key(|(orders, _)| *orders).map(|(_, link)| link)
    }

    async fn cancel(&mut self, reference: &str) -> Result<()> {
        self.follow("Orders").await?;
        self.search(reference).await?;
        let link = self.screen().find("link", |name| name == reference);
        self.set_order(target(link, reference)?, "Cancelled").await
    }

    async fn oldest_order(&mut self) -> Result<()> {
        self.follow("orders to deliver").await?;
        self.follow("Date").await?;
        self.set_first_order("Cancelled").await
    }

    async fn one_star(&mut self) -> Result<()> {
        self.follow("reviews to moderate").await?;
        self.follow("Rating").await?;
        loop {
            let screen = self.screen();
            let harsh = screen.rows().find(|row| screen.cell(*row, "Rating") == Some("1 star"));
            let Some(row) = harsh else { return Ok(()) };
            self.click(target(row.find("button", |name| name == "Reject"), "Reject")?).await?;
        }
    }

    async fn set_first_order(&mut self, status: &str) -> Result<()> {
        let link = self.screen().rows().next().and_then(|row| row.find("link", |_| true));
        self.set_order(target(link, "open order")?, status).await
    }

    async fn set_order(&mut self, link: String, status: &str) -> Result<()> {
        self.click(link).await?;
        self.act(&[Action::Check { target: self.element("radio", status)?, checked: true }])
            .await?;
        self.click(self.element("button", "Save")?).await
    }

    async fn search(&mut self, text: &str) -> Result<()> {
        let target = self.element("searchbox", "Search")?;
        let fill = Action::Fill { target, text: text.to_owned(), secret: false };
        self.act(&[fill, Action::Press { key: "Enter".to_owned() }]).await
    }

    async fn follow(&mut self, words: &str) -> Result<()> {
        self.click(self.element("link", words)?).await
    }

    async fn click(&mut self, target: String) -> Result<()> {
        self.act(&[Action::Click { target }]).await
    }

    async fn act(&mut self, actions: &[Action]) -> Result<()> {
        for (tool, arguments) in (self.calls_for)(actions) {
            self.see(&self.client.whole(tool, arguments).await?)?;
        }
        Ok(())
    }

    /// A reply that only confirms leaves the last snapshot in force.
    fn see(&mut self, reply: &MeteredReply) -> Result<()> {
        ensure_content(reply)?;
        let elements = Vec::from_iter(snapshot_nodes(&reply.text));
        if !elements.is_empty() {
            self.elements = elements;
        }
        Ok(())
    }

    fn screen(&self) -> Screen<'_> {
        Screen(&self.elements)
    }

    fn element(&self, role: &str, words: &str) -> Result<String, DeadEnd> {
        target(self.screen().find(role, |name| name.contains(words)), words)
    }
}

fn target(element: Option<&SnapshotNode>, sought: &str) -> Result<String, DeadEnd> {
    element.and_then(|element| element.reference.clone()).ok_or_else(|| DeadEnd::lacking(sought))
}
