//! Turns the sizes that a file shows into the provider's tokens, for each model of a session.
//!
//! Wherever a prompt grew by tool results alone, the provider has told their true size. Those
//! requests show which tokenizer it uses, how far off our sizes are for this session's kind of text,
//! and how many tokens it puts around a result. Medians are taken, since some of those requests also
//! carried text that is in no row.

use foldhash::HashMap;

use super::growth::{Margin, sent_back};
use super::losses::CACHE_BLOCK;
use super::prompt::total;
use super::timeline::{Segment, SegmentKind};
use crate::sessions::clients::HidesText;
use crate::sessions::{Basis, Request, Session, Size, TOKENIZERS};
use base::tokens::{Provider, Tokenizer};

/// The tokens around a result where the session does not show them, and the most that is believed.
const USUAL_FRAMING: u64 = 12;
const MOST_FRAMING: u64 = 16;
/// Results up to the first size show the framing, and those from the second on show the scale.
const SMALL: u64 = 50;
const LARGE: u64 = 200;
/// So many results are taken to have had the usual framing, and so many tokens our own scale, so
/// that one odd request decides little.
const PRIOR_RESULTS: u64 = 2;
const PRIOR_TOKENS: u64 = 2000;
/// Sizes that are within this factor of the provider's counts are in its tokenizer.
const SAME_TOKENIZER: f64 = 1.12;
/// Growth above this factor of a size may hold hidden text, so one case does not outweigh the prior.
const SUSPECT: f64 = 1.2;
/// Growth beyond this factor of a size, either way, is not that text's.
const UNRELATED: f64 = 2.5;

/// How far a result may exceed its expected size: with a client that writes down all that it sends,
/// most of it or less, and where text has been seen to be hidden in this session. Some text, such as
/// a progress bar's, is twice the tokens that we expect.
const IF_ALL_IS_WRITTEN: Margin = Margin { share: 4.0, tokens: 200 };
const IF_MOST_IS_WRITTEN: Margin = Margin { share: 1.5, tokens: 20 };
const USUALLY: Margin = Margin { share: 0.4, tokens: 50 };
const IF_TEXT_IS_HIDDEN: Margin = Margin { share: 0.08, tokens: 20 };
/// Two accounts of a prompt's growth must differ by this much for the nearer one to be believed.
const TELLING: Margin = Margin { share: 0.15, tokens: 20 };

#[derive(Clone, Copy)]
pub(super) struct Calibration {
    /// By the model's name.
    pub provider: &'static Provider,
    tokenizer: Tokenizer,
    /// The provider's tokens for each of ours.
    scale: f64,
    /// The tokens around each result.
    pub framing: u64,
    /// Growth beyond this is not that of the text, but of something that is in no row.
    pub most_above: Margin,
    /// We lack the model's tokenizer, or the counts are clearly larger than that would make them.
    /// So nothing can confirm that a result was all that joined a prompt.
    pub is_unchecked: bool,
    /// Whether reasoning is sent back, as most requests show. `None` where the file tells.
    pub resends_reasoning: Option<bool>,
}

/// Results that were all that joined a prompt.
struct Sample {
    size: Size,
    results: u64,
    growth: u64,
    /// That of the last response. It is a part of `growth` if it may not have been sent back.
    reasoning: u64,
    /// Where in the prompt they lie.
    joined: std::ops::Range<u64>,
    /// A later request's cache ended amid them, so a part of the growth did not stay. Some gateways
    /// send the latest results twice.
    left_again: bool,
}

