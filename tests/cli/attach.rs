//! `attach`: what it does to the clients' configuration files.

use serde_json::{Value, json};

use crate::support::Home;

const CLAUDE: &str = r#"{
  "startups": 1.50,
  "mcpServers": {
    "web": {"type": "http", "url": "https://a.example/mcp"},
    "files": {
      "command": "npx",
      "args": ["-y", "files"],
      "env": {"KEY": "sesame"}
    }
  },
  "projects": {"/p": {"mcpServers": {"local": {"command": "tool", "args": []}}}}
}
"#;

const CODEX: &str = r#"# My settings.
model = "gpt-5.5"   # the cheap one

[mcp_servers.files]
command = "npx" # from npm
args = [
  "-y", # no questions
  "files",
]
env = { KEY = "sesame" }

[mcp_servers.local]
command = "tool"

[tui]
theme = 'dark'
"#;

#[test]
fn attaching_is_repeatable_and_removing_restores_every_byte() {
    for (client, file, original) in
        [("claude", ".claude.json", CLAUDE), ("codex", ".codex/config.toml", CODEX)]
    {
        for original in [original.to_owned(), original.replace('\n', "\r\n")] {
            let home = Home::bare();
            home.write(file, &original);
            let printed = home.succeed(&format!("attach {client} --method lynx --wrap --print"));
            assert!(
                printed.contains("serve")
                    && printed.contains("wrap")
                    && !printed.contains("sesame"),
                "{printed}"
            );
            assert_eq!(home.read(file), original);

            home.succeed(&format!("attach {client} --method lynx --wrap"));
            let attached = home.read(file);
            assert_eq!(attached.matches("\"wrap\"").count(), 2, "{attached}");
            home.succeed(&format!("attach {client} --method lynx --wrap"));
            assert_eq!(home.read(file), attached);
            home.succeed(&format!("attach {client} --remove"));
            assert_eq!(home.read(file), original);
        }
    }
}

#[test]
fn only_the_named_server_is_wrapped_and_added_keys_survive() {
    let home = Home::bare();
    home.write(".claude.json", CLAUDE);
    assert!(home.fail("attach claude --wrap fiels").contains("did you mean `files`?"));
    home.succeed("attach claude --wrap files");
    home.write(
        ".claude.json",
        home.read(".claude.json").replace("\"alwaysLoad\"", "\"timeout\": 5, \"alwaysLoad\""),
    );
    home.succeed("attach claude --method curl");
    let config: Value = serde_json::from_str(&home.read(".claude.json")).unwrap();
    assert_eq!(
        config["mcpServers"]["files"]["args"],
        json!(["wrap", "--name", "files", "--", "npx", "-y", "files"])
    );
    assert_eq!(config["projects"]["/p"]["mcpServers"]["local"]["command"], "tool");
    let ours = &config["mcpServers"]["agent-bench"];
    assert_eq!(
        (&ours["args"], &ours["timeout"]),
        (&json!(["serve", "--method", "curl"]), &json!(5))
    );
}

#[test]
fn a_wrap_that_the_user_wrote_stays_theirs() {
    let home = Home::bare();
    let args = json!(["wrap", "--tokenizer", "chars4", "--", "tool"]);
    let config = json!({"mcpServers": {"own": {"command": "agent-bench", "args": args}}});
    home.write(".claude.json", config.to_string());
    for flag in ["--wrap", "--remove"] {
        home.succeed(&format!("attach claude {flag}"));
        let config: Value = serde_json::from_str(&home.read(".claude.json")).unwrap();
        assert_eq!(config["mcpServers"]["own"]["args"], args, "{flag}");
    }
}

