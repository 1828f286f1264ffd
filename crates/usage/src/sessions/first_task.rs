//! What a session was first asked to do, for a draft of a task. Unlike a record, this is text of the
//! conversation, and so is read only for `usage --experiment`.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use regex::regex;

use super::Catalog;

#[derive(Debug, Default)]
pub struct FirstTask {
    pub prompt: String,
    /// As far as the file tells.
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// The shell commands for that prompt, and those for all later ones.
    commands: [Vec<String>; 2],
    has_response: bool,
    has_later_prompt: bool,
}

impl FirstTask {
    /// `None` for a session that goes on from another, or whose client's files we cannot tell this from.
    pub fn of(file: &Path) -> Result<Option<Self>> {
        let catalog = Catalog::find(&[file.to_owned()])?;
        let task = catalog.listings.first().and_then(|it| it.source().first_task(it));
        Ok(task.filter(|task| task.has_response && !task.prompt.is_empty()))
    }

    /// Of several before the first response, the last is the one that was answered.
    pub(super) fn add_prompt(&mut self, text: &str) {
        match text.trim() {
            "" => {}
            _ if self.has_response => self.has_later_prompt = true,
            text => self.prompt = text.into(),
        }
    }

    pub(super) fn add_response(&mut self, command: Option<&str>) {
        self.has_response = true;
        self.commands[usize::from(self.has_later_prompt)].extend(command.map(Into::into));
    }

    /// The last command that ran tests for the first prompt, or else the first that did so later.
    /// `folder` is where the session worked, and the command is made to work in a copy of that.
    pub fn test_command(&self, folder: &str) -> Option<String> {
        let [first, later] = &self.commands;
        first.iter().rev().chain(later).find_map(|script| tests_in(&relative(script, folder)))
    }
}

/// The text with each path in `folder` written from there.
pub fn relative(text: &str, folder: &str) -> String {
    let paths =
        regex::Regex::new(&format!(r"{}(?:/([\w.])|/?([^\w./-]|$))", regex::escape(folder)));
    let from_there = |found: &regex::Captures| match found.get(1) {
        Some(rest) => rest.as_str().to_owned(),
        None => format!(".{}", &found[2]),
    };
    paths.map_or(text.into(), |paths| paths.replace_all(text, from_there).into_owned())
}

/// The step of a script that runs tests, after any `cd`. A pipe behind it would hide its exit code.
fn tests_in(script: &str) -> Option<String> {
    let runs_tests = regex!(
        r"(?x)^(\w+=\S*\s+)* (timeout\s+\d+\w?\s+)? ((uv|poetry|pdm)\s+run\s+|bundle\s+exec\s+|npx\s+|bunx\s+|\S*python[\d.]*\s+-m\s+)?
          (\S*/)? ( (pytest|unittest|tox|jest|vitest|mocha|rspec|phpunit|ctest) (\s|$)
                  | (cargo|go|npm|pnpm|yarn|bun|deno|make|just|mise|mix|dotnet|swift|mvn|mvnw|gradle|gradlew|rake|rails|node)
                    \s+ (run\s+|--)? (test|nextest)\b )"
    );
    // What follows `<<` is text, such as a commit's message.
    let script = script.split("<<").next()?.replace("\\\n", " ");
    let steps = regex!(r#"(?:'[^']*'|"(?:[^"\\]|\\.)*"|\d?>&\d|[^;|&\n])+"#).find_iter(&script);
    let steps = Vec::from_iter(steps.map(|step| step.as_str().trim()));
    let place = steps.iter().position(|step| runs_tests.is_match(step))?;
    let moves =
        Vec::from_iter(steps[..place].iter().filter(|it| it.starts_with("cd ") && **it != "cd ."));
    let command = regex!(r"\s+\d?>>?\s*[^\s'\x22]+").replace_all(steps[place], "");
    let leaves = moves.iter().any(|step| regex!(r#"^cd\s+["']?([/~$]|\.\.)"#).is_match(step));
    (!leaves).then(|| moves.into_iter().copied().chain([&*command]).join(" && "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_is_taken_out_of_a_script_and_made_to_work_in_a_copy() {
        for (script, test) in [
            ("cargo test 2>&1 | tail -20", Some("cargo test")),
            (
                "cd /home/a/shop && go test ./... -run 'A|B' > /tmp/log",
                Some("go test ./... -run 'A|B'"),
            ),
            (
                "cd /home/a/shop/web; CI=1 npm run test:unit && git status",
                Some("cd web && CI=1 npm run test:unit"),
            ),
            ("uv run pytest /home/a/shop/tests/a.py -q", Some("uv run pytest tests/a.py -q")),
            ("python3 -m unittest", Some("python3 -m unittest")),
            ("cd /home/a/shop-two && make test", None),
            ("grep -r 'cargo test' .; git commit -m \"a; npm test\"", None),
            ("git commit -F - <<E\ngo test passes\nE", None),
        ] {
            assert_eq!(tests_in(&relative(script, "/home/a/shop")).as_deref(), test, "{script}");
        }
    }
}
