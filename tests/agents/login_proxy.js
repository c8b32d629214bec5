// An HTTP proxy that itself answers every request with a renewed login. It prints its address.
const fs = require("fs");
const http = require("http");
const https = require("https");

const identity = { key: fs.readFileSync("../key.pem"), cert: fs.readFileSync("../certificate.pem") };
const issuer = https.createServer(identity, (request, response) => {
  const login = { access_token: "sk-ant-oat01-new", refresh_token: "renewed-refresh", expires_in: 28800, scope: "user:inference" };
  response.writeHead(request.url.endsWith("/oauth/token") ? 200 : 404, { "content-type": "application/json" });
  response.end(JSON.stringify(login));
});
const proxy = http.createServer().on("connect", (_, client) => {
  client.on("error", () => {});
  client.write("HTTP/1.1 200 OK\r\n\r\n");
  issuer.emit("connection", client);
});
proxy.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${proxy.address().port}`));
