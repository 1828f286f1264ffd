//! The admin: its two doors, its data files, `admin-api`, and the suite with the scripted agent.

use serde_json::{Value, json};

use crate::support::{Home, Site};

fn with_data(data: &str) -> Home {
    let home = Home::bare();
    home.write("data.json", data);
    home
}

fn ids(page: &Value) -> Vec<u64> {
    page["items"].as_array().unwrap().iter().map(|item| item["id"].as_u64().unwrap()).collect()
}

#[test]
fn the_suite_runs_its_four_methods_and_each_trial_starts_afresh() {
    let home = Home::bare();
    let report = home.succeed("run --suite admin --trials 2 --jobs 4 --out out");
    let rows = home.lines("out/trials.jsonl");
    assert_eq!(rows.len(), 4 * 4 * 2);
    for row in &rows {
        if row["method"] == "admin-api" {
            assert_eq!(row["outcome"], "correct", "{row}");
            assert_eq!(row["http_requests"], row["calls"].as_array().unwrap().len());
            // Three lists, four reviews and an order: a used shop would need fewer.
            assert!(row["task"] != "smith" || row["http_requests"] == 8, "{row}");
        } else {
            assert_eq!(row["outcome"], "skipped", "{row}");
        }
    }
    assert!(
        home.read("out/report.md").contains("HTTP")
            && report.contains("playwright-vision needs a model"),
        "{report}"
    );
    let manifest: Value = serde_json::from_str(&home.read("out/run.json")).unwrap();
    for task in manifest["tasks"].as_array().unwrap() {
        assert!(task["maxTurns"] == 100 && !task["goal"].as_str().unwrap().contains('{'), "{task}");
    }
}

#[test]
fn a_method_of_the_wrong_kind_is_skipped_and_is_no_default() {
    let home = Home::bare();
    home.measure_nothing("run --suite admin --only smith --method raw-fetch --out a");
    home.measure_nothing("run --only news-top-story --method admin-api --out b");
    for (folder, reason) in [("a", "only reads pages"), ("b", "takes only admin tasks")] {
        let row = &home.lines(&format!("{folder}/trials.jsonl"))[0];
        assert!(row["outcome"] == "skipped" && row["reason"].to_string().contains(reason), "{row}");
    }
    home.succeed("run --only news-top-story --out c");
    let rows = home.read("c/trials.jsonl");
    assert!(!rows.contains("admin-api") && !rows.contains("playwright-vision"));
}

#[test]
fn a_tasks_hash_follows_the_records_and_not_how_they_were_saved() {
    let hash = |data: &str| {
        let home = with_data(data);
        home.succeed("run --admin-data data.json --method admin-api --out out");
        let rows = home.lines("out/trials.jsonl");
        assert!(rows.len() == 4 && rows.iter().all(|row| row["outcome"] == "correct"), "{rows:?}");
        rows.iter().find(|row| row["task"] == "smith").unwrap()["task_hash"].clone()
    };
    let loose = Site::ADMIN_DATA
        .replace("\"customer_id\": 2", "customerId: '2'")
        .replace("\"pending\"", "\" Pending\"")
        .replace("T10:00:00Z", " 10:00")
        .replace('\n', "\r\n");
    assert_eq!(hash(Site::ADMIN_DATA), hash(&format!("\u{feff}// exported\n{loose}")));
    assert_ne!(hash(Site::ADMIN_DATA), hash(&Site::ADMIN_DATA.replace("Otter Bay", "Yak Bay")));
}

#[test]
fn bad_data_is_named_before_anything_runs() {
    for (from, to, message) in [
        ("\"reviews\"", "\"review\"", "did you mean `reviews`?"),
        ("\"id\": 11", "\"id\": 10", "orders, record 2 (id 10): the id is taken"),
        (
            "\"customer_id\": 3",
            "\"customer_id\": 9",
            "(id 13): customer_id: there is no customer 9",
        ),
        ("\"rejected\"", "\"spam\"", "(id 21): status: unknown variant `spam`"),
        ("2026-03-05T10:00:00Z", "05/03/2026", "(id 10): date: expected a date such as"),
        ("\"rating\": 4", "\"rating\": 7", "rating: 7 is not from 1 to 5"),
        (
            "\"customer_id\": 3",
            "\"customer_id\": 1",
            "no single customer named Smith has the most orders: ids 1 and 2 tie",
        ),
        ("\"Smith\"", "\"Vole\"", "does not suit the task `smith`"),
    ] {
        let home = with_data(&Site::ADMIN_DATA.replace(from, to));
        let error = home.fail("run --suite admin --admin-data data.json --out out");
        assert!(error.contains(message), "{error}");
        assert!(!home.path("out").exists());
    }
    let error = with_data(Site::ADMIN_DATA).fail("run --suite site --admin-data data.json");
    assert!(error.contains("--admin-data is for admin tasks"), "{error}");
}

