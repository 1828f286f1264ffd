//! What a secret is called, and what one looks like. URLs, recordings, results and `usage` all ask
//! here, so that they cannot disagree.

use percent_encoding::percent_decode_str;
use regex::regex;

use super::REDACTED;

/// A shorter value is taken out only where it is known to stand, since it may be any word too.
pub(super) const SHORTEST_SECRET: usize = 6;
/// No word of prose or part of a slug is this long and has digits or mixed case in it.
const RANDOM_RUN: usize = 16;
/// Nor does a slug go from letters to digits, or from lower to upper case, so often within its words.
const RANDOM_CHANGES: usize = 3;

/// What the name of a parameter, field, flag, header or cookie says of its value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SecretKind {
    /// A person chose it, so it may be any word, and could be guessed from its hash.
    Password,
    /// It says who is asking, and not what is asked for: an API key, or an OAuth token.
    ApiKey,
    /// Any other: a session's id, a signature, the token of a shared link.
    Token,
    /// A page's script or form has to repeat it. Alone, it logs nobody in.
    AntiForgery,
    /// The name is as often that of something plain, as in `key=status` and `code=SUMMER`.
    Doubtful,
}

impl SecretKind {
    /// `None` if what stands under this name is no secret.
    pub fn of(name: &str, value: &str) -> Option<Self> {
        // A pass may be a ticket, as in `season_pass=adult`, though not in a flag or a header.
        let is_ticket = is_plain_word(value)
            && !regex!("(?i)^(-|x-|db|user|admin|login|new|old)").is_match(name);
        let name = plain_name(name);
        let password = regex!("(pass(word|wd|phrase|code)|(^|_)pwd?)(_?confirm[a-z_]*)?$");
        // `has_session` and `accept_cookies` speak of a secret, and hold none.
        let setting = regex!("^(has|is|last|accept(ed)?|allow|show|use|preferred)_|^cookies?$");
        let api_key = regex!("(api_?key|(access|refresh)_?token|client_?secret)$");
        let token = regex!(
            r"(?x) (?: token | secret | signature | authorization | credentials? | sess(?:ion)?_?id
                | jwt | cookies? | bearer | (?:auth|access)_?code
                | (?:access|auth|secret|private|app|client|license|subscription|session)_?key
                | (?:^|_) (?:sig|auth|sid|sess) | _session ) $"
        );
        let start = &value[..value.floor_char_boundary(24)];
        Some(match name.rsplit('_').take(2).collect::<Vec<_>>()[..] {
            _ if regex!("([cx]srf[a-z_]*|authenticity_?token)$").is_match(&name) => {
                Self::AntiForgery
            }
            _ if password.is_match(&name) => Self::Password,
            _ if regex!("(^|_)pass(_?confirm[a-z_]*)?$").is_match(&name) => {
                if is_ticket {
                    Self::Doubtful
                } else {
                    Self::Password
                }
            }
            _ if api_key.is_match(&name) => Self::ApiKey,
            _ if token.is_match(&name) && setting.is_match(&name) => Self::Doubtful,
            _ if token.is_match(&name) => Self::Token,
            ["key" | "code" | "session"] => Self::Doubtful,
            ["key", "sort" | "order" | "group" | "cache" | "partition" | "primary" | "issue"] => {
                return None;
            }
            // `tab_key=status` is none, but `user_key=hunter22` is.
            ["key", _] if value.len() >= SHORTEST_SECRET && !is_plain_word(value) => Self::Doubtful,
            // Most codes are a country's, a postal one or a product's.
            ["code", _] if value.len() >= 16 && start.contains(char::is_numeric) => Self::Doubtful,
            _ => return None,
        })
    }
}

/// `clientSecret`, `--client-secret` and `client[secret2]` all become `client_secret`.
fn plain_name(name: &str) -> String {
    let name = percent_decode_str(name).decode_utf8_lossy();
    let name = regex!("([a-z0-9])([A-Z])").replace_all(&name, "${1}_$2").to_lowercase();
    regex!("[^a-z]+").replace_all(&name, "_").trim_matches('_').to_owned()
}

