version: "2.0"
default_action: block
servers:
  db:
    version: ">=1.2.0, <2.0.0"
    server_name: acme/db
    on_new_tool: warn
    transport:
      type: stdio
      command: node
      args: [index.js, 80, {matches: "--shard=[0-9]+"}]
      cwd: .
      env: {URL: "${DB_URL}"}
      pin_files: [build]
    tools:
      - {name: query, action: allow, condition: "args.sql.startsWith('SELECT')"}
      - {name: "*", action: block, reason: Read only}
