//! A request that the proxy looks into: to log it in, to record it, or to answer it from an archive.

use std::sync::Arc;

use axum::body::Body;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_LENGTH, HOST, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH, REFERER,
};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use url::{Position, Url};

use super::upstream::Upstream;
use super::{ProxyError, ToolConnection, splice};
use crate::Refusal;
use crate::archive::ReplayError;
use crate::gateway::Opener;
use crate::masking::HiddenFrom;
use crate::message::{RequestKind, WholeRequest, WholeResponse, header};
use base::ledger::Misses;
use base::text::media_type;

impl ToolConnection {
    pub(super) async fn replay(
        &self,
        request: Request<Incoming>,
        url: &Url,
        kind: RequestKind,
        opener: Arc<Opener>,
    ) -> Result<Response<Body>, ProxyError> {
        let (request, cap) = (self.read(request, url).await?, self.state.cap);
        // A browser asks for an icon, and for much else, that no page told it to.
        let is_of_page = request.headers.contains_key(REFERER) && url.path() != "/favicon.ico";
        let is_content = kind == RequestKind::Resource && request.may_bring_content();
        let asked = request.clone();
        let found = off_thread(move || {
            let archive = opener.archive.as_ref().expect("a replay has an archive");
            let answer = |request| archive.answer(request, kind, opener.is_block_page, cap);
            // Others record a request as it was made, and we without its secrets.
            let masked = opener.masker.request_to_record(&request);
            answer(&request).transpose().or_else(|| answer(&masked).transpose()).transpose()
        });
        let found = found.await?.map_err(|error| match error {
            ReplayError::TooLarge => ProxyError::TooLarge(cap),
            unreadable => ProxyError::ours(unreadable),
        })?;
        found.iter().for_each(|response| self.state.note_page(&asked, kind, response));
        let mut traffic = self.state.traffic.lock();
        traffic.replayed += found.as_ref().map_or(0, |response| response.body.len() as u64);
        if traffic.replayed > cap as u64 {
            return Err(ProxyError::TooLarge(cap));
        }
        if found.is_none() && kind != RequestKind::Page && is_of_page {
            traffic.side_misses += Misses { pages: 0, resources: 1, content: is_content.into() };
        }
        found
            .map(WholeResponse::send)
            .ok_or_else(|| ProxyError::Missed(Box::new(url.clone()), kind))
    }

    /// Makes the request with the logins. The response is recorded before the tool gets any of it.
    pub(super) async fn exchange(
        &self,
        mut request: Request<Incoming>,
        url: &Url,
        kind: RequestKind,
        opener: Arc<Opener>,
    ) -> Result<Response<Body>, ProxyError> {
        let lost = opener.logins.lock().lost(url).filter(|_| kind == RequestKind::Page);
        if let Some(reason) = lost {
            return Err(ProxyError::Refused(Refusal::Other(reason)));
        }
        let (near, mut uri) = (hyper::upgrade::on(&mut request), request.uri().clone());
        let mut request = self.read(request, url).await?;
        let has_login = opener.logins.lock().covers(url);
        opener.masker.learn_request(&request, kind, has_login);
        if opener.recorder.is_some() {
            // "Not modified" would leave the recording without the body.
            request.headers.remove(IF_NONE_MATCH);
            request.headers.remove(IF_MODIFIED_SINCE);
        }
        let mut logged_in = request.clone();
        opener.logins.lock().add_to(&mut logged_in, &opener.masker);
        if logged_in.url != request.url {
            uri = logged_in.url[..Position::AfterQuery].parse().unwrap_or(uri);
        }

        let (mut response, upstream) = self.send(&logged_in, &uri).await?;
        let (status, site) = (response.status(), upstream.site.clone());
        let headers = std::mem::take(response.headers_mut());
        let mut whole = WholeResponse { status, headers, body: <_>::default() };
        opener.masker.learn_response(url, &whole, has_login);
        opener.logins.lock().exchange_cookies(&request, &mut whole.headers);
        whole.headers = opener.masker.headers_for_tool(whole.headers);

        // A socket and a stream of events never end, so they cannot be held back or recorded.
        if status == StatusCode::SWITCHING_PROTOCOLS {
            let far = hyper::upgrade::on(response).await.map_err(|error| site.broken(&error))?;
            splice(near, TokioIo::new(far), &site.cut);
            return Ok(whole.send());
        }
        if media_type(whole.content_type()) == mime::TEXT_EVENT_STREAM.as_ref() {
            let mask = move |data| opener.masker.mask(data, HiddenFrom::ToolsToo);
            let events = response.into_body().map_frame(move |frame| frame.map_data(&mask));
            whole.headers.remove(CONTENT_LENGTH);
            return Ok(whole.send().map(|_| Body::new(events)));
        }

        whole.body = response.collect().await.map_err(|error| site.broken(&error))?.to_bytes();
        self.upstream.lock().replace(upstream);
        let (state, cap) = (self.state.clone(), self.state.cap);
        let finished = off_thread(move || {
            let is_head = request.method == Method::HEAD;
            let mut whole = if is_head {
                whole
            } else {
                whole.decoded(false, cap).ok_or(ProxyError::TooLarge(cap))?
            };
            opener.masker.learn_response(&request.url, &whole, has_login);
            opener.record(&request, &whole)?;
            whole.body = opener.masker.mask(whole.body, HiddenFrom::ToolsToo);
            state.note_page(&request, kind, &whole);
            Ok(whole.send())
        });
        finished.await?
    }

