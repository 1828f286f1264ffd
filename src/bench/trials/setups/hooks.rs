//! A hook whose program is missing fails without a word, and the set-up would seem to change nothing.

use std::path::Path;

use regex::regex;
use serde_json::Value;

use super::Setup;

/// Says so if a hook that the set-up adds, as a setting or in a file, names what is not there.
pub(super) fn missing_program(setup: &Setup, copy: &Path) -> Option<String> {
    let files = setup
        .edits
        .put
        .iter()
        .filter(|it| it.path.starts_with(".claude") || it.path.starts_with(".codex"));
    let in_files = files.filter_map(|file| serde_json::from_slice::<Value>(&file.content).ok());
    let all = Vec::from_iter(in_files.chain([setup.change.settings.clone().into()]));
    let events =
        all.iter().filter_map(|settings| settings["hooks"].as_object()).flat_map(|it| it.values());
    let groups = events.filter_map(Value::as_array).flatten();
    let hooks = groups.filter_map(|group| group["hooks"].as_array()).flatten();
    let program = hooks.filter_map(|hook| missing_in(hook["command"].as_str()?, copy)).next()?;
    Some(format!(
        "a hook cannot run {program}; hooks start in the working copy, so put it there with `files`, and make it executable"
    ))
}

/// Only a command's first two words are looked at: its program, and a script that it is given.
fn missing_in(command: &str, copy: &Path) -> Option<String> {
    let command = regex!(r"\$\{?CLAUDE_PROJECT_DIR\}?").replace_all(command, ".");
    let words = shlex::split(&command)?;
    let mut plain = words.iter().take(2).take_while(|word| regex!(r"^[\w ./+-]+$").is_match(word));
    let (program, script) = (plain.next()?, plain.next());
    if program.contains('/') && which::which_in(program, Some(""), copy).is_err() {
        return Some(program.clone());
    }
    let is_interpreter =
        regex!(r"(^|/)(bash|bun|node|python[\d.]*|ruby|sh|zsh)$").is_match(program);
    script.filter(|it| is_interpreter && it.contains('.') && !copy.join(it).exists()).cloned()
}