impl Calibration {
    /// For each model.
    pub(super) fn of(session: &Session) -> HashMap<&str, Self> {
        let mut samples: HashMap<&str, (Self, Vec<Sample>)> = HashMap::default();
        let mut latest = HashMap::default();
        for request in &session.requests {
            let resends_reasoning = (!session.client.stores_sent_reasoning).then_some(true);
            let unfitted =
                || (Self { resends_reasoning, ..Self::usual(&request.model) }, Vec::new());
            let (usual, samples) = samples.entry(&request.model).or_insert_with(unfitted);
            let last = latest.insert(&request.thread, request);
            if let Some(sample) = samples.last_mut().filter(|_| usual.provider.cache.is_explicit) {
                let (read, joined) = (request.charge.usage.cache_read, &sample.joined);
                sample.left_again |=
                    joined.start + CACHE_BLOCK < read && read + CACHE_BLOCK < joined.end;
            }
            samples.extend(last.and_then(|last| Sample::between(last, request, *usual)));
        }
        samples.values_mut().for_each(|(usual, samples)| usual.settle_reasoning(samples));
        let mut fitted: HashMap<_, _> =
            samples.iter().map(|(model, (usual, samples))| (*model, usual.fit(samples))).collect();
        let hides = session.client.hides_text;
        let hides_text = |(model, (_, samples)): (&&str, &(_, Vec<Sample>))| {
            // Only in a small result can no error of its size come to much.
            let is_telling = |it: &&Sample| {
                it.left_again || (hides == HidesText::Often && it.size.weight() < LARGE)
            };
            samples.iter().filter(is_telling).any(|sample| fitted[model].shows_hidden_text(sample))
        };
        let most_above = match hides {
            _ if samples.iter().any(hides_text) => IF_TEXT_IS_HIDDEN,
            HidesText::Never => IF_ALL_IS_WRITTEN,
            HidesText::Seldom => IF_MOST_IS_WRITTEN,
            HidesText::Often => USUALLY,
        };
        fitted.values_mut().for_each(|calibration| calibration.most_above = most_above);
        fitted
    }

    pub(super) fn usual(model: &str) -> Self {
        let provider = Provider::of_model(model);
        Self {
            provider,
            tokenizer: provider.tokenizer,
            scale: 1.0,
            framing: USUAL_FRAMING,
            most_above: USUALLY,
            is_unchecked: !provider.has_tokenizer,
            resends_reasoning: None,
        }
    }

    /// The tokenizer that a model's name tells, unless the counts speak against it.
    /// For a model whose own we lack, the one that its counts are nearest to.
    pub(super) fn confirmed_tokenizer(self, provider: &Provider) -> Option<Tokenizer> {
        (self.tokenizer == provider.tokenizer || !provider.has_tokenizer).then_some(self.tokenizer)
    }

    pub(super) fn tokens(self, size: Size) -> u64 {
        (size.text.tokens(self.tokenizer) as f64 * self.scale).round() as u64 + size.images
    }

    /// Whether so much `reasoning` is a part of `growth`, if the rest was `expected` to be so much.
    /// `None` if the error of that may be as large as the difference.
    pub(super) fn shows_reasoning(growth: u64, expected: u64, reasoning: u64) -> Option<bool> {
        let (with, without) = (growth.abs_diff(expected + reasoning), growth.abs_diff(expected));
        (with.abs_diff(without) > TELLING.of(expected)).then_some(with < without)
    }

    /// Finds whether reasoning is usually sent back, and takes it out of the samples where it was.
    fn settle_reasoning(&mut self, samples: &mut [Sample]) {
        let Some(resends) = self.resends_reasoning else { return };
        let vote = |it: &Sample| {
            Self::shows_reasoning(
                it.growth,
                self.tokens(it.size) + self.framing * it.results,
                it.reasoning,
            )
        };
        let votes = Vec::from_iter(samples.iter().map(vote));
        let count = |wanted| votes.iter().filter(|vote| **vote == Some(wanted)).count();
        let resends =
            if count(true) == count(false) { resends } else { count(true) > count(false) };
        for (sample, _) in samples.iter_mut().zip(&votes).filter(|(_, it)| it.unwrap_or(resends)) {
            sample.growth = sample.growth.saturating_sub(sample.reasoning);
        }
        self.resends_reasoning = Some(resends);
    }

