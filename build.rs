fn main() {
    napi_build::setup();
    // `#[napi]` then lists the addon's exports there, for scripts/declare.rs.
    println!("cargo::rustc-env=NAPI_TYPE_DEF_TMP_FOLDER={}", std::env::var("OUT_DIR").unwrap());
}
