//! Changes whose true effect is known, and what the report says of them.

use serde_json::json;

use super::{FIX, Project, fixing, in_turn};
use crate::agents::rig::Agent;
use crate::api::Reply;
use crate::remote::{TOKEN, zoo};
use crate::reports::{assert_shows, used_on_a_phone};
use crate::support::{Home, o200k};
use crate::usage::user::prose;

for_both_agents!(
    shorter_instructions_save_what_their_tokens_cost,
    a_limit_on_results_is_dearer_once_the_agent_pages,
    servers_are_metered_and_one_that_is_never_called_is_named,
    a_skill_is_reported_as_used_only_when_it_was_read,
    a_hook_is_named_as_the_cause,
    giving_up_is_cheaper_and_fails_the_gate,
    a_subagent_is_on_the_bill,
    a_run_can_be_capped_resumed_sharded_and_compared,
);

const FOUR_EACH: &str = "--trials 4 --jobs 2";

#[track_caller]
fn assert_near(found: f64, truth: f64, share: f64) {
    assert!((found / truth - 1.0).abs() < share, "{found} is not {truth}");
}

/// The dollars for a token that is written to the cache, and then read from it so many times.
fn price(agent: Agent, reads: u32) -> f64 {
    // The stand-in has Anthropic keep a third of each write for an hour.
    let (write, read) = agent.either((5.0 * 2.0 / 3.0 + 8.0 / 3.0, 0.2), (2.5, 0.1));
    (write + read * f64::from(reads)) / 1e6
}

fn shorter_instructions_save_what_their_tokens_cost(agent: Agent) {
    let project = Project::new(agent, fixing(agent));
    let (name, long, short) = (agent.instructions(), prose(5000), prose(1000));
    project.write(&format!("shop/{name}"), &long);
    project.write("short.md", &short);
    let ran = project.run(
        &format!("[setups.today]\n[setups.short-notes]\nfiles = {{ '{name}' = 'short.md' }}"),
        FOUR_EACH,
    );
    ran.assert_reports(r"short-notes cost [\d.]+% less \([\d.]+ to [\d.]+%\), and solved as many as today\. The largest cause: instructions");
    assert_eq!(ran.code, 0);
    project.assert_billed_as_issued();
    let truth = -((o200k(&long) - o200k(&short)) as f64) * price(agent, 1);
    assert_near(ran.cause("instructions"), truth, 0.02);
    assert_near(ran.cause("total"), truth, 0.02);
    assert_eq!(ran.cause("tool definitions"), 0.0);
    let seen = used_on_a_phone(&project.0.home, "out/report.html", "fix-1");
    assert_eq!((&seen["picture"][2], &seen["intervals"]), (&json!("instructions"), &json!(1)));
    assert_shows(&seen["picture"][0], &["short-notes (solved 4 of 4; today 4 of 4)"]);
    assert!(seen["files"].to_string().contains("call-1.txt"), "{seen}");
}

/// The model needs the whole of a file. It reads it at once if it can, and otherwise in pages.
fn a_limit_on_results_is_dearer_once_the_agent_pages(agent: Agent) {
    const LINES: usize = 400;
    let read = move |from: usize, lines: usize| {
        agent.either(
            Reply::call("__Read", json!({"file_path": "log.txt", "offset": from, "limit": lines})),
            agent.shell(&format!("tail -n +{from} log.txt | head -n {lines}")),
        )
    };
    let project = Project::new(agent, move |prompt| {
        let results = prompt.results();
        let is_read =
            |line: &usize| results.iter().any(|(_, it)| it.contains(&format!("entry {line} of")));
        match (1..=LINES).find(|line| !is_read(line)) {
            Some(_) if results.is_empty() => read(1, LINES),
            Some(line) => read(line, 50),
            None if prompt.contains(FIX) => Reply::Say("Done.".into()),
            None => agent.shell(FIX),
        }
    });
    let line =
        |number| format!("entry {number} of the log says that the shelves were counted again\n");
    project.write("shop/log.txt", &String::from_iter((1..=LINES).map(line)));
    let limit = agent.either(
        "env.CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS = 2000",
        "settings.tool_output_token_limit = 1200",
    );
    let ran = project.run(&format!("[setups.today]\n[setups.limited]\n{limit}"), FOUR_EACH);
    ran.assert_reports(
        r"limited cost [\d.]+% more .*, and solved as many as today\. The largest cause: turns",
    );
    assert_eq!(ran.code, 4);
    project.assert_billed_as_issued();
}