    async fn read(
        &self,
        request: Request<Incoming>,
        url: &Url,
    ) -> Result<WholeRequest, ProxyError> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, self.state.cap).collect().await;
        let body =
            body.map_err(|error| ProxyError::Unreachable(format!("the request's body: {error}")))?;
        Ok(WholeRequest {
            method: head.method,
            url: url.clone(),
            headers: head.headers,
            body: body.to_bytes(),
        })
    }

    /// Over the connection that the last request used, if the site has kept it open.
    async fn send(
        &self,
        request: &WholeRequest,
        uri: &hyper::Uri,
    ) -> Result<(Response<Incoming>, Upstream), ProxyError> {
        let outgoing = || {
            let mut outgoing = Request::new(Body::from(request.body.clone()));
            *outgoing.method_mut() = request.method.clone();
            *outgoing.uri_mut() = uri.clone();
            *outgoing.headers_mut() = request.headers.clone();
            // Whatever host the tool names, the logins go to the one that they were chosen for.
            let host =
                HeaderValue::from_str(&request.url[Position::BeforeHost..Position::AfterPort]);
            outgoing.headers_mut().extend(host.map(|host| (HOST, host)));
            // The masker can find nothing in a stream that is compressed.
            if header(&request.headers, "accept") == "text/event-stream" {
                outgoing.headers_mut().remove(ACCEPT_ENCODING);
            }
            outgoing
        };
        let kept = self.upstream.lock().take();
        if let Some(mut upstream) = kept
            && upstream.is_open_to(&request.url).await
        {
            match upstream.send(outgoing()).await {
                // The site may have closed the connection at that very moment.
                Err(ProxyError::Unreachable(_)) if request.method.is_idempotent() => {}
                sent => return Ok((sent?, upstream)),
            }
        }
        let mut upstream = Upstream::connect(&request.url, &self.state).await?;
        Ok((upstream.send(outgoing()).await?, upstream))
    }
}

impl Opener {
    fn record(&self, request: &WholeRequest, response: &WholeResponse) -> Result<(), ProxyError> {
        let Some(recorder) = &self.recorder else { return Ok(()) };
        let (request, response) =
            (self.masker.request_to_record(request), self.masker.response_to_record(response));
        let file = recorder.file.display();
        let failed =
            |error| ProxyError::ours(format!("cannot write the recording {file}: {error}"));
        recorder.append(&request, &response).map_err(failed)
    }
}

/// For work that waits for the disk, or takes long over a large body.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ProxyError> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| ProxyError::ours("a bug in agent-bench ended the request"))
}