/// Whether a value could let somebody in. Only such a value is ever replaced in a page.
pub(super) fn is_credential(name: &str, value: &str) -> bool {
    let names_a_thing = || {
        let thing = regex!(
            r"(?x) (^|_) ( user(name)? | tenant | workspace | org(anization)? | account | project
                | team | store | shop | company ) (_id|_key)? $"
        );
        thing.is_match(&plain_name(name))
    };
    let hints_at_login =
        || regex!("(?i)log(ged_?)?in|remember|auth|sess|access|api|key|token").is_match(name);
    match SecretKind::of(name, value) {
        _ if is_placeholder(value) => false,
        Some(SecretKind::Password) => true,
        _ if is_figure(value) => false,
        Some(SecretKind::Doubtful) if name.eq_ignore_ascii_case("session") => !is_plain_word(value),
        None | Some(SecretKind::Doubtful) if is_label(value) && !hints_at_login() => false,
        Some(SecretKind::Doubtful) => could_be_key(value),
        Some(_) => true,
        None if value.starts_with('/') || value.contains("://") => false,
        // A tenant may go by a UUID, but `remember_user` holds a key.
        None if names_a_thing() => runs(value, 20).next().is_some(),
        None => could_be_key(value),
    }
}

/// Whether a value is too short to look for, or is what programs send when they have no secret.
pub(super) fn is_placeholder(value: &str) -> bool {
    let nothing = regex!(
        r"(?ix)^( undefined | deleted | expired | invalid | missing | unknown | anonymous | default
            | active | enabled | disabled | required | bearer | (\[object(\ |%20))?object\]?
            | \$\{.*\} | \{\{.*\}\} )$"
    );
    value.len() < SHORTEST_SECRET || value.starts_with(REDACTED) || nothing.is_match(value)
}

/// A price, a version or a date.
fn is_figure(value: &str) -> bool {
    regex!(r"^[-+$€£]?\d{1,9}([.,:/-]\d{1,4})+$").is_match(value)
}

/// Words around one number, or a short code in capitals: `iPhone15ProMax`, `ORD20260001234`,
/// `B08N5WRWNW`. Next to no random key is spelt so.
fn is_label(value: &str) -> bool {
    let label = regex!(
        r"(?x) ^( ([a-z_-]* ([A-Z][a-z]{2,})* | [A-Z]{1,6}) \d+ [a-z]* ([A-Z][a-z]{2,})*
            | [A-Z\d]{1,10} )$"
    );
    value.len() <= 24 && label.is_match(value)
}

pub(super) fn is_plain_word(value: &str) -> bool {
    regex!("^[A-Za-z][a-z/_-]{0,11}$").is_match(value)
}

/// As [`looks_random`], for a value that stands alone, where a shorter one is suspect too.
fn could_be_key(value: &str) -> bool {
    let value = percent_decode_str(value).decode_utf8_lossy();
    let has_both = |run: &str| run.contains(char::is_numeric) && run.contains(char::is_alphabetic);
    let has_letters = value.contains(char::is_alphabetic);
    has_letters && looks_random(&value) && value.contains(char::is_numeric)
        || runs(&value, 12).any(has_both)
        || runs(&value, 20).next().is_some()
        || value.len() >= 8 && is_jumble(&value) && value.contains(char::is_numeric)
}

/// Whether a text holds what could be a key: a long run of letters with digits or mixed case, such
/// a jumble with dashes in it, or a UUID.
pub fn looks_random(text: &str) -> bool {
    let is_mixed = |run: &str| {
        run.bytes().any(|byte| byte.is_ascii_digit())
            || run.bytes().filter(u8::is_ascii_uppercase).count() > run.len() / 4
    };
    let runs_of = |inside: fn(char) -> bool, length| {
        text.split(move |c| !inside(c)).filter(move |run| run.len() >= length)
    };
    runs(text, RANDOM_RUN).any(is_mixed)
        || runs_of(|c| c.is_ascii_alphanumeric() || "-_".contains(c), RANDOM_RUN).any(is_jumble)
        || runs_of(|c| c.is_ascii_hexdigit() || c == '-', 2 * RANDOM_RUN).next().is_some()
}

