//! Keeping secrets out of all that is saved or shown: a scenario's secret texts, and the login and
//! the keys in a task's URL. Agents and tools are given them, and repeat them in their output.

use std::borrow::Cow;

use anyhow::{Result, anyhow};
use regex::bytes::Regex;
use regex::regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

const MASK: &str = "[secret]";
/// The mask for where brackets could break something: in a URL, a header or a page's source.
pub(crate) const REDACTED: &str = "REDACTED";
/// A shorter value is taken out only where it is known to stand, since it may be any word too.
pub(crate) const SHORTEST_SECRET: usize = 6;

/// Finds each secret as it was typed, and as tools echo it in code, JSON, YAML, HTML or a URL.
pub(crate) struct Secrets(Option<Regex>);

impl Secrets {
    pub(crate) fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self> {
        // A snapshot trims and squeezes the spaces in a field's value.
        let mut texts: Vec<String> = texts.map(crate::text::squeeze).collect();
        texts.retain(|text| !text.is_empty());
        // One secret may be the start of another.
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let patterns: Vec<String> =
            texts.iter().map(|text| text.chars().map(spellings).collect()).collect();
        let pattern = (!patterns.is_empty()).then(|| Regex::new(&patterns.join("|")));
        // The error would quote the pattern.
        pattern.transpose().map(Self).map_err(|_| anyhow!("a secret text is too long"))
    }

    /// `None` for a URL that has none.
    pub(crate) fn in_url(url: &Url) -> Result<Option<Self>> {
        let clean = redact(url.as_str());
        let values =
            url.query_pairs().map(|(_, value)| value).chain(url.password().map(Into::into));
        let secrets: Vec<_> = values
            .filter(|value| value.len() >= SHORTEST_SECRET && !clean.contains(&**value))
            .collect();
        (clean != url.as_str())
            .then(|| Self::new(secrets.iter().map(|secret| &**secret)))
            .transpose()
    }

    pub(crate) fn hide_in<T: Serialize + DeserializeOwned>(&self, record: &T) -> Result<T> {
        let json = serde_json::to_string(record)?;
        // A secret that is also a number in the record cannot be replaced there.
        Ok(serde_json::from_str(&self.hide(&json))
            .or_else(|_| serde_json::from_str(&redact(&json)))?)
    }

    /// The text without the secrets, and without the logins and keys of any URL in it.
    pub(crate) fn hide(&self, text: &str) -> String {
        redact(&String::from_utf8_lossy(&self.replace(text.as_bytes(), MASK)))
    }

    /// The bytes without the secrets, and otherwise as they are.
    pub(crate) fn redact_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.replace(bytes, REDACTED)
    }

    fn replace<'a>(&self, bytes: &'a [u8], mask: &str) -> Cow<'a, [u8]> {
        self.0.as_ref().map_or(bytes.into(), |it| it.replace_all(bytes, mask.as_bytes()))
    }
}

fn spellings(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.to_string();
    }
    if c == ' ' {
        return r"(?:\s|\+|\\+[nrt]|(?i:%(?:25)*(?:20|09|0a|0d|c2%a0)))+".to_owned();
    }
    let (plain, code) = (c.to_string(), u32::from(c));
    let encoded: String = plain.bytes().map(|byte| format!("%(?:25)*{byte:02x}")).collect();
    let plain = regex::escape(&plain);
    let escaped = format!(r"\\+[ux]0*{code:x}|&#{code};|&#x{code:x};|&[a-z]+;");
    // YAML doubles a single quote, and a shell closes and reopens it.
    let quote = if c == '\'' { r#"'\\''|'"'"'|''|"# } else { "" };
    format!(r"(?:(?i:{encoded}|{escaped})|{quote}\\*{plain})")
}

/// Takes the logins and the secret-looking parameters out of every URL in a text.
pub(crate) fn redact(text: &str) -> String {
    let login = regex!(r#"://[^/\s?#"]+@"#);
    let secret = regex!(
        r#"(?ix) ( [?&\#;] (?: [\w.-]*[_.-] | api | access | auth )?
        (?: key | token | secret | pass | passwd | password | pwd | sig | signature | auth
            | authorization | credentials? | session | sessionid | sid | jwt | code ) = ) [^&\#\s"\\]+"#
    );
    secret.replace_all(&login.replace_all(text, "://"), format!("${{1}}{REDACTED}")).into_owned()
}

/// A command as a shell would show it, without the values of the flags and variables whose names
/// say that they are secret.
pub(crate) fn redact_command(words: &[std::ffi::OsString]) -> String {
    let is_secret =
        regex!(r"(?i)^[\w-]*(key|token|secret|pass(w(or)?d)?|auth\w*|header|credentials?)$");
    let mut follows_secret_flag = false;
    let shown = words.iter().map(|word| {
        let word = word.to_string_lossy();
        let is_flag = word.starts_with('-') && is_secret.is_match(&word) || word == "-H";
        match word.split_once('=') {
            _ if std::mem::replace(&mut follows_secret_flag, is_flag) => REDACTED.to_owned(),
            Some((name, _)) if is_secret.is_match(name) => format!("{name}={REDACTED}"),
            _ if word.contains(char::is_whitespace) => format!("'{}'", redact(&word)),
            _ => redact(&word),
        }
    });
    Vec::from_iter(shown).join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn secrets_are_taken_out_and_the_rest_is_kept() {
        assert_eq!(
            redact("see https://me:p@ss@a.example/x?q=cats&api_key=123#access_token=9 now"),
            "see https://a.example/x?q=cats&api_key=REDACTED#access_token=REDACTED now"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_secret_is_hidden_however_it_is_quoted(middle in "[ -~é語]{0,12}") {
            let secret = format!("Qx{middle}Zk");
            let secrets = Secrets::new([secret.as_str()].into_iter()).unwrap();
            let json = |text: &str| serde_json::to_string(text).unwrap();
            for echo in [
                secret.clone(),
                json(&json(&secret)),
                secret.replace('\\', r"\\").replace('\'', r"\'"),
                secret.replace('\'', "''"),
                html_escape::encode_safe(&secret).into_owned(),
                url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            ] {
                let hidden = secrets.hide(&format!("({echo})"));
                prop_assert!(hidden.contains(MASK) && !hidden.contains("Qx"), "{}", hidden);
            }
        }
    }
}
