//! What reports conclude, what `compare` lets through, and the exports.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::results::{self, trial};

/// `lean` costs 1,000 tokens for each step in a task's number, and `other` that times its ratio.
fn pair(ratios: &[f64]) -> Vec<Value> {
    let rows = |(ratio, number): (&f64, u64)| {
        let task = format!("t{number}");
        [
            trial(&task, "lean", 1, 1000 * number, true),
            trial(&task, "other", 1, (1000.0 * number as f64 * ratio) as u64, true),
        ]
    };
    ratios.iter().zip(1..).flat_map(rows).collect()
}

fn report(rows: Vec<Value>) -> String {
    let home = Home::bare();
    results::write(&home, "out", rows);
    home.succeed("report out --details")
}

#[track_caller]
fn assert_holds(text: &str, present: &[&str], absent: &[&str]) {
    assert!(
        present.iter().all(|words| text.contains(words))
            && !absent.iter().any(|words| text.contains(words)),
        "{text}"
    );
}

const CLEAR: [f64; 6] = [2.0, 2.0, 2.0, 4.0, 4.0, 4.0];

#[test]
fn a_winner_is_named_only_where_the_interval_supports_it() {
    // The log ratios have a mean of 1.5 ln 2 and a standard error of 0.155; t is 2.571.
    assert_holds(
        &report(pair(&CLEAR)),
        &[
            "lean cost 71% less than other; both got 6 of 6. lean is the best",
            "lean (best)",
            "0.35× 0.24× to 0.53×",
        ],
        &[],
    );
    assert_holds(&report(pair(&CLEAR[..5])), &["too few trials"], &["(best)"]);
    assert_holds(
        &report(pair(&[2.0, 0.6, 1.5, 0.7, 1.2, 1.4])),
        &["too close to call"],
        &["(best)"],
    );
}

#[test]
fn a_trial_that_got_no_response_counts_though_it_knows_only_an_alias() {
    for model in [json!("alias"), Value::Null] {
        let mut rows = pair(&[CLEAR, CLEAR].concat());
        (rows[0]["outcome"], rows[0]["requests"], rows[0]["model"]) =
            (json!("limit"), json!(0), model);
        assert_holds(&report(rows), &["11/12"], &["lean (best)", "alias"]);
    }
}

#[test]
fn an_attempt_that_left_no_row_is_named_as_missing_from_the_spending() {
    let home = Home::bare();
    results::write(&home, "out", pair(&CLEAR));
    home.write("out/evidence/killed.1/stream.jsonl", "");
    assert!(home.succeed("report out").contains("1 more attempt is missing"));
}

#[test]
fn compare_sets_aside_what_was_not_measured_and_no_more() {
    let (home, rows) =
        (Home::bare(), || Vec::from_iter((1..=3).map(|n| trial("t", "m", n, 4000, true))));
    let (mut unbilled, mut worse) = (rows(), rows());
    unbilled[0]["usage"] = Value::Null;
    (worse[0]["outcome"], worse[1]["outcome"]) = (json!("ungraded"), json!("wrong"));
    for (folder, rows) in [("a", unbilled), ("b", rows()), ("c", worse)] {
        results::write(&home, folder, rows);
    }
    assert!(home.succeed("compare a b").contains("+0.0%"));
    assert_eq!(home.command("compare b c").output().unwrap().status.code(), Some(4));
}

#[test]
fn a_cheap_method_that_fails_is_not_best_and_pays_for_its_failures() {
    let mut rows = pair(&CLEAR);
    rows[0]["outcome"] = json!("wrong");
    // Its 21,000 tokens bought five right answers.
    assert_holds(
        &report(rows),
        &["costs more than lean", "4,200", "83.3% (43.6% to 97.0%)"],
        &["(best)"],
    );
}

#[test]
fn models_and_task_versions_are_not_pooled() {
    let mut rows = pair(&CLEAR);
    rows[..6].iter_mut().for_each(|row| row["model"] = json!("another"));
    assert_holds(
        &report(rows),
        &["With claude, another: lean cost 50% less", "With claude, stand-in: lean cost 75% less"],
        &["(best)"],
    );
    let mut rows = pair(&CLEAR);
    rows[0]["task_hash"] = json!("edited");
    assert_holds(&report(rows), &["both got 5 of 5"], &["(best)"]);
}

