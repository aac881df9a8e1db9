//! Starts a server that the policy binds, and lists the tools that the guard lets through.
//!
//! `cargo run -p moorline --example stdio -- policy.yaml node build/index.js`

use moorline::{Command, Error, Integrity, Options, secure_stdio_session};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let (policy, program) =
        args.next().zip(args.next()).ok_or("usage: stdio POLICY COMMAND [ARG]...")?;
    let options = Options::new(policy).integrity(Integrity::Strict).agent_id("example");

    let session = match secure_stdio_session(Command::new(program).args(args), options).await {
        Err(Error::TransportSpoofing(why)) => return Err(format!("refused: {why}").into()),
        session => session?,
    };
    for tool in session.list_all_tools().await? {
        println!("{}", tool.name.escape_debug());
    }
    session.cancel().await?;
    Ok(())
}
