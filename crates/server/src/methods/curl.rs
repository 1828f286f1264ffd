//! `curl`: the page's source, as a shell would get it.

use std::sync::Arc;

use url::Url;

use super::{Failure, Need, Reply, Setup, Spec, fetch};
use reader::notation::Format;
use sys::{Program, apt_or_brew};

pub(super) fn spec() -> Spec {
    Spec {
        aliases: &["raw-curl"],
        invocation: "curl -q -sS -g -L --compressed --max-redirs 10 --url URL".into(),
        departures: "redirects are followed, with the cookies that they set (-b ''); the body is decompressed and decoded to UTF-8",
        needs: vec![Need::Program(&CURL)],
        ..Spec::opener("curl", Format::Source, DESCRIPTION, open)
    }
}

pub(super) static CURL: Program = Program {
    names: &["curl"],
    variable: "CURL_BIN",
    install: apt_or_brew("apt install curl", "brew install curl"),
};

const REPORT: &str = "%{stderr}\n%{http_code}\t%{time_total}\t%{content_type}\t%{url_effective}";
const UNSUPPORTED_PROTOCOL: i32 = 1;

const DESCRIPTION: &str = "Fetch a web page with curl and return its source. Scripts are not run.";

async fn open(setup: Arc<Setup>, url: Url) -> Result<Reply, Failure> {
    // `-q` must come first to skip .curlrc. Without `-g`, `?[1-5]` would be five requests.
    let command = setup
        .trusting(CURL.find()?.scrubbed())
        .args(["-q", "-sS", "-g", "-L", "--compressed", "-b", "", "-w", REPORT])
        .args(["--proto", "=http,https", "--proto-redir", "=http,https"])
        .args(["--max-redirs", &fetch::MOST_REDIRECTS.to_string()]);
    let cap = setup.max_bytes;
    fetch::proxied(&setup, |proxy| async move {
        let command = command.args(["--proxy", &proxy, "--noproxy", "", "--url", url.as_str()]);
        let mut output = command.output(&[], cap).await?;
        let cut = output.stderr.iter().rposition(|byte| *byte == b'\n').unwrap_or(0);
        let report = String::from_utf8_lossy(&output.stderr.split_off(cut)).into_owned();
        match output.status.code() {
            Some(0) => {}
            Some(UNSUPPORTED_PROTOCOL) if report.contains('\t') => {
                return Err(Failure::refused(
                    "the page redirects to a URL that is not http or https",
                ));
            }
            _ => return Err(Failure::exited("curl", &output)),
        }
        let mut fields = report.trim_start().split('\t');
        let status = fields.next().and_then(|status| status.parse().ok());
        let seconds = fields.next().and_then(|seconds| seconds.parse::<f64>().ok());
        let content_type = fields.next().filter(|value| !value.is_empty());
        let mut reply = fetch::decoded(&output.stdout, content_type, status);
        reply.url = fields.next().map(str::to_owned);
        reply.metrics.fetch_ms = seconds.map(|seconds| (seconds * 10_000.0).round() / 10.0);
        Ok(reply)
    })
    .await
}
