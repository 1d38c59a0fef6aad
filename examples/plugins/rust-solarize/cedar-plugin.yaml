version: 1
description: An example of a pointwise operator in Rust, which solarizes an image
license: Apache-2.0
source: https://github.com/cedar-engine/cedar-engine/tree/main/examples/plugins/rust-solarize
