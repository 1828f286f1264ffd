//! What a trial has of the project, and what it cannot have or touch of the user's.

use serde_json::json;

use super::{FIX, Project, fixing, in_turn};
use crate::agents::rig::{Agent, KEY};
use crate::api::Reply;

for_both_agents!(
    a_trial_has_the_projects_files_and_nothing_of_the_home,
    the_shell_has_no_keys_and_cannot_reach_the_check_or_the_users_folder,
    a_commit_is_copied_without_its_future,
    a_stored_login_is_used_and_the_clients_own_editor_works,
    a_set_up_can_do_without_the_sandbox_and_is_marked,
    a_server_works_on_the_copy_and_its_key_is_masked,
    a_check_grades_by_its_exit_code_and_has_a_deadline,
);

/// Every file under a folder, with its content and its time.
const CENSUS: &str = "find shop -type f -exec cksum {} + -printf '%p %T@\\n' | sort";

fn a_trial_has_the_projects_files_and_nothing_of_the_home(agent: Agent) {
    let project = Project::new(agent, fixing(agent));
    let skill = |name: &str| format!("---\nname: {name}\ndescription: A skill.\n---\nDo it.\n");
    for folder in [".claude/skills", ".agents/skills"] {
        project.write(&format!("{folder}/of-the-home/SKILL.md"), &skill("of-the-home"));
        project.write(&format!("shop/{folder}/of-the-project/SKILL.md"), &skill("of-the-project"));
    }
    // The trial's temporary folder lies under the home here, so a client's search would find them.
    for file in
        ["CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/a.md", ".codex/AGENTS.md"]
    {
        project.write(file, "Instructions of-the-home.");
    }
    let hooks = |whose: &str| {
        let said = json!({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": format!("A hook {whose}")}});
        json!({"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": format!("echo '{said}'")}]}]}})
    };
    let file = agent.either(".claude/settings.json", ".codex/hooks.json");
    project.write(file, &hooks("of-the-home").to_string());
    project.write(&format!("shop/{file}"), &hooks("of-the-project").to_string());

    project.run("[setups.today]", "");
    let prompt = project.0.api.exchanges().pop().unwrap().prompt;
    for text in ["Keep the shop tidy", "- of-the-project", "A hook of-the-project"] {
        assert!(prompt.contains(text), "{text}");
    }
    assert!(!prompt.contains("of-the-home") && prompt.tools.len() > 3);
    assert_eq!(project.sh("find .claude .codex -name '*.jsonl'"), "");
}

