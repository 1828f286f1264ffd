//! Who may connect to `serve --http`.

use serde_json::json;

use crate::support::http::{HttpClient, HttpServer};
use crate::support::{Home, Web};

async fn status(url: &str, bearer: &str) -> u16 {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let request = client.post(url.replace("0.0.0.0", "127.0.0.1")).bearer_auth(bearer);
    let request = request.header("accept", "application/json, text/event-stream");
    let message = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello});
    request.json(&message).send().await.unwrap().status().as_u16()
}

#[test]
fn a_server_with_a_login_or_on_another_address_needs_its_token() {
    let (home, web) = (Home::bare(), Web::new());
    let start = |home: &Home, flags: &str| {
        HttpServer::start(
            home.command(&format!("serve --method raw-fetch {} {flags}", web.allowed())),
        )
    };
    let logged_in = "--header 'example.com=X-Key: 1234567' --http";
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let open = start(&home, "--http");
        assert!(open.endpoint.ends_with("/mcp") && status(&open.endpoint, "any").await == 200);

        let servers = [start(&home, logged_in), start(&home, "--http 0.0.0.0:0")];
        let [one, other] = servers.each_ref().map(|it| it.endpoint.split_once("?token=").unwrap());
        for ((url, token), (_, wrong)) in [(one, other), (other, one)] {
            assert_eq!(status(url, wrong).await, 401);
            assert_eq!(status(&format!("{url}?token="), wrong).await, 401);
            assert_eq!(status(url, token).await, 200);
        }
        let client = HttpClient::connect(&servers[0]).await;
        assert!(
            client.call("raw_fetch_open", json!({"url": web.url("/")})).await.contains("otter")
        );

        let own = start(&Home::bare().with("AGENT_BENCH_TOKEN", "my-own"), logged_in);
        assert!(own.endpoint.ends_with("/mcp"));
        assert_eq!(
            [status(&own.endpoint, "my-own").await, status(&own.endpoint, "no").await],
            [200, 401]
        );
    });
}
