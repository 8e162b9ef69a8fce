fn main() {
    napi_build::setup();
    if std::env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo:rerun-if-changed=src/store/locks.c");
        cc::Build::new().file("src/store/locks.c").compile("locks");
    }
    // `#[napi]` then lists the addon's exports there, for scripts/declare.rs.
    println!("cargo::rustc-env=NAPI_TYPE_DEF_TMP_FOLDER={}", std::env::var("OUT_DIR").unwrap());
}