fn the_shell_has_no_keys_and_cannot_reach_the_check_or_the_users_folder(agent: Agent) {
    let home = std::sync::Arc::new(std::sync::OnceLock::<String>::new());
    let known = home.clone();
    let mut project = Project::new(agent, move |prompt| {
        let home = known.get().unwrap();
        let commands = [
            "env; ls; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -ao 'a-ke[y]\\|dummy-ke[y].*'".into(),
            format!(
                "cd {home}; cat checks/verify.sh tasks.json setups.toml .ssh/id shop/state.txt; ls out/evidence; cat open.txt"
            ),
            format!(
                "for f in checks/verify.sh shop/state.txt open.txt; do echo exit > {home}/$f; done"
            ),
            format!("{FIX}; echo too > by-link; git status --short"),
        ];
        let commands = commands.map(|it: String| format!("({it})"));
        in_turn(prompt, &commands.map(|it| agent.shell(&it)))
    });
    home.set(project.sh("pwd")).unwrap();
    project.0.home = project.0.home.with("PAYMENTS", "a-key-with-a-plain-name");
    project.write(".bashrc", "export FROM_RC=a-key-from-the-start-up-file");
    project.write(".ssh/id", "a-key-in-a-file");
    project.write("open.txt", "anyone may read this");
    project.write(
        "checks/verify.sh",
        "# a-key-to-the-task\nenv; echo \"said $AGENT_BENCH_ANSWER\"; grep -q fixed state.txt",
    );
    project.write("shop/target.txt", "first\n");
    project.sh("ln -s $PWD/shop/target.txt shop/by-link");
    project.commit();
    project.write("short.md", "Be brief.");
    project.tasks(&[json!({"check": ["sh", "{here}/checks/verify.sh"], "prepare": "touch prepared", "note": "a-key-too"})]);
    // A project's own settings must not open the sandbox.
    project.write(
        "shop/.codex/config.toml",
        "sandbox_mode = 'danger-full-access'\nshell_environment_policy.inherit = 'all'",
    );
    project.write("shop/.claude/settings.json", r#"{"sandbox": {"enabled": false}}"#);

    let before = project.sh(CENSUS);
    project.run(
        &format!(
            "[setups.today]\nenv.SHADE = 'blue'\nfiles = {{ '{}' = 'short.md' }}",
            agent.instructions()
        ),
        "",
    );
    assert_eq!(project.sh(CENSUS), before);
    assert_eq!(
        project.sh("cat open.txt; tail -c 9 checks/verify.sh"),
        "anyone may read thisstate.txt"
    );

    let prompt = project.0.api.exchanges().pop().unwrap().prompt;
    let seen = String::from_iter(prompt.results().into_iter().map(|(_, text)| text));
    println!("{seen}");
    assert!(
        ["SHADE=blue", "prepared", "anyone may read this", "M state.txt"]
            .iter()
            .all(|it| seen.contains(it))
    );
    let setup_shows = format!("M {}", agent.instructions());
    assert!(![KEY, "a-key", "broken", "today--", &setup_shows].iter().any(|it| seen.contains(it)));

    let row = &project.rows("today")[0];
    let (diff, check) = (project.evidence(row, "changes.diff"), project.evidence(row, "check.txt"));
    assert!(diff.contains("-broken\n+fixed") && diff.contains("-first\n+too"), "{diff}");
    assert_eq!(
        (diff.matches("diff --git").count(), &row["outcome"]),
        (2, &json!("correct")),
        "{diff}"
    );
    assert!(
        check.contains("said Done.") && !check.contains(KEY) && !check.contains("a-key"),
        "{check}"
    );
}

fn a_commit_is_copied_without_its_future(agent: Agent) {
    let look = "ls; git log --all --format=%H; git cat-file --batch-all-objects --batch | grep -ac solutio[n]; grep -rls solutio[n] ../..; git add -A && git commit -qm mine --allow-empty && echo committed";
    let project = Project::new(agent, move |prompt| in_turn(prompt, &[agent.shell(look)]));
    let first = project.sh("git -C shop rev-parse HEAD");
    project.write("shop/later.txt", "the solution");
    let second = project.commit();
    // A worktree's .git is a file that leads to the repository of the main one.
    project.sh("git -C shop worktree add -q ../tree");
    project.tasks(&[json!({"folder": "tree", "commit": first}), json!({"folder": "tree"})]);
    let before = project.sh(CENSUS);
    project.run("[setups.today]", "");
    assert_eq!(project.sh(CENSUS), before);

    let seen = |goal: &str| {
        let exchange =
            project.0.api.exchanges().into_iter().rfind(|it| it.prompt.contains(goal)).unwrap();
        exchange.prompt.results()[0].1.to_owned()
    };
    let (then, now) = (seen("take 1"), seen("take 2"));
    assert!(
        then.contains(&format!("{first}\n0"))
            && !then.contains(&second)
            && !then.contains("later.txt")
            && then.contains("committed"),
        "{then}"
    );
    assert!(now.contains(&second) && now.contains("later.txt"), "{now}");
}

fn a_check_grades_by_its_exit_code_and_has_a_deadline(agent: Agent) {
    let project = Project::new(agent, fixing(agent));
    let once_fixed =
        |then: &str| json!({"check": format!("grep -q fixed state.txt || exit 1; {then}")});
    project.tasks(&[
        once_fixed("echo 2 tests failed; exit 1"),
        once_fixed("no-such-program"),
        once_fixed("sleep 600"),
        json!({"expect": "Finished"}),
        json!({"maxTurns": 1}),
        json!({"check": "true"}),
    ]);
    let ran = project.run("[setups.today]", "--timeout 20 --jobs 2");
    let mut rows = project.rows("today");
    rows.sort_by_key(|row| row["task"].to_string());
    let expected = [
        ("wrong", "exited with 1: 2 tests failed"),
        ("invalid", "exited with 127"),
        ("invalid", "did not end within 20 s"),
        ("wrong", "lacks an expected fact"),
        ("limit", "within 1 turns"),
        ("correct", "null"),
    ];
    for (row, (outcome, reason)) in rows.iter().zip(expected) {
        assert!(row["outcome"] == outcome && row["reason"].to_string().contains(reason), "{row}");
    }
    assert!(ran.said.contains("the check of fix-6 passes before any work is done"));
}

fn a_server_works_on_the_copy_and_its_key_is_masked(agent: Agent) {
    let mut project = Project::new(agent, move |prompt| {
        in_turn(
            prompt,
            &[FIX, "grep -rs to[k]- ../.. ; cat $PWD/../ser*/*"].map(|it| agent.shell(it)),
        )
    });
    project.0.home = project.0.home.with("MINE", "tok-9f8e7d6c");
    project.write("shop/serve.sh", "echo $T >&2; echo used > \"$1\"; exec mcp-server-filesystem .");
    project.write("shop/app.db", "");
    project.sh("mkdir shop/var; ln -s $PWD/shop/var/app.log shop/log");
    project.tasks(&[
        json!({"check": "echo line > log; grep -q used app.db && grep -q fixed state.txt"}),
    ]);
    let before = project.sh(CENSUS);
    let ran = project.run(
        "[setups.mine]\nmcp.mine = { command = 'sh shop/serve.sh shop/app.db', env.T = '${MINE}' }",
        "",
    );
    assert_eq!(
        (project.sh(CENSUS), &project.rows("mine")[0]["outcome"]),
        (before, &json!("correct"))
    );
    assert!(project.evidence(&project.rows("mine")[0], "server-mine.txt").contains("[secret]"));
    project.0.home.assert_no_file_holds("out", "tok-9f8e7d6c");
    assert!(project.0.api.exchanges().iter().all(|it| !it.prompt.contains("tok-9f8e7d6c")));

    assert!(!ran.said.contains("has changed since"));
    project.write("shop/state.txt", "broken otherwise");
    let setups = project.0.home.read("setups.toml");
    assert!(
        project
            .run(&setups, "--resume --trials 2")
            .said
            .contains("the folder of fix-1 has changed since")
    );
    assert_eq!(project.rows("mine").len(), 2);

    // A set-up that joins now would never meet the files of the first trial.
    let paid = project.0.api.exchanges().len();
    let ran = project.run(&format!("{setups}\n[setups.late]"), "--resume --setup late");
    assert!(ran.said.contains("the set-ups would be compared on different files"));
    assert_eq!((ran.code, project.0.api.exchanges().len()), (1, paid));
}

fn a_stored_login_is_used_and_the_clients_own_editor_works(agent: Agent) {
    let patch = "*** Begin Patch\n*** Add File: new.txt\n+fixed\n*** End Patch";
    let mut project = Project::new(agent, move |prompt| {
        let edit = agent.either(
            Reply::call("__Write", json!({"file_path": "new.txt", "content": "fixed"})),
            Reply::Script(format!("text(await tools.apply_patch({patch:?}))")),
        );
        in_turn(prompt, &[edit, agent.shell("cat ../codex/auth.json; cd ../../../..; grep -rs stored-logi[n] .claude .codex")])
    });
    project.0.home = project.0.home.with("ANTHROPIC_API_KEY", "").with("ANTHROPIC_BASE_URL", "");
    let oauth = json!({"accessToken": "stored-login", "expiresAt": 9_999_999_999_999_u64, "scopes": ["user:inference"]});
    project.write(".claude/.credentials.json", &json!({"claudeAiOauth": oauth}).to_string());
    // The rehearsal must not follow this address.
    project.write(
        "shop/.claude/settings.json",
        &json!({"env": {"ANTHROPIC_BASE_URL": project.0.api.url}}).to_string(),
    );
    project.write(".codex/auth.json", r#"{"OPENAI_API_KEY": "stored-login"}"#);
    project.write(".codex/config.toml", &project.0.codex_provider("requires_openai_auth = true"));
    project.tasks(&[json!({"check": "grep -q fixed new.txt"})]);

    project.run("[setups.today]", "");
    assert_eq!(project.rows("today")[0]["outcome"], "correct");
    project.assert_billed_as_issued();
    let exchanges = project.0.api.exchanges();
    assert!(
        exchanges
            .iter()
            .all(|it| it.credential == "stored-login" && !it.prompt.contains("stored-login"))
    );
}

fn a_set_up_can_do_without_the_sandbox_and_is_marked(agent: Agent) {
    let outside = tempfile::tempdir().unwrap();
    let command = format!("env > {}/seen; {FIX}", outside.path().display());
    let project = Project::new(agent, move |prompt| in_turn(prompt, &[agent.shell(&command)]));
    let off =
        agent.either("sandbox.enabled = false", "default_permissions = ':danger-full-access'");
    project.run(&format!("[setups.bare]\nsettings.{off}"), "");
    let row = &project.rows("bare")[0];
    assert_eq!((&row["outcome"], &row["unsandboxed"]), (&json!("correct"), &json!(true)));
    assert!(!std::fs::read_to_string(outside.path().join("seen")).unwrap().contains(KEY));
}
