//! The names of methods that reports treat apart from the others.

pub const WEB_FETCH: &str = "webfetch";
pub const WEB_SEARCH: &str = "websearch";
pub const SHELL_SUFFIX: &str = "-shell";

/// `lynx` for `lynx-shell`.
pub fn mcp_twin_of(method: &str) -> Option<&str> {
    method.strip_suffix(SHELL_SUFFIX)
}