fn servers_are_metered_and_one_that_is_never_called_is_named(agent: Agent) {
    let mut project = Project::new(agent, move |prompt| {
        let list = Reply::call("mcp__files__read_text_file", json!({"path": "state.txt"}));
        let replies = [agent.shell(FIX), list];
        in_turn(prompt, &replies[..if prompt.contains("mcp__files") { 2 } else { 1 }])
    });
    project.0.home = project.0.home.with("ZOO_TOKEN", TOKEN).with("ENABLE_TOOL_SEARCH", "false");
    let elsewhere = Home::new();
    let remote = zoo(&elsewhere, "both");
    let setups = format!(
        "[setups.today]\n[setups.with-servers]\nmcp.files.command = 'mcp-server-filesystem .'\n\
         mcp.zoo = {{ url = '{}', headers.Authorization = 'Bearer ${{ZOO_TOKEN}}' }}",
        remote.endpoint
    );
    let ran = project.run(&setups, FOUR_EACH);
    ran.assert_reports("with-servers cost .* more .* the server zoo was never used in 4 trials");
    assert!(!ran.report.contains("the server files was"));
    project.assert_billed_as_issued();
    let row = &project.rows("with-servers")[0];
    let call = row["calls"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&call["tool"], &call["outcome"]),
        (&json!("read_text_file"), &json!("ok")),
        "{row}"
    );
    assert!(call["returned"].as_u64() > Some(0) && call["billed"].as_u64() > Some(0), "{call}");
    project.0.home.assert_no_file_holds("out", TOKEN);

    // Codex lists only the servers' names until its model looks for a tool.
    if agent == Agent::Claude {
        let first = |setup| project.rows(setup)[0]["first_prompt"].as_f64().unwrap();
        let truth =
            (first("with-servers") - first("today")) * (price(agent, 1) + price(agent, 2)) / 2.0;
        assert_near(ran.cause("tool definitions"), truth, 0.03);
    }
}

fn a_skill_is_reported_as_used_only_when_it_was_read(agent: Agent) {
    let folder = agent.either(".claude/skills", ".agents/skills");
    let project = Project::new(agent, move |prompt| {
        let load = agent.either(
            Reply::call("__Skill", json!({"skill": "mend"})),
            agent.shell(&format!("cat {folder}/mend/SKILL.md")),
        );
        in_turn(prompt, &[agent.shell(FIX), load][..if prompt.contains("- mend") { 2 } else { 1 }])
    });
    for name in ["mend", "paint"] {
        let skill = format!(
            "---\nname: {name}\ndescription: How to {name}.\n---\nFirst {name} the \"door\", and then the roof of the {name} shop.\n"
        );
        project.write(&format!("skills/{name}/SKILL.md"), &skill);
    }
    let ran = project
        .run(&format!("[setups.today]\n[setups.skilled]\nfiles = {{ '{folder}' = 'skills' }}"), "");
    assert_eq!(
        project.rows("skilled")[0]["setup"]["used"],
        json!({"the skill mend": true, "the skill paint": false})
    );
    ran.assert_reports(
        r"The trials cannot tell .* more trials, for about \$.* the skill paint was never used",
    );
    assert_eq!(ran.code, 0);
}

