//! The whole loop: a real session, the experiment that `usage` makes of it, and a run of that.
//! Also the example.

use ::usage::sessions::clients::{claude, codex};
use serde_json::Value;

use super::{FIX, Project, fixing, in_turn};
use crate::agents::rig::Agent;

for_both_agents!(
    a_session_becomes_a_task_that_runs,
    every_action_takes_hold_as_a_set_up,
    the_example_runs
);

fn a_session_becomes_a_task_that_runs(agent: Agent) {
    let project = Project::new(agent, move |prompt| {
        let commands = [
            "seq 30000 | head -c 28000",
            "seq 30000 | tail -c 28000",
            FIX,
            "npm test 2>&1 | tail -5",
        ];
        in_turn(prompt, &commands.map(|it| agent.shell(it)))
    });
    project.write("shop/package.json", r#"{"scripts": {"test": "grep -q fixed state.txt"}}"#);
    let commit = project.commit();
    let client = agent.either(
        "claude --permission-mode dontAsk --allowedTools Bash -p",
        "codex exec -c analytics.enabled=false -c features.plugins=false -c features.apps=false -s workspace-write",
    );
    let model = project.0.model;
    project.sh(&format!(
        "cd shop; {client} --model {model} \"Mend $PWD/state.txt, please.\" </dev/null; sleep 1"
    ));
    project.commit();

    assert!(project.0.home.succeed("usage").contains("usage --experiment DIR"));
    let requests = project.0.api.exchanges().len();
    let said = project.0.home.succeed("usage --experiment trial");
    println!("{said}{}", project.0.home.read("trial/setups.toml"));
    assert_eq!(project.0.api.exchanges().len(), requests);
    let tasks: Value = serde_json::from_str(&project.0.home.read("trial/tasks.json")).unwrap();
    let task = ["goal", "commit", "check"].map(|key| tasks[0][key].as_str().unwrap());
    assert_eq!(task, ["Mend state.txt, please.", &commit, "npm test || exit 1"]);

    let command = said.lines().find_map(|line| line.strip_prefix("agent-bench run ")).unwrap();
    let flags = command.replace("--dry-run", "--max-cost 9 --jobs 2 --out out");
    project.0.home.succeed(&format!("run {flags}"));
    let rows = project.0.home.lines("out/trials.jsonl");
    assert!(rows.len() > 1 && rows.iter().all(|row| row["outcome"] == "correct"), "{rows:?}");
}

fn every_action_takes_hold_as_a_set_up(agent: Agent) {
    let advice = &agent.either(&claude::CLIENT, &codex::CLIENT).advice;
    let (actions, model) = (&advice.actions, advice.cheaper_model);
    let all = [(actions.subagent_model, model), (actions.compact, "133000"), (actions.hook, "")]
        .into_iter()
        .chain(actions.lifetime.map(|it| (it, "1h")))
        .chain(actions.cap.iter().map(|(_, it)| (*it, "")));
    let setups = all.zip(0..).map(|((it, value), n)| {
        format!("[setups.s{n}]\n{}\n", it.setup.unwrap().replace("{}", value))
    });
    let project = Project::new(agent, fixing(agent));
    project.run(&String::from_iter(setups), "--jobs 2");
    let rows = project.0.home.lines("out/trials.jsonl");
    assert!(rows.len() > 3 && rows.iter().all(|row| row["outcome"] == "correct"));
    let bodies = String::from_iter(project.0.api.exchanges().iter().map(|it| it.body.to_string()));
    let lifetime = agent.either(r#""ttl":"1h""#, "");
    assert!(bodies.contains(lifetime));
}

/// The model does as its notes say: with the long ones, it looks around first.
fn the_example_runs(agent: Agent) {
    let mut project = Project::new(agent, move |prompt| {
        let fix =
            "sed -i 's/item.cents/& * item.quantity/; s/=== 0/& || totalCents >= 5000/' cart.cjs";
        let commands = ["ls; cat *", "git log", fix, "git diff"].map(|it| agent.shell(it));
        in_turn(
            prompt,
            if prompt.contains("read every one of them") { &commands } else { &commands[2..3] },
        )
    });
    // The same package is installed already.
    project.write("bin/npx", "#!/bin/sh\nexec mcp-server-filesystem \"$3\"\n");
    let path = project.sh("chmod +x bin/npx; echo $PWD/bin:$PATH");
    project.0.home = project.0.home.with("PATH", path);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/setups");
    project.sh(&format!("rm -r shop; cp -r '{example}'/* ."));
    let setups = project.0.home.read("setups.toml");
    project.run(&setups, "--jobs 2");
    let rows = project.0.home.lines("out/trials.jsonl");
    assert!(rows.len() == 10 && rows.iter().all(|row| row["outcome"] == "correct"));
    let exchanges = project.0.api.exchanges();
    assert!(
        exchanges
            .iter()
            .any(|it| it.prompt.contains("CLAUDE.md\ncart.cjs") && it.prompt.results().is_empty())
    );
    let ran = project.run(&setups, "--setup today,short-notes --trials 3 --jobs 2 --out two");
    ran.assert_reports("short-notes cost .* less");
}
