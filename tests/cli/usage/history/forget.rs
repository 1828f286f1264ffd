//! `--forget`.

use super::*;

#[test]
fn what_is_forgotten_is_not_stored_again_while_its_file_lasts() {
    let home = home();
    write(&home, "a", "/code/blog");
    write(&home, "hush-1", "/code/hush");
    write(&home, "hush-2", "/code/hush");
    requests(&home);
    remove(&home, &file("hush-1"));
    let said = home.succeed("usage --forget --project hush");
    assert!(
        said.contains("6 requests of 2 sessions")
            && said.contains("in /code/hush")
            && said.contains("files of 1 session"),
        "{said}"
    );
    assert_eq!(usage(&home, ""), usage(&home, "--no-history"));
    let bytes = std::fs::read(home.path(HISTORY)).unwrap();
    assert!(
        !String::from_utf8_lossy(&bytes).contains("hush") && !stored_text(&home).contains("hush")
    );
    std::fs::remove_dir_all(home.path(".claude")).unwrap();
    assert_eq!(requests(&home), 3);
    home.succeed("usage --forget");
    assert_eq!(requests(&home), 0);
}

#[test]
fn a_period_is_forgotten_out_of_a_session_and_the_rest_keeps_its_figures() {
    let home = home();
    write(&home, "a", "/p");
    let figures = |filter| {
        let usage = usage(&home, filter);
        json!([usage["total"], usage["tools"], usage["other"]])
    };
    let (all, later) = (figures(""), figures("--since 2026-03-02"));
    assert!(
        home.succeed("usage --forget --until 2026-03-01").contains("other requests of 1 session")
    );
    assert_eq!(figures(""), all);
    remove(&home, &file("a"));
    assert_eq!(figures(""), later);
    assert!(!stored_text(&home).contains("example.test"));
}

#[test]
fn a_fork_does_not_bring_back_its_parent_nor_take_it_along() {
    for (forgotten, left) in [("parent", 1), ("fork", 2)] {
        let (home, rows) = (home(), claude("parent", "/p", "Read"));
        home.write(&file("a"), lines(&rows[..5]));
        home.write(
            &file("b"),
            lines(&Vec::from_iter(rows.into_iter().map(|row| with(row, "/sessionId", "fork")))),
        );
        home.succeed(&format!("usage --forget --session {forgotten}"));
        assert_eq!(requests(&home), 3);
        std::fs::remove_dir_all(home.path(".claude")).unwrap();
        assert_eq!(requests(&home), left, "{forgotten}");
    }
}

#[test]
fn it_takes_no_path_and_no_tool() {
    let home = home();
    for more in [".", "--tool Read", "--no-history", "--json"] {
        assert!(home.fail(&format!("usage --forget {more}")).contains("cannot be used with"));
    }
}

#[test]
fn the_totals_of_a_fork_do_not_bring_back_what_its_parent_cost() {
    let home = varied();
    let fork = usage(&home, "--session fork")["cost_usd"].as_f64().unwrap();
    home.succeed("usage --forget --session parent");
    std::fs::remove_dir_all(home.path(".claude")).unwrap();
    let left = usage(&home, "--project shop");
    assert!(left["requests"] == 1 && left["cost_usd"].as_f64().unwrap() <= fork, "{left}");
}

#[test]
fn a_forgotten_session_that_goes_on_is_stored_from_there() {
    let (home, rows) = (home(), claude("a", "/p", "Read"));
    home.write(&file("a"), lines(&rows[..5]));
    write(&home, "a/subagents/agent-1", "/p");
    home.succeed("usage --forget");
    home.write(&file("a"), lines(&rows));
    assert_eq!(requests(&home), 6);
    std::fs::remove_dir_all(home.path(".claude")).unwrap();
    assert_eq!(requests(&home), 1);
}

#[test]
fn an_empty_filter_forgets_nothing_and_no_history_is_begun_while_it_is_off() {
    let home = home();
    write(&home, "a", "/p");
    assert!(home.fail("usage --forget --session ''").contains("empty"));
    home.write(".agent-bench/agent-bench.toml", "history = false");
    assert!(home.succeed("usage --forget").contains("no history") && !home.path(HISTORY).exists());
}
