//! What a file holds, as a model would be given it.

use imagesize::ImageType;

use reader::html::charset::{self, Binary};

pub enum FileContent {
    Text(String),
    Image { bytes: Vec<u8>, media_type: &'static str },
}

impl FileContent {
    /// An image in a format that the vendors accept, or text in any encoding.
    pub fn of(bytes: Vec<u8>) -> Result<Self, Binary> {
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
        charset::decode(bytes, charset::utf8_if_valid(bytes)).map(Self::Text)
    }
}
