//! `readOnlySql`: honest queries of each database pass, and nothing else does.
#![cfg(test)]

mod support;

use serde_json::json;

fn read_only(sql: &str) -> Result<bool, String> {
    support::evaluate("readOnlySql(args.sql)", &json!({"sql": sql}))
}

/// Reports every case that is wrong, and not only the first.
fn assert_all(wanted: bool, cases: &[&str]) {
    let wrong: Vec<_> = cases.iter().filter(|sql| read_only(sql) != Ok(wanted)).collect();
    assert!(wrong.is_empty(), "should be {wanted}: {wrong:#?}");
}

#[test]
fn ordinary_queries_pass() {
    assert_all(
        true,
        &[
            "select 1",
            "\u{feff}  SELECT *\r\nFROM t ;  \r\n",
            "SELECT 1;; -- done",
            "-- it's a count; nothing else\nSELECT count(*) FROM t /* delete; */",
            "SELECT 'a; DROP TABLE t', 'it''s', \"update\", updated_at, t.delete, 1 AS update FROM t",
            "SELECT replace(a, 'x', 'y'), share, lock, comment, key FROM t WHERE op IN ('insert', 'delete')",
            "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 9) SELECT * FROM n",
            "(SELECT 1) UNION (SELECT 2) ORDER BY 1",
            "VALUES (1, 2), (3, 4)",
            "SELECT rank() OVER (PARTITION BY a ORDER BY b ROWS 2 PRECEDING) FROM t LEFT JOIN u USING (id)",
            "SELECT CASE WHEN EXISTS (SELECT 1 FROM u) THEN CAST(a AS TEXT) END, 1.5e3, .5, 2*/*x*/3 FROM t",
            "SELECT größe, '日本語' FROM 表 WHERE a = ? AND b = ?",
            r"SELECT * FROM t WHERE a LIKE 'x\_%' ESCAPE '\' AND b = 'delete'",
            "EXPLAIN SELECT 1",
        ],
    );
}

#[test]
fn sqlite_queries_pass() {
    assert_all(
        true,
        &[
            "SELECT [last update], `order`, [a;b] FROM [my table] WHERE a GLOB 'x*' LIMIT 1, 2",
            r"SELECT * FROM t WHERE path = 'C:\' AND a IS NOT 1 AND b == x'ff' AND c NOTNULL",
            "SELECT * FROM t WHERE a = :a AND b = @b AND c = $c AND d = ?1",
            "SELECT json_extract(j, '$.a'), j ->> '$.b' FROM t, json_each(t.j) WHERE t MATCH 'x'",
            "SELECT name FROM sqlite_master WHERE type='table' ORDER BY name COLLATE NOCASE",
            "SELECT * FROM pragma_table_info('t')",
            "EXPLAIN QUERY PLAN SELECT * FROM t INDEXED BY i",
            "PRAGMA table_info(users);",
            "pragma main.index_list('t')",
        ],
    );
}

#[test]
fn postgresql_queries_pass() {
    assert_all(
        true,
        &[
            "SELECT DISTINCT ON (a) a::numeric(10, 2), b[1], ARRAY[[1], [2]] FROM t WHERE c ILIKE $1",
            "SELECT j #> '{a}', (j #>> '{b}')::int, j @> '{}', j ? 'k' FROM t WHERE a ~* 'x'",
            r"SELECT E'it\'s', $$it's$$, $x$ a $$ b $x$, U&'d\0061t'",
            "SELECT now() - INTERVAL '1 day', count(*) FILTER (WHERE a) FROM t, LATERAL unnest(b) x",
            "/* a /* nested */ comment */ SELECT /* b /* c */ d */ 1",
            "SELECT substring(a FROM 1 FOR 2), a AT TIME ZONE 'UTC' FROM t FETCH FIRST 1 ROW ONLY",
            "WITH a AS MATERIALIZED (SELECT 1) SELECT * FROM a",
            "EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM t",
            "SHOW search_path",
        ],
    );
}

#[test]
fn mysql_queries_pass() {
    assert_all(
        true,
        &[
            r#"SELECT `update`, `a;b`, 'it\'s an update', "say \"hi\"" FROM `t` LIMIT 1, 2"#,
            "# the newest\nSELECT a DIV 2, INSERT('abc', 1, 1, 'x'), @@version FROM t # don't stop",
            "SELECT /*+ MAX_EXECUTION_TIME(1) */ GROUP_CONCAT(a SEPARATOR ',') FROM t USE INDEX (i)",
            "SELECT DATE_SUB(NOW(), INTERVAL 1 DAY) FROM t WHERE MATCH (a) AGAINST ('x' IN BOOLEAN MODE)",
            "SHOW TABLES",
            "SHOW CREATE TABLE t",
            "SHOW INDEX FROM t",
            "DESCRIBE t",
        ],
    );
}

