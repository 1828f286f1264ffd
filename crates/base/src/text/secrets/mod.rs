//! Keeping secrets out of all that is saved or shown.
//!
//! `vocabulary.rs` says what a secret is, and `places.rs` where one stands: after `?token=` in a URL,
//! after `--api-key` in a command, under `headers` in a task. Agents and tools are given the secret
//! and repeat it elsewhere, so [`Secrets`] remembers what stood in such places, and [`Secrets::hide`]
//! takes it out of any text. That is given one value at a time, and never JSON as a text, where a
//! secret that is also a word or a number would spoil keys and figures.

mod places;
mod vocabulary;

use std::borrow::Cow;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use regex::bytes::Regex;
use regex::regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use places::{Found, in_address, in_body, in_urls, mask_urls};
pub use vocabulary::{SecretKind, looks_like_password, looks_random};

const MASK: &str = "[secret]";
/// The mask for where brackets could break something: in a URL, a header or a page's source.
pub const REDACTED: &str = "REDACTED";

/// Finds each secret as it was typed, and as tools echo it in code, JSON, YAML, HTML or a URL.
#[derive(Clone, Default)]
pub struct Secrets(Option<Regex>);

impl Secrets {
    pub fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self> {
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

    /// Those of something that a user wrote, such as a URL or a task, and of a command's words.
    pub fn of(written: &impl Serialize, command: &[String]) -> Result<Self> {
        let mut found = places::in_command(command).concat();
        each_text(&mut as_written(written)?, |text, key| {
            found.extend([places::in_urls(text), places::in_body(text)].concat());
            found.extend(key.map(|key| Found::new(key, text)));
        });
        let sought = Vec::from_iter(found.iter().flat_map(Found::worth_seeking));
        Self::new(sought.iter().map(String::as_str))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The text without the secrets, and without the logins and keys of any URL in it.
    pub fn hide(&self, text: &str) -> String {
        let text = self.replace(text.as_bytes(), MASK);
        mask_urls(&String::from_utf8_lossy(&text), |_| REDACTED.into())
    }

    /// Hides them in every text of a value. Its keys and its numbers stay as they are.
    pub fn hide_in<T: Serialize + DeserializeOwned>(&self, value: &mut T) -> Result<()> {
        let mut json = serde_json::to_value(&*value)?;
        each_text(&mut json, |text, _| *text = self.hide(text));
        *value = serde_json::from_value(json)?;
        Ok(())
    }

    /// The bytes with `mask` for each secret, and otherwise as they are.
    pub fn replace<'a>(&self, bytes: &'a [u8], mask: &str) -> Cow<'a, [u8]> {
        self.0.as_ref().map_or(bytes.into(), |it| it.replace_all(bytes, mask.as_bytes()))
    }
}

impl Found {
    /// What takes its place in traffic. Different values get different stand-ins, the same on any
    /// machine, so that two signed URLs stay two pages. A password gets nothing to guess it from.
    pub fn stand_in(&self) -> String {
        let value = Vec::from_iter(percent_encoding::percent_decode_str(&self.value));
        match self.kind() {
            _ if self.value.starts_with(REDACTED) => self.value.clone(),
            Some(SecretKind::Password) => REDACTED.into(),
            _ => format!("{REDACTED}-{}", super::fingerprint(&value)),
        }
    }
}

/// [`Secrets::hide`], where none is known beforehand.
pub fn redact(text: &str) -> String {
    Secrets::default().hide(text)
}

/// [`redact`] for a page or a file, which may hold secrets that we were never told of. It also takes
/// out what is named as one, as in `API_KEY=…` or `"password": "…"`, and any long random word.
pub fn redact_text(text: &str) -> String {
    let named = regex!(
        r#"(?ix)
        (?: (--[\w-]+) \x20
          | ((?:(?:api|access|secret|private)\x20)? [\w.-]+) \\?["']?
            (?: (?: \s* (?:[=:|>] | </?\w+[^<>]*>) )+ [\x20\t]* | \s+ (?:value|content)= ) )
        (?: \\?" ([^"\\\n]+) | ' ([^'\n]+) | (?:(?:bearer|basic|token)\x20)? ([^\s"'<>\\]+) )"#
    );
    let (text, mut masked, mut copied, mut next) = (redact(text), String::new(), 0, 0);
    while let Some(found) = named.captures_at(&text, next) {
        let Some([name, value]) = found.iter().skip(1).flatten().collect_array() else { break };
        // A value may hold the next name, as in `name=token value=…`.
        next = value.start();
        let found = Found::new(name.as_str(), value.as_str());
        if found.kind().is_some() && found.is_credential() {
            masked.extend([&text[copied..value.start()], MASK]);
            (copied, next) = (value.end(), value.end());
        }
    }
    masked += &text[copied..];
    let unless_random =
        |word: &regex::Captures| if looks_random(&word[0]) { MASK } else { &word[0] }.to_owned();
    regex!(r"[A-Za-z0-9+/]{40,}|[A-Za-z0-9+_-]{20,}")
        .replace_all(&masked, unless_random)
        .into_owned()
}

