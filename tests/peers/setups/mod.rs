//! Set-ups with both real clients. The stand-in's model follows a script, so the truth is known.

mod apps;
mod confinement;
mod experiment;
mod mistakes;
mod verdicts;

use std::process::Output;

use serde_json::{Value, json};

use crate::agents::rig::{Agent, Rig};
use crate::api::{Prompt, Reply, Usage};

/// Makes the check of [`Project::new`]'s task pass.
const FIX: &str = "echo fixed > state.txt";

/// A user with a repository, a task in it, and a set-ups file.
struct Project(Rig);

impl Project {
    fn new(agent: Agent, script: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) -> Self {
        let project = Self(Rig::new(agent, script));
        project.write("shop/state.txt", "broken\n");
        project.write(&format!("shop/{}", agent.instructions()), "Keep the shop tidy.\n");
        project.sh("cd shop && git init -q");
        project.commit();
        project.tasks(&[json!({})]);
        project
    }

    fn write(&self, name: &str, content: &str) {
        self.0.home.write(name, content);
    }

    fn sh(&self, script: &str) -> String {
        let output = self.0.home.program("sh", "-ec").arg(script).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    fn commit(&self) -> String {
        self.sh("cd shop; git add -A; git -c user.name=a -c user.email=a@b commit -qm more; git rev-parse HEAD")
    }

    /// A task for each object, which has its keys beside the usual ones.
    fn tasks(&self, own: &[Value]) {
        let task = |(own, number): (&Value, u32)| {
            let mut task = json!({
                "id": format!("fix-{number}"),
                "folder": "shop",
                "goal": format!("Mend the shop, take {number}."),
                "check": "grep -q fixed state.txt",
            });
            task.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
            task
        };
        self.write("tasks.json", &Value::from_iter(own.iter().zip(1..).map(task)).to_string());
    }

    fn run(&self, setups: &str, flags: &str) -> Ran {
        self.write("setups.toml", setups);
        let (agent, model) = (self.0.agent.name(), self.0.model);
        let out = if flags.contains("--out") { "" } else { "--out out" };
        let run = format!(
            "run --setups setups.toml --tasks tasks.json --agent {agent} --model {model} {out} {flags}"
        );
        let Output { status, stdout, stderr } = self.0.home.command(&run).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ran = Ran { code: status.code().unwrap(), report: text(stdout), said: text(stderr) };
        println!("{}{}", ran.said, ran.report);
        self.0.home.assert_nothing_left();
        ran
    }

    fn rows(&self, setup: &str) -> Vec<Value> {
        let mut rows = self.0.home.lines("out/trials.jsonl");
        rows.retain(|row| row["method"] == setup);
        rows
    }

    fn evidence(&self, row: &Value, file: &str) -> String {
        self.0.home.read(&format!("out/{}/{file}", row["evidence"].as_str().unwrap()))
    }

    /// Every token that the stand-in issued is in a row, and each row's parts add up to its cost.
    fn assert_billed_as_issued(&self) {
        let mut rows = self.0.home.lines("out/trials.jsonl");
        rows.retain(|row| !row["usage"].is_null());
        let usage = |row: &Value| {
            let [input, cache_read, cache_write, output] =
                ["input", "cache_read", "cache_write", "output"]
                    .map(|it| row["usage"][it].as_u64().unwrap());
            Usage { input, cache_read, cache_write, output }
        };
        assert_eq!(rows.iter().map(usage).sum::<Usage>(), self.0.api.issued());
        for row in rows {
            let parts = row["setup"]["costs"].as_array().unwrap().iter();
            let amounts = parts.flat_map(|part| [&part["first"], &part["again"]]);
            let sum: f64 = amounts.map(|it| it["cost_usd"].as_f64().unwrap()).sum();
            assert!((sum - row["cold_cost_usd"].as_f64().unwrap()).abs() < 1e-9, "{row}");
            assert_eq!(row["incomplete"], false, "{row}");
        }
    }
}

struct Ran {
    code: i32,
    report: String,
    said: String,
}

impl Ran {
    #[track_caller]
    fn assert_reports(&self, pattern: &str) {
        let report = self.report.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(regex::Regex::new(pattern).unwrap().is_match(&report), "no `{pattern}`");
    }

    /// The dollars in a row of the first table of causes, or 0 if it has no such row.
    fn cause(&self, name: &str) -> f64 {
        let row = regex::Regex::new(&format!(r"(?m)^\W*{name}\W+?([+-])\$([\d.]+)")).unwrap();
        row.captures(&self.report)
            .map_or(0.0, |it| format!("{}{}", &it[1], &it[2]).parse().unwrap())
    }
}

impl Agent {
    fn instructions(self) -> &'static str {
        self.either("CLAUDE.md", "AGENTS.md")
    }

    fn either<T>(self, claude: T, codex: T) -> T {
        if self == Self::Claude { claude } else { codex }
    }

    fn shell(self, command: &str) -> Reply {
        self.either(
            Reply::call("__Bash", json!({"command": command})),
            Reply::call("__exec_command", json!({"cmd": command})),
        )
    }
}

/// A model that gives these replies in turn, and then says that it is done.
fn in_turn(prompt: &Prompt, replies: &[Reply]) -> Reply {
    replies.get(prompt.results().len()).cloned().unwrap_or(Reply::Say("Done.".into()))
}

fn fixing(agent: Agent) -> impl Fn(&Prompt) -> Reply {
    move |prompt| in_turn(prompt, &[agent.shell(FIX)])
}