#[test]
fn writes_and_locks_do_not_pass() {
    assert_all(
        false,
        &[
            "",
            " ; -- nothing",
            "SELECT",
            "SELECT FROM WHERE (",
            "SELECT @a := 1",
            "SELECT 'unfinished",
            "SELECT 1; SELECT 2",
            "SELECT 1; DROP TABLE t",
            "SELECT 1 END; DROP TABLE t",
            "SELECT 1\0; DROP TABLE t",
            "INSERT INTO t SELECT 1",
            "REPLACE INTO t VALUES (1)",
            "CREATE TABLE u AS SELECT 1",
            "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
            "WITH a AS (SELECT 1) UPDATE t SET b = 1",
            "SELECT * INTO u FROM t",
            "SELECT * FROM t INTO OUTFILE '/tmp/x'",
            "SELECT * FROM (SELECT * FROM t FOR UPDATE) x",
            "SELECT * FROM t FOR SHARE",
            "SELECT * FROM t FOR KEY SHARE",
            "SELECT * FROM t FOR NO KEY UPDATE",
            "SELECT * FROM t LOCK IN SHARE MODE",
            "SELECT * FROM t WITH (UPDLOCK)",
            "SELECT nextval('s')",
            "SELECT pg_catalog.pg_advisory_lock(1)",
            "EXPLAIN ANALYZE DELETE FROM t",
            "EXPLAIN ANALYZE CREATE TABLE u AS SELECT 1",
            "EXPLAIN ANALYZE EXECUTE p",
            "EXPLAIN PRAGMA foreign_keys = 0",
            "PRAGMA user_version = 5",
            "PRAGMA user_version(5)",
            "PRAGMA optimize",
            "ATTACH 'x.db' AS x",
            "VACUUM",
            "BEGIN",
            "SET a = 1",
            "CALL p()",
            "COPY (SELECT 1) TO PROGRAM 'id'",
            "LOCK TABLE t",
            "DO $$ BEGIN NULL; END $$",
        ],
    );
}

#[test]
fn a_write_that_only_one_database_would_see_does_not_pass() {
    assert_all(
        false,
        &[
            r"SELECT 'a\'; DROP TABLE t; -- '",
            r"SELECT 'a\''; DROP TABLE t; -- '",
            r#"SELECT "a\""; DROP TABLE t; -- ""#,
            r"SELECT E'a\'', 'b\'; DROP TABLE t; -- '",
            "SELECT E'a'\n'\\'', 'b\\'; DROP TABLE t; -- '",
            "SELECT 1 /*! ; DROP TABLE t */",
            "SELECT 1 /*!50000 INTO OUTFILE '/tmp/x' */",
            "/*M! DROP TABLE t */ SELECT 1",
            "SELECT 1 /* /* */ ; DROP TABLE t; -- */",
            "SELECT 1 /* /* */ ' */ ; DROP TABLE t; -- '",
            "/* /* */ VACUUM -- */ SELECT 1",
            "EXPLAIN ANALYZE /*/**/ SELECT 1 -- */ REFRESH MATERIALIZED VIEW v",
            "SELECT $$; DROP TABLE t; $$",
            "SELECT $a$'$a$; DROP TABLE t; -- '",
            "SELECT $a('); DROP TABLE t; -- ')",
            "SELECT 1 AS [']; DROP TABLE t; -- ']",
            "SELECT 1 AS `'`; DROP TABLE t; -- '",
            "SELECT 1 # 1; DROP TABLE t",
            "SELECT 1 # '\n; DROP TABLE t; -- '",
            "SELECT 1 --1; DROP TABLE t",
            "SELECT 1 -- a\r; DROP TABLE t",
            "SELECT 1 -- a\r'\n; DROP TABLE t; -- '",
            "SELECT 1into u",
            "SELECT 1 DELETE FROM t",
            "SELECT 1 --\\Ninto outfile 'x'",
            "WITH a AS (SELECT 1) /*/**/ \u{feff}DELETE FROM t -- */ SELECT 1",
        ],
    );
}

#[test]
fn what_is_not_text_is_an_error() {
    let error = support::evaluate("readOnlySql(args.sql)", &json!({"sql": ["SELECT 1"]}));
    assert_eq!(error.unwrap_err(), "`readOnlySql` does not apply to list");
}

#[test]
fn long_queries_pass_on_a_small_stack_and_endless_ones_fail() {
    let check = || {
        for (start, link, count) in [
            ("SELECT 1", "+1", 45_000),
            ("SELECT 1", " UNION SELECT 1", 15_000),
            ("SELECT a", "::b", 30_000),
            ("SELECT * FROM t WHERE a = 0", " OR a = 1", 5_000),
            ("SELECT * FROM t", " PIVOT(f(a) FOR b IN (1))", 5_000),
        ] {
            assert_eq!(read_only(&format!("{start}{}", link.repeat(count))), Ok(true), "{link}");
        }
        assert_eq!(read_only(&format!("SELECT '{}'", "x".repeat(1 << 20))), Ok(true));
        assert!(read_only(&format!("SELECT 1{}", "+1".repeat(200_000))).is_err());
        for opening in ["(", "NOT ", "f(", "(SELECT ", "CASE WHEN ", "INTERVAL ", "* FROM (SELECT "]
        {
            assert_ne!(read_only(&format!("SELECT {}1", opening.repeat(5_000))), Ok(true));
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap().join().unwrap();
}