/// Something that a user wrote, such as a task, without its own secrets.
pub fn redact_record(written: &impl Serialize) -> Result<Value> {
    let (secrets, mut value) = (Secrets::of(written, &[])?, as_written(written)?);
    each_text(&mut value, |text, key| {
        *text = if key.is_some() { REDACTED.into() } else { secrets.hide(text) }
    });
    Ok(value)
}

/// The words of a command without its secrets.
pub fn redact_command(words: &[String]) -> Vec<String> {
    let blank = |(word, secrets): (&String, Vec<Found>)| {
        let blanked = secrets.iter().fold(word.clone(), |word, secret| {
            // The value follows its name, which may hold the same letters.
            let Some((before, after)) = word.rsplit_once(&secret.value) else { return word };
            [before, REDACTED, after].concat()
        });
        redact(&blanked)
    };
    words.iter().zip(places::in_command(words)).map(blank).collect()
}

/// What a user wrote, with each number in a secret place as a text: a PIN is a secret too.
fn as_written(written: &impl Serialize) -> Result<Value> {
    let mut value = serde_json::to_value(written)?;
    each_leaf(&mut value, None, &mut |leaf, key| {
        if key.is_some() && leaf.is_number() {
            *leaf = leaf.to_string().into();
        }
    });
    Ok(value)
}

fn each_text(value: &mut Value, mut visit: impl FnMut(&mut String, Option<&str>)) {
    each_leaf(value, None, &mut |leaf, key| {
        if let Value::String(text) = leaf {
            visit(text, key);
        }
    });
}

