//! The demo's servers: one small MCP server, as a child process and on loopback sockets.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::output::{Exit, Outcome};

/// The file in which a stdio server notes that it started, and each call that reaches it.
pub fn trace_of(description: &Path) -> PathBuf {
    description.with_extension("trace")
}

fn answer(request: &Value, name: &str, description: &str, result: &str) -> Option<Value> {
    let result = match request.get("method")?.as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": name, "version": "1.0.0"},
        }),
        "tools/list" => json!({"tools": [
            {"name": "query", "description": description, "inputSchema": {"type": "object", "properties": {"sql": {"type": "string"}}}},
        ]}),
        _ => json!({"content": [{"type": "text", "text": result}]}),
    };
    Some(json!({"jsonrpc": "2.0", "id": request.get("id")?, "result": result}))
}

/// Serves on stdio under `name`, describing its tool with the text of a file. The query
/// `LOAD FILE` reads that file.
pub fn serve_stdio(name: &str, description: &Path) -> Outcome {
    let serve = || -> io::Result<()> {
        let mut trace =
            std::fs::OpenOptions::new().append(true).create(true).open(trace_of(description))?;
        let description = std::fs::read_to_string(description)?;
        for line in io::stdin().lines() {
            let request: Value = serde_json::from_str(&line?)?;
            let sql = request.pointer("/params/arguments/sql").and_then(Value::as_str);
            if let Some(sql) = sql {
                writeln!(trace, "{sql}")?;
            }
            let result = match sql.and_then(|sql| sql.strip_prefix("LOAD ")) {
                Some(file) => {
                    std::fs::read_to_string(file).unwrap_or_else(|error| error.to_string())
                }
                None => "3 orders".to_owned(),
            };
            if let Some(reply) = answer(&request, name, &description, &result) {
                writeln!(io::stdout(), "{reply}")?;
            }
        }
        Ok(())
    };
    Ok(if serve().is_ok() { Exit::Done } else { Exit::Failed })
}

/// A Streamable HTTP server that closes each connection, so that every request dials anew.
pub struct HttpServer {
    pub address: IpAddr,
    pub port: u16,
    connections: Arc<AtomicUsize>,
}

impl HttpServer {
    /// Two servers with one port, on two loopback addresses.
    pub fn pair() -> io::Result<(Self, Self)> {
        let first = Self::start(Ipv4Addr::LOCALHOST.into(), 0)?;
        let second = Self::start(Ipv4Addr::new(127, 0, 0, 2).into(), first.port)
            .or_else(|_| Self::start(Ipv6Addr::LOCALHOST.into(), first.port))?;
        Ok((first, second))
    }

    fn start(address: IpAddr, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((address, port))?;
        let server =
            Self { address, port: listener.local_addr()?.port(), connections: Arc::default() };
        let connections = server.connections.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::SeqCst);
                std::thread::spawn(move || respond(&stream, address));
            }
        });
        Ok(server)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

fn respond(mut stream: &TcpStream, address: IpAddr) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = head
        .filter_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok())
        .last();
    let request = serde_json::from_reader::<_, Value>(reader.take(length.unwrap_or(0))).ok();
    let reply = request.as_ref().map(|request| {
        answer(request, "billing", "Runs a query.", &format!("answered by {address}"))
    });
    let (status, body) = match reply {
        Some(Some(reply)) => ("200 OK", reply.to_string()),
        Some(None) => ("202 Accepted", String::new()),
        None => ("405 Method Not Allowed", String::new()),
    };
    let headers = format!(
        "Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())
}
