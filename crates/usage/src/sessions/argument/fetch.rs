//! Tells a call that reads a page from one that only names an address. The pages may be offered for
//! fetching again, so a doubtful one is left out.

/// Flags whose value may be an address that is not fetched: a proxy, a referrer or a header.
const BESIDE: [&str; 6] = ["-x", "--proxy", "-e", "--referer", "-H", "--header"];
const SENDING: [&str; 7] =
    ["--data", "--form", "--json", "--post", "--request", "--upload", "--method"];
/// Words in the names of tools that read the page at their `url`.
const READING: [&str; 13] = [
    "browse", "crawl", "extract", "fetch", "get", "goto", "navigate", "open", "page", "read",
    "scrape", "view", "visit",
];

/// The operands that may be what a command fetches. Only its shell knew the value of a `$NAME`.
pub(super) fn targets(operands: &[String]) -> impl Iterator<Item = &String> {
    let before = std::iter::once("").chain(operands.iter().map(String::as_str));
    let is_target =
        |(word, before): &(&String, &str)| !BESIDE.contains(before) && !word.contains('$');
    operands.iter().zip(before).filter(is_target).map(|(word, _)| word)
}

/// Whether a command sends data, and so reads no page.
pub(super) fn sends(program: &str, operands: &[String]) -> bool {
    let is_sending = |word: &String| match word.strip_prefix('-') {
        Some(flag) if flag.starts_with('-') => SENDING.iter().any(|it| word.starts_with(it)),
        // curl's short flags can be joined, as in `-sSd`. Other programs use these letters otherwise.
        Some(flags) => program == "curl" && flags.contains(['d', 'F', 'T', 'X']),
        None => false,
    };
    operands.iter().any(is_sending) && !operands.iter().any(|word| word == "GET" || word == "-XGET")
}

pub(super) fn is_reader(tool: &str) -> bool {
    let tool = tool.to_lowercase();
    READING.iter().any(|word| tool.contains(word))
}
