fn main() -> std::process::ExitCode {
    git_tron::main()
}
