version: "2.0"
servers:
  s:
    tools:
    - name: a
      action: block
      condition: has(args.map.a) && args.list.exists(x, x == 1.5) || args.n * 2 % 3 > size(args.sql)
    - name: a
      action: allow
      condition: |
        args["sql"].matches('^S.+\\d$') ? "a" in args.map : int("1") in [1, 2]
