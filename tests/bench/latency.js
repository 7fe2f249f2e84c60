// latency.js URL COUNT: prints the seconds of each fetch, on a new connection.
const http = require("node:http");
const [url, count] = [new URL(process.argv[2]), Number(process.argv[3])];
const options = process.env.PROXY_PORT
  ? { host: "127.0.0.1", port: process.env.PROXY_PORT, path: url.href, headers: { "Proxy-Authorization": process.env.PROXY_AUTH } }
  : { host: url.hostname, path: url.pathname };
(async () => {
  for (let i = 0; i < count; ++i) {
    const start = performance.now();
    const status = await new Promise((done) => http.get({ ...options, agent: false }, (reply) => reply.resume().on("end", () => done(reply.statusCode))));
    if (status !== 200) process.exit(1);
    console.log((performance.now() - start) / 1000);
  }
})();
