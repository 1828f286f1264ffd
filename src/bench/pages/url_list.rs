//! A plain list of URLs, as people type it or as a spreadsheet saves it.
//!
//! A comma may be part of an address, as in `/maps/Paris,France`, or come before a title. One line
//! cannot tell which, so the whole list decides: it is a table if it has a heading, or if all of its
//! several lines have a comma and then a word.

use regex::regex;

use base::text::redact;

/// Each address with the number of its line, and without the title or the `# note` beside it.
pub(super) fn addresses(text: &str) -> Vec<(usize, &str)> {
    let lines = (1..)
        .zip(text.lines())
        .flat_map(|(number, line)| line.split('\r').map(move |line| (number, line.trim())));
    let mut lines =
        Vec::from_iter(lines.filter(|(_, line)| !regex!(r#"^#|^[\s,;"]*$"#).is_match(line)));
    let is_heading = regex!(r"(?i)^[^/.]*\b(url|link|address)s?\b[^/.]*$");
    let heading = lines.first().map(|(_, line)| *line).filter(|line| is_heading.is_match(line));
    let has_title = |(_, line): &(usize, &str)| regex!(r#"^[^?]*[,;]\s*["\p{L}]"#).is_match(line);
    let is_table = match heading {
        Some(heading) => heading.contains([',', ';']),
        None => lines.len() > 1 && lines.iter().all(has_title),
    };
    let rows = lines.drain(usize::from(heading.is_some())..);
    rows.map(|(number, line)| (number, address(line, number, is_table))).collect()
}

fn address(line: &str, number: usize, is_table: bool) -> &str {
    let after_title = regex!(r#"^[^/]*[,;\t]\s*("?https?://.*)"#).captures(line);
    let line = after_title.map_or(line, |found| found.extract::<1>().1[0]);
    if let Some((quoted, _)) = line.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
        return quoted;
    }
    // `;jsessionid=1` is no title, even in a table.
    let end = if is_table {
        regex!(r",|;[^=]*$|\t|\s+#")
    } else {
        regex!(r#"[,;](\s|"|$)|\t|\s+#|,[^,/]*\s"#)
    };
    let field = end.split(line).next().unwrap_or(line).trim_end();
    if let Some(doubt) = regex!(r"\s.*|,\p{Lu}\p{Ll}[^/]*$|/,.*").find(field) {
        tracing::warn!(
            "line {number}: {:?} is taken as part of the address; if it is a title, put a tab before it",
            redact(doubt.as_str().trim_start_matches('/'))
        );
    }
    field
}