    fn fit(self, samples: &[Sample]) -> Self {
        let mut fitted = self;
        let rank = |tokenizer| TOKENIZERS.iter().position(|known| *known == tokenizer);
        let best = fitted.best_tokenizer(samples);
        fitted.is_unchecked |= rank(best) < rank(fitted.tokenizer);
        fitted.tokenizer = best;

        let small = samples.iter().filter(|it| it.results == 1 && it.size.weight() <= SMALL);
        let framings = small.map(|it| (it.growth as f64 - fitted.tokens(it.size) as f64, 1));
        let framing = median(framings.chain([(USUAL_FRAMING as f64, PRIOR_RESULTS)]).collect());
        fitted.framing = (framing as u64).min(MOST_FRAMING);

        let prior = self.provider.has_tokenizer.then_some((1.0, PRIOR_TOKENS));
        fitted.scale = median(fitted.ratios(samples).into_iter().chain(prior).collect());
        fitted
    }

    fn shows_hidden_text(self, sample: &Sample) -> bool {
        let expected = self.tokens(sample.size) + self.framing * sample.results;
        sample.growth > expected + USUALLY.of(expected)
    }

    /// The one that the model's name tells, unless another is clearly nearer: a gateway may serve
    /// any model under any name.
    fn best_tokenizer(self, samples: &[Sample]) -> Tokenizer {
        let ratios = self.ratios(samples);
        let (cases, ratio) = (ratios.len(), median(ratios));
        // Text that is in no row also makes counts larger, so that takes more than a case or two.
        if ratio.ln().abs() < SAME_TOKENIZER.ln() || (ratio > 1.0 && cases <= 2) {
            return self.tokenizer;
        }
        let error = |tokenizer| median(Self { tokenizer, ..self }.ratios(samples)).ln().abs();
        let nearest = TOKENIZERS.into_iter().min_by(|a, b| error(*a).total_cmp(&error(*b)));
        nearest.unwrap_or(self.tokenizer)
    }

    /// The provider's count over our size, for each large sample, with that size as its weight.
    fn ratios(self, samples: &[Sample]) -> Vec<(f64, u64)> {
        let ratio = |sample: &Sample| {
            let text = sample.growth.saturating_sub(self.framing * sample.results) as f64;
            let ratio = text / self.tokens(sample.size) as f64;
            // A lone suspect sample must not set the scale that then confirms it.
            let most = if ratio > SUSPECT { PRIOR_TOKENS - 1 } else { u64::MAX };
            (ratio, sample.size.weight().min(most))
        };
        let large =
            samples.iter().filter(|sample| sample.size.weight() >= LARGE && !sample.left_again);
        large.map(ratio).filter(|(ratio, _)| (1.0 / UNRELATED..UNRELATED).contains(ratio)).collect()
    }
}

impl Sample {
    fn between(last: &Request, next: &Request, usual: Calibration) -> Option<Self> {
        let (model, charge, _) = next.runs().next()?;
        let is_comparable = last.complete && next.complete && last.model == model;
        let knows_response = last.iterations.is_empty() && !last.has_placeholder();
        let size: Size = next.added.iter().map(|added| added.size).sum();
        // With a hook on every call, no result ever comes without its text.
        let only_results = next.added.iter().all(|it| it.call().is_some() || it.origin.is_some());
        let is_text = size.basis == Basis::Text && size.images == 0;
        if !(is_comparable && knows_response && only_results && is_text) {
            return None;
        }
        let response = sent_back(last, last.charge.usage.output, usual);
        let is_in_doubt =
            |it: &&Segment| it.kind == SegmentKind::Reasoning && usual.resends_reasoning.is_some();
        let reasoning = total(response.iter().filter(is_in_doubt));
        let before = last.charge.prompt() + total(&response) - reasoning;
        let growth = charge.prompt().checked_sub(before)?;
        Some(Self {
            size,
            results: next.added.iter().filter(|added| added.call().is_some()).count() as u64,
            growth,
            reasoning,
            joined: before..charge.prompt(),
            left_again: false,
        })
    }
}

/// The median of weighted values, or 1 if there are none, as fits a ratio.
fn median(mut values: Vec<(f64, u64)>) -> f64 {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (whole, mut below) = (values.iter().map(|(_, weight)| weight).sum::<u64>(), 0);
    let passes_half = |(_, weight): &(f64, u64)| {
        below += weight;
        2 * below >= whole
    };
    values.into_iter().find(passes_half).map_or(1.0, |(value, _)| value)
}
