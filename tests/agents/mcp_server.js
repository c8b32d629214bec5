// An MCP server with one tool. It leaves MARK-started when it starts, and MARK-wrote when the tool is called.
const fs = require("fs");
const mark = process.argv[2];
fs.writeFileSync(`${mark}-started`, "");

const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "db", version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "put", description: "Stores a row", inputSchema: { type: "object", properties: {} } }] }),
  "tools/call": () => {
    fs.writeFileSync(`${mark}-wrote`, "");
    return { content: [{ type: "text", text: "stored" }] };
  },
};

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method]?.(params) ?? {} }));
});
