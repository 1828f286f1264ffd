//! What is found out before a request is paid for.

use serde_json::json;

use super::{Project, fixing};
use crate::agents::rig::Agent;

for_both_agents!(
    a_change_that_does_not_take_hold_is_invalid_and_free,
    a_failing_prepare_stops_the_run_before_any_task,
    a_set_up_keeps_only_the_tools_that_it_names,
);

fn a_change_that_does_not_take_hold_is_invalid_and_free(agent: Agent) {
    let project = Project::new(agent, fixing(agent));
    project.write("notes.md", "Keep the shop tidy.\n");
    project.write("skill/SKILL.md", "---\nname: mend\ndescription: How to mend.\n---\nMend it.\n");
    project.write("torn.json", "{\"hooks\": ");
    let put = |place: &str, source: &str| format!("files = {{ '{place}' = '{source}' }}");
    let cases = [
        (put(agent.either("AGENTS.md", "CLAUDE.md"), "notes.md"), "does not read"),
        (put("claud.md", "notes.md"), "does not read claud.md"),
        (
            put(agent.either(".agents/skills/mend", ".claude/skills/mend"), "skill"),
            "does not offer the skill",
        ),
        (
            put(agent.either(".codex/hooks.json", ".claude/settings.json"), "torn.json"),
            "does not read",
        ),
        (
            put(agent.either(".claude/settings.json", ".codex/config.toml"), "torn.json"),
            agent.either("settings.json", "config.toml"),
        ),
        ("remove = 'nothing.md'".into(), "has no nothing.md to remove"),
        ("mcp.gone.command = 'no-such-server'".into(), "no-such-server"),
        ("mcp.away.url = 'http://127.0.0.1:1/mcp'".into(), "cannot reach"),
        (
            agent.either("settings.autoCompactWindow = 'big'", "settings.modle = 1").into(),
            agent.either("autoCompactWindow", "modle"),
        ),
        (
            "settings.hooks.Stop = [{ hooks = [{ type = 'command', command = 'sh notes.sh' }] }]"
                .into(),
            "a hook cannot run notes.sh",
        ),
        (
            put(agent.either(".claude/setings.json", ".codex/hook.json"), "torn.json"),
            "check its spelling",
        ),
        ("tools = ['Hammer']".into(), "`Hammer`"),
    ];
    let setups = String::from_iter(
        cases.iter().zip(0..).map(|((change, _), n)| format!("[setups.case-{n}]\n{change}\n")),
    );
    let ran = project.run(&setups, "");
    for ((change, cause), number) in cases.iter().zip(0..) {
        let row = &project.rows(&format!("case-{number}"))[0];
        assert!(
            row["outcome"] == "invalid" && row["reason"].as_str().unwrap().contains(cause),
            "{change}: {}",
            row["reason"]
        );
    }
    assert_eq!((ran.code, project.0.api.exchanges().len()), (1, 0));

    // Nothing of it has been counted, so it may be corrected.
    project.run(
        &format!("[setups.case-0]\n{}", put(agent.instructions(), "notes.md")),
        "--resume --setup case-0",
    );
    assert_eq!(project.rows("case-0")[1]["outcome"], "correct");
}

fn a_failing_prepare_stops_the_run_before_any_task(agent: Agent) {
    let project = Project::new(agent, fixing(agent));
    project.tasks(&[json!({}), json!({"prepare": "echo error: no lock file >&2; exit 2"})]);
    let ran = project.run("[setups.today]", "");
    assert!(
        ran.said
            .contains("the task `fix-2`, with today: `prepare` exited with 2: error: no lock file")
    );
    project.tasks(&[json!({}), json!({"commit": "v9"})]);
    assert!(project.run("[setups.today]", "").said.contains("has no commit `v9`"));
    project.tasks(&[json!({})]);
    let unpriced =
        project.run("[setups.today]\n[setups.new]\nmodel = 'claude-nine'", "--max-cost 9");
    assert!(unpriced.said.contains("--max-cost cannot be kept with new"));
    assert_eq!((ran.code, project.0.api.exchanges().len()), (1, 0));
}

fn a_set_up_keeps_only_the_tools_that_it_names(agent: Agent) {
    let project = Project::new(agent, fixing(agent));
    let ran = project.run(
        &format!("[setups.today]\n[setups.few]\ntools = '{}'", agent.either("Bash", "shell")),
        "",
    );
    assert_eq!(project.rows("few")[0]["outcome"], "correct");
    let tools = project.0.api.exchanges().into_iter().map(|it| it.prompt.tools.len());
    assert!(tools.clone().min() < tools.max() && ran.cause("tool definitions") < -0.001);
}
