//! What the views of a page are measured against, from one plain fetch of it.

use url::Url;

use reader::coverage;
use results::pages::CoverageBasis;

use super::task::PageTask;
use base::expect::{Fact, Haystack};
use base::ledger::Outcome;
use base::tokens::Tokenizer;
use reader::html;
use reader::notation::Format;
use server::meter::{Verdict, judge};
use server::methods::{self, Reply, Setup};

#[derive(Default)]
pub(super) struct Reference {
    pub raw_tokens: Option<u64>,
    gold: Option<Gold>,
    /// The verdict on the plain fetch and its text, if it failed with a page of its own.
    failure: Option<(Verdict, String)>,
}

enum Gold {
    Text(CoverageBasis, String),
    Facts(Vec<Fact>),
}

impl Reference {
    pub(super) async fn fetch(
        task: &PageTask,
        url: &Url,
        setup: &Setup,
        tokenizer: Tokenizer,
    ) -> Self {
        let mut reference = Self::default();
        let reply = tokio::time::timeout(setup.deadline, methods::get(setup, url.clone())).await;
        let mut source = None;
        if let Ok(Ok(reply @ Reply { verdict: None, .. })) = reply {
            let (arrival, text) = (reply.arrival(), reply.text);
            let verdict = judge(&text, Format::Source, arrival);
            match verdict.outcome {
                Outcome::Ok | Outcome::Empty => reference.raw_tokens = Some(tokenizer.count(&text)),
                _ => reference.failure = Some((verdict.clone(), Format::Source.read(&text).text)),
            }
            source = (verdict == Verdict::OK).then_some(text);
        }
        let selected = || {
            let text = html::selected_text(source.as_ref()?, task.content_selector.as_ref()?)?;
            Some(Gold::Text(CoverageBasis::Content, text))
        };
        let given = task.content.clone().map(|content| Gold::Text(CoverageBasis::Content, content));
        let facts = || (!task.expect.is_empty()).then(|| Gold::Facts(task.expect.clone()));
        let visible =
            || Some(Gold::Text(CoverageBasis::VisibleText, html::visible_text(source.as_ref()?)));
        reference.gold = given.or_else(selected).or_else(facts).or_else(visible);
        if task.content_selector.is_some()
            && source.is_some()
            && reference.basis() != Some(CoverageBasis::Content)
        {
            tracing::warn!("{:?}: content_selector matches nothing", task.id);
        }
        reference
    }

    pub(super) fn basis(&self) -> Option<CoverageBasis> {
        self.gold.as_ref().map(|gold| match gold {
            Gold::Text(basis, _) => *basis,
            Gold::Facts(_) => CoverageBasis::Expect,
        })
    }

    /// The share of the gold that is in these words, to four places.
    pub(super) fn coverage(&self, words: &str) -> Option<f64> {
        let share = match self.gold.as_ref()? {
            Gold::Text(_, gold) => coverage::share(gold, words)?,
            Gold::Facts(facts) => {
                let words = Haystack::new(words);
                facts.iter().filter(|fact| words.find(fact).is_some()).count() as f64
                    / facts.len() as f64
            }
        };
        Some((share * 10_000.0).round() / 10_000.0)
    }

    /// The plain fetch's verdict, if a view that ended so and has these words met the same failure.
    /// A tool that cannot learn the status would otherwise pass a 403 off as content, or as a fault.
    pub(super) fn same_failure(&self, outcome: Outcome, words: &str) -> Option<&Verdict> {
        let (verdict, text) = self.failure.as_ref()?;
        let same = match outcome {
            Outcome::Ok => {
                coverage::share(text, words)? > 0.8
                    && words.split_whitespace().count() < 2 * text.split_whitespace().count() + 30
            }
            Outcome::Empty | Outcome::Error => verdict.outcome == Outcome::Blocked,
            Outcome::Blocked | Outcome::Refused => false,
        };
        same.then_some(verdict)
    }
}