fn a_hook_is_named_as_the_cause(agent: Agent) {
    let project = Project::new(agent, fixing(agent));
    let note = prose(1500);
    let said =
        json!({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": note}});
    project.write("note.json", &said.to_string());
    let hook = "settings.hooks.PostToolUse = [{ hooks = [{ type = 'command', command = 'cat note.json' }] }]";
    let ran = project.run(
        &format!(
            "[setups.today]\n[setups.hooked]\nfiles = {{ 'note.json' = 'note.json' }}\n{hook}"
        ),
        FOUR_EACH,
    );
    ran.assert_reports("hooked cost .* more .* The largest cause: hooks and reminders");
    assert_near(ran.cause("hooks and reminders"), o200k(&note) as f64 * price(agent, 0), 0.05);
}

fn giving_up_is_cheaper_and_fails_the_gate(agent: Agent) {
    let project = Project::new(agent, move |prompt| match prompt.contains("Give up") {
        true => Reply::Say("It cannot be done.".into()),
        false => in_turn(prompt, &[agent.shell("seq 900"), agent.shell(FIX)]),
    });
    project.write("lazy.md", "Give up at once.");
    let ran = project.run(
        &format!(
            "[setups.today]\n[setups.lazy]\nfiles = {{ '{}' = 'lazy.md' }}",
            agent.instructions()
        ),
        FOUR_EACH,
    );
    ran.assert_reports(r"lazy is worse: it solved fewer than today \(0 of 4, against 4 of 4\)\. It spent less by failing");
    assert_eq!(ran.code, 4);
}

fn a_subagent_is_on_the_bill(agent: Agent) {
    let project = Project::new(agent, move |prompt| {
        let helps = agent.either(
            !prompt.contains("Mend the shop"),
            prompt.contains("You are an agent in a team"),
        );
        let task = json!({"description": "Mend", "prompt": "Help out.", "subagent_type": "general-purpose"});
        let spawn = Reply::call(
            "collaboration__spawn_agent",
            json!({"task_name": "mend", "message": "Help out."}),
        );
        let delegate = agent.either(
            vec![Reply::call("__Agent", task)],
            vec![spawn, Reply::call("collaboration__wait_agent", json!({}))],
        );
        match helps {
            true if prompt.contains(FIX) => Reply::Say("Mended.".into()),
            true => agent.shell(&format!("sleep 1; {FIX}")),
            false => in_turn(prompt, &delegate),
        }
    });
    project.run("[setups.today]", "");
    let row = &project.rows("today")[0];
    assert_eq!(
        (&row["outcome"], &row["requests"]),
        (&json!("correct"), &json!(project.0.api.exchanges().len()))
    );
    assert!(row["setup"]["costs"].to_string().contains("subagents"), "{row}");
    project.assert_billed_as_issued();
}

fn a_run_can_be_capped_resumed_sharded_and_compared(agent: Agent) {
    let project = Project::new(agent, fixing(agent));
    let cheap = agent.either("claude-haiku-4-5", "gpt-5.5");
    let setups = format!("[setups.today]\n[setups.other]\nmodel = '{cheap}'");
    assert_eq!(project.run(&setups, "--trials 2 --dry-run").report.lines().count(), 4);
    assert_eq!(project.run(&setups, "--trials 2 --max-cost 0.001").code, 3);
    assert!(project.0.api.exchanges().len() <= 2);
    let ran = project.run(&setups, "--resume --max-cost 5");
    ran.assert_reports("other +2/2 .* the model's prices and cache");
    assert_eq!(project.rows("other").pop().unwrap()["model"], cheap);

    for shard in 1..=2 {
        assert_eq!(project.run(&setups, &format!("--shard {shard}/2 --out shard-{shard}")).code, 0);
    }
    assert!(
        project.0.home.succeed("report shard-1 shard-2 --out merged").contains("whether other")
    );
    assert!(project.0.home.succeed("compare out merged").contains("No regression"));
    assert!(
        project
            .run(&format!("{setups}\nenv.A = 1"), "--resume")
            .said
            .contains("other was run with another")
    );
}
