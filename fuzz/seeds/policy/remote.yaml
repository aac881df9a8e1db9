version: 2.0
servers:
  web:
    transport:
      type: http
      url: https://a.test/mcp?x=1
      headers: {Authorization: "Bearer ${TOKEN}"}
      allow_addresses: [public, 10.0.0.0/8]
      on_pin_lost: repin
      oauth: {client_id: a, scopes: [read]}
    tools: &rules [{name: "get_*", action: warn}]
  other: {tools: *rules}
