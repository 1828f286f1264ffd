//! The places in which a secret stands: in a URL, a header, a posted body, a command, or a file of
//! the user's.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use regex::regex;

use super::vocabulary::{SecretKind, is_credential, is_placeholder, is_plain_word};

/// What stood in a secret place, and the name of that place.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Found {
    pub name: String,
    pub value: String,
}

impl Found {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.to_owned() }
    }

    pub fn kind(&self) -> Option<SecretKind> {
        SecretKind::of(&self.name, &self.value)
    }

    pub fn is_credential(&self) -> bool {
        is_credential(&self.name, &self.value)
    }

    /// The parts of a header's value that may turn up alone: the token of `Bearer TOKEN`, each value
    /// in a list such as `Token token=TOKEN, realm=shop`, and the password inside `Basic BASE64`.
    pub fn parts(&self) -> Vec<Self> {
        let Self { name, value } = self;
        if let Some(encoded) = regex!(r"(?i)^basic\s+(\S+)$").captures(value) {
            let login = BASE64_STANDARD.decode(&encoded[1]).unwrap_or_default();
            let login = String::from_utf8_lossy(&login);
            let password = login.split_once(':').map(|(_, password)| password);
            return password.into_iter().chain([&encoded[1]]).map(Self::password).collect();
        }
        let is_scheme = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
        let rest = value.split_once(' ').filter(|(first, _)| is_scheme(first));
        let words = rest.map_or(&**value, |(_, rest)| rest).split([' ', ',', ';']);
        // Base64 ends in `=`, and is no pair.
        let part = |word: &str| match word.trim_end_matches('=').split_once('=') {
            Some((name, _)) => Self::new(name, word[name.len() + 1..].trim_matches('"')),
            None => Self::new(name, word),
        };
        words.filter(|word| !word.is_empty()).map(part).collect()
    }

    /// A cookie, and what a page may repeat of it alone: the secret fields of its JSON, or the id
    /// before its signature. All JWTs begin alike, so those parts are left out.
    pub fn with_contents(self) -> Vec<Self> {
        let plain = percent_decode_str(&self.value).decode_utf8_lossy().into_owned();
        let mut found = in_body(&plain);
        if self.kind().is_some() && !plain.contains('{') {
            let parts = plain.split([':', '.', '|']);
            let is_id = |it: &&str| it.len() >= 20 && *it != plain && !it.starts_with("eyJ");
            found.extend(parts.filter(is_id).map(|part| Self::new(&self.name, part)));
        }
        found.push(self);
        found
    }

    pub fn password(value: &str) -> Self {
        Self::new("password", value)
    }

    /// What to hide in saved results: the value and its parts, each with its escapes undone too. No
    /// tool reads those, so this takes more than what is surely a credential.
    pub(super) fn worth_seeking(&self) -> Vec<String> {
        // As in `Name: VALUE`, and in curl's `-u NAME:PASSWORD`.
        let inner = regex!(r"(?s)^([\w.@-]+): ?(.+)").captures(&self.value);
        let inner = inner.map(|found| Self::new(&found[1], &found[2]));
        let parts = [self].into_iter().chain(&inner).flat_map(Self::parts);
        // `markdown` in `X-Format: markdown` is on many a page, and so is `status` in `?key=status`.
        let is_sought = |it: &Self| {
            it.is_credential() || !is_placeholder(&it.value) && !is_plain_word(&it.value)
        };
        let spellings = |Self { value, .. }| {
            [percent_decode_str(&value).decode_utf8_lossy().into_owned(), value]
        };
        parts.chain([self.clone()]).filter(is_sought).flat_map(spellings).collect()
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    SecretKind::of(name, value).is_some()
}

/// Whether all that a user's file has under this key is secret.
pub(super) fn is_secret_field(key: &str, text: &str) -> bool {
    is_secret(key, text) || regex!("(?i)headers?$").is_match(key)
}

/// Any other header may log a user in, whatever it is called.
pub(super) fn is_harmless_header(name: &str) -> bool {
    regex!("(?i)^(accept.*|content-type|user-agent|referer|origin|host|cache-control)$")
        .is_match(name.trim())
}

fn login() -> &'static regex::Regex {
    regex!(r#"://([^/\s?#"]+)@"#)
}

/// The name of each secret parameter in a text, and where its value lies.
fn parameters(text: &str) -> Vec<(&str, Range<usize>)> {
    let (mut found, mut last_end) = (Vec::<(&str, Range<usize>)>::new(), 0);
    let end_from = |start: usize, ends: &str| {
        let length = text[start..].find(|c: char| c.is_whitespace() || ends.contains(c));
        length.map_or(text.len(), |length| start + length)
    };
    for parameter in regex!(r"([?&#;])((?:[\w.\[\]-]|%5[BDbd])+)=").captures_iter(text) {
        let (start, (_, [opener, name])) = (parameter.get_match().end(), parameter.extract());
        if found.last().is_some_and(|(_, earlier)| start <= earlier.end) {
            continue;
        }
        // In `?next=/a?token=abc`, the inner value ends where the outer one does.
        let is_inner = start <= last_end;
        if !is_inner {
            last_end = end_from(start, "&#\"\\");
        }
        // A parameter of the path ends with its segment.
        let end = if opener == ";" { end_from(start, "&#\"\\;/?") } else { last_end };
        let value = &text[start..end];
        // An inner URL is usually escaped, and is then masked as a whole.
        let holds_secret = || {
            let mut escaped =
                regex!(r"(?i)%(?:3F|26|23|3B)([\w.-]+)%3D([^%]*)").captures_iter(value);
            escaped.any(|inner| is_secret(&inner[1], &inner[2]))
        };
        if !value.is_empty() && (is_secret(name, value) || !is_inner && holds_secret()) {
            found.push((name, start..end));
        }
    }
    found
}

