#!/bin/sh
# cargo runs rustc through this script, which gives single crates the flags that suit them to a plugin.
case " $* " in
*" --target wasm32-unknown-unknown "*) crate=${CARGO_CRATE_NAME-} ;;
*) crate= ;;
esac
for argument; do
    if [ "${last-}" = --out-dir ]; then out=$argument; fi
    last=$argument
done

case $crate in
getrandom)
    # The custom backend leaves a function undefined, which the engine supplies. Version 0.2 chooses
    # its backend by features, and prefers JavaScript.
    count=$#
    while [ "$count" -gt 0 ]; do
        if [ "$1" = 'feature="js"' ]; then set -- "$@" 'feature="custom"'; else set -- "$@" "$1"; fi
        shift
        count=$((count - 1))
    done
    set -- "$@" --cfg 'feature="custom"' --cfg 'getrandom_backend="custom"'
    ;;
uuid | fastrand)
    # On this target they use getrandom only if a feature adds it as a dependency. Otherwise uuid does not
    # compile and fastrand has a fixed seed, so they get that feature and a stand-in for the dependency.
    case " $* " in
    *" --extern getrandom="* | *" --extern uuid_rng_internal_lib="*) ;;
    *)
        name=$(echo "getrandom_for_$crate$CARGO_PKG_VERSION" | tr -cd 'a-z0-9_')
        "$1" - -O --crate-name "$name" --crate-type rlib --edition 2024 --target wasm32-unknown-unknown --out-dir "$out" <<'RUST' || exit
#![no_std]
unsafe extern "Rust" {
    fn __getrandom_v03_custom(into: *mut u8, len: usize) -> u32;
}
pub fn fill(into: &mut [u8]) -> Result<(), core::convert::Infallible> {
    unsafe { __getrandom_v03_custom(into.as_mut_ptr(), into.len()) };
    Ok(())
}
pub use {__private as __dep, fill as getrandom};
pub mod __private {
    pub use crate as getrandom;
}
RUST
        if [ "$crate" = uuid ]; then feature=rng-getrandom; else feature=js; fi
        set -- "$@" --cfg "feature=\"$feature\"" --extern "getrandom=$out/lib$name.rlib" --extern "uuid_rng_internal_lib=$out/lib$name.rlib"
        ;;
    esac
    ;;
cedar_plugin)
    # An unstable function of std captures println!. Without it a plugin still builds.
    probe='#![feature(internal_output_capture)] pub fn f(to: std::sync::Arc<std::sync::Mutex<Vec<u8>>>) { std::io::set_output_capture(Some(to)); }'
    if echo "$probe" | RUSTC_BOOTSTRAP=1 "$1" - --crate-type lib --emit metadata=- >/dev/null 2>&1; then
        export RUSTC_BOOTSTRAP=1
        set -- "$@" --cfg cedar_capture
    fi
    ;;
esac

if [ -n "${CEDAR_RUSTC_WRAPPER-}" ]; then
    set -- "$CEDAR_RUSTC_WRAPPER" "$@"
fi
case "${crate:+${CARGO_PRIMARY_PACKAGE-}} $* " in
"1 "*" --crate-type cdylib "*) ;;
*) exec "$@" ;;
esac

module=$out/$crate
"$@" -Clink-arg=--allow-undefined "-Clink-arg=-Map=$module.map" || exit

# The statics that hold seeds go into a custom section of 4096 bytes, so that cargo keeps them with the
# module. Each has a line with its address and its size.
seeds=$(awk '/:\(\.(bss|data)\./ && /RandomState3new4KEYS|THREAD_RNG_KEY|fastrand10global_rng3RNG/ { print $1, $3 }' "$module.map")
printf '\000\200\040\013cedar.seeds%-4084.4084s' "$seeds" >>"$module.wasm"
