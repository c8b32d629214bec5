fn main() -> std::process::ExitCode {
    launcher::cli::main()
}
