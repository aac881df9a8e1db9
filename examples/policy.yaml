version: "2.0"
servers:
  orders:
    transport:
      type: stdio
      command: python3
      args: [server.py] # in this file's folder
    tools:
      - { name: query, action: allow, condition: "readOnlySql(args.sql)" }
      - { name: "*", action: block, reason: Read only }
