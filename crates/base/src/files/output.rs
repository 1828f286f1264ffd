//! A guard for the paths that output flags name. One slip, such as `--html *.jsonl`, would
//! otherwise replace a file that cannot be made again.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::bytes::regex;

/// Each kind shows itself within so many bytes.
const HEAD_BYTES: u64 = 4096;

/// A kind of file that we write where the user says.
#[derive(Clone, Copy)]
pub enum Output {
    HtmlReport,
    MarkdownReport,
    Ledger,
    Export,
}

impl Output {
    /// Fails if the path holds anything but an earlier file of this kind.
    pub fn ensure_may_write(self, path: &Path) -> Result<()> {
        // A device or a pipe has nothing to lose, and reading it could block.
        if !path.is_file() {
            return Ok(());
        }
        let mut head = Vec::new();
        File::open(path)
            .and_then(|file| super::decoded(file).take(HEAD_BYTES).read_to_end(&mut head))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let (name, start) = match self {
            Self::HtmlReport => (
                "an HTML report",
                regex!(
                    r#"\A<!doctype html>(\s+<.*)+default-src 'none'; style-src 'unsafe-inline'"#
                ),
            ),
            Self::MarkdownReport => {
                ("a report", regex!(r"\A# agent-bench (run|pages|steps|calls)"))
            }
            Self::Export => ("an export", regex!(r#"\A\{"agent_bench_export":"#)),
            // A power cut may have torn the first line anywhere.
            Self::Ledger => {
                ("a ledger", regex!(r#"(?m)^\{\s*"v":\s*\d+,\s*"at":|\A[{"v:1,at\x00]*\z"#))
            }
        };
        ensure!(
            head.trim_ascii().is_empty() || start.is_match(&head),
            "{} is not {name} of agent-bench, so it is left as it is; choose another name",
            path.display()
        );
        Ok(())
    }
}
