//! Where logins come from: `--cookies` and `--header`, or the `[login]` table of the settings.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hyper::header::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{HostHeader, Logins, cookie_file};
use base::config;
use base::files::read_text;
use sys::{expand, variables_in};

/// `${NAME}` stands for an environment variable.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoginSources {
    /// A cookies.txt, or Playwright's storage state.
    pub cookies: Option<String>,
    /// Each is `HOST=NAME: VALUE`.
    #[serde(deserialize_with = "config::list")]
    #[schemars(with = "config::OneOrMore<String>")]
    pub headers: Vec<String>,
    /// Where a relative path starts.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl LoginSources {
    /// From the flags. A header of `@FILE` stands for the headers in that file, one to a line.
    pub fn from_flags(cookies: Option<String>, headers: &[String]) -> Result<Self> {
        let mut sources = Self { cookies, ..Self::default() };
        for header in headers {
            let lines = match header.strip_prefix('@') {
                Some(file) => read_text(Path::new(file))?,
                None => header.clone(),
            };
            let lines = lines.split(['\n', '\r']).map(str::trim);
            let lines =
                Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
            ensure!(!lines.is_empty(), "--header: there is no header in `{header}`");
            sources.headers.extend(lines.into_iter().map(str::to_owned));
        }
        Ok(sources)
    }

    /// These over the settings: one file of cookies in place of the other, and the headers of both.
    pub fn over(self, settings: &Self) -> Self {
        let headers = [&settings.headers[..], &self.headers].concat();
        Self { headers, ..if self.cookies.is_some() { self } else { settings.clone() } }
    }

    /// The environment variables that they name.
    pub fn variables(&self) -> Vec<String> {
        let templates = self.cookies.iter().chain(&self.headers);
        templates.flat_map(|template| variables_in(template)).map(str::to_owned).collect()
    }

    pub fn cookie_file(&self) -> Result<Option<PathBuf>> {
        let file = self.cookies.as_deref().map(expand).transpose().context("cookies")?;
        Ok(file.map(|file| self.folder.join(file.trim())))
    }

    /// Fails if a login cannot be read, or if every cookie has expired. If only some have, gives a
    /// line that names them.
    pub fn check(&self) -> Result<Option<String>> {
        let logins = self.load()?;
        let notice = logins.expiry_notice();
        ensure!(!logins.cookies.has_expired(), notice.unwrap_or_default());
        Ok(notice)
    }

    /// A line that names the cookies that have expired. Fails if their file cannot be read.
    pub fn expiry_notice(&self) -> Result<Option<String>> {
        Ok(Self { headers: Vec::new(), ..self.clone() }.load()?.expiry_notice())
    }

    pub(crate) fn load(&self) -> Result<Logins> {
        let header = |(text, number): (&String, usize)| {
            parse_header(text).with_context(|| format!("login header {number}"))
        };
        let cookies = self.cookie_file()?.map(|file| cookie_file::read(&file)).transpose()?;
        Ok(Logins {
            cookies: cookies.unwrap_or_default().into(),
            headers: self.headers.iter().zip(1..).map(header).collect::<Result<_>>()?,
        })
    }
}

/// No error quotes the text, which holds a secret.
fn parse_header(text: &str) -> Result<HostHeader> {
    let malformed = || {
        anyhow!("expected HOST=NAME: VALUE, as in 'example.com=Authorization: Bearer ${{TOKEN}}'")
    };
    let (host, header) = text.split_once('=').ok_or_else(malformed)?;
    let (name, value) = header.split_once(':').ok_or_else(malformed)?;
    let host = host.trim().parse().map_err(|_| malformed())?;
    let name: HeaderName = name.trim().parse().map_err(|_| malformed())?;
    let is_bare_variable = regex::regex!(r"(^|[\s=])\$[A-Z][A-Z\d_]*\s*$").is_match(value);
    ensure!(!is_bare_variable, "a variable needs braces: write ${{NAME}}, not $NAME");
    let value = expand(value)?.trim().to_owned();
    ensure!(!value.is_empty(), "{name} has no value");
    let is_valid = HeaderValue::from_str(&value).is_ok();
    ensure!(is_valid, "the value of {name} holds a character that is not printable ASCII");
    Ok(HostHeader { host, name: name.to_string(), value })
}
