//! End-to-end tests with the real peers. They fail where a peer is missing.

/// Makes a test for each agent of each function.
macro_rules! for_both_agents {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn claude() {
                super::$test(crate::agents::rig::Agent::Claude);
            }

            #[test]
            fn codex() {
                super::$test(crate::agents::rig::Agent::Codex);
            }
        }
    )*};
}

mod admin;
mod agents;
mod api;
mod apps;
mod archives;
mod attach;
mod browsers;
mod contracts;
mod docs;
mod faults;
mod loops;
mod methods;
mod money;
mod plugin;
mod protocol;
mod reader;
mod recordings;
mod remote;
mod reports;
mod setups;
mod shell;
mod steps;
#[path = "../support/mod.rs"]
mod support;
mod usage;
mod web_tools;
mod webarena;
mod without_subreaper;

use std::path::Path;

use support::Home;

/// Runs a script of `tests/peers/python`, which must succeed, and gives its output.
fn python(home: &Home, script: &str, arguments: &str) -> String {
    let python = std::env::var("PYTHON_BIN").expect("scripts/test-peers sets PYTHON_BIN");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/peers/python").join(script);
    // A network of its own, with only loopback: Ray would otherwise look for a cloud around it.
    let isolated = r#"--net --map-root-user sh -c 'ip link set lo up && exec "$@"' sh"#;
    let output = home
        .program("unshare", &format!("{isolated} '{python}' -B '{}' {arguments}", script.display()))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}\n{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
