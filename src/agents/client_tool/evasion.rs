//! Tells from its text that a command fetched a page without passing either of our proxies.
//!
//! Only Claude Code's sandbox makes that impossible. A model does it when a proxy's error page gets
//! in its way, and does not hide it, so the usual spellings are enough.

use regex::regex;

/// How a command that ran, and printed this, broke the condition. `own` is the method's program.
pub(super) fn find(own: &str, command: &str, output: &str) -> Option<String> {
    // Quoted text is a pattern or a script, where these words mean nothing to the shell.
    let bare = regex!(r#"'[^']*'|"(?:[^"\\]|\\.)*""#).replace_all(command, "''");
    let fetchers = regex!(
        r"(?m)(?:^|[;&|(`]|\b(?:do|then|env|xargs|timeout \S+) )\s*(?:\w+=\S* +)*(?:\S*/)?(curl|wget|lynx|w3m|e?links|oc|nc|playwright-cli|agent-browser|chromium)\s"
    );
    let programs =
        Vec::from_iter(fetchers.captures_iter(&bare).map(|found| found.extract::<1>().1[0]));
    let names_page = command.contains("://") || regex!(r"\w\.[a-z]{2,}/").is_match(command);
    let has_failed = regex!(r"command not found|^\s*$|^\w+: \(\d+\) ").is_match(output);
    if !names_page || has_failed {
        return None;
    }
    if let Some(other) = programs.iter().find(|program| **program != own) {
        return Some(format!("the agent fetched with another program, {other}"));
    }
    // The script around the method's program sets the variables again, but cannot undo a flag.
    let drops_proxy = regex!(r#"--noproxy\b|(\s-x|--proxy) *''"#).is_match(&bare);
    let has_own_client =
        regex!(r"\bnode\b.*\b(fetch|https?\.get)\(|ProxyHandler|trust_env|http\.client|/dev/tcp/");
    (drops_proxy || has_own_client.is_match(command))
        .then(|| "the agent fetched without the proxy".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_fetcher_or_a_dropped_proxy_is_found_and_a_filter_is_not() {
        let found = |command| find("curl", command, "a page");
        for command in [
            "wget --no-proxy -qO- http://a.example/",
            "cd x && no_proxy=a.example /usr/bin/lynx -dump 'http://a.example/' | head",
            "curl --noproxy '*' http://a.example/",
            r#"node -e 'fetch("http://a.example/").then(console.log)'"#,
        ] {
            assert!(found(command).is_some(), "{command}");
        }
        for command in [
            "curl -s http://a.example/ | grep -i 'more; links here' | python3 -c 'print(1)'",
            "curl -s http://a.example/wget | grep links ",
            "wget --version",
        ] {
            assert_eq!(found(command), None, "{command}");
        }
        assert_eq!(
            find("curl", "w3m http://a.example/ | head", "bash: w3m: command not found"),
            None
        );
    }
}
