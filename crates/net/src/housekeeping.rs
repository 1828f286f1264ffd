//! What a browser asks for on its own account: updates, the time, a description of each form.
//!
//! No flag turns all of it off, and some of it tells Google what the page holds. The proxy refuses
//! it, so it does not leave the machine, enter a recording or count as a miss.

use hyper::header::HeaderMap;
use regex::regex;
use url::Url;

use super::message::header;

/// Sends to a host that does not exist the services whose usual host has pages too.
pub const FLAGS: [&str; 2] = [
    "--gaia-url=https://browser-housekeeping.invalid/",
    "--google-base-url=https://browser-housekeeping.invalid/",
];

pub(super) fn is_housekeeping(url: &Url, headers: &HeaderMap) -> bool {
    let services = regex!(
        r"(?x) ^(
            browser-housekeeping\.invalid
          | (update | clientservices | content-autofill | optimizationguide-pa | safebrowsing
              | passwordsleakcheck-pa | chromereporting-pa | chromewebstore) \.googleapis\.com
          | (clients2 | android\.clients | mtalk | sb-ssl) \.google\.com
          | (redirector | edgedl\.me) \.gvt1\.com | beacons\d* (\.gcp)? \.gvt2\.com
          # The logo that browser-use puts on a blank tab.
          | cf\.browser-use\.com
        )$"
    );
    // Only a navigation comes from no site and is still meant for the user.
    let is_for_no_page = header(headers, "sec-fetch-site") == "none"
        && header(headers, "sec-fetch-mode") == "no-cors"
        && header(headers, "sec-fetch-dest") == "empty";
    is_for_no_page || services.is_match(url.host_str().unwrap_or_default())
}
