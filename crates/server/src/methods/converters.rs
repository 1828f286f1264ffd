//! Tools that only convert HTML to text: `w3m`, `links`, `trafilatura`, `readability`, `defuddle` and
//! `markitdown`.

use std::sync::Arc;

use url::Url;

use super::convert::{self, Conversion, FetchedPage};
use super::python::Package;
use super::{Failure, Need, Reply, Setup, Spec};
use reader::notation::Format;
use sys::{Command, Output, Program, apt_or_brew};

pub(super) struct Converter {
    name: &'static str,
    description: &'static str,
    invocation: &'static str,
    departures: &'static str,
    program: Program<'static>,
    /// Where the program may also be run as a module of a Python package.
    module: Option<(&'static Package, &'static str)>,
    format: Format,
    /// Adds the arguments, and hands over the page.
    convert: fn(Command, FetchedPage) -> std::io::Result<Conversion>,
}

const NUMBERED_LINKS: &str = "we fetch and decode the page, and pass on as it is what is not HTML; links are numbered and listed";

/// w3m must never fetch: it follows redirects to local files.
pub(super) static W3M: Converter = Converter {
    name: "w3m",
    description: "Open a web page in w3m and return its text, with numbered links listed at the end. Scripts are not run.",
    invocation: "w3m -dump -T text/html -I UTF-8 -O UTF-8 -o display_link_number=1 < PAGE",
    departures: NUMBERED_LINKS,
    program: Program {
        names: &["w3m"],
        variable: "W3M_BIN",
        install: apt_or_brew("apt install w3m", "brew install w3m"),
    },
    module: None,
    format: Format::Footnotes,
    convert: |w3m, page| {
        let w3m = w3m.args(["-dump", "-T", "text/html", "-I", "UTF-8", "-O", "UTF-8"]);
        let w3m = w3m.args(["-o", "display_link_number=1"]).env("HOME", page.folder);
        Ok(Conversion::new(w3m, &page.with_base()))
    },
};

pub(super) static LINKS: Converter = Converter {
    name: "links",
    description: "Open a web page in Links and return its text, with numbered links listed at the end. Scripts are not run.",
    invocation: "links -dump -codepage utf-8 -html-assume-codepage utf-8 -html-hard-assume 1 -html-numbered-links 1 PAGE",
    departures: NUMBERED_LINKS,
    program: Program {
        names: &["links"],
        variable: "LINKS_BIN",
        install: apt_or_brew("apt install links", "brew install links"),
    },
    module: None,
    format: Format::Footnotes,
    convert: |links, page| {
        // Links cannot read a pipe.
        std::fs::write(page.folder.join("page.html"), page.with_base())?;
        let links = links.args(["-dump", "-codepage", "utf-8", "-html-assume-codepage", "utf-8"]);
        let links = links.args(["-html-hard-assume", "1", "-html-numbered-links", "1"]);
        Ok(Conversion::new(links.env("HOME", page.folder).arg("./page.html"), ""))
    },
};

static TRAFILATURA_PACKAGE: Package =
    Package::new("trafilatura", "2.4.0", Some(&TRAFILATURA.program));

pub(super) static TRAFILATURA: Converter = Converter {
    name: "trafilatura",
    description: "Fetch a web page and return its main content as Markdown, as trafilatura extracts it. Scripts are not run.",
    invocation: "trafilatura --markdown < PAGE",
    departures: "we fetch and decode the page, and pass on as it is what is not HTML",
    program: Program {
        names: &["trafilatura"],
        variable: "TRAFILATURA_BIN",
        install: "pip install trafilatura",
    },
    module: Some((&TRAFILATURA_PACKAGE, "trafilatura.cli")),
    format: Format::Markdown,
    convert: |tool, page| {
        Ok(Conversion::new(tool.arg("--markdown").env("PYTHONUTF8", "1"), page.html))
    },
};

pub(super) static READABILITY: Converter = Converter {
    name: "readability",
    description: "Fetch a web page and return the text of its article, as Readability extracts it. Scripts are not run.",
    invocation: "readable --base URL --low-confidence force --properties title,text-content < PAGE",
    departures: "we fetch and decode the page, and pass on as it is what is not HTML; the output is text, and is extracted even from a page that does not look like an article",
    program: Program {
        names: &["readable"],
        variable: "READABILITY_BIN",
        install: "npm install -g readability-cli@2.4.5",
    },
    module: None,
    format: Format::Plain,
    convert: |readable, page| {
        const NO_ARTICLE: i32 = 65;
        let readable = readable.args(["--quiet", "--low-confidence", "force"]);
        let readable = readable.args(["--properties", "title,text-content", "--base", page.url]);
        let found_nothing = |output: &Output| output.status.code() == Some(NO_ARTICLE);
        Ok(Conversion { found_nothing, ..Conversion::new(readable, page.html) })
    },
};

/// Given an address, it would ask the APIs of YouTube, X and others for more, past our proxy.
pub(super) static DEFUDDLE: Converter = Converter {
    name: "defuddle",
    description: "Fetch a web page and return its main content as Markdown, as Defuddle extracts it. Scripts are not run.",
    invocation: "defuddle parse --markdown < PAGE",
    departures: "we fetch and decode the page, and pass on as it is what is not HTML; it is not told the address, so its rules for particular sites are not used",
    program: Program {
        names: &["defuddle"],
        variable: "DEFUDDLE_BIN",
        install: "npm install -g defuddle@0.19.13",
    },
    module: None,
    format: Format::Markdown,
    convert: |tool, page| {
        let found_nothing =
            |output: &Output| output.failure().contains("No content could be extracted");
        Ok(Conversion {
            found_nothing,
            ..Conversion::new(tool.args(["parse", "--markdown"]), page.html)
        })
    },
};

static MARKITDOWN_PACKAGE: Package =
    Package::new("markitdown", "0.1.10", Some(&MARKITDOWN.program));

pub(super) static MARKITDOWN: Converter = Converter {
    name: "markitdown",
    description: "Fetch a web page and return all of it as Markdown, as MarkItDown converts it. Scripts are not run.",
    invocation: "markitdown --extension html --charset utf-8 < PAGE",
    departures: "we fetch and decode the page, and pass on as it is what is not HTML; no telemetry from its ONNX Runtime",
    program: Program {
        names: &["markitdown"],
        variable: "MARKITDOWN_BIN",
        install: "pip install markitdown",
    },
    module: Some((&MARKITDOWN_PACKAGE, "markitdown")),
    format: Format::Markdown,
    convert: |tool, page| {
        let tool = tool.args(["--extension", "html", "--charset", "utf-8"]);
        Ok(Conversion::new(tool.env("PYTHONUTF8", "1"), page.html))
    },
};

impl Converter {
    pub(super) fn spec(&'static self) -> Spec {
        let package = self.module.map(|(package, _)| Need::Package(package));
        Spec {
            invocation: self.invocation.into(),
            departures: self.departures,
            needs: vec![package.unwrap_or(Need::Program(&self.program))],
            ..Spec::opener(self.name, self.format, self.description, |setup, url| {
                self.open(setup, url)
            })
        }
    }

    async fn open(&self, setup: Arc<Setup>, url: Url) -> Result<Reply, Failure> {
        let command = match self.module {
            Some((package, module)) => package.command(module).await?,
            None => self.program.find()?,
        };
        convert::open(self.name, &setup, url, |page| (self.convert)(command, page)).await
    }
}
