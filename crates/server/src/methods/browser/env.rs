//! Finding Chromium, and the surroundings that it runs in.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::methods::{Failure, Setup};
use net::{Proxy, housekeeping};
use sys::{Command, Program, apt_or_brew, is_root, scratch};

pub static CHROMIUM: Program = Program {
    names: &[
        "chromium",
        "chromium-browser",
        "google-chrome",
        "google-chrome-stable",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ],
    variable: "CHROMIUM_BIN",
    install: apt_or_brew("apt install chromium", "brew install --cask google-chrome"),
};

/// A page brings its images, fonts and scripts along, so a browser may download this many times
/// the size cap in one call.
const SUBRESOURCE_ALLOWANCE: usize = 4;

/// A browser's surroundings: its executable, its proxy and a folder for all that it writes.
pub struct BrowserEnv {
    pub executable: PathBuf,
    pub proxy: Proxy,
    pub folder: TempDir,
    /// The flag that makes it trust the proxy, and the arguments that came with `CHROMIUM_BIN`.
    more_flags: Vec<String>,
}

impl BrowserEnv {
    pub async fn new(setup: &Setup) -> Result<Self, Failure> {
        let chromium = CHROMIUM.find()?;
        let (executable, flags) = chromium.argv().split_first().expect("a command has a program");
        let cap = setup.max_bytes.saturating_mul(SUBRESOURCE_ALLOWANCE);
        let folder = scratch::folder()?;
        // Without this, a download lands in the user's own Downloads folder.
        let downloads = format!("XDG_DOWNLOAD_DIR=\"{}\"\n", folder.path().display());
        std::fs::write(folder.path().join("user-dirs.dirs"), downloads)?;
        let users = flags.iter().map(|flag| flag.to_string_lossy().into_owned());
        Ok(Self {
            executable: executable.into(),
            proxy: setup.proxy(cap).await?,
            folder,
            more_flags: setup.gateway.chromium_flag().into_iter().chain(users).collect(),
        })
    }

    /// Chromium's flags: all traffic through the proxy, loopback too, and none of its own.
    pub fn flags(&self) -> Vec<String> {
        let fixed = [
            "--proxy-bypass-list=<-loopback>",
            "--disable-quic",
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
        ];
        let proxy = format!("--proxy-server={}", self.proxy.url().trim_end_matches('/'));
        // Chromium will not start as root with its sandbox on.
        let sandbox = is_root().then(|| "--no-sandbox".to_owned());
        let fixed = fixed.into_iter().chain(housekeeping::FLAGS).map(str::to_owned);
        let own = fixed.chain([proxy]).chain(sandbox);
        own.chain(self.more_flags.clone()).collect()
    }

    /// Keeps a tool's files, and its browser's, inside the folder.
    pub fn confine(&self, command: Command) -> Command {
        let folder = self.folder.path();
        let variables = ["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"];
        variables
            .iter()
            .fold(command.scrubbed().dir(folder), |command, name| command.env(name, folder))
    }
}
