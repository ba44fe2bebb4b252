//! A rule that asks the host for something that the contract does not have.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code)]

wit_bindgen::generate!({
    inline: "package test:unknown;
        package docket:policy@0.1.0 { interface diff { removed-line: func(index: u32) -> option<string>; } }
        world rule { import docket:policy/diff@0.1.0; export check: func(); }",
    generate_all,
});

struct Asking;

impl Guest for Asking {
    fn check() {
        assert!(docket::policy::diff::removed_line(0).is_none());
    }
}

export!(Asking);
