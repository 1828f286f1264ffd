//! Set-ups on tasks that have an app of their own.

use serde_json::json;

use super::{Agent, Project, Reply, in_turn};
use crate::agents::rig::task_url;
use crate::apps::{NOTES_APP, notes_task};

/// Only a set-up that has the variable `NOTE` saves the right note.
fn the_shell_reaches_the_app_and_the_check_grades_it(agent: Agent) {
    let project = Project::new(agent, move |prompt| {
        if !format!("{:?}", prompt.user_blocks().collect::<Vec<_>>()).contains("Start at") {
            return Reply::Say("Hello.".into());
        }
        in_turn(prompt, &[agent.shell(&format!("curl -sS -d \"$NOTE\" {}notes", task_url(prompt)))])
    });
    // This one is served from the copy, after `prepare`.
    let mut in_copy = notes_task("");
    (in_copy["id"], in_copy["folder"]) = ("in-copy".into(), "shop".into());
    (in_copy["prepare"], in_copy["serve"]) =
        (json!(["cp", NOTES_APP, "app.py"]), "python3 app.py {port}".into());
    project.write("tasks.json", &json!([notes_task(""), in_copy]).to_string());
    let ran = project.run("[setups.today]\n[setups.told]\nenv.NOTE = 'kettle'", "--jobs 2");
    assert!(!ran.said.contains("warning"), "{}", ran.said);
    for (setup, outcome) in [("today", "wrong"), ("told", "correct")] {
        let rows = project.rows(setup);
        assert!(rows.len() == 2 && rows.iter().all(|row| row["outcome"] == outcome), "{rows:#?}");
        assert!(project.evidence(&rows[0], "serve.txt").contains("POST /notes"));
    }
}

#[test]
fn claude_works_in_an_app() {
    the_shell_reaches_the_app_and_the_check_grades_it(Agent::Claude);
}

#[test]
fn codex_works_in_an_app() {
    the_shell_reaches_the_app_and_the_check_grades_it(Agent::Codex);
}