#[test]
fn a_linked_file_stays_linked_and_a_broken_one_is_left_alone() {
    let home = Home::bare().with("CODEX_HOME", "elsewhere");
    home.write("dotfiles/codex.toml", CODEX);
    std::fs::create_dir(home.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(
        home.path("dotfiles/codex.toml"),
        home.path("elsewhere/config.toml"),
    )
    .unwrap();
    home.succeed("attach codex");
    assert!(home.read("dotfiles/codex.toml").contains("[mcp_servers.agent-bench]"));

    home.write(".claude.json", "{\n  \"a\": ]");
    assert!(home.fail("attach claude").contains("line 2"));
    assert_eq!(home.read(".claude.json"), "{\n  \"a\": ]");
}

#[test]
fn any_layout_comes_back_to_the_byte_also_after_the_user_has_edited_another_line() {
    let claude = [
        r#"{"theme":"dark","mcpServers":{"a":{"command":"t\u006fol","args":["-y" , "x"]},"b":{"command":"x"}}}"#,
        "\u{feff}{\r\n\t\"theme\": \"dark\",\n\t\"mcpServers\": {\"a\": {\"args\": [ ], \"command\": \"x\"}}\r\n}",
        "{\n  \"mcpServers\": {\n    \"a\": {\n      \"command\": \"x\",\n      \"args\": [\n        \"y\"\n      ]\n    }\n  }\n}",
        r#"{"theme": "dark", "mcpServers": {}}"#,
        r#"{"theme": "dark", "mcpServers": { }}"#,
        r#"{"history": "cut \ud83d", "mcpServers": {"--": {"command": "x"}}}"#,
        "{}",
        "\n",
    ];
    let codex = [
        "\u{feff}theme = 'dark'\r\n[mcp_servers.a]\nargs = [ 'y','z' ]\r\ncommand='C:\\tool'",
        "theme = 'dark'\n[mcp_servers]\n",
        "[mcp_servers]\na = { command = 'x', args = [] }\nb = { command = 'x' }\n# the end\n",
        "mcp_servers = { a = { command = 'x' } }\n",
        "mcp_servers.a.command = 'x'\ntheme = 'dark'\nmcp_servers.a.args = ['y']\n",
        "[mcp_servers.a]\ncommand='x'\nargs=[\n # none\n]\n[mcp_servers.b]\ncommand='x'\nargs=[ ]\n",
        "# only a comment",
        "",
    ];
    let claude = claude.map(|text| ("claude", ".claude.json", text));
    for (client, file, original) in
        [claude, codex.map(|text| ("codex", ".codex/config.toml", text))].concat()
    {
        let home = Home::bare();
        home.write(file, original);
        home.succeed(&format!("attach {client} --wrap"));
        assert!(home.read(file).contains("\"serve\""));
        home.write(file, home.read(file).replace("dark", "light"));
        home.succeed(&format!("attach {client} --remove"));
        assert_eq!(home.read(file), original.replace("dark", "light"));
    }
}

#[test]
fn a_dangling_link_a_second_name_and_the_owner_stay() {
    use std::os::unix::fs::MetadataExt;

    let home = Home::bare();
    std::fs::create_dir(home.path("dotfiles")).unwrap();
    std::os::unix::fs::symlink("dotfiles/claude.json", home.path(".claude.json")).unwrap();
    home.succeed("attach claude");
    assert!(home.read("dotfiles/claude.json").contains("agent-bench"));
    home.succeed("attach claude --remove");
    assert!(home.path(".claude.json").is_symlink() && !home.path("dotfiles/claude.json").exists());

    let file = home.path(".codex/config.toml");
    home.write(".codex/config.toml", CODEX);
    // Only root can give a file away. For anyone else, it stays their own.
    let _ = std::os::unix::fs::chown(&file, Some(4242), Some(4242));
    let owner = || file.metadata().map(|it| (it.uid(), it.gid(), it.mode())).unwrap();
    let before = owner();
    home.succeed("attach codex");
    assert_eq!(owner(), before);
    std::fs::hard_link(&file, home.path("second")).unwrap();
    home.succeed("attach codex --remove");
    assert_eq!(home.read("second"), CODEX);
}

#[test]
fn claudes_lock_is_waited_for_and_its_write_is_kept() {
    let home = Home::bare();
    home.write(".claude.json", "{}");
    std::fs::create_dir(home.path(".claude.json.lock")).unwrap();
    let mut attach = home.command("attach claude").spawn().unwrap();
    assert!(!crate::support::within(2, || attach.try_wait().unwrap().is_some()));
    home.write(".claude.json", r#"{"written": "meanwhile"}"#);
    std::fs::remove_dir(home.path(".claude.json.lock")).unwrap();
    assert!(attach.wait().unwrap().success());
    assert!(["meanwhile", "agent-bench"].iter().all(|it| home.read(".claude.json").contains(it)));

    // One that a dead process has left.
    std::fs::create_dir(home.path(".claude.json.lock")).unwrap();
    let lock = std::fs::File::open(home.path(".claude.json.lock")).unwrap();
    lock.set_modified(std::time::UNIX_EPOCH).unwrap();
    home.succeed("attach claude --remove");
    assert!(!home.path(".claude.json.lock").exists());
}

#[test]
fn what_is_not_wrapped_is_named_with_the_reason() {
    let home = Home::bare();
    let project = r#"{"mcpServers": {"shared": {"command": "tool"}}}"#;
    home.write(".claude.json", CLAUDE);
    home.write(".mcp.json", project);
    let rules = json!({"allowedMcpServers": [{"serverCommand": ["npx", "-y", "files"]}]});
    home.write(".claude/settings.json", rules.to_string());
    let said = home.notes("attach claude --wrap --no-server");
    assert!(
        said.contains("Left alone: files") && said.contains("`allowedMcpServers` in"),
        "{said}"
    );
    home.write(".claude/settings.json", rules.to_string().replace("allowed", "denied"));
    assert!(home.notes("attach claude --wrap files --no-server").contains("forbids it"));
    assert_eq!(home.read(".claude.json"), CLAUDE);

    home.write(".claude/settings.json", "{}");
    home.write(".mcp.json", "<<<<<<< ours");
    assert!(home.notes("attach claude --wrap --no-server --print").contains("cannot be read"));
    home.write(".mcp.json", project);
    let said = home.notes("attach claude --wrap --no-server");
    let expected =
        ["files is wrapped", "Left alone: web", "HTTP", "Left alone: shared", "--project"];
    assert!(expected.iter().all(|words| said.contains(words)), "{said}");
    assert!(home.read(".mcp.json") == project && !home.read(".claude.json").contains("\"serve\""));
    home.succeed("attach claude --wrap --project --no-server");
    assert!(home.read(".mcp.json").contains("\"wrap\""));
    assert!(
        home.command("attach claude --remove")
            .current_dir(home.path("tmp"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!([home.read(".claude.json"), home.read(".mcp.json")], [CLAUDE, project]);
}

#[test]
fn attaching_again_says_what_changed_and_doctor_shows_what_is_attached() {
    let home = Home::bare();
    home.write(".claude.json", CLAUDE);
    home.succeed("attach claude --usage-tool");
    let said = home.notes("attach claude --method lynx");
    assert!(
        said.contains("now has --method lynx") && said.contains("no longer has --usage-tool"),
        "{said}"
    );
    assert!(home.notes("attach claude --wrap files").contains("keeps its options"));
    let doctor = home.succeed("doctor");
    assert!(
        doctor.contains("serve --method lynx; wraps files") && doctor.contains("not attached"),
        "{doctor}"
    );
    home.swap_our_binary(".claude.json", "/gone/agent-bench");
    assert!(home.succeed("doctor").contains("/gone/agent-bench is gone"));
}

#[test]
fn nothing_that_codex_cannot_start_without_comes_to_rest_on_us() {
    let home = Home::bare();
    let released =
        "[mcp_servers.agent-bench]\ncommand = 'agent-bench'\nargs = ['serve']\nrequired = true\n";
    home.write(
        ".codex/config.toml",
        format!("{released}[mcp_servers.vital]\ncommand = 'tool'\nrequired = true\n"),
    );
    let said = home.notes("attach codex --wrap");
    assert!(said.contains("took out `required`") && said.contains("Left alone: vital"), "{said}");
    assert_eq!(home.read(".codex/config.toml").matches("required").count(), 1);
    assert!(home.notes("attach codex --wrap vital").contains("before you uninstall"));
}

#[test]
fn codex_is_told_to_wait_for_the_tools_unless_the_user_has_chosen_how_long() {
    let (home, file, key) = (Home::bare(), ".codex/config.toml", "mcp_optional_startup_grace_ms");
    let wait =
        || home.read(file).parse::<toml::Table>().unwrap().get(key).and_then(|it| it.as_integer());
    for (original, expected) in [
        ("# Mine.\n[tui]\n".into(), 10_000),
        (format!("{key} = 10000\n"), 10_000),
        (format!("{key} = 3000\n"), 3000),
    ] {
        home.write(file, &original);
        for _ in 0..2 {
            home.succeed("attach codex");
            assert_eq!(wait(), Some(expected));
        }
        home.succeed("attach codex --remove");
        assert_eq!(home.read(file), original);
    }
}

#[test]
fn the_settings_never_name_a_file_of_headers_that_is_not_there() {
    let home = Home::bare();
    std::fs::create_dir_all(home.path(".agent-bench/claude-headers.txt")).unwrap();
    assert!(
        home.fail("attach claude --header 'example.com=X-Key: 1234567'")
            .contains("claude-headers.txt")
    );
    assert!(!home.path(".claude.json").exists());
}
