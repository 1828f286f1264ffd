//! Tells that a shell fetched a page with another program than the method's, or round the proxy.

use regex::regex;

use net::FetchedPage;

/// The program that a page's `User-Agent` names, if it is one that a shell fetches with.
fn program_of(page: &FetchedPage) -> Option<String> {
    let programs = regex!(r"(?i)^(curl|wget|lynx|w3m|e?links|python|node)\b");
    Some(programs.find(&page.user_agent)?.as_str().to_lowercase())
}

/// Among the pages of the method's proxy, one that says that another program asked for it.
pub(super) fn other_program(own: &str, pages: &[FetchedPage]) -> Option<String> {
    pages.iter().filter_map(program_of).find(|program| program != own)
}

/// Whether the pages of the other proxy are the method's after all, as from `/usr/bin/curl`.
pub(super) fn are_own(own: &str, pages: &[FetchedPage]) -> bool {
    !pages.is_empty() && pages.iter().all(|page| program_of(page).is_some_and(|it| it == own))
}

/// Whether a command's text shows that it went round both proxies, where the network is open. A
/// model does that when a proxy's error page is in its way, and does not hide it, so the usual
/// spellings are enough. `was_seen` is whether a page passed a proxy for this command.
pub(super) fn drops_proxy(command: &str, was_seen: bool) -> bool {
    let flag = regex!(r#"\s--no-?proxy\b|\s(-x|--proxy) *(''|"")"#);
    // These may change nothing: the script around the method's program sets the variables again.
    let other_way = regex!(
        r#"(?ix) \b(no|https?|all)_proxy= | \bunset\s+\w+_proxy | \benv\s+-[iu]
        | \boc\s+(open|raw)\s | \bnode\b.*\b(fetch|https?\.get)\(
        | ProxyHandler | trust_env | http\.client"#
    );
    let names_page = command.contains("://") || regex!(r"\w\.[a-z]{2,}/").is_match(command);
    names_page && (flag.is_match(command) || !was_seen && other_way.is_match(command))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_proxy_is_found_and_a_filter_is_not_taken_for_one() {
        for command in [
            "wget --no-proxy -qO- http://a.example/",
            "cd x && no_proxy=a.example /usr/bin/lynx -dump 'http://a.example/' | head",
            "curl --noproxy '*' http://a.example/ -o page.html",
            r#"node -e 'fetch("http://a.example/").then(console.log)'"#,
        ] {
            assert!(drops_proxy(command, false), "{command}");
        }
        for command in [
            "curl -s http://a.example/ | lynx -dump -stdin",
            "curl -s http://a.example/ || wget -qO- http://a.example/",
            "python3 - <<'PY'\nlinks = find('http://a.example/')\nPY",
            "curl --help all | grep -e --noproxy",
        ] {
            assert!(!drops_proxy(command, false), "{command}");
        }
        assert!(!drops_proxy("env -u http_proxy curl http://a.example/", true));
    }
}
