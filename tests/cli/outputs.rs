//! No output flag writes over a file that is not of its own kind.

use crate::support::{Home, Web};

const TRANSCRIPT: &str = include_str!("../fixtures/claude-code/success.transcript.jsonl");

#[test]
fn a_file_of_the_users_is_left_as_it_is() {
    let (home, web) = (Home::bare(), Web::new());
    let pages = format!("pages {} --method raw-fetch", web.url("/"));
    home.write("b.jsonl", TRANSCRIPT);
    home.succeed(&format!("{pages} --out done"));
    let page = "<!doctype html>\n<html lang=\"en\">\n<title>Mine</title>";
    for (file, content, command) in [
        ("a.jsonl", TRANSCRIPT, "usage --html a.jsonl b.jsonl"),
        ("report.html", page, "usage b.jsonl --html"),
        ("a.jsonl", TRANSCRIPT, "serve --ledger a.jsonl"),
        ("docs/report.md", "# Our year\n", &format!("{pages} --out docs")),
        ("site/report.html", page, "report done --out site"),
        ("books/ledger.jsonl", "{\"debit\": 5}\n", &format!("{pages} --out books")),
        ("blog/index.html", page, "site --export blog"),
    ] {
        home.write(file, content);
        let error = home.fail(command);
        assert!(error.contains(file) && error.contains("choose another"), "{command}: {error}");
        assert_eq!(home.read(file), content);
    }
    // The user's server is worth more than its figures, so it still runs.
    assert!(home.notes("wrap --ledger a.jsonl -- /bin/sh -c true").contains("is not a ledger"));
}

#[test]
fn an_earlier_output_or_an_empty_file_is_written_over() {
    let (home, web) = (Home::bare(), Web::new());
    home.write("a.jsonl", TRANSCRIPT);
    home.write("r.html", "");
    home.succeed(&format!("pages {} --method raw-fetch --out done", web.url("/")));
    for seed in [1, 2] {
        home.succeed("usage a.jsonl --html r.html");
        home.succeed("report done --out copy");
        home.succeed(&format!("site --export site --seed {seed}"));
    }
    assert!(home.read("r.html").contains("agent-bench usage"));
}
