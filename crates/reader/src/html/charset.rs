//! From the bytes of a body to its text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use regex::bytes::regex;

/// A body that is not text, with a name for what it is.
#[derive(Debug, PartialEq)]
pub struct Binary(pub String);

/// Decodes as a browser does: by the byte-order mark, the header, the markup, then a guess.
pub fn decode(body: &[u8], content_type: Option<&str>) -> Result<String, Binary> {
    let content_type = content_type.and_then(base::text::content_type);
    let content_type = content_type.as_ref();
    let announced = Encoding::for_bom(body).map(|(encoding, _)| encoding);
    let announced = announced.or_else(|| in_header(content_type?));
    // UTF-16 is full of the NUL bytes that otherwise give binary data away.
    if announced.is_none_or(Encoding::is_ascii_compatible) {
        ensure_text(body, content_type)?;
    }
    let encoding =
        announced.or_else(|| in_markup(body, content_type)).unwrap_or_else(|| guess(body));
    Ok(encoding.decode(body).0.into_owned())
}

/// The content type of a saved page or of a program's output. Either may be UTF-8 by now, and still
/// have the `<meta charset>` that the page was served with.
pub fn utf8_if_valid(body: &[u8]) -> Option<&'static str> {
    str::from_utf8(body).is_ok().then_some("text/plain; charset=utf-8")
}

fn ensure_text(body: &[u8], content_type: Option<&Mime>) -> Result<(), Binary> {
    const SIGNATURES: &[(&[u8], &str)] = &[
        (b"%PDF-", "application/pdf"),
        (b"\x89PNG", "image/png"),
        (b"\xff\xd8\xff", "image/jpeg"),
        (b"PK\x03\x04", "application/zip"),
        (b"\x1f\x8b", "application/gzip"),
    ];
    if let Some((_, kind)) = SIGNATURES.iter().find(|(signature, _)| body.starts_with(signature)) {
        return Err(Binary((*kind).to_owned()));
    }
    // Real pages have the odd stray control byte; random data has one in ten.
    let sample = &body[..body.len().min(4096)];
    let controls = sample.iter().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
    if controls * 25 > sample.len() {
        return Err(Binary(content_type.map_or("of unknown type", Mime::essence_str).to_owned()));
    }
    Ok(())
}

fn in_header(content_type: &Mime) -> Option<&'static Encoding> {
    let label = content_type.get_param(mime::CHARSET)?.as_str().trim_matches('\'');
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// Only HTML and XML can declare their own charset. JSON or a README may merely quote such a tag.
fn in_markup(body: &[u8], content_type: Option<&Mime>) -> Option<&'static Encoding> {
    let is_markup = match content_type {
        Some(it) => [mime::HTML, mime::XML].contains(&it.suffix().unwrap_or(it.subtype())),
        None => body.trim_ascii_start().starts_with(b"<"),
    };
    let comment_or_declaration = regex!(
        r#"(?is-u)<!--.*?-->|<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?\s*([\w:.-]+)"#
    );
    let start = is_markup.then(|| &body[..body.len().min(16 * 1024)])?;
    let label = comment_or_declaration.captures_iter(start).find_map(|found| found.get(1))?;
    // Markup that we could read as ASCII is not UTF-16, whatever it claims.
    Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
}

fn guess(body: &[u8]) -> &'static Encoding {
    if std::str::from_utf8(body).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&body[..body.len().min(1 << 20)], false);
    detector.guess(None, Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251};

    use super::*;

    #[test]
    fn the_header_wins_over_the_markup_and_the_markup_over_a_guess() {
        let page = "<meta charset='shift_jis'>日本語";
        assert_eq!(decode(&SHIFT_JIS.encode(page).0, Some("text/html")).unwrap(), page);
        assert_eq!(decode(page.as_bytes(), Some("text/html; Charset=\"UTF-8\"")).unwrap(), page);
        let prose = "Съешь же ещё этих мягких французских булок";
        assert_eq!(decode(&WINDOWS_1251.encode(prose).0, None).unwrap(), prose);
    }

    #[test]
    fn only_markup_declares_its_charset_and_never_in_a_comment() {
        let quoted = r#"{"tag": "<meta charset='iso-8859-1'>", "word": "café"}"#;
        for content_type in [Some("application/json"), Some("text/markdown"), None] {
            assert_eq!(decode(quoted.as_bytes(), content_type).unwrap(), quoted);
        }
        let commented = "<!-- <meta charset=iso-8859-1> --><p>café";
        assert_eq!(decode(commented.as_bytes(), Some("text/html")).unwrap(), commented);
        let feed = b"<?xml version='1.0' encoding='koi8-r'?><a>\xc1</a>";
        assert!(decode(feed, Some("application/rss+xml")).unwrap().contains('а'));
    }

    #[test]
    fn a_sloppy_header_still_gives_its_charset_and_a_quoted_one_does_not() {
        for header in ["text/html ;charset=koi8-r ;", "text/html; charset='koi8-r'; x, text/html"] {
            assert_eq!(decode(b"\xc1", Some(header)).unwrap(), "а", "{header}");
        }
        assert_eq!(decode("é".as_bytes(), Some("text/plain; a=\"charset=koi8-r\"")).unwrap(), "é");
    }

    #[test]
    fn utf_16_is_text_and_a_pdf_is_not() {
        assert_eq!(decode(b"\xff\xfeh\0i\0", None).unwrap(), "hi");
        assert_eq!(
            decode(b"%PDF-1.7 abc", Some("text/html")),
            Err(Binary("application/pdf".into()))
        );
        assert_eq!(decode(b"\0\x01ab", Some("font/woff")), Err(Binary("font/woff".into())));
    }
}
