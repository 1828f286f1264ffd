//! Writes the sessions in tests/fixtures that tests/cli/usage/others.rs reads.

use std::path::Path;

use itertools::Itertools;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;

use super::list;
use super::opencode::DATABASE;
use super::rig::{Agent, Rig, WITH_SERVER};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
#[ignore = "it replaces the fixtures: run it when a pin changes"]
fn write() {
    for (agent, name, tables) in [
        (Agent::Pi, "", [""; 3]),
        (Agent::Gemini, "", [""; 3]),
        (Agent::OpenCode1, "v1.", ["session", "message", "part"]),
        (Agent::OpenCode2, "v2.", ["session_v2", "session_message", "session_part"]),
    ] {
        let rig = Rig::new(agent);
        let folder = Path::new(ROOT).join("tests/fixtures").join(agent.client().id);
        let head = agent.shell(&["head -n 20 numbers.txt"]);
        let both = agent.shell(&["head prose.txt", "head markup.txt"]);
        rig.run(
            "",
            WITH_SERVER,
            [vec![both, rig.open("/tokens/200")], agent.delegate(head)].concat(),
        );
        let save = |name: &str, text: String| {
            let peers = Path::new(ROOT).join("target/peers").canonicalize().unwrap();
            let home = rig.user.home.path("project").parent().unwrap().to_owned();
            let text = [peers, home, ROOT.into()].iter().fold(text, |text, path| {
                text.replace(path.to_str().unwrap().trim_start_matches('/'), "tmp")
            });
            std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.join(name), text).unwrap();
        };
        if name.is_empty() {
            std::fs::remove_dir_all(&folder).ok();
            for session in list(&rig.usage()["sessions"]) {
                let file = session["file"].as_str().unwrap();
                let start = file.find("chats/").unwrap_or(file.rfind('/').unwrap() + 1);
                save(&file[start..], std::fs::read_to_string(file).unwrap());
            }
        } else {
            let database = Connection::open(rig.user.home.path(DATABASE)).unwrap();
            save(&format!("{name}sql"), tables.map(|table| dump(&database, table)).concat());
        }
        save(&format!("{name}expected.json"), format!("{:#}\n", rig.truth(&rig.saved())));
    }
}

fn dump(database: &Connection, table: &str) -> String {
    let query = "SELECT sql FROM sqlite_schema WHERE name = ?";
    let schema: String = database.query_row(query, [table], |row| row.get(0)).unwrap();
    let mut rows = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
    let columns = 0..rows.column_count();
    let rows = rows.query_map([], |row| {
        let mut cells = columns.clone().map(|column| match row.get_unwrap(column) {
            Cell::Null => "NULL".into(),
            Cell::Integer(number) => number.to_string(),
            Cell::Real(number) => number.to_string(),
            Cell::Text(text) => format!("'{}'", text.replace('\'', "''")),
            Cell::Blob(_) => panic!("{table} has a blob"),
        });
        Ok(format!("INSERT INTO {table} VALUES ({});\n", cells.join(", ")))
    });
    format!("{schema};\n{}", rows.unwrap().map(Result::unwrap).join(""))
}
