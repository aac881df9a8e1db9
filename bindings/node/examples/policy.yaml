version: "2.0"
servers:
  orders_db:
    transport:
      type: stdio
      command: node
      args: [server.mjs]
    tools:
      - {name: query, action: allow, condition: "readOnlySql(args.sql)"}
      - {name: "*", action: block, reason: Read only}
