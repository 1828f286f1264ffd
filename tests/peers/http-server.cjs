// A server on one of the official TypeScript SDKs, which prints its address. KIND is `sessions` or
// `json` (the first SDK, with the older protocol), or `both` or `newer` (the second).
const [, , beside, kind] = process.argv;
const load = require("node:module").createRequire(beside);
const { z } = load("zod");
const reply = ({ animal }) => ({ content: [{ type: "text", text: `The ${animal} lives in rivers.` }] });

function firstSdk() {
  const { McpServer } = load("@modelcontextprotocol/sdk/server/mcp.js");
  const { StreamableHTTPServerTransport } = load("@modelcontextprotocol/sdk/server/streamableHttp.js");
  const sessions = new Map();
  return async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (id) return sessions.has(id) ? sessions.get(id).handleRequest(request, response) : response.writeHead(404).end();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      enableJsonResponse: kind === "json",
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    const server = new McpServer({ name: "zoo", version: "1.2.3" });
    server.registerTool("habitat", { inputSchema: { animal: z.string() } }, reply);
    server.registerTool("forget", {}, () => (sessions.clear(), { content: [] }));
    server.registerTool("announce", {}, () => (setInterval(() => server.sendToolListChanged(), 100), { content: [] }));
    await server.connect(transport);
    await transport.handleRequest(request, response);
  };
}

function secondSdk() {
  const { McpServer, createMcpHandler } = load("@modelcontextprotocol/server");
  const make = () => {
    const server = new McpServer({ name: "zoo", version: "1.2.3" });
    const animal = z.string().meta({ "x-mcp-header": "Animal" });
    server.registerTool("habitat", { inputSchema: z.object({ animal }) }, reply);
    return server;
  };
  return load("@modelcontextprotocol/node").toNodeHandler(createMcpHandler(make, { legacy: kind === "newer" ? "reject" : "stateless" }));
}

const handle = ["sessions", "json"].includes(kind) ? firstSdk() : secondSdk();
const listener = require("node:http").createServer((request, response) => {
  if (request.headers.authorization === `Bearer ${process.env.ZOO_TOKEN}`) return handle(request, response);
  response.writeHead(401, { "www-authenticate": 'Bearer resource_metadata="/.well-known/oauth-protected-resource"' }).end();
});
listener.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${listener.address().port}/mcp`));
