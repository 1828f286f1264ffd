// The MCP server that the manual's examples call `server.js`.
const query = { type: "object", properties: { query: { type: "string" } } };
const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "wildlife", version: "1" } },
  "tools/list": { tools: [{ name: "search", description: "Search the encyclopedia.", inputSchema: query }] },
  "tools/call": { content: [{ type: "text", text: "Eurasian otter: Lutra lutra" }] },
};

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const answer = method in results ? { result: results[method] } : { error: { code: -32601, message: "unknown method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
