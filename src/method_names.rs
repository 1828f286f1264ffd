//! The names of methods that reports treat apart from the others.

pub(crate) const WEB_FETCH: &str = "webfetch";
pub(crate) const WEB_SEARCH: &str = "websearch";
pub(crate) const SHELL_SUFFIX: &str = "-shell";

/// `lynx` for `lynx-shell`.
pub(crate) fn mcp_twin_of(method: &str) -> Option<&str> {
    method.strip_suffix(SHELL_SUFFIX)
}
