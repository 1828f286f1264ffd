//! What a file holds, as a model would be given it.

use imagesize::ImageType;

use crate::page::charset::{self, Binary};

pub(crate) enum FileContent {
    Text(String),
    Image { bytes: Vec<u8>, media_type: &'static str },
}

impl FileContent {
    /// An image in a format that the vendors accept, or text in any encoding.
    pub(crate) fn of(bytes: Vec<u8>) -> Result<Self, Binary> {
        let media_type = match imagesize::image_type(&bytes) {
            // A text may begin with the letters that a GIF does.
            Ok(ImageType::Gif) if !bytes.contains(&0) => return Self::text(&bytes),
            Ok(ImageType::Png) => "image/png",
            Ok(ImageType::Jpeg) => "image/jpeg",
            Ok(ImageType::Gif) => "image/gif",
            Ok(ImageType::Webp) => "image/webp",
            _ => return Self::text(&bytes),
        };
        Ok(Self::Image { bytes, media_type })
    }

    fn text(bytes: &[u8]) -> Result<Self, Binary> {
        charset::decode(bytes, evident_charset(bytes)).map(Self::Text)
    }
}

/// A page that was saved as UTF-8 may still declare the charset that it was served in, and UTF-16
/// may lack its byte-order mark.
fn evident_charset(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0, 9..=126, 0, 9..=126, ..] => Some(";charset=utf-16be"),
        [9..=126, 0, 9..=126, 0, ..] => Some(";charset=utf-16le"),
        _ => str::from_utf8(bytes).is_ok().then_some(";charset=utf-8"),
    }
}
