// Package cedarengine holds the plugin SDKs' sources, which `cedar-engine plugin new` copies into each
// project. To run pipelines from Go, use package engine.
package cedarengine

import "embed"

// SDKs has the files under their paths in the repository, which any release may change. It is declared
// at the root because a package can embed only what lies below it, and the Go SDK needs parts of core. The
// patterns name sources one folder at a time, so that no build output can slip in.
//
//go:embed LICENSE go.mod go.sum core/op/*.go core/record/*.go
//go:embed sdk/assemblyscript/*.json sdk/assemblyscript/*.ts sdk/assemblyscript/lib/cedar/*.ts sdk/assemblyscript/transform/*.mjs
//go:embed sdk/python/src/cedar_engine/plugin_sdk/*.py
//go:embed sdk/go/*.go internal/pluginrpc/*.go
//go:embed sdk/rust/cedar-plugin/Cargo.toml sdk/rust/cedar-plugin/src sdk/rust/cedar-plugin-macros/Cargo.toml sdk/rust/cedar-plugin-macros/src
var SDKs embed.FS
