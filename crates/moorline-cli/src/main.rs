//! The `moorline` binary.

fn main() -> std::process::ExitCode {
    moorline_cli::main(std::env::args_os(), std::env::current_exe().unwrap_or_default()).into()
}
