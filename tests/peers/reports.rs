//! What we write for other programs, read by those programs: Chromium, Harbor and Ray.

use serde_json::{Value, json};

use crate::python;
use crate::support::{Home, results};

fn made_up(home: &Home) {
    let attack = "</title></td><img src=x onerror=\"document.title='run'\">";
    let rows = [
        ("a", "lean", 900),
        ("a", attack, 20_000),
        (attack, "lean", 100_000),
        (attack, attack, 3000),
    ];
    results::write(
        home,
        "out",
        rows.map(|(task, method, tokens)| results::trial(task, method, 1, tokens, true)),
    );
}

#[test]
fn the_html_report_works_in_chromium() {
    let home = Home::new();
    made_up(&home);
    home.succeed("report out");
    let seen: Value = serde_json::from_str(&python(&home, "view.py", "out/report.html")).unwrap();
    let expected = json!({
        "title": "agent-bench run: claude, stand-in", "images": 0, "requests": 1, "errors": [], "overflows_a_phone": false,
        "backgrounds": 2, "bands": 12, "sorted": [["900", "3,000", "20,000", "100,000"], ["100,000", "20,000", "3,000", "900"]],
    });
    assert_eq!(seen, expected);
}

#[test]
fn harbor_accepts_our_trajectories() {
    let home = Home::new();
    made_up(&home);
    home.succeed("run --method raw-fetch --only search-to-docs --out scripted");
    home.succeed("report out --atif");
    home.succeed("report scripted --atif");
    assert_eq!(python(&home, "atif.py", "out/atif scripted/atif").trim(), "5");
    let trajectory: Value =
        serde_json::from_str(&home.read("out/atif/0001-lean--1--a.json")).unwrap();
    assert_eq!(trajectory["final_metrics"]["total_prompt_tokens"], 900);
    assert_eq!(
        trajectory["final_metrics"]["extra"],
        json!({"returned": 450, "delivered": 450, "billed": 900})
    );
    assert_eq!(trajectory["steps"][1]["observation"]["results"][0]["extra"]["billed"], 450);
}

#[test]
fn the_ray_example_survives_the_death_of_a_worker() {
    let home = Home::new();
    python(&home, "ray_kill.py", &format!("'{}'", env!("CARGO_BIN_EXE_agent-bench")));
    let rows = home.lines("merged/trials.jsonl");
    assert!(rows.len() == 24 && rows.iter().all(|row| row["attempt"] == 1), "{rows:?}");
    assert!(!home.read("merged/report.md").contains("Gaps"));
}
