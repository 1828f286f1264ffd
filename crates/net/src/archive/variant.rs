//! Choosing among the responses of one URL by the request headers that their `Vary` names.

use hyper::header::{ACCEPT, HeaderMap, HeaderName, VARY};
use itertools::Itertools;

use super::key::hash;
use crate::masking::is_secret_header;
use crate::message::{RequestKind, WholeResponse, header, listed};
use base::text::media_type;

/// Hashes of the headers that a site chose a response by.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Variant {
    pub accept: u64,
    /// Those that a page's script sets to ask for something else, such as `X-Inertia`.
    pub asked_for: u64,
    /// Those that each tool sends in its own way, such as `User-Agent`.
    pub tool: u64,
}

/// How well a response suits a request, from the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// The site does not choose, or it was asked in the same way.
    Same,
    /// It was given to another tool that asked for the same.
    Alike,
    /// It has the type that the request names first.
    Named,
    /// It is what the site gives to anyone.
    Usual,
}

impl Variant {
    /// For a response whose request is not in the archive. It suits any.
    pub(super) const UNKNOWN: Self = Self { accept: 0, asked_for: 0, tool: 0 };

    /// `vary` is what [`varied`] gives for the response.
    pub(super) fn of(request: &HeaderMap, vary: &[HeaderName]) -> Self {
        let tools_own = regex::regex!(
            "^(user-agent|accept-(language|charset)|origin|referer|host|dnt|save-data|priority\
             |upgrade-insecure-requests|x-forwarded-.*|(sec|cf|cloudfront)-.*)$"
        );
        let hash_of = |is_tools: bool| {
            let names = vary.iter().filter(|name| *name != ACCEPT);
            let names = names.filter(|name| tools_own.is_match(name.as_str()) == is_tools);
            hash(names.map(|name| header(request, name)).join("\n").as_bytes())
        };
        let accept = if vary.contains(&ACCEPT) { header(request, ACCEPT) } else { "" };
        Self { accept: hash(accept.as_bytes()), asked_for: hash_of(false), tool: hash_of(true) }
    }

    /// `None` if the site would not have given this response to the request.
    pub(super) fn fit(
        self,
        response: &WholeResponse,
        request: &HeaderMap,
        kind: RequestKind,
    ) -> Option<Fit> {
        let vary = varied(response);
        let wanted = Self::of(request, &vary);
        if self == wanted || vary.is_empty() {
            return Some(Fit::Same);
        }
        if self.asked_for != wanted.asked_for && self != Self::UNKNOWN {
            return None;
        }
        if self.accept == wanted.accept || !vary.contains(&ACCEPT) {
            return Some(Fit::Alike);
        }
        let given = media_type(response.content_type());
        let named = listed(request, ACCEPT).iter().position(|it| media_type(it) == given);
        let took_anything = [Self::UNKNOWN.accept, hash(b""), hash(b"*/*")].contains(&self.accept);
        let is_usual = given == "text/html" || took_anything || !response.status.is_success();
        match named {
            Some(0) => Some(Fit::Named),
            _ if named.is_some() || is_usual || kind == RequestKind::Resource => Some(Fit::Usual),
            _ => None,
        }
    }
}

/// The names in `Vary`, but for what a replay does not repeat: logins, and compression.
pub(super) fn varied(response: &WholeResponse) -> Vec<HeaderName> {
    let names = listed(&response.headers, VARY).into_iter().filter_map(|name| name.parse().ok());
    names.filter(|name| !is_secret_header(name) && name != "accept-encoding").collect()
}
