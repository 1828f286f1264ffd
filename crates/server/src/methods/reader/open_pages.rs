//! The pages that one client has open, and the numbers of their links.

use std::collections::VecDeque;

use url::{Position, Url};

use super::request::Target;
use base::address::{self, BadUrl};
use reader::{Links, Reading, shown};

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

/// Why a call names no page.
pub(super) enum Unknown {
    Link(usize),
    Address(BadUrl),
    /// It is none of these open pages, or more than one.
    Page(Vec<String>),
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

    /// The page that was used last, unless opening another has failed since.
    pub(super) fn current(&mut self) -> Option<(&mut Reading, &mut Links)> {
        let page = self.pages.back_mut().filter(|_| !self.has_failed)?;
        Some((&mut page.reading, &mut self.links))
    }

    /// Makes the page with this address the current one, if it is open.
    pub(super) fn choose(&mut self, url: &Url) -> bool {
        let has =
            |page: &OpenPage| is_same(url, &page.asked) || is_same(url, page.reading.address());
        let Some(at) = self.pages.iter().rposition(has) else { return false };
        let page = self.pages.remove(at);
        self.pages.extend(page);
        self.has_failed = false;
        true
    }

    /// The address that a call means. With `among_open`, a part of an open page's address is enough.
    pub(super) fn address(&self, target: &Target, among_open: bool) -> Result<Url, Unknown> {
        let name = match target {
            Target::Link(number) => {
                return self.links.address(*number).cloned().ok_or(Unknown::Link(*number));
            }
            Target::Named(name) => name,
        };
        // A whole address that is not open must not choose a longer one that begins with it.
        let fits = |url: &Url| among_open && !name.contains("://") && url.as_str().contains(name);
        let open = self.pages.iter().filter(|it| fits(&it.asked) || fits(it.reading.address()));
        let open = Vec::from_iter(open.map(|page| page.reading.address()));
        let last = self.pages.back().filter(|_| name.starts_with('/') && !name.starts_with("//"));
        let typed = match last.and_then(|last| last.reading.address().join(name).ok()) {
            Some(on_last_site) => Ok(on_last_site),
            None => address::parse(name),
        };
        // `setup.py` may be a host, but beside open pages it is more likely a part of an address.
        let may_be_part =
            among_open && !self.pages.is_empty() && !(typed.is_ok() && name.contains('/'));
        match (typed, open.as_slice()) {
            (Ok(url), _) if open.iter().any(|open| is_same(open, &url)) => Ok(url),
            (_, [only]) => Ok((*only).clone()),
            _ if may_be_part => Err(Unknown::Page(
                self.pages.iter().map(|it| shown(it.reading.address())).collect(),
            )),
            (typed, _) => typed.map_err(Unknown::Address),
        }
    }
}

fn is_same(a: &Url, b: &Url) -> bool {
    a[..Position::AfterQuery] == b[..Position::AfterQuery]
}
