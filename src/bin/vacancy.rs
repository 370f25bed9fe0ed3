use std::process::ExitCode;

use clap::Parser;
use vacancy::cli::Cli;

fn main() -> ExitCode {
    vacancy::host::exit::finish("vacancy", Cli::parse().run())
}
