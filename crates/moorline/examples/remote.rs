//! Connects to a URL that the policy binds, with DNS pinned, and calls one tool.
//!
//! `cargo run -p moorline --example remote -- policy.yaml https://mcp.example.com/mcp echo '{"message": "hi"}'`

use moorline::rmcp::model::CallToolRequestParams;
use moorline::{secure_http_session, secure_sse_session};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [policy, url, tool, arguments] =
        <[String; 4]>::try_from(args).map_err(|_| "usage: remote POLICY URL TOOL JSON")?;

    let session = match url.ends_with("/sse") {
        true => secure_sse_session(url, policy).await?,
        false => secure_http_session(url, policy).await?,
    };
    // A call that the guard blocks comes back as a result whose `is_error` is true.
    let result = session
        .call_tool(
            CallToolRequestParams::new(tool).with_arguments(serde_json::from_str(&arguments)?),
        )
        .await?;
    println!("{}", serde_json::to_string(&result)?);
    session.cancel().await?;
    Ok(())
}
