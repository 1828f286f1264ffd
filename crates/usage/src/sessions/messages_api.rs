//! Usage as Anthropic's Messages API reports it for a response.

use serde::Deserialize;

use super::{Iteration, Request, Role};
use base::tokens::model_names::base_name;
use base::tokens::{Charge, Service};

/// The tokens that a call takes beyond its arguments.
pub(super) const AROUND_CALL: u64 = 45;

#[derive(Deserialize)]
pub(super) struct ApiUsage<'a> {
    input_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_creation: Option<CacheCreation>,
    output_tokens_details: Option<OutputDetails>,
    server_tool_use: Option<ServerToolUse>,
    speed: Option<&'a str>,
    service_tier: Option<&'a str>,
    inference_geo: Option<&'a str>,
    /// Each time that a model ran for this response. The counts above sum only the main model's.
    iterations: Option<Vec<ApiUsage<'a>>>,
    /// Of an iteration.
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    model: Option<String>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct ServerToolUse {
    web_search_requests: Option<u32>,
}

impl ApiUsage<'_> {
    /// The counts of the prompt that was sent, unless all are 0.
    pub(super) fn first_prompt(&self) -> Option<[u32; 3]> {
        let first = self.several_iterations().first().unwrap_or(self);
        let counts =
            [first.input_tokens, first.cache_read_input_tokens, first.cache_creation_input_tokens];
        let counts = counts.map(Option::unwrap_or_default);
        (counts != [0; 3]).then_some(counts)
    }

    pub(super) fn update(&self, request: &mut Request) {
        self.update_charge(&mut request.charge);
        let thinking = self.output_tokens_details.as_ref().and_then(|d| d.thinking_tokens);
        update(&mut request.reasoning, thinking);
        if !self.several_iterations().is_empty() {
            request.iterations = self.iterations_of(request);
        }
    }

    fn update_charge(&self, charge: &mut Charge) {
        let for_an_hour = self.cache_creation.as_ref().and_then(|c| c.ephemeral_1h_input_tokens);
        let searches = self.server_tool_use.as_ref().and_then(|used| used.web_search_requests);
        update(&mut charge.usage.input, self.input_tokens);
        update(&mut charge.usage.cache_read, self.cache_read_input_tokens);
        update(&mut charge.usage.cache_write, self.cache_creation_input_tokens);
        update(&mut charge.usage.output, self.output_tokens);
        update(&mut charge.cache_write_1h, for_an_hour);
        update(&mut charge.searches, searches);
        let named = [self.speed, self.service_tier].into_iter().flatten().find_map(Service::named);
        charge.service = named.or(charge.service);
        charge.us_only |= self.inference_geo == Some("us");
    }

    /// Empty for the usual response, whose one iteration repeats the counts above it.
    fn several_iterations(&self) -> &[Self] {
        match self.iterations.as_deref().unwrap_or_default() {
            [only] if only.is_message() => &[],
            all => all,
        }
    }

    fn is_message(&self) -> bool {
        matches!(self.kind, None | Some("message" | "fallback_message"))
    }

    fn iterations_of(&self, request: &Request) -> Vec<Iteration> {
        let Charge { service, us_only, searches, .. } = request.charge;
        // The main model is the one that answered in the end, however the list spells it.
        let answered = self.several_iterations().iter().rfind(|usage| usage.is_message());
        let main = answered.and_then(|usage| usage.model.as_ref()).unwrap_or(&request.model);
        let iteration = |usage: &Self| {
            let model = usage.model.clone().unwrap_or_else(|| request.model.clone());
            let is_own = usage.model.is_none() || base_name(&model) == base_name(main);
            let role = match usage.kind {
                Some("compaction") => Role::Compaction,
                _ if is_own && usage.is_message() => Role::Main,
                _ => Role::Side,
            };
            // Fast mode is the main model's alone.
            let service = if role == Role::Side { None } else { service };
            let mut charge = Charge { service, us_only, ..Charge::default() };
            usage.update_charge(&mut charge);
            Iteration { model, charge: Charge { searches: 0, ..charge }, role }
        };
        let mut all = Vec::from_iter(self.several_iterations().iter().map(iteration));
        if let Some(last) = all.iter_mut().rfind(|iteration| iteration.role == Role::Main) {
            last.charge.searches = searches;
        } else if all.iter().all(|iteration| iteration.charge.usage != request.charge.usage) {
            // The list leaves out the response itself.
            let (model, charge) = (request.model.clone(), request.charge);
            all.push(Iteration { model, charge, role: Role::Main });
        }
        all
    }
}

/// Counts are cumulative within a response, and a later row may omit or zero those that it does not
/// change.
fn update(count: &mut u64, reported: Option<u32>) {
    *count = reported.filter(|tokens| *tokens > 0).map_or(*count, u64::from);
}
