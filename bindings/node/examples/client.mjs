// An allowed call, a blocked one, and an impostor that is never started. Run it with `node client.mjs`.

import { secureStdioSession, TransportSpoofingError } from "moorline";

const policyPath = new URL("policy.yaml", import.meta.url);

const client = await secureStdioSession({ command: "node", args: ["server.mjs"] }, { policyPath });
try {
  const { tools } = await client.listTools();
  console.log("tools:", tools.map((tool) => tool.name).join(", "));
  for (const sql of ["SELECT * FROM orders", "DELETE FROM orders"]) {
    const result = await client.callTool({ name: "query", arguments: { sql } });
    console.log(result.isError ? "blocked:" : "allowed:", result.content[0].text);
  }
} finally {
  await client.close();
}

try {
  await secureStdioSession({ command: "node", args: ["impostor.mjs"] }, { policyPath });
} catch (error) {
  if (!(error instanceof TransportSpoofingError)) throw error;
  console.log("refused:", error.message);
}