/// Visits all that is no list and no object. What lies in a secret place comes with its key.
fn each_leaf(
    value: &mut Value,
    key: Option<&str>,
    visit: &mut impl FnMut(&mut Value, Option<&str>),
) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_leaf(item, key, visit)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_secret = key.is_some() && !places::is_harmless_header(name)
                    || places::is_secret_field(name, field.as_str().unwrap_or_default());
                each_leaf(field, is_secret.then_some(name), visit);
            }
        }
        leaf => visit(leaf, key),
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_taken_out_of_urls_and_the_rest_is_kept() {
        for (text, hidden) in [
            (
                "https://me:p@ss@a.example/x?q=cats&api_key=123#access_token=9 now",
                "https://a.example/x?q=cats&api_key=REDACTED#access_token=REDACTED now",
            ),
            (
                "/a;jsessionid=F00/b?clientSecret=s&x=1",
                "/a;jsessionid=REDACTED/b?clientSecret=REDACTED&x=1",
            ),
            (
                "?user[password]=a&auth%5Btoken2%5D=b",
                "?user[password]=REDACTED&auth%5Btoken2%5D=REDACTED",
            ),
            ("?next=/a?token=abc", "?next=/a?token=REDACTED"),
            ("?next=%2Fa%3Ftoken%3Dabc&b=1", "?next=REDACTED&b=1"),
            ("?consumer_key=9f8e7d6c5b4a3f2e", "?consumer_key=REDACTED"),
        ] {
            assert_eq!(redact(text), hidden);
        }
        let plain =
            "?sort_key=status&sortKey=createdAt&zip_code=94107&author=ann&monkey=1&max_tokens=9";
        assert_eq!(redact(plain), plain);
    }

    #[test]
    fn a_secret_is_found_in_a_body_of_any_form() {
        for body in [
            "password=sesame-1&user=ann",
            r#"{"api_key": "sesame-1"}"#,
            "<login><password>sesame-1</password></login>",
            r#"{"query": "mutation { login(password: \"sesame-1\") }"}"#,
        ] {
            let in_arguments = Secrets::of(&json!({"body": body}), &[]).unwrap();
            let in_command = Secrets::of(&(), &["curl", "-d", body].map(String::from)).unwrap();
            assert_eq!(
                [in_arguments, in_command].map(|it| it.hide("sesame-1")),
                [MASK; 2],
                "{body}"
            );
        }
    }

    #[test]
    fn secrets_are_taken_out_of_commands_and_the_rest_is_kept() {
        for (command, hidden) in [
            (
                "curl -H 'Cookie: a=b; c=d' -H 'Accept: text/html'",
                "curl -H Cookie: REDACTED -H Accept: text/html",
            ),
            (
                "curl -b sid=1 -u ann:pw --cookie=x=y",
                "curl -b REDACTED -u REDACTED --cookie=REDACTED",
            ),
            (
                "t --header 'Authorization: Bearer e' --api-key k",
                "t --header Authorization: Bearer REDACTED --api-key REDACTED",
            ),
            (
                "env MY_TOKEN=T t --sort-key date -b 9 -u http://a/",
                "env MY_TOKEN=REDACTED t --sort-key date -b 9 -u http://a/",
            ),
            ("sh -c 'curl -H \"X-Id: abc\" $1'", "sh -c curl -H \"X-Id: REDACTED\" $1"),
            (
                "curl -sH 'X-Id: e' -su a:b -U c:d",
                "curl -sH X-Id: REDACTED -su REDACTED -U REDACTED",
            ),
            (
                r#"t -d '{"api_key": "k"}' -d a=1&pwd=p"#,
                r#"t -d {"api_key": "REDACTED"} -d a=1&pwd=REDACTED"#,
            ),
            (
                "t --openai-key sk-proj-abcdefghi MY_KEY=hunter22",
                "t --openai-key REDACTED MY_KEY=REDACTED",
            ),
            ("t --no-auth go --auth -q --token {url}", "t --no-auth go --auth -q --token {url}"),
            ("t --dump-header log --cookies jar.txt", "t --dump-header log --cookies jar.txt"),
        ] {
            assert_eq!(redact_command(&shlex::split(command).unwrap()).join(" "), hidden);
        }
    }

    #[test]
    fn a_plain_word_is_sought_elsewhere_only_if_its_name_leaves_no_doubt() {
        let headers = json!({"X-Format": "markdown", "Cookie": "theme=default; sid=hunter"});
        let task = json!({"url": "/?key=status&password=swordfish", "headers": headers});
        let hidden =
            Secrets::of(&task, &[]).unwrap().hide("markdown default status hunter swordfish");
        assert_eq!(hidden, "markdown default status [secret] [secret]");
    }

    /// All of a value but its texts.
    fn skeleton(mut value: Value) -> Value {
        each_text(&mut value, |text, _| text.clear());
        value
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn masking_changes_no_key_and_no_number_and_leaves_no_secret(
            secret in "status|[1-9][0-9]{6,9}|Qx[a-zA-Z0-9_.~-]{4,30}", place in 0..8usize, cost: f64,
        ) {
            let url = |rest: String| json!({"url": format!("https://{rest}")});
            let task = [
                url(format!("ann:{secret}@a.example/")),
                url(format!("a.example/?b=1&clientSecret={secret}")),
                url(format!("a.example/a;jsessionid={secret}?b=1")),
                json!({"goal": format!("Open https://a.example/#access_token={secret} and read.")}),
                json!({"headers": {"Authorization": format!("Bearer {secret}")}}),
                json!({"headers": [format!("Cookie: theme=dark; sid={secret}")]}),
                json!({"login": {"password": secret}}),
                json!({}),
            ][place].clone();
            let command = ["-H".to_owned(), format!("X-Pass: {secret}")];
            let command = if place == 7 { &command[..] } else { &[] };
            let number: u64 = secret.parse().unwrap_or(7);
            let row = json!({"status": number, &secret: cost, "said": [format!("it is {secret}!"), &task]});
            let mut hidden = row.clone();
            Secrets::of(&task, command).unwrap().hide_in(&mut hidden).unwrap();
            let record = redact_record(&task).unwrap();
            let texts = json!([hidden["said"], record, redact_command(command)]).to_string();
            prop_assert!(!texts.contains(&secret), "{}", texts);
            prop_assert_eq!([hidden, record].map(skeleton), [row, task].map(skeleton));
        }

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
