use std::process::ExitCode;

use clap::Parser;
use vacancy::agent::cli::Cli;

fn main() -> ExitCode {
    vacancy::host::exit::finish("vacancy-agent", Cli::parse().run())
}