#[test]
fn the_site_serves_the_admin_and_an_export_leaves_it_out() {
    let home = Home::bare();
    let site = Site::start(&home, "");
    assert!(site.page("/").contains("href=\"admin/\""));
    assert!(site.page("/admin/reviews?page=99").contains("321–324 of 324"));
    for (table, total) in [("customers", 900), ("orders", 600), ("reviews", 324)] {
        assert_eq!(site.api(table)["total"], total);
    }
    home.succeed("site --export public");
    assert!(
        !home.read("public/index.html").contains("admin") && !home.path("public/admin").exists()
    );
}

#[test]
fn both_doors_show_and_change_the_same_records() {
    let home = with_data(Site::ADMIN_DATA);
    let site = Site::start(&home, "--admin-data data.json");
    assert_eq!(ids(&site.api("customers?q=SMITH+example&sort=-nb_orders")), [2, 1, 3]);
    assert_eq!(ids(&site.api("orders?customer_id=2&sort=date")), [11, 10]);

    assert_eq!(site.send("POST /admin/orders/10", "status=delivered&returned=true").0, 303);
    assert_eq!(ids(&site.api("orders?status=delivered")), [10]);
    assert_eq!(site.send("PATCH /admin/api/customers/2", r#"{"city":"\"><i>"}"#).0, 200);
    assert!(site.page("/admin/customers/2").contains("value=\"&quot;&gt;&lt;i&gt;\""));
    for page in ["customers?q=%3Cb%3E", "customers/3", "orders?customer_id=3", "orders/13"] {
        let html = site.page(&format!("/admin/{page}"));
        assert!(html.contains("&lt;b&gt;Café") && !html.contains("<b>Café"), "{html}");
    }

    for (request, body, status, message) in [
        ("PATCH /admin/api/orders/99", "{}", 404, "there is no order 99"),
        ("PATCH /admin/api/orders/11", r#"{"total":0}"#, 422, "unknown field `total`"),
        ("POST /admin/orders/11", "status=lost", 422, "unknown variant `lost`"),
        ("GET /admin/orders?sort=dat", "", 400, "did you mean `date`?"),
    ] {
        let reply = site.send(request, body);
        assert!(reply.0 == status && reply.1.contains(message), "{reply:?}");
    }
    assert_eq!(site.api("orders/11")["status"], "ordered");
}

#[test]
fn the_openapi_description_matches_what_is_served() {
    let home = Home::bare();
    let site = Site::start(&home, "");
    let description = site.api("openapi.json");
    let paths = description["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 6);
    let keys = |object: &Value| {
        std::collections::BTreeSet::from_iter(object.as_object().unwrap().keys().cloned())
    };
    for (path, item) in paths {
        let schema = &item["get"]["responses"]["200"]["content"]["application/json"]["schema"];
        let schema = description.pointer(&schema["$ref"].as_str().unwrap()[1..]).unwrap();
        assert_eq!(keys(&site.api(&path[1..].replace("{id}", "1"))), keys(&schema["properties"]));
    }
}

#[test]
fn the_typed_tools_check_their_arguments_and_count_their_requests() {
    let home = with_data(Site::ADMIN_DATA);
    let site = Site::start(&home, "--admin-data data.json");
    let mut server = home.serve(&format!("--method admin-api --admin-url {}", site.url("/admin/")));
    let tools = server.tools();
    let update = tools.iter().find(|tool| tool["name"] == "update_review").unwrap();
    assert_eq!(update["annotations"]["readOnlyHint"], false);
    let list = tools.iter().find(|tool| tool["name"] == "list_reviews").unwrap();
    let status = json!({"type": "string", "enum": ["pending", "accepted", "rejected"]});
    assert_eq!(list["inputSchema"]["properties"]["status"], status);

    let reply = server.call("update_review", json!({"review_id": 20, "status": "accepted"}));
    assert_eq!(reply.assert("ok", "accepted").line["metrics"]["http_requests"], 1);
    assert_eq!(site.api("reviews/20")["status"], "accepted");
    let reply = server.call("update_order", json!({"order_id": 5, "status": "delivered"}));
    assert_eq!(reply.assert("error", "there is no order 5").line["metrics"]["http_requests"], 1);
    let reply = server.call("list_orders", json!({"customer": 2}));
    assert!(reply.assert("error", "unknown field").line["metrics"]["http_requests"].is_null());

    home.serve("--method admin-api")
        .call("list_customers", json!({}))
        .assert("error", "--admin-url");
}