#[test]
fn compare_fails_on_more_tokens_or_a_lost_task_and_names_changed_versions() {
    let home = Home::bare();
    let compare = |rows: Vec<Value>, flags: &str| {
        results::write(&home, "b", rows);
        home.write("b/run.json", home.read("b/run.json").replace("\"1.0\"", "\"2.0\""));
        let output = home.command(&format!("compare a b {flags}")).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    results::write(&home, "a", pair(&[1.0; 3]));
    let (code, text) = compare(pair(&[1.1; 3]), "");
    assert_holds(&text, &["No regression", "other: version: tool 1.0 → tool 2.0", "+10.0%"], &[]);
    assert_eq!((code, compare(pair(&[1.1; 3]), "--threshold 5").0), (0, 4));
    assert_holds(
        &compare(pair(&[1.2; 3]), "").1,
        &["other: tokens rose from 2,000 to 2,400 (+20.0%)"],
        &["lean: tokens"],
    );
    for outcome in ["wrong", "skipped"] {
        let mut rows = pair(&[0.5; 3]);
        rows[1]["outcome"] = json!(outcome);
        let (code, text) = compare(rows, "");
        assert!(code == 4 && text.contains("other on t1: no longer solved"), "{text}");
    }
    // A trial that is missing, or that does not count, leaves the gate shut.
    let twice = |outcome: Option<&str>| {
        let mut second = pair(&[1.0; 3]);
        second.iter_mut().for_each(|row| row["trial"] = json!(2));
        match outcome {
            Some(outcome) => second[1]["outcome"] = json!(outcome),
            None => drop(second.remove(1)),
        }
        compare([pair(&[1.0; 3]), second].concat(), "").0
    };
    assert_eq!([Some("correct"), Some("invalid"), None].map(twice), [0, 1, 1]);
    assert_eq!(compare(vec![trial("new", "lean", 1, 5, true)], "").0, 1);
}

#[test]
fn text_stays_text_in_every_form() {
    let home = Home::bare();
    let mut rows = pair(&[2.0]);
    rows[0]["answer"] = json!("=HYPERLINK(\"x\")</td><script>alert(1)</script>\u{1b}[31m");
    results::write(&home, "out", rows);
    assert!(!home.succeed("report out --details").contains('\u{1b}'));
    for file in ["out/report.md", "out/report.html"] {
        assert_holds(&home.read(file), &["&lt;script&gt;alert"], &["<script>alert"]);
    }
    let csv = home.succeed("report out --csv");
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let rows: Vec<std::collections::HashMap<String, String>> =
        reader.deserialize().map(Result::unwrap).collect();
    assert!(rows[0]["answer"].starts_with("'=HYPERLINK"));
    assert_eq!(
        [&rows[1]["usage.input"], &rows[1]["calls"], &rows[1]["billed"]],
        ["1000", "2", "2000"]
    );
}

#[test]
fn what_says_nothing_of_a_method_does_not_move_it() {
    let mut rows = pair(&CLEAR);
    rows[0]["outcome"] = json!("wrong");
    rows.push(rows[0].clone());
    rows[12]["outcome"] = json!("invalid");
    assert_holds(&report(rows), &["5/6"], &["(best)"]);

    let mut rows = pair(&CLEAR);
    rows.iter_mut().for_each(|row| row["outcome"] = json!("ungraded"));
    rows[0]["outcome"] = json!("blocked");
    assert_holds(
        &report(rows),
        &["it was not graded, and lean got 0 of 1"],
        &["(best)", "every method failed"],
    );
}

#[test]
fn a_cost_that_we_cannot_see_wins_nothing_and_a_run_that_died_passes_no_gate() {
    let home = Home::bare();
    for folder in ["a", "b"] {
        results::write(&home, folder, pair(&CLEAR));
    }
    home.write(
        "a/run.json",
        home.read("a/run.json").replace(r#""name":"lean""#, r#""name":"lean","own_model":true"#),
    );
    assert_holds(&home.succeed("report a"), &["not every method's cost is known"], &["(best)"]);
    home.write("b/trials.jsonl", home.read("b/trials.jsonl").lines().next().unwrap());
    assert_eq!(home.command("compare a b").output().unwrap().status.code(), Some(4));
}