/// The text without the login of any URL in it, and with `mask`'s text for each secret parameter.
pub fn mask_urls(text: &str, mask: impl Fn(&Found) -> String) -> String {
    let text = login().replace_all(text, "://");
    let (mut masked, mut copied) = (String::new(), 0);
    for (name, value) in parameters(&text) {
        masked += &text[copied..value.start];
        copied = value.end;
        masked += &mask(&Found::new(name, &text[value]));
    }
    masked + &text[copied..]
}

/// The secret fields of a body: of a form, of JSON, of a form in several parts, of XML, or of GraphQL.
pub fn in_body(body: &str) -> Vec<Found> {
    let fields = regex!(
        r#"(?x) (?:^|&) ([\w.%\[\]-]+) = ([^&\s"] [^&\s]*)
            | (?: "([\w.\[\]-]+)" | \b(\w+) ) \s*:\s* ("(?:[^"\\]|\\.)+")
            | name="([^"]+)" \r\n\r\n ([^\r\n]+)
            | <([\w:-]+)> ([^<]+) </"#
    );
    let field = |found: regex::Captures| {
        let (_, [name, value]) = found.extract();
        let value: String = match (found.get(1), found.get(5)) {
            (Some(_), _) => percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into(),
            (_, Some(_)) => serde_json::from_str(value).unwrap_or_default(),
            _ => value.to_owned(),
        };
        match (name, found.get(5)) {
            // Alone in a form, this one is no ticket.
            ("pass", _) => vec![Found::password(&value)],
            _ if is_secret(name, &value) => vec![Found { name: name.to_owned(), value }],
            // A string of JSON may hold a body of its own.
            (_, Some(_)) => in_body(&value),
            _ => Vec::new(),
        }
    };
    fields.captures_iter(body).flat_map(field).collect()
}

/// The secrets of an address that a page must not repeat. A word or a short number, as in
/// `?token=ethereum` and `?sid=100234`, names the content: only a password can be so simple.
pub fn in_address(url: &str) -> Vec<Found> {
    let names_content = |it: &Found| {
        it.kind() != Some(SecretKind::Password)
            && (is_plain_word(&it.value) || regex!(r"^\d{1,9}$").is_match(&it.value))
    };
    in_urls(url).into_iter().filter(|it| !names_content(it)).collect()
}

pub fn in_urls(text: &str) -> Vec<Found> {
    // A login with no password may be a token.
    let logins = login().captures_iter(text).map(|found| match found[1].split_once(':') {
        Some((_, password)) => Found::password(password),
        None => Found::new("login", &found[1]),
    });
    let parameters = parameters(text).into_iter();
    logins.chain(parameters.map(|(name, value)| Found::new(name, &text[value]))).collect()
}

/// The secrets in each word of a command.
pub(super) fn in_command(words: &[String]) -> Vec<Vec<Found>> {
    let before = std::iter::once("").chain(words.iter().map(String::as_str));
    words.iter().zip(before).map(|(word, before)| in_word(word, before)).collect()
}

fn in_word(word: &str, before: &str) -> Vec<Found> {
    // We cannot know which flags take a value, but what follows `--no-auth` is none, nor is a flag.
    let follows_flag = regex!("^--?[^=]+$").is_match(before) && !before.starts_with("--no-");
    let is_value = follows_flag && !regex!(r"^--?[A-Za-z_-]+(=|$)|^\{url\}$").is_match(word);
    let assigned = || {
        let assignment = regex!(r"(?s)^(-[HbuU])(.+)|^([\w.-]+)=(.+)").captures(word)?;
        let (_, [name, value]) = assignment.extract();
        in_value(name, value)
    };
    let as_value = if is_value { in_value(before, word) } else { None };
    if let Some(secret) = as_value.or_else(assigned).or_else(|| in_value("", word)) {
        // What looks like one assignment may be a form of several.
        return [vec![secret], if word.contains('&') { in_body(word) } else { Vec::new() }]
            .concat();
    }
    match shlex::split(word) {
        // A script, as after `sh -c`.
        Some(inner) if inner.len() > 1 && !word.starts_with(['{', '<']) => {
            in_command(&inner).concat()
        }
        // A form is masked as it is spelt, so its fields are read as a URL's are.
        _ if word.starts_with(['{', '[', '<']) => [in_body(word), in_urls(word)].concat(),
        _ => in_urls(word),
    }
}

/// The secret in the value of a flag or a variable.
fn in_value(name: &str, value: &str) -> Option<Found> {
    // In `-sH`, only the last letter can take the value.
    let letter = regex!("^-[A-Za-z]{1,5}$").is_match(name).then(|| &name[name.len() - 1..]);
    let is_header = letter == Some("H") || regex!("(?i)headers?$").is_match(name);
    let header = regex!(r"(?is)^([\w-]+):\s*(?:(?:bearer|basic) )?(.+)").captures(value);
    let is_secret = match header.map(|found| found.extract().1) {
        Some([header, _]) if is_header && is_harmless_header(header) => false,
        Some([header, value]) if is_header || is_secret(header, value) => {
            return Some(Found::new(header, value));
        }
        // curl's cookies and login. Other programs use these letters for other things.
        _ if is_header || letter == Some("b") || name.contains("cookie") => value.contains('='),
        _ if matches!(letter, Some("u" | "U")) || matches!(name, "--user" | "--proxy-user") => {
            value.contains(':') && !value.contains("://")
        }
        _ => is_secret(name, value) || regex!(r"(?i)^bearer \S+$").is_match(value),
    };
    is_secret.then(|| Found::new(name, value))
}
