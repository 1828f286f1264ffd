use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

/// With the client that has this tool, if one does.
fn labeller(tool: &str) -> Labeller {
    let client = crate::sessions::CLIENTS.iter().find(|client| client.kind_of(tool).is_some());
    Labeller {
        client: client.map(|it| ClientRef(it)).unwrap_or_default(),
        show: Arguments::Harmless,
    }
}

fn shown(tool: &str, input: &Value) -> String {
    labeller(tool).read(tool, &input.to_string()).0.unwrap_or_default()
}

#[test]
fn a_command_keeps_its_program_its_subcommand_and_what_it_reads() {
    for (command, outline) in [
        ("git stash", "git stash"),
        ("cd /app && RUST_LOG=debug timeout 60 cargo test -q 2>&1 | tail", "cargo test …"),
        ("# The manual\nsed -n '1,200p' docs/usage.md", "sed docs/usage.md …"),
        ("bash -lc 'cat a.txt src/b.rs'", "cat a.txt src/b.rs"),
        (".venv/bin/python tools/run.py --fast", "python tools/run.py …"),
        ("curl -s 'https://a.example/x?page=2&k=1'", "curl https://a.example/x?page=2&… …"),
        ("git commit -m \"$(cat <<'END'\nIt's done\nEND\n)\"", "git commit …"),
        ("echo hello", "echo …"),
    ] {
        assert_eq!(shown("Bash", &json!({"command": command})), outline);
    }
    assert_eq!(shown("shell", &json!({"command": ["bash", "-lc", "git log"]})), "git log");
    let windows = |line| {
        shown("shell", &json!({"command": [r"C:\x\pwsh.exe", "-NoProfile", "-Command", line]}))
    };
    assert_eq!(windows(r"Set-Location C:\app; .\tools\cargo.exe test"), "cargo test");
    assert_eq!(windows("$env:KEY = 'secret'; cargo test"), "");
}

#[test]
fn other_tools_keep_their_url_their_file_or_their_search() {
    let (slug, scoped) =
        ("https://a.example/2026/10-sea-otters-that-hold-hands", "http://localhost:81/@types/node");
    for (tool, input, expected) in [
        ("mcp__web__open", json!({"url": slug}), slug),
        ("mcp__web__open", json!({"url": scoped}), scoped),
        ("mcp__web__open", json!({"url": "a.example/x?q=otters"}), "https://a.example/x?q=otters"),
        ("Edit", json!({"file_path": "/app/a.rs", "new_string": "x"}), "/app/a.rs"),
        ("Grep", json!({"pattern": "x", "path": "src"}), "src"),
        ("Glob", json!({"pattern": "**/*.rs"}), "**/*.rs"),
        ("Agent", json!({"subagent_type": "Explore", "prompt": "x"}), "Explore"),
        ("WebSearch", json!({"query": "sea otters 2026"}), "sea otters 2026"),
    ] {
        assert_eq!(shown(tool, &input), expected);
    }
    let patch = "*** Begin Patch\n*** Update File: src/a.rs\n+x";
    assert_eq!(labeller("apply_patch").read("apply_patch", patch).0.unwrap(), "src/a.rs");
}

#[test]
fn a_password_in_a_search_is_left_out_and_ordinary_words_are_not() {
    let search = |query: &str| shown("WebSearch", &json!({ "query": query }));
    for (query, expected) in [
        ("postgres rejects Tr0ub4dor&3", "postgres rejects …"),
        ("login fails with Summer2024!", "login fails with …"),
        ("hunter2 rejected as a password", "… rejected as a password"),
        ("my password is swordfish", "my password is …"),
        ("db passwd: swordfish fails", "db passwd: … fails"),
    ] {
        assert_eq!(search(query), expected);
    }
    for query in ["Add password reset flow", "python3 sha256 x86_64 v1.2.3 src/main.rs C++ 2026?"] {
        assert_eq!(search(query), query);
    }
    let url = json!({"url": "https://a.example/?q=password+Tr0ub4dor%263&page=2"});
    assert_eq!(shown("WebFetch", &url), "https://a.example/?page=2&…");
}

/// Commands with a secret in the place of `§`.
const COMMANDS: [&str; 31] = [
    "curl -H 'Authorization: Bearer §' https://a.example/",
    "curl -u me:§ https://a.example/",
    "curl https://me:§@a.example/?token=§#§",
    "curl https://me:1/§@a.example/",
    "curl 'https://a.example/x;jsessionid=§'",
    "curl https://archive.example/2026/https://me:§@a.example/",
    "$env:KEY= '§'; make",
    "2fa §",
    "'§' | docker login",
    "KEY=§ make",
    "KEY='two §' make",
    "KEY=$(echo §) make",
    "KEYS=(one §)",
    "KEY=${OTHER:- §} make",
    "KEY=one\\ § make",
    "export KEY=§; make",
    "env -u A KEY=§ make",
    "mysql --password=§",
    "mysql -p§",
    "sshpass -p § ssh host",
    "sudo -p § ls",
    "echo § | docker login",
    "echo \"one\n§\" > file",
    "echo 'unclosed; §",
    "cat > .env <<END\n§\nEND",
    "cat <<< §",
    "cat a.txt;echo §",
    "git clone https://§@a.example/r.git",
    "grep -r § .",
    "sed -n s/a/§/p file",
    "python -c 'login(\"§\")'",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..testing::seeded() })]

    #[test]
    fn no_planted_secret_is_shown(secret in "zq[a-zA-Z0-9._-]{4,24}") {
        let commands = COMMANDS.map(|it| ("Bash", json!({"command": it.replace('§', &secret)})));
        let others = [
            ("mcp__browser__type", json!({"text": secret})),
            ("mcp__browser__run", json!({"command": secret})),
            ("mcp__db__connect", json!({"password": secret, "query": secret})),
            ("mcp__db__connect", json!({"url": format!("postgres://me:{secret}@db/x")})),
            ("mcp__api__get", json!({"path": format!("/users?key={secret}")})),
            ("mcp__api__get", json!({"path": format!("/back#access_token={secret}")})),
            ("mcp__db__open", json!({"path": format!("me:{secret}@tcp(db)/x")})),
            ("mcp__db__open", json!({"url": format!("sqlserver://db;password={secret}")})),
            ("write_stdin", json!({"chars": secret})),
            ("Grep", json!({"pattern": secret})),
            ("Agent", json!({"description": secret})),
            ("exec", json!(secret)),
            ("mcp__any__tool", json!([secret, secret, secret])),
        ];
        for (tool, input) in commands.into_iter().chain(others) {
            prop_assert!(!shown(tool, &input).contains("zq"), "{input}");
        }
    }

    #[test]
    fn a_key_in_a_path_or_a_search_is_not_shown(key in "zq[0-9][a-zA-Z0-9]{13,40}|([a-z]{2}[A-Z][0-9][a-z]{2}[-_]){3}") {
        let url = format!("https://a.example/hooks/{key}?q={key}");
        prop_assert_eq!(shown("WebFetch", &json!({"url": url})), "https://a.example/hooks/…?…");
        prop_assert_eq!(shown("WebSearch", &json!({"query": format!("bad {key}")})), "bad …");
    }

    #[test]
    fn any_line_has_an_outline_or_none(line in "[a-c =$('\"`\\\\#;<|\né-]{0,24}") {
        let outline = shown("Bash", &json!({"command": line}));
        prop_assert!(!outline.contains(['=', '\'', '"', '$', '\n']), "{outline}");
    }
}
