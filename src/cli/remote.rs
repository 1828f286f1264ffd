//! The flags with which `wrap` and `calls` take an HTTP server in place of a command.

#[derive(clap::Args)]
pub(super) struct RemoteFlags {
    /// The address of a streamable HTTP server, in place of a command
    #[arg(long, conflicts_with = "command")]
    pub url: Option<String>,
    /// A header to send to it; ${NAME} is taken from the environment. May be repeated
    #[arg(
        long = "header",
        value_name = "NAME: VALUE",
        requires = "url",
        conflicts_with = "command"
    )]
    pub headers: Vec<String>,
}

impl RemoteFlags {
    /// The flags, as they were given.
    pub(super) fn words(&self) -> Vec<String> {
        let url = self.url.iter().map(|url| ["--url", url]);
        let headers = self.headers.iter().map(|header| ["--header", header]);
        url.chain(headers).flatten().map(str::to_owned).collect()
    }
}
