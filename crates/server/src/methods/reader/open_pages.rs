//! The pages that one client has open, and the numbers of their links.

use std::collections::VecDeque;

use url::{Position, Url};

use base::address;
use reader::{Links, Reading};

/// The page that was used longest ago is closed when there are more than this many, or bytes.
const MOST_OPEN: (usize, usize) = (16, 8 << 20);

#[derive(Default)]
pub(super) struct OpenPages {
    pub links: Links,
    /// The page that was used last comes last.
    pages: VecDeque<OpenPage>,
    /// The latest attempt to open a page failed. Reading on must not pass another off as that one.
    pub has_failed: bool,
}

struct OpenPage {
    asked: Url,
    reading: Reading,
}

impl OpenPages {
    pub(super) fn add(&mut self, asked: Url, reading: Reading) {
        self.pages.retain(|page| !is_same(page.reading.address(), reading.address()));
        self.pages.push_back(OpenPage { asked, reading });
        self.has_failed = false;
        let bytes =
            |pages: &VecDeque<OpenPage>| pages.iter().map(|it| it.reading.size()).sum::<usize>();
        while self.pages.len() > MOST_OPEN.0
            || self.pages.len() > 1 && bytes(&self.pages) > MOST_OPEN.1
        {
            self.pages.pop_front();
        }
    }

    /// The page with this address or this part of one, or else the page that was used last.
    pub(super) fn choose(
        &mut self,
        name: Option<&str>,
    ) -> Result<(&mut Reading, &mut Links), String> {
        if let Some(name) = name {
            let page = self.pages.remove(self.position(name.trim())?);
            self.pages.extend(page);
            self.has_failed = false;
        }
        let page = self.pages.back_mut().filter(|_| !self.has_failed);
        Ok((&mut page.ok_or("no page is open; open one first")?.reading, &mut self.links))
    }

    fn position(&self, name: &str) -> Result<usize, String> {
        let fitting = |fits: &dyn Fn(&Url) -> bool| {
            let has = |page: &OpenPage| fits(&page.asked) || fits(page.reading.address());
            Vec::from_iter((0..self.pages.len()).filter(|at| has(&self.pages[*at])))
        };
        let typed = address::parse(name).ok();
        let exact = fitting(&|url| typed.as_ref().is_some_and(|typed| is_same(typed, url)));
        // A whole address that is not open must not choose a longer one that begins with it.
        let partial = fitting(&|url| !name.contains("://") && url.as_str().contains(name));
        match (exact.as_slice(), partial.as_slice()) {
            ([.., at], _) | ([], [at]) => Ok(*at),
            _ if self.pages.is_empty() => Err("no page is open; open one first".into()),
            _ => {
                let open = self
                    .pages
                    .iter()
                    .map(|page| format!("{:.200}", page.reading.address().as_str()));
                Err(format!("`page` must be one of these: {}", Vec::from_iter(open).join(" ")))
            }
        }
    }
}

fn is_same(a: &Url, b: &Url) -> bool {
    a[..Position::AfterQuery] == b[..Position::AfterQuery]
}
