//! The outline of a shell command: its program, its subcommand, and the files or URLs that it reads.

use super::{Arguments, MORE, Subject, fetch, harmless_url};

/// Commands that only prepare for the next one.
const PREPARING: [&str; 10] =
    ["sleep", "cd", "Set-Location", "pushd", "export", "set", "unset", "source", ".", "echo"];
/// Words that come before the program.
const LEADING: [&str; 9] = ["sudo", "env", "time", "timeout", "nohup", "exec", "if", "{", "!"];
const WITH_SUBCOMMANDS: [&str; 24] = [
    "apt",
    "aws",
    "brew",
    "bun",
    "bundle",
    "cargo",
    "deno",
    "docker",
    "dotnet",
    "gcloud",
    "gh",
    "git",
    "go",
    "helm",
    "just",
    "kubectl",
    "make",
    "npm",
    "npx",
    "pip",
    "pnpm",
    "terraform",
    "uv",
    "yarn",
];
/// Programs whose operands are all files.
const READERS: [&str; 9] = ["bat", "cat", "diff", "head", "ls", "nl", "tail", "tree", "wc"];
/// Programs that print what a file holds.
const PRINTERS: [&str; 6] = ["bat", "cat", "head", "nl", "sed", "tail"];
/// Programs whose first operand is a file or a folder.
const RUNNERS: [&str; 7] = ["bash", "find", "node", "pytest", "python", "python3", "sh"];
const FETCHERS: [&str; 6] = ["curl", "links", "lynx", "oc", "w3m", "wget"];
/// The first command of a line that does any work.
pub(super) struct Command {
    program: String,
    operands: Vec<String>,
    /// The line goes on after it.
    has_more: bool,
}

impl Command {
    pub(super) fn of(line: &str) -> Option<Self> {
        let (mut rest, mut preparing) = (line, None);
        while !rest.is_empty() {
            let (command, after) = first_command(rest);
            // In PowerShell a command may begin with a value, as in `'secret' | docker login`.
            if command.starts_with(['\'', '"']) {
                return None;
            }
            let words = shlex::split(command)?;
            rest = after.unwrap_or_default();
            match without_leading(&words) {
                [] => {}
                [program, ..] if PREPARING.contains(&program.as_str()) => {
                    let program = program.clone();
                    preparing = Some(Self { program, operands: Vec::new(), has_more: true });
                }
                [shell, flag, inner]
                    if shell.ends_with("sh") && ["-c", "-lc"].contains(&&**flag) =>
                {
                    return Self::of(inner);
                }
                // As Codex runs a command on Windows. A backslash escapes nothing there.
                [shell, .., flag, inner]
                    if ["powershell", "pwsh"].contains(&name_of(shell)) && flag == "-Command" =>
                {
                    return Self::of(&inner.replace('\\', "/"));
                }
                [program, operands @ ..] => {
                    let program = Some(name_of(program)).filter(|name| is_plain(name))?.into();
                    let has_more = after.is_none_or(|it| !it.trim().is_empty());
                    return Some(Self { program, operands: operands.into(), has_more });
                }
            }
        }
        preparing
    }

    /// The name of the script that it runs, or else its program.
    pub(super) fn script(&self) -> Option<String> {
        let runs = regex::regex!(r"(?-u)^(bun|deno|node|npx|pwsh|python\d?|ruby|uvx?|(ba|z)?sh)$");
        let is_script = |name: &&str| {
            regex::regex!(r"(?-u)^[\w.-]+\.(sh|py|[cm]?js|ts|rb|ps1)$").is_match(name)
        };
        let mut first = self
            .operands
            .iter()
            .take(2)
            .take_while(|it| !it.starts_with('-'))
            .map(|it| name_of(it));
        let script = first.find(is_script).filter(|_| runs.is_match(&self.program));
        script.map(Into::into).or_else(|| self.subject(Arguments::Harmless).command)
    }

    /// `…` shows that there was more.
    pub(super) fn outline(&self) -> String {
        let mut shown = harmless_operands(&self.program, &self.operands);
        if shown.len() < self.operands.len() || self.has_more {
            shown.push(MORE.into());
        }
        shown.insert(0, self.program.clone());
        shown.join(" ")
    }

