//! Our server over HTTP, and a bare client of it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub struct HttpServer {
    child: Child,
    pub endpoint: String,
}

impl HttpServer {
    /// `command` prints its address first, as `serve --http` does.
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let endpoint =
            BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, endpoint }
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A client of the protocol that has sessions.
pub struct HttpClient {
    pool: reqwest::Client,
    endpoint: String,
    session: Option<String>,
}

impl HttpClient {
    pub async fn connect(server: &HttpServer) -> Self {
        Self::speaking("2025-06-18", server).await
    }

    pub async fn speaking(version: &str, server: &HttpServer) -> Self {
        let pool = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut client = Self { pool, endpoint: server.endpoint.clone(), session: None };
        let hello = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let answer = client.post(json!({"id": 0, "method": "initialize", "params": hello})).await;
        client.session = Some(answer.headers()["mcp-session-id"].to_str().unwrap().into());
        client.post(json!({"method": "notifications/initialized"})).await;
        client
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> String {
        let call = json!({"id": rand::random::<u32>(), "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        self.post(call).await.text().await.unwrap()
    }

    /// The stream on which the server sends what nobody has asked for.
    pub async fn listen(&self) -> reqwest::Response {
        self.send(self.pool.get(&self.endpoint)).await
    }

    async fn post(&self, mut message: Value) -> reqwest::Response {
        message["jsonrpc"] = "2.0".into();
        self.send(self.pool.post(&self.endpoint).json(&message)).await
    }

    async fn send(&self, mut request: reqwest::RequestBuilder) -> reqwest::Response {
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        request.header("accept", "application/json, text/event-stream").send().await.unwrap()
    }
}
