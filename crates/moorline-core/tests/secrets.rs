//! What counts as a secret, and how it is hidden.
#![cfg(test)]

use std::path::Path;

use moorline_core::policy::Policy;
use moorline_core::secret::{Secrets, find_in_arguments, mask};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The arguments, which `|` separates, with `***` for each secret.
fn masked(line: &str) -> String {
    let arguments: Vec<_> = line.split('|').collect();
    let found = find_in_arguments(&arguments, &|_| false);
    let shown = arguments.iter().zip(found).map(|(argument, parts)| mask(argument, parts, "***"));
    shown.collect::<Vec<_>>().join("|")
}

#[test]
fn the_secret_is_found_and_no_more() {
    // The secret is between « and ».
    for line in [
        "--api-key|«hunter 2»",
        "--accessToken|«abc»",
        "--pwd|«dummydummy»|--dbPass|«é»|--creds|«x»",
        "--password=«a b&c»",
        "-e|GITHUB_TOKEN=«abc»",
        "--header|X-Tenant: «abc»|--header=X-Team:«abc»",
        "Authorization: Bearer «abc»",
        "postgresql://me:«p@ss»@db/orders",
        "https://«abc»@example.com/repo",
        "https://example.com/mcp?team=a&apiKey=«abc»&x=1",
        "Server=db;Password=«abc»;User=me",
        r#"--config|{"url":"a/b","apiKey":"«a b»"}"#,
        "-c|serve --token «abc» --port 1",
        "-c|serve --token '«a b»'; mysql -u me -p «abc»",
        "«sk-live-abcdefgh»",
        "«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0aaaa.abcdefghijklmnopqrst»",
        "https://example.com/s/«a1B2c3D4e5F6g7H8i9J0k1»/mcp",
        "-u|me|-p|«word»",
        "-p|«1234»|-h|db|--user|me|-P|3306",
        "-uroot|-p«word»",
        "-U|sa|-P|«word»",
        "-u|me:«word»",
        "scott/«tiger»@db",
        "--connect=scott/«ti@ger»@//db:1521/orders",
        "jdbc:oracle:thin:scott/«tiger»@10.0.0.1:1521:orders",
        "me:«word»@tcp(db:3306)/orders",
    ] {
        let pieces = line.split(['«', '»']).enumerate();
        let expected: String = pieces.map(|(n, it)| if n % 2 == 1 { "***" } else { it }).collect();
        assert_eq!(masked(&line.replace(['«', '»'], "")), expected);
    }
}

#[test]
fn ordinary_arguments_are_left_alone() {
    for line in [
        "-y|@modelcontextprotocol/server-sequential-thinking@2025.7.1",
        "-y|@acme/server@nightly|npm:server@^1.2|acme/server@v2|acme/server@main",
        "-e|GITHUB_PERSONAL_ACCESS_TOKEN",
        "--max-tokens|4096|--author|me",
        "--token-file|token.txt",
        "--no-auth|server.js",
        "--auth|--verbose",
        "--header|Authorization:${AUTH_HEADER}",
        "--auth|oauth",
        "--tenant-id|123e4567-e89b-12d3-a456-426614174000",
        "--rm|mcp/secret-manager:latest",
        "-i|acme/db:sha-0123456789abcdef0123456789abcdef01234567",
        "mcp/time@sha256:9c46a918633fb474bf8035e3ee90ebac6bcf2b18ccb00679ac4c179cba0ebfcf",
        "git+https://example.com:8443/a/b@0123456789abcdef0123456789abcdef01234567",
        "postgresql://me@localhost:5432/orders",
        "git@example.com:acme/server.git",
        "-p|package",
        "-u|server.py|-p|8080",
        "run|-u|node|-p|8080:80",
        "run|-u|1000:1000|-p|80",
    ] {
        assert_eq!(masked(line), line);
    }
}

#[test]
fn secrets_that_overlap_leave_nothing_of_either() {
    let mut secrets = Secrets::default();
    secrets.add_variable("A_TOKEN", "abc123-xyz");
    secrets.add_variable("B_TOKEN", "xyz-789def");
    secrets.add_variable("C_TOKEN", "abc123");
    assert_eq!(secrets.redact("é abc123-xyz-789def abc123."), "é ${A_TOKEN}${B_TOKEN} ${C_TOKEN}.");
    assert!(!format!("{secrets:?}").contains("abc"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::with_cases(500)
    })]

    #[test]
    fn a_named_secret_is_masked_whatever_surrounds_it(
        noise in prop::collection::vec(r#"(key|-u|-p|bearer|://|é|\$\{|[ -@\[-`{}\n]){0,12}"#, 4),
    ) {
        let arguments = [&noise[0], &noise[1], "--pwd", "hunter", &noise[2], &noise[3]];
        let found = find_in_arguments(&arguments, &|_| false);
        for (argument, parts) in arguments.iter().zip(found) {
            prop_assert!(parts.iter().all(|part| argument.get(part.clone()).is_some()));
            prop_assert!(!mask(argument, parts, "***").contains("hunter"));
        }
        let source = format!("args: [--pwd, hunter] {}", noise.concat());
        let error = Policy::parse(&source, Path::new("/policy.yaml")).unwrap_err();
        prop_assert!(!error.message().contains("hunter"), "{error}");
    }
}