    pub(super) fn subject(&self, show: Arguments) -> Subject {
        let Self { program, operands, .. } = self;
        let mut subject = Subject { command: Some(program.clone()), ..Subject::default() };
        match (program.as_str(), &harmless_operands(program, operands)[..]) {
            (name, [subcommand]) if WITH_SUBCOMMANDS.contains(&name) => {
                subject.command = Some(format!("{program} {subcommand}"));
            }
            (name, [file]) if PRINTERS.contains(&name) => subject.file = Some(file.clone()),
            (name, _) if FETCHERS.contains(&name) => {
                let urls = fetch::targets(operands).filter(|word| is_url(word));
                subject.urls = urls.filter_map(|url| show.page(url)).collect();
                subject.sends = fetch::sends(name, operands);
            }
            _ => {}
        }
        subject
    }
}

/// A program's name, without its folder or `.exe`.
pub(super) fn name_of(program: &str) -> &str {
    program.rsplit(['/', '\\']).next().unwrap_or(program).trim_end_matches(".exe")
}

/// Splits a line at the first operator outside quotes. There is no rest after a here-document or a
/// substitution, since what follows one may be data that only a real shell can tell from commands.
fn first_command(line: &str) -> (&str, Option<&str>) {
    let (mut quote, mut escaped, mut word_start) = (None, false, 0);
    let line = line.trim_start();
    for (at, c) in line.char_indices() {
        let (before, rest) = line.split_at(at);
        let nests = matches!(
            rest.as_bytes(),
            [b'`', ..]
                | [b'$', b'(' | b'{' | b'\'', ..]
                | [b'<', b'<' | b'(', ..]
                | [b'=', b'(', ..]
        );
        match (quote, c) {
            _ if escaped => escaped = false,
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => escaped = true,
            _ if nests => return (&line[..word_start], None),
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, '#') if at == word_start => {
                return (before, Some(rest.split_once('\n').unwrap_or_default().1));
            }
            (None, ';' | '&' | '|' | '\n' | '(' | ')') => return (before, Some(&rest[1..])),
            (None, ' ' | '\t') => word_start = at + 1,
            (None, _) => {}
        }
    }
    (line, Some(""))
}

/// Skips assignments and wrappers, as in `KEY=value timeout 60 program`.
fn without_leading(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words {
        let has_flag = rest.first().is_some_and(|next| next.starts_with('-'));
        let wraps = LEADING.contains(&first.as_str()) && !has_flag;
        let assigns = first.split_once('=').is_some_and(|(name, _)| is_plain(name));
        let is_duration = first.trim_end_matches(['s', 'm', 'h']).parse::<f64>().is_ok();
        if !(wraps || assigns || is_duration) {
            break;
        }
        words = rest;
    }
    words
}

fn harmless_operands(program: &str, operands: &[String]) -> Vec<String> {
    let is_file = |word: &&String| is_plain(word) && word.contains(['.', '/']);
    let is_word = |word: &&String| {
        is_plain(word) && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
    };
    // As in `sed -n 10,80p FILE`. Any other script may hold text.
    let prints_lines = matches!(operands, [flag, script, _] if flag == "-n"
        && script.bytes().all(|byte| byte.is_ascii_digit() || b",p$".contains(&byte)));
    let operands = operands.iter();
    if WITH_SUBCOMMANDS.contains(&program) {
        operands.take(1).filter(is_word).cloned().collect()
    } else if READERS.contains(&program) || (program == "sed" && prints_lines) {
        operands.filter(is_file).cloned().collect()
    } else if RUNNERS.contains(&program) {
        operands.take(1).filter(is_file).cloned().collect()
    } else if FETCHERS.contains(&program) {
        operands.filter(|word| is_url(word)).filter_map(|url| harmless_url(url)).collect()
    } else {
        Vec::new()
    }
}

/// Whether a word is no flag, and has only the characters that paths commonly have.
fn is_plain(word: &str) -> bool {
    !word.is_empty()
        && !word.starts_with('-')
        && word.chars().all(|c| c.is_alphanumeric() || "._-+/~*".contains(c))
}

fn is_url(word: &str) -> bool {
    word.starts_with("http://") || word.starts_with("https://")
}
