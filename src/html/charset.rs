//! From the bytes of a body to its text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use regex::bytes::regex;

/// A body that is not text, with a name for what it is.
#[derive(Debug, PartialEq)]
pub(crate) struct Binary(pub String);

/// Decodes as a browser does: by the byte-order mark, the header, the markup, then a guess.
pub(crate) fn decode(body: &[u8], content_type: Option<&str>) -> Result<String, Binary> {
    let announced = Encoding::for_bom(body).map(|(encoding, _)| encoding);
    let announced = announced.or_else(|| in_header(content_type?));
    // UTF-16 is full of the NUL bytes that otherwise give binary data away.
    if announced.is_none_or(Encoding::is_ascii_compatible) {
        ensure_text(body, content_type)?;
    }
    let encoding = announced.or_else(|| in_markup(body)).unwrap_or_else(|| guess(body));
    Ok(encoding.decode(body).0.into_owned())
}

/// The content type of a saved page or of a program's output. Either may be UTF-8 by now, and still
/// have the `<meta charset>` that the page was served with.
pub(crate) fn utf8_if_valid(body: &[u8]) -> Option<&'static str> {
    str::from_utf8(body).is_ok().then_some("text/plain; charset=utf-8")
}

fn ensure_text(body: &[u8], content_type: Option<&str>) -> Result<(), Binary> {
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
        let kind = content_type.and_then(|value| value.split(';').next());
        return Err(Binary(kind.unwrap_or("of unknown type").trim().to_owned()));
    }
    Ok(())
}

fn in_header(content_type: &str) -> Option<&'static Encoding> {
    let lower = content_type.to_ascii_lowercase();
    let label = lower.split_once("charset=")?.1.split(';').next()?;
    Encoding::for_label_no_replacement(label.trim_matches(['"', '\'', ' ']).as_bytes())
}

fn in_markup(body: &[u8]) -> Option<&'static Encoding> {
    let declaration =
        regex!(r#"(?i-u)<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?\s*([\w:.-]+)"#);
    let label = declaration.captures(&body[..body.len().min(16 * 1024)])?.get(1)?;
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
    fn utf_16_is_text_and_a_pdf_is_not() {
        assert_eq!(decode(b"\xff\xfeh\0i\0", None).unwrap(), "hi");
        assert_eq!(
            decode(b"%PDF-1.7 abc", Some("text/html")),
            Err(Binary("application/pdf".into()))
        );
        assert_eq!(decode(b"\0\x01ab", Some("font/woff")), Err(Binary("font/woff".into())));
    }
}