/// Whether a word of prose is spelt as passwords are: `Tr0ub4dor`, `Summer2024` or `open&sesame`,
/// but not `python3`, `Vec<String>` or `src/main.rs`.
pub fn looks_like_password(word: &str) -> bool {
    let word = word.trim_matches(|c: char| ".,:;?!\"'`()[]“”‘’".contains(c));
    let is_ordinary = |run: &str| regex!(r"^(\D*\d{0,3}|\d*\D{0,3})$").is_match(run);
    let has_symbol = word.contains(|c| "!#$%&*+^~|?;\\".contains(c));
    word.len() >= SHORTEST_SECRET
        && word.contains(|c: char| c.is_ascii_alphabetic())
        && (has_symbol || !runs(word, SHORTEST_SECRET).all(is_ordinary))
}

/// The runs of letters and digits that are at least so long.
fn runs(text: &str, length: usize) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(move |run| run.len() >= length)
}

fn is_jumble(text: &str) -> bool {
    let changes = |[a, b]: &&[u8; 2]| {
        let is_other_kind = a.is_ascii_digit() != b.is_ascii_digit()
            || (a.is_ascii_lowercase() && b.is_ascii_uppercase());
        a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && is_other_kind
    };
    text.as_bytes().array_windows().filter(changes).count() >= RANDOM_CHANGES
}

#[cfg(test)]
mod tests {
    use super::*;

    fn credentials(pairs: &str) -> Vec<&str> {
        let is_one = |pair: &&str| pair.split_once('=').is_some_and(|(a, b)| is_credential(a, b));
        pairs.split_whitespace().filter(is_one).collect()
    }

    #[test]
    fn a_setting_a_price_a_name_or_a_placeholder_is_no_credential() {
        let plain = "theme=default tz=America%2FLos_Angeles dotcom_user=octocat123456 sid=deleted \
            back=/a/2024/intro sidebar=expanded author=Shakespeare session_cart_total=1299.00 \
            session_lang=English featured=SKU-2026-000111 last_workspace=acme-2024-prod \
            X-Tenant=acmecorp authorization=undefined token=1299.00 _ga=GA1.2.1234567890.1699999999 \
            store=San-Francisco-94107 org_id=3f2b8c1e-9d4a-4f6b-8a2c-1e5d7b9f0a3c key=PROJ-1234 \
            last_seen=1767000000000 last_auth=google accept_cookies=necessary has_session=logged_in \
            workspace_key=acme-2024-prod last_viewed=B08N5WRWNW model=iPhone15ProMax cookie=oatmeal \
            last_order=ORD20260001234 shop=northwindtraders2024 bus_pass=monthly code=B08N5WRWNW \
            category_key=kitchen-appliances product_key=SKU-2026-000111";
        assert_eq!(credentials(plain), [""; 0]);
    }

    #[test]
    fn a_credential_is_known_by_its_name_or_by_its_value() {
        let secret = "sid=hunter2 x=9f8e7d6c5b4a remember_user=XkQpZrTvBnMwLsHdGyJc pwd=swordfish \
            session=example-session-id _shop_session=sesame JSESSIONID=0987654321 X-Access=Zq8vLm2X \
            id=3f2b8c1e-9d4a-4f6b-8a2c-1e5d7b9f0a3c key=Leak4abc123456 connect.sid=s%3Aabc.def \
            db_pass=hunter22 consumer_key=9f8e7d6c5b4a3f2e";
        assert_eq!(credentials(secret), Vec::from_iter(secret.split_whitespace()));
    }
}
