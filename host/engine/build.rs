//! Builds the default policy as a component, for the engine to embed.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

const TARGET: &str = "wasm32-wasip2";

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}")).into()
}

fn target_is_installed() -> bool {
    let printed = Command::new(variable("RUSTC")).args(["--print", "target-libdir", "--target", TARGET]).output();
    printed.is_ok_and(|printed| fs::exists(String::from_utf8_lossy(&printed.stdout).trim()).unwrap_or(false))
}

fn compile_policy(out: &Path) -> Option<PathBuf> {
    println!("cargo::rerun-if-changed=../../core-wasm");
    println!("cargo::rerun-if-changed=../../wit");
    if !target_is_installed() {
        println!("cargo::error=the {TARGET} target is missing; add it with: rustup target add {TARGET}");
        return None;
    }
    // The outer cargo holds the lock on its own target directory. This one is shared by builds and lints.
    let target_dir = out.ancestors().nth(3).unwrap_or(out).join("component-build");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir("../..").args(["build", "-p", "docket-core", "--profile", "component", "--target", TARGET]);
    for inherited in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(inherited);
    }
    if !cargo.arg("--target-dir").arg(&target_dir).status().expect("cargo runs").success() {
        exit(1);
    }
    Some(target_dir.join(TARGET).join("component/docket_core.wasm"))
}

fn main() {
    let out = variable("OUT_DIR");
    // scripts/package puts it in the published crate.
    let packaged = Some(PathBuf::from("policy.wasm")).filter(|path| path.exists());
    if let Some(policy) = packaged.or_else(|| compile_policy(&out)) {
        fs::copy(policy, out.join("policy.wasm")).expect("the component can be copied");
    }
}
