//! What is particular to OpenCode's database.

use serde_json::Value;

use super::rig::{Agent, Rig, WITH_SERVER};
use super::{list, totals};

pub const DATABASE: &str = ".local/share/opencode/opencode.db";

#[test]
fn a_session_that_version_2_took_over_from_version_1_counts_once() {
    let mut rig = Rig::new(Agent::OpenCode1);
    let read = |agent: Agent| agent.shell(&["cat prose.txt"]);
    rig.run("", "Read.", [vec![read(rig.agent)], rig.agent.delegate(read(rig.agent))].concat());
    let id = rig.usage()["sessions"][0]["id"].take();

    rig.agent = Agent::OpenCode2;
    rig.set_up();
    // It copies the old sessions in the background, while it runs.
    rig.run("", "Wait.", vec![rig.agent.shell(&["sleep 2"])]);
    rig.run(&format!("--session {id}"), WITH_SERVER, vec![read(rig.agent)]);
    assert!(rig.saved().last().unwrap().prompt.contains("Help."));
    let usage = rig.usage();
    assert_eq!(list(&usage["sessions"]).iter().filter(|it| it["id"] == id).count(), 2);
    rig.assert_attributed(&usage);
}

#[test]
fn the_database_is_read_while_in_use_and_is_never_changed() {
    for agent in [Agent::OpenCode1, Agent::OpenCode2] {
        let rig = Rig::new(agent);
        let (home, ours) = (&rig.user.home, env!("CARGO_BIN_EXE_agent-bench"));
        let look = agent.shell(&[&format!("'{ours}' usage --json > seen.json")]);
        rig.run("", "Read.", vec![agent.shell(&["cat prose.txt"]), agent.shell(&["true"]), look]);
        // A request gets its counts when its tools have ended.
        let seen: Value = serde_json::from_str(&home.read("project/seen.json")).unwrap();
        assert_eq!(totals(&seen), rig.truth(&rig.saved()[..2]), "{agent:?}");

        // The index of the log is shared memory, in which every reader leaves a mark.
        let bytes =
            || ["", "-wal"].map(|it| std::fs::read(home.path(&format!("{DATABASE}{it}"))).ok());
        let files = || home.path(DATABASE).parent().unwrap().read_dir().unwrap().count();
        let before = (bytes(), files());
        rig.usage();
        assert!(before.0[0].is_some() && before == (bytes(), files()), "{agent:?}");
    }
}
