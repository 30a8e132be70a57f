//! On Linux, links the programs at a fixed address.
//!
//! A hook starts `git-tron` for each git command. Relocating a position-independent executable of
//! this size writes a hundred pages before `main`, which is a fifth of what a short command costs.

fn main() {
    let target = |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if target("OS") == "linux"
        && target("ENV") == "gnu"
        && !target("FEATURE").contains("crt-static")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
