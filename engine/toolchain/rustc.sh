#!/bin/sh
# cargo runs rustc through this script, which gives single crates the flags that suit them to a plugin.
case " $* " in
*" --target wasm32-unknown-unknown "*) crate=${CARGO_CRATE_NAME-} ;;
*) crate= ;;
esac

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

for argument; do
    if [ "${last-}" = --out-dir ]; then module=$argument/$crate; fi
    last=$argument
done
"$@" -Clink-arg=--allow-undefined "-Clink-arg=-Map=$module.map" || exit

# The statics that hold seeds go into a custom section of 4096 bytes, so that cargo keeps them with the
# module. Each has its address, its size and its owner.
seeds=$(awk '/:\(\.(bss|data)\./ && match($0, /RandomState3new4KEYS|THREAD_RNG_KEY|fastrand10global_rng3RNG/) {
    print $1, $3, substr($0, RSTART, RLENGTH) }' "$module.map")
printf '\000\200\040\013cedar.seeds%-4084.4084s' "$seeds" >>"$module.wasm"
